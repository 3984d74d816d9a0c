/* Turns registers and a copy of a stack into a named stack in the recording. Every level's samples and
 * every call site come through here. Not thread-safe. Captures and mappings are untrusted. */
#ifndef GP_UNWIND_H
#define GP_UNWIND_H
#include <sys/types.h>

#include "gp_registers.h"
#include "unwind/sink.h"

struct gp_unwinder; /* modules, symbols and cached unwind states, shared by all processes */
struct gp_space;    /* one process's mappings */

int gp_unwinder_open(struct gp_unwinder **opened, const struct gp_stack_sink *sink);
void gp_unwinder_close(struct gp_unwinder *unwinder);

/* For a recording in which nobody calls gp_space_map: /proc is then read again at intervals. */
void gp_unwinder_poll_mappings(struct gp_unwinder *unwinder);

/* A frame in libgpuprof.so is hidden, unless the namer gives the call that it stands for. address is as
 * linked, and symbol may be NULL. The answer for an address must hold until gp_space_exec. */
typedef const char *gp_hook_namer(void *context, uint64_t address, const char *symbol);

/* Starts with the mappings of parent, which may be NULL. Returns NULL when memory has run out. */
struct gp_space *gp_space_open(struct gp_unwinder *unwinder, pid_t pid, const struct gp_space *parent);
void gp_space_close(struct gp_space *space);
void gp_space_set_hook_namer(struct gp_space *space, gp_hook_namer *namer, void *context);

struct gp_mapping {
	uint64_t start;
	uint64_t size_bytes;
	uint64_t file_offset;
	uint64_t inode; /* 0 if not known */
	const char *path;
};

/* Executable mappings come from perf's records where there are any. gp_unwind rescans /proc by itself
 * when it meets an address that it does not know. */
void gp_space_map(struct gp_space *space, const struct gp_mapping *mapping);
void gp_space_rescan(struct gp_space *space);
void gp_space_exec(struct gp_space *space);
/* The process has run its last code. */
void gp_space_end(struct gp_space *space);

struct gp_capture {
	pid_t tid;
	uint64_t time_ns;		      /* when it was taken; 0 for just now */
	const struct gp_registers *registers; /* NULL when there is no user stack */
	bool after_call;		      /* the instruction pointer is a return address */
	const void *stack;		      /* a copy, from the stack pointer up */
	size_t stack_bytes;
	const uint64_t *kernel_addresses; /* innermost first, without perf's context markers */
	size_t kernel_count;
	bool leaf_only;	 /* name the innermost frame, and unwind nothing */
	bool is_blocked; /* there is no copy, and only two registers: the thread stands still, to be read live
			  */
};

struct gp_unwound {
	gp_id stack;
	uint32_t offset; /* as in gp_rec_sample */
	uint16_t flags;	 /* enum gp_sample_flag */
};

/* Never fails: what cannot be unwound or named becomes a labelled frame. space is NULL for a kernel thread.
 */
struct gp_unwound gp_unwind(struct gp_unwinder *unwinder, struct gp_space *space,
			    const struct gp_capture *capture);

/* As gp_unwind, and puts the sample in the recording with its stack, offset and flags. gp_unwind waits for
 * the kernel's names, which take a tenth of a second to read; this holds the sample back instead. It also
 * holds one for up to a second while its outer frames are in doubt. */
void gp_unwind_sample(struct gp_unwinder *unwinder, struct gp_space *space, const struct gp_capture *capture,
		      const struct gp_rec_sample *sample);

/* Puts the samples that were held back, if they are ready or wait is set, as closing does too. Also lets go
 * of the files that no process maps any longer. */
void gp_unwinder_settle(struct gp_unwinder *unwinder, bool wait);

/* Calls keep, with the sink's context, for each stack that it will use again. The sink may forget the rest.
 */
void gp_unwinder_keep_stacks(struct gp_unwinder *unwinder, void (*keep)(void *context, gp_id stack));

/* The kernel function at an address, or NULL; valid until the unwinder is closed. Waits for the names. */
const char *gp_unwinder_kernel_name(struct gp_unwinder *unwinder, uint64_t address);

#endif
