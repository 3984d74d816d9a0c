/* What stat has counted: each event for each thread and phase, merged over the runs of one command. */
#ifndef GP_COUNTS_H
#define GP_COUNTS_H
#include "model/profile.h"

struct gp_amount {
	double total;
	double phases[GP_PHASE_COUNT];
	bool is_estimate;	  /* multiplexed */
	unsigned measured_phases; /* a bit for each enum gp_phase; 0 if nothing was counted */
	unsigned interpolated_phases;
};

struct gp_counted_instance {
	struct {
		const char *name;
	} key;
	struct gp_amount amount;
};

struct gp_counted_event {
	const char *name;
	const char *given; /* to the collector */
	const char *recorded_name;
	const char *unit;
	uint32_t pass;	/* from 1; 0 if it cannot be counted here */
	uint16_t flags; /* enum gp_event_flag */
	struct gp_amount amount;
	GP_TABLE(struct gp_counted_instance) instances; /* empty if there is only one */
};

/* Ids change from run to run, so a thread is known by its names, and by its place among its namesakes. */
struct gp_counted_thread {
	struct gp_thread_identity {
		const char *command;
		const char *name;
		uint32_t process_number;
		uint32_t thread_number;
	} key;
	uint32_t pid; /* in the first pass that had it */
	uint32_t tid;
	uint32_t pass_count;
	struct gp_amount *amounts; /* one for each event */
};

struct gp_pass {
	uint64_t wall_ns;
	int wait_status;
};

/* As a shell shows it: the exit status, or 128 plus the signal. */
int gp_pass_status(const struct gp_pass *pass);

/* Zero it, and add every event before the first pass. */
struct gp_counts {
	struct gp_strings strings;
	GP_VEC(struct gp_counted_event) events;
	GP_TABLE(struct gp_counted_thread) threads;
	GP_VEC(struct gp_pass) passes;
	GP_VEC(const char *) warnings;
	unsigned phases; /* a bit for each in which something was counted */
};

/* Each returns 0, or a negative errno after a message. */
int gp_counts_add_event(struct gp_counts *counts, const char *name, const char *given, uint32_t pass);
int gp_counts_add_pass(struct gp_counts *counts, const struct gp_profile *profile, int wait_status);

/* Says it on stderr, and keeps it for the JSON. */
__attribute__((format(printf, 2, 3))) void gp_counts_warn(struct gp_counts *counts, const char *format, ...);

/* Passes on what the latest pass's recording says of its events. */
void gp_counts_take_notes(struct gp_counts *counts, const struct gp_profile *profile);

/* Warns where the passes were not alike, or a figure is less than was promised. */
void gp_counts_check(struct gp_counts *counts, bool allows_estimates);

void gp_counts_free(struct gp_counts *counts);

#endif
