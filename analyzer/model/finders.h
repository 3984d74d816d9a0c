/* What the files that make findings share. docs/reference/report.md states their thresholds. */
#ifndef GP_FINDERS_H
#define GP_FINDERS_H
#include "base/numbers.h"
#include "base/unit_text.h"
#include "model/findings.h"

#define GP_NO_FINDING ((struct gp_sentence){ "" })

/* " in main": the innermost function of a site that is the program's own, and no runtime's. */
struct gp_sentence gp_caller_at(const struct gp_profile *profile, uint32_t site);

/* Of all samples, in a phase or GP_ALL_PHASES. */
double gp_activity_percent(const struct gp_summary *summary, enum gp_activity wanted, unsigned phase);

bool gp_is_in_data_loader(const struct gp_profile *profile, uint32_t stack);

struct gp_sentence gp_find_slow_startup(const struct gp_summary *summary);
struct gp_sentence gp_find_straggler(const struct gp_summary *summary);
struct gp_sentence gp_find_waiting(const struct gp_summary *summary);
struct gp_sentence gp_find_starved_gpu(const struct gp_summary *summary);
struct gp_sentence gp_find_slow_init(const struct gp_summary *summary);
struct gp_sentence gp_find_throttling(const struct gp_summary *summary);
struct gp_sentence gp_find_gpu_faults(const struct gp_summary *summary);
struct gp_sentence gp_find_slow_teardown(const struct gp_summary *summary);
struct gp_sentence gp_find_slow_exit(const struct gp_summary *summary);
struct gp_sentence gp_find_setup_in_steady(const struct gp_summary *summary);
struct gp_sentence gp_find_managed_faults(const struct gp_summary *summary);
struct gp_sentence gp_find_cuda_at_import(const struct gp_summary *summary);
struct gp_sentence gp_find_slow_import(const struct gp_summary *summary);
struct gp_sentence gp_find_garbage_collection(const struct gp_summary *summary);
struct gp_sentence gp_find_sync_every_step(const struct gp_summary *summary);
struct gp_sentence gp_find_allocation_every_step(const struct gp_summary *summary);
struct gp_sentence gp_find_tiny_copies(const struct gp_summary *summary);
struct gp_sentence gp_find_pageable_copies(const struct gp_summary *summary);
struct gp_sentence gp_find_leaks(const struct gp_summary *summary);
struct gp_sentence gp_find_growing_pool(const struct gp_summary *summary);

#endif
