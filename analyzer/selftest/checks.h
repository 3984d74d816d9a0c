/* Holds gpuprof's report of a job against the job's own account of what it did. */
#ifndef GP_SELFTEST_CHECKS_H
#define GP_SELFTEST_CHECKS_H
#include "selftest/session.h"

/* A job that has run both ways. Each run's JSON is its account, with at least "result". */
struct gp_trial {
	const char *level; /* that was asked for */
	const char *gpu;   /* likewise, the sources of --gpu */
	struct gp_outcome plain, recorded;
	struct gp_outcome report;
	struct gp_outcome steady; /* of the workload alone: the report of its first thread, in steady */
};

enum gp_check_trait {
	GP_FOR_WORKLOAD = 1, /* runs at each sampler level */
	GP_FOR_FRAMEWORKS = 2,
	GP_FOR_PYTHON = 4,
	GP_TOLERANCE = 8, /* can fail on a busy machine, so is measured again before it counts */
	GP_FOR_STATUS = 64,
	GP_FOR_TRACE = 128,
};

struct gp_check {
	const char *name;
	unsigned traits;
	void (*judge)(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
};

/* work_checks.c */
void gp_check_kernels(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
void gp_check_copies(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
void gp_check_kernel_names(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);

void gp_check_steps(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);

/* gpu_checks.c */
void gp_check_gauges(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
void gp_check_gpu_work(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
void gp_check_exact_idle(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);
void gp_check_migrations(struct gp_selftest_verdict *verdict, const struct gp_trial *trial);

/* Ends with a zeroed one. */
extern const struct gp_check gp_checks[];

#define GP_MOST_CHECKS 48

#endif
