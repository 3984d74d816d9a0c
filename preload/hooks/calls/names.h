/* The process's names of calls and ranges. Lock-free; the collector sees a copy in the shared memory. */
#ifndef GP_HOST_NAMES_H
#define GP_HOST_NAMES_H
#include "core/host.h"

/* Names are also given while nothing is being recorded, and this is then NULL. */
static inline struct gp_shared_process_calls *gp_calls_shared(void)
{
	struct gp_shared_process *shared = gp_host_process();

	return shared ? &shared->calls : NULL;
}

static inline void gp_calls_note(enum gp_call_trouble trouble)
{
	struct gp_shared_process_calls *shared = gp_calls_shared();

	if (shared && !(atomic_load_explicit(&shared->troubles, memory_order_relaxed) & trouble))
		atomic_fetch_or(&shared->troubles, trouble);
}

/* These keep the first GP_CALL_NAME_BYTES - 1 bytes, and give one index for one text, unless two threads add
 * it at once. They give 0 for a new text: gp_name_find always, gp_name_add once the table is that full, and
 * gp_name_of_call once it is full. */
uint16_t gp_name_find(const char *text, size_t length);
uint16_t gp_name_add(const char *text, size_t length, unsigned percent);
uint16_t gp_name_of_call(const char *text, size_t length);

/* Adds to what is used. Returns the new total, or 0 if that would reach the limit. */
uint32_t gp_take(_Atomic uint32_t *used, uint32_t amount, uint32_t limit);

uint32_t gp_name_hash(const char *text, size_t length);

/* "" for an index that names nothing. */
const char *gp_name_text(uintptr_t name);

/* Copies all names to new shared memory. */
void gp_names_publish(struct gp_name_table *shared);

#endif
