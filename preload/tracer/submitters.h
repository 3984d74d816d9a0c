/* Remembers the latest calls that submitted work, by the id that CUPTI also gives to that work. */
#ifndef GP_TRACER_SUBMITTERS_H
#define GP_TRACER_SUBMITTERS_H
#include "library.h"

struct gp_submitter {
	uint32_t correlation;
	uint32_t tid;
	uint64_t time_ns;
	const char *call; /* CUPTI's constant, such as cudaLaunchKernel_v7000 */
};

/* Asks for the callbacks of every call that launches, copies or sets. */
void gp_submitters_watch(CUpti_SubscriberHandle subscriber);

/* From such a callback. It takes no lock. */
void gp_submitters_add(const CUpti_CallbackData *call);

/* Zeroed for one that has been forgotten. */
struct gp_submitter gp_submitters_find(uint32_t correlation);

#endif
