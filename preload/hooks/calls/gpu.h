/* The host's part in GPUPROF_GPU: it tells which devices are used, and loads the tracer. Everything here
 * preserves errno. */
#ifndef GP_HOST_GPU_H
#define GP_HOST_GPU_H
#include "calls/entries.h"
#include "calls/tally.h"

/* After a call that succeeded. */
void gp_gpu_follow(gp_thread_calls *calls, const struct gp_entry *entry, const uint64_t *arguments);

/* Whether the tracer is starting on this thread, so that a call or a lookup is not the program's. */
extern __thread bool gp_gpu_is_starting;

/* The program is looking up a function of CUPTI, which may mean that it wants CUPTI for itself. */
void gp_gpu_note_lookup(const char *symbol, void *(*find)(void *handle, const char *symbol), void *handle);

/* Before the process ends, or calls exec. */
void gp_gpu_end(void);
/* The trace cannot be taken up again, and so will not be whole. */
void gp_gpu_note_failed_exec(void);

#endif
