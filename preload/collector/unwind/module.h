/* Files of code, each shared by all the processes that map it. A file is opened as soon as it is known,
 * since it may be deleted, and read only when a stack passes through it. */
#ifndef GP_MODULE_H
#define GP_MODULE_H
#include <sys/stat.h>

#include "unwind/cfi.h"
#include "unwind/debug_info.h"
#include "unwind/frames.h"
#include "unwind/symbols.h"
#include "unwind/unwind.h"

#define GP_VDSO_PATH "[vdso]"
#define GP_SOURCE_BITS 29
#define GP_SOURCE_MASK ((1U << GP_SOURCE_BITS) - 1)
/* A stack of up to so many frames gets up to so many inlined ones, which keeps it within the format's depth.
 */
#define GP_DEEPEST_WITH_SOURCES 2048U
#define GP_MOST_INLINED_FRAMES 4096U

struct gp_named_function {
	uint64_t key; /* address */
	gp_id id;
};

struct gp_known_source {
	uint64_t key; /* address */
	uint32_t source;
};

struct gp_module_sources {
	bool is_read;
	bool is_skipped; /* in whole or in part */
	struct gp_debug_info *info;
	GP_TABLE(struct gp_known_source) known;
	/* Of a separate debug file. */
	struct gp_image image;
	struct gp_binary binary;
};

struct gp_module {
	char *path;
	struct stat identity; /* zero for a file that could not be opened */
	uint32_t users;
	bool was_idle;
	bool is_main;
	bool is_hooks;
	bool is_loader;
	bool is_anonymous; /* code that the program made itself */
	bool is_read;	   /* binary and cfi are set */
	bool has_symbols_read;
	struct gp_image image;
	struct gp_image debug_image;
	struct gp_binary binary;
	struct gp_cfi *cfi;
	struct gp_symbols symbols;
	uint32_t lookups;
	struct gp_module_sources sources;
	gp_id id;
	GP_TABLE(struct gp_named_function) functions;
};

struct gp_modules {
	const struct gp_stack_sink *sink;
	GP_VEC(struct gp_module *) all;
	bool wants_sources;
	bool has_skipped_sources;
	GP_VEC(gp_id) source_ids; /* for each instruction, a count and so many functions, outermost first */
	uint64_t unit_bytes;	  /* of debug information, read so far */
	uint32_t lookups;
	uint64_t lookups_paid_ns; /* when the time spent on it will have fallen to its share */
};

/* What is known about one instruction. */
struct gp_code_site {
	struct gp_rule rule;
	uint32_t is_jit : 1;		  /* it is in no file, or in one without unwind tables */
	uint32_t is_call : 1;		  /* it stands for an intercepted call */
	uint32_t follows_call : 1;	  /* set only for code in no file */
	uint32_t source : GP_SOURCE_BITS; /* where its functions start in source_ids, or 0 */
	gp_id function;			  /* 0 for one to hide */
	uint32_t offset;
	uint32_t stem; /* a hash of the name, without _v2 or _ptsz; 0 if it has none */
	struct gp_module *module;
};

/* The module behind a mapping of the process that tid is in, with one more user. NULL only when memory
 * has run out. base is where the file's first byte is mapped, or 0. */
struct gp_module *gp_module_get(struct gp_modules *modules, pid_t tid, const struct gp_mapping *mapping,
				uint64_t base);

/* Frees the modules that had no user at the last sweep either, so that deleted files are let go. */
void gp_modules_sweep(struct gp_modules *modules);
void gp_modules_close(struct gp_modules *modules);

/* The address, as linked, of an offset in the file. Comes before any use of module->binary. */
uint64_t gp_module_address(struct gp_module *module, uint64_t file_offset);

struct gp_hook_names {
	gp_hook_namer *namer;
	void *context;
};

/* For a return address, describes the call before it. */
struct gp_code_site gp_module_site(struct gp_modules *modules, struct gp_module *module, uint64_t address,
				   bool after_call, const struct gp_hook_names *hooks);

/* In naming.c: sets the function and offset of a site. Returns whether the offset is from a symbol. */
bool gp_module_name(const struct gp_stack_sink *sink, struct gp_code_site *site, uint64_t address,
		    const struct gp_cfi_answer *frame, const struct gp_hook_names *hooks);
bool gp_module_find_debug_file(struct gp_module *module, bool (*take)(void *module, const char *path));

/* In source_frames.c: sets the source of a named site. False if that has to wait for a later try. */
bool gp_module_place(struct gp_modules *modules, struct gp_code_site *site, uint64_t address);
void gp_module_close_sources(struct gp_module *module);

/* The functions that stand for a frame, outermost first. room is how many more frames the stack may get. */
static inline const gp_id *gp_frame_functions(const struct gp_modules *modules, const struct gp_frame *frame,
					      size_t *room, size_t *count)
{
	*count = frame->function != 0;
	if (!frame->source || !*count || modules->source_ids.items[frame->source - 1] > *room)
		return &frame->function;
	*count = modules->source_ids.items[frame->source - 1];
	*room -= *count - 1;
	return &modules->source_ids.items[frame->source];
}

#endif
