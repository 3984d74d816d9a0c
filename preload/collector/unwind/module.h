/* Files of code, each shared by all the processes that map it. A file is opened as soon as it is known,
 * since it may be deleted, and read only when a stack passes through it. */
#ifndef GP_MODULE_H
#define GP_MODULE_H
#include <sys/stat.h>

#include "unwind/cfi.h"
#include "unwind/symbols.h"
#include "unwind/unwind.h"

#define GP_VDSO_PATH "[vdso]"

struct gp_named_function {
	uint64_t key; /* address */
	gp_id id;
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
	gp_id id;
	GP_TABLE(struct gp_named_function) functions;
};

struct gp_modules {
	const struct gp_stack_sink *sink;
	GP_VEC(struct gp_module *) all;
};

/* What is known about one instruction. */
struct gp_code_site {
	struct gp_rule rule;
	bool is_jit : 1;       /* it is in no file, or in one without unwind tables */
	bool is_call : 1;      /* it stands for an intercepted call */
	bool follows_call : 1; /* set only for code in no file */
	gp_id function;	       /* 0 for one to hide */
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

#endif
