/* Names kernel addresses. A thread reads the kernel's symbols when they are first needed, and again after
 * a module has been loaded: cuInit itself may load nvidia_uvm. */
#ifndef GP_KERNEL_H
#define GP_KERNEL_H
#include "unwind/sink.h"

struct gp_kernel;

struct gp_kernel_site {
	const char *name; /* NULL if it has none; valid until gp_kernel_close */
	gp_id function;
	uint32_t offset;
};

/* NULL when memory has run out. */
struct gp_kernel *gp_kernel_open(const struct gp_stack_sink *sink);
void gp_kernel_close(struct gp_kernel *kernel);

/* Whether a stack's addresses can be named now, as well as they ever will be. With wait, always true. */
bool gp_kernel_is_ready(struct gp_kernel *kernel, const uint64_t *addresses, size_t count, bool wait);

struct gp_kernel_site gp_kernel_site(struct gp_kernel *kernel, uint64_t address);

#endif
