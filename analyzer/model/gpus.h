/* What GPUPROF_GPU adds to a profile: the GPUs' gauges, their streams, and managed memory's migrations. */
#ifndef GP_GPUS_H
#define GP_GPUS_H
#include "base/units.h"
#include "gp_containers.h"
#include "gp_format.h"

struct gp_profile;

struct gp_gpu {
	const char *key;  /* its UUID */
	const char *name; /* gpu0, as nvidia-smi numbers it */
	const char *model;
	uint32_t run; /* whose readings stand for all the ranks that share it */
};

struct gp_gauge_sum {
	uint64_t wall_ns; /* for which it is known */
	uint64_t highest;
	double integral; /* over those nanoseconds */
};

struct gp_status_row {
	struct {
		uint32_t gpu;
		uint32_t phase;
	} key;
	uint64_t wall_ns;
	uint64_t throttled_ns;
	uint64_t throttle_reasons;
	struct gp_gauge_sum gauges[GP_GAUGE_COUNT];
};

/* The work of one stream that was submitted in one phase. */
struct gp_stream_row {
	struct {
		uint32_t process;
		uint32_t device;
		uint32_t stream;
		uint32_t phase;
	} key;
	uint64_t count;
	uint64_t gpu_ns;
	uint64_t bytes;
	bool interpolated;
};

#define GP_PAGING_ACTIONS (GP_MEMORY_ACTIONS - GP_MEMORY_GPU_FAULTS)
#define GP_PAGING(row, action) ((row)->amounts[GP_MEMORY_##action - GP_MEMORY_GPU_FAULTS])

/* What the GPU did to the managed allocations of one size from one site. */
struct gp_migration_row {
	struct {
		uint64_t size_bytes; /* 0 for memory that no known call allocated */
		uint32_t process;
		uint32_t site; /* a stack, or GP_NONE */
		uint64_t phase;
	} key;
	uint64_t amounts[GP_PAGING_ACTIONS];
};

struct gp_gpu_side {
	GP_TABLE(struct gp_gpu) gpus;
	GP_TABLE(struct gp_status_row) status;
	GP_TABLE(struct gp_stream_row) streams;
	GP_TABLE(struct gp_migration_row) migrations;
};

void gp_gpu_side_free(struct gp_gpu_side *side);

/* The reasons among NVML's that hold the clocks below what the work and the settings ask for. */
uint64_t gp_throttling_in(uint64_t reasons);

/* "power cap, heat" */
struct gp_sentence gp_throttle_text(uint64_t reasons);

/* "4.0 MiB in main (app.c:12)" */
struct gp_sentence gp_migration_name(const struct gp_profile *profile, const struct gp_migration_row *row);

/* Why a profile lacks one of these GP_HAS_GPU_ flags, and the remedy; NULL if it has them all. */
const char *gp_gpu_side_lack(const struct gp_profile *profile, unsigned measured);

#endif
