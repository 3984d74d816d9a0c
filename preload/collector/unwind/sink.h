/* Where the unwinder's results go. Equal arguments must give equal ids. */
#ifndef GP_UNWIND_SINK_H
#define GP_UNWIND_SINK_H
#include <stdbool.h>

#include "gp_format.h"

struct gp_stack_sink {
	void *context;
	gp_id (*module)(void *context, const char *path, const char *build_id, uint16_t flags);
	gp_id (*function)(void *context, const char *name, gp_id module, uint64_t address, uint16_t flags);
	gp_id (*frame)(void *context, gp_id caller, gp_id function);
	void (*sample)(void *context, const struct gp_rec_sample *sample);
	gp_id (*function_at)(void *context, gp_id function, const char *file, uint32_t line);
	void (*note)(void *context, const char *code, const char *message);
};

#endif
