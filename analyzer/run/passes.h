/* Runs a command once for each group of events that fit the hardware together. */
#ifndef GP_PASSES_H
#define GP_PASSES_H
#include "model/counts.h"
#include "run/repeats.h"

struct gp_passes {
	char *const *command;
	const char *events; /* comma-separated */
	const char *slots;  /* as the collector's resolve takes them */
	bool wants_phases;  /* which need the library in the command */
	bool stdout_to_stderr;
	bool is_quiet;
	struct gp_repeats runs; /* zeroed; it tells of an interrupt afterwards */
};

/* Fills zeroed counts. Returns 0 however the command ended, or a negative errno after a message. */
int gp_passes_run(struct gp_passes *passes, struct gp_counts *counts);

#endif
