/* Which part of an input to read, and the options by which every command chooses it. */
#ifndef GP_SELECTION_H
#define GP_SELECTION_H
#include <getopt.h>

#include "model/profile.h"

/* A zeroed selection takes everything. The strings are borrowed. */
struct gp_selection {
	unsigned phases;       /* a bit for each enum gp_phase; 0 for all */
	const char *processes; /* comma-separated ids, or globs on names */
	const char *threads;   /* likewise */
	const char *ranks;     /* a list such as 0,8-15 */
	const char *cpus;      /* likewise */
	const char *event;     /* the sampled event: a name, or INSTANCE/NAME */
	const char *range;     /* NVTX ranges: see gp_selection_names_range */
	uint64_t from_ns;
	uint64_t to_ns;	   /* 0 for the end */
	const char *steps; /* as it was given; from first_step to before end_step */
	uint64_t first_step;
	uint64_t end_step;
	bool after_warmup;
	const char *steps_range; /* NVTX ranges that are the steps, as for range */
	/* The bounds of steady, where the user moves them. */
	bool moves_steady_start;
	bool moves_steady_end;
	uint64_t steady_start_ns;
	uint64_t steady_end_ns;
	const char *steady_range; /* NVTX ranges, as for range */
	const char *activities;	  /* the user's rules file; NULL for GPUPROF_ACTIVITIES */
	bool shows_interpreter;	  /* CPython's own frames */
	/* Detail that only some views need. */
	bool keep_instructions;
	size_t span_limit;  /* keep this many of the longest calls, ioctls and ranges */
	uint32_t bin_count; /* cut the run into at most this many slices, for series */
};

enum gp_selection_option {
	GP_OPTION_PHASE = 0x1000,
	GP_OPTION_PROCESS,
	GP_OPTION_THREAD,
	GP_OPTION_RANK,
	GP_OPTION_CPU,
	GP_OPTION_EVENT,
	GP_OPTION_RANGE,
	GP_OPTION_FROM,
	GP_OPTION_TO,
	GP_OPTION_STEPS,
	GP_OPTION_AFTER_WARMUP,
	GP_OPTION_STEPS_RANGE,
	GP_OPTION_STEADY_START,
	GP_OPTION_STEADY_END,
	GP_OPTION_STEADY_RANGE,
	GP_OPTION_ACTIVITIES,
	GP_OPTION_INTERPRETER,
};

/* Rows for a command's getopt_long table. */
// clang-format off
#define GP_SELECTION_OPTIONS                                                 \
	{ "phase", required_argument, NULL, GP_OPTION_PHASE },               \
	{ "process", required_argument, NULL, GP_OPTION_PROCESS },           \
	{ "thread", required_argument, NULL, GP_OPTION_THREAD },             \
	{ "rank", required_argument, NULL, GP_OPTION_RANK },                 \
	{ "cpu", required_argument, NULL, GP_OPTION_CPU },                   \
	{ "event", required_argument, NULL, GP_OPTION_EVENT },               \
	{ "range", required_argument, NULL, GP_OPTION_RANGE },               \
	{ "from", required_argument, NULL, GP_OPTION_FROM },                 \
	{ "to", required_argument, NULL, GP_OPTION_TO },                     \
	{ "steps", required_argument, NULL, GP_OPTION_STEPS },               \
	{ "after-warmup", no_argument, NULL, GP_OPTION_AFTER_WARMUP },       \
	{ "steps-range", required_argument, NULL, GP_OPTION_STEPS_RANGE },   \
	{ "steady-start", required_argument, NULL, GP_OPTION_STEADY_START }, \
	{ "steady-end", required_argument, NULL, GP_OPTION_STEADY_END },     \
	{ "steady-range", required_argument, NULL, GP_OPTION_STEADY_RANGE }, \
	{ "interpreter", no_argument, NULL, GP_OPTION_INTERPRETER },         \
	{ "activities", required_argument, NULL, GP_OPTION_ACTIVITIES }
// clang-format on

#define GP_SELECTION_HELP                                                                        \
	"Filters:\n"                                                                             \
	"  --phase LIST         startup, init, steady, teardown, exit\n"                         \
	"  --process LIST       process ids, or globs on their names\n"                          \
	"  --thread LIST        thread ids, or globs on their names\n"                           \
	"  --rank LIST          ranks, such as 0,8-15\n"                                         \
	"  --cpu LIST           CPUs, such as 0,2-3\n"                                           \
	"  --event NAME         the sampled event that percentages refer to\n"                   \
	"  --range LIST         the time inside NVTX ranges, by names or globs\n"                \
	"  --from TIME          leave out what came before, counted from the start: 250ms, 2s\n" \
	"  --to TIME            leave out what came after\n"                                     \
	"  --steps FIRST-LAST   the time of these steps, counted from 0: 10-20, 7, 100-\n"       \
	"  --after-warmup       the time of the steps that follow the warm-up\n"                 \
	"  --steps-range LIST   take these NVTX ranges for the steps\n"                          \
	"  --steady-start TIME  move the start of steady\n"                                      \
	"  --steady-end TIME    move the end of steady\n"                                        \
	"  --steady-range LIST  let steady span these NVTX ranges\n"                             \
	"  --interpreter        keep CPython's own frames in the stacks\n"                       \
	"  --activities FILE    further rules that name activities\n"

/* Takes what getopt_long returned, for a command's default case. Returns 0, or a negative errno after a
 * message: about the value, or about an option that is none of these. */
int gp_selection_option(struct gp_selection *selection, int option, const char *value);

/* Whether a list of ids and globs, which may be NULL for all, takes this process or thread. */
bool gp_selection_takes(const char *list, uint32_t id, const char *name);

/* Whether a list of names and globs, which may be NULL for none, takes this range. */
bool gp_selection_names_range(const char *list, const char *name);

/* Whether a list such as 0,8-15, which may be NULL for all, holds this number. */
bool gp_selection_lists(const char *list, uint32_t number);

static inline bool gp_selection_has_steps(const struct gp_selection *selection)
{
	return selection->steps || selection->after_warmup;
}

static inline bool gp_selection_has_phase(const struct gp_selection *selection, enum gp_phase phase)
{
	return !selection->phases || selection->phases & 1U << phase;
}

#endif
