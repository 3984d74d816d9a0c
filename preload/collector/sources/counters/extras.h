/* The counters that need perf events: cycles, instructions and those of GPUPROF_EVENTS.
 *
 * Each is inherited by every thread, and the kernel gives a thread's totals when it ends, however short it
 * was. It does that only for events bound to a CPU. Those cannot be read for one thread meanwhile, so a
 * thread that lives long enough also gets a copy of its own. */
#ifndef GP_EXTRAS_H
#define GP_EXTRAS_H
#include "sources/counters/account.h"

struct gp_extra {
	struct perf_event_attr attr;
	char name[128];
	gp_id event;	       /* 0 for page-faults, which stands in for a thread's own last reading */
	size_t instance;       /* its index in the event's spec */
	size_t instance_count; /* in the first instance of an event; 0 in the others, which follow it */
	GP_VEC(int) fds;       /* one for each CPU that has its PMU */
	gp_numbers cpus;
	bool is_copied;
	struct gp_count descendants; /* the sum of the totals so far */
};

struct gp_extra_id {
	uint64_t key; /* the kernel's */
	size_t index;
};

struct gp_extras {
	GP_VEC(struct gp_extra) list;
	GP_TABLE(struct gp_extra_id) ids;
	int first_clock_fd; /* the first thread's time on a CPU, if the list has any event */
	bool has_lost_totals;
};

static inline bool gp_extra_needs_hardware(const struct gp_extra *extra)
{
	return extra->attr.type != PERF_TYPE_SOFTWARE && extra->attr.type != PERF_TYPE_TRACEPOINT;
}

/* Whether a new descriptor exists, and leaves half of those that we may have for the recording itself. */
bool gp_descriptor_is_affordable(int fd);

/* extras_setup.c: says which events are unknown or unavailable, and opens the others. */
void gp_extras_open(struct gp_extras *extras, struct gp_collector *collector, pid_t pid);
void gp_extras_close(struct gp_extras *extras);

/* Gives a new account its series after the basic ones. False when memory has run out. */
bool gp_extras_prepare(const struct gp_extras *extras, struct gp_account *account);

/* Opens the thread's own copies the first time, and reads them afterwards. */
void gp_extras_poll(const struct gp_extras *extras, struct gp_account *account, bool before_exec);

/* Takes a PERF_RECORD_READ. account is NULL if the thread is not known. */
void gp_extras_take_total(struct gp_extras *extras, struct gp_account *account,
			  const struct gp_perf_record *record);
bool gp_extras_awaits_totals(const struct gp_extras *extras, const struct gp_account *account);

/* The first thread's totals are what its descendants did not count, so all of them must have ended. */
void gp_extras_take_first_totals(const struct gp_extras *extras, struct gp_account *account);

/* Closes the thread's own copies, and writes what it counted before they were opened. */
void gp_extras_finish(const struct gp_extras *extras, struct gp_account *account,
		      struct gp_collector *collector);

#endif
