/* What GPUPROF_GPU adds: each GPU's status, each stream's work, and the migrations of managed memory. */
#include <math.h>

#include "base/numbers.h"
#include "tables/report.h"

#define KNOWN(gauge) row->gauges[GP_GAUGE_##gauge].wall_ns
#define MEAN(gauge) (row->gauges[GP_GAUGE_##gauge].integral / (double)KNOWN(gauge))
#define HIGHEST(gauge) row->gauges[GP_GAUGE_##gauge].highest

/* clang-format off */
#define GPU_COLUMNS(X) \
	X("name", TEXT, true, gpu->name, GP_NAME, "GPU") \
	X("host", TEXT, true, gp_unless_empty(rows->profile->runs.items[gpu->run].host), 0, "Host") \
	X("uuid", TEXT, true, gpu->key, 0) \
	X("model", TEXT, true, gp_unless_empty(gpu->model), 0, "Model", .width = 24) \
	GP_PHASE_COLUMN(X, row->key.phase) \
	X("wall_ns", NS, true, row->wall_ns, GP_SUM, "Watched") \
	X("utilization_percent", PERCENT, KNOWN(UTILIZATION), MEAN(UTILIZATION), GP_POOLED, "Utilisation") \
	X("memory_busy_percent", PERCENT, KNOWN(MEMORY_UTILIZATION), MEAN(MEMORY_UTILIZATION), GP_POOLED, \
	  "Memory busy") \
	X("memory_bytes", BYTES, KNOWN(MEMORY_BYTES), HIGHEST(MEMORY_BYTES), GP_HIGHEST, "Memory") \
	X("memory_total_bytes", BYTES, KNOWN(MEMORY_TOTAL_BYTES), HIGHEST(MEMORY_TOTAL_BYTES), GP_HIGHEST, "Of") \
	X("power_watts", REAL, KNOWN(POWER_MILLIWATTS), round(MEAN(POWER_MILLIWATTS) / 100) / 10, GP_POOLED, "Watts") \
	X("power_limit_watts", REAL, KNOWN(POWER_LIMIT_MILLIWATTS), (double)HIGHEST(POWER_LIMIT_MILLIWATTS) / 1e3, \
	  GP_HIGHEST, "Power limit") \
	X("sm_clock_mhz", REAL, KNOWN(SM_CLOCK_MHZ), round(MEAN(SM_CLOCK_MHZ)), GP_POOLED, "SM MHz") \
	X("memory_clock_mhz", REAL, KNOWN(MEMORY_CLOCK_MHZ), round(MEAN(MEMORY_CLOCK_MHZ)), GP_POOLED, "Memory MHz") \
	X("celsius", REAL, KNOWN(CELSIUS), (double)HIGHEST(CELSIUS), GP_HIGHEST, "Celsius") \
	X("throttled_ns", NS, KNOWN(THROTTLE_REASONS), row->throttled_ns, GP_SUM, "Throttled") \
	X("throttled_by", TEXT, KNOWN(THROTTLE_REASONS), gp_throttle_text(row->throttle_reasons).text, 0, "By")

#define STREAM_COLUMNS(X) \
	X("name", TEXT, true, gp_sentence("stream%u", row->key.stream).text, GP_NAME) \
	X("pid", ID, true, process->pid, 0, "PID") \
	X("device", ID, true, row->key.device, 0, "Device") \
	X("stream", ID, true, row->key.stream, 0, "Stream") \
	GP_PHASE_COLUMN(X, row->key.phase) \
	X("count", COUNT, is_whole, row->count, GP_TOTAL | GP_ESTIMATE, "Count") \
	X("bytes", BYTES, is_whole, row->bytes, GP_TOTAL | GP_QUIET, "Bytes") \
	X("gpu_ns", NS, is_whole, row->gpu_ns, GP_TOTAL | GP_ESTIMATE, "On GPU") \
	X("interpolated", FLAG, true, row->interpolated, 0)

#define MIGRATION_COLUMNS(X) \
	X("name", TEXT, true, gp_migration_name(rows->profile, row).text, GP_NAME, "Allocation", .width = 48) \
	X("pid", ID, true, rows->profile->processes.items[row->key.process].pid, 0) \
	X("size_bytes", BYTES, row->key.size_bytes, row->key.size_bytes, GP_HIGHEST) \
	GP_PHASE_COLUMN(X, (enum gp_phase)row->key.phase) \
	X("gpu_faults", COUNT, true, GP_PAGING(row, GPU_FAULTS), GP_TOTAL, "GPU faults") \
	X("to_gpu_bytes", BYTES, true, GP_PAGING(row, TO_GPU), GP_TOTAL, "To GPU") \
	X("to_host_bytes", BYTES, true, GP_PAGING(row, TO_HOST), GP_TOTAL, "To host") \
	X("between_gpus_bytes", BYTES, true, GP_PAGING(row, BETWEEN_GPUS), GP_TOTAL, "Between GPUs") \
	X("thrashing", COUNT, true, GP_PAGING(row, THRASHING), GP_TOTAL, "Thrashing") \
	X("stack", STACK, true, row->key.site, 0) \
	GP_LINES_COLUMN(X, row->key.site)
/* clang-format on */

/* The mean over the time watched. */
static int pool_gauges(double *value, const struct gp_summary *summary, const json_t *rows,
		       const char *column)
{
	double integral = 0, wall_ns = 0;

	(void)summary;
	gp_each_row(row, rows) {
		const json_t *cell = json_object_get(row, column);

		integral += (json_is_number(cell) ? json_number_value(cell) : NAN) *
			    gp_row_number(row, "wall_ns");
		wall_ns += gp_row_number(row, "wall_ns");
	}
	*value = round(integral / wall_ns * 1e6) / 1e6;
	return 0;
}

static void fill_gpus(struct gp_rows *rows)
{
	const struct gp_gpu_side *side = &rows->profile->gpu;

	gp_each(gpu, &side->gpus) {
		for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
			GP_KEY(&side->status) key = { (uint32_t)(gpu - side->gpus.items), phase };
			const struct gp_status_row *row = gp_table_find(&side->status, &key);

			if (row)
				GP_ADD_ROW(GPU_COLUMNS, phase == GP_PHASE_STEADY || side->status.count <= 4
								? GP_ORDINARY
								: GP_WITH_TOP);
		}
	}
}

const struct gp_schema gp_gpus = {
	GP_COLUMNS(GPU_COLUMNS),
	.fill = fill_gpus,
	.pool = pool_gauges,
	.usual = "utilization_percent",
	.measured = GP_HAS_GPU_STATUS,
	.text = { "GPU status (of the whole device)",
		  GP_NAMES("name", "phase", "utilization_percent", "memory_bytes", "power_watts",
			   "sm_clock_mhz", "throttled_ns", "throttled_by"),
		  8 },
	.tab = "GPU status",
	.compared = { "gpu", GP_NAMES("utilization_percent", "memory_bytes", "power_watts", "sm_clock_mhz",
				      "throttled_ns") },
};

static int busiest_first(const void *left, const void *right)
{
	const struct gp_stream_row *a = left, *b = right;

	return GP_ORDER(b->gpu_ns, a->gpu_ns) ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

static int most_faults_first(const void *left, const void *right)
{
	const struct gp_migration_row *a = left, *b = right;

	return GP_ORDER(GP_PAGING(b, GPU_FAULTS), GP_PAGING(a, GPU_FAULTS))
		       ?: GP_ORDER(GP_PAGING(b, TO_GPU), GP_PAGING(a, TO_GPU))
		       ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

/* Fills a zeroed array with a table's rows, in order. */
#define SORTED_COPY(copy, table, order)                                     \
	do {                                                                \
		if ((table)->count && !gp_vec_extend(copy, (table)->count)) \
			gp_rows_fail(rows);                                 \
		for (size_t i = 0; i < (copy)->count; i++)                  \
			(copy)->items[i] = (table)->items[i];               \
		gp_vec_sort(copy, order);                                   \
	} while (0)

static void fill_streams(struct gp_rows *rows)
{
	GP_VEC(struct gp_stream_row) streams = { 0 };

	SORTED_COPY(&streams, &rows->profile->gpu.streams, busiest_first);
	gp_each(row, &streams) {
		const struct gp_profile_process *process = &rows->profile->processes.items[row->key.process];
		bool is_whole = process->flags & GP_PROCESS_TRACED;

		GP_ADD_ROW(STREAM_COLUMNS, is_whole ? GP_ORDINARY : GP_WITH_TOP);
	}
	gp_vec_free(&streams);
}

const struct gp_schema gp_streams = {
	GP_COLUMNS(STREAM_COLUMNS),
	.fill = fill_streams,
	.usual = "gpu_ns",
	.measured = GP_HAS_GPU_TIMES,
	.text = { "Streams", GP_NAMES("gpu_ns", "count", "bytes", "pid", "device", "stream", "phase"), 4 },
	.tab = "streams",
	.compared = { "stream", GP_NAMES("gpu_ns", "count") },
};

static void fill_migrations(struct gp_rows *rows)
{
	GP_VEC(struct gp_migration_row) migrations = { 0 };

	if (GP_HAS(GP_HAS_GPU_PAGING))
		SORTED_COPY(&migrations, &rows->profile->gpu.migrations, most_faults_first);
	gp_each(row, &migrations)
		GP_ADD_ROW(MIGRATION_COLUMNS, GP_ORDINARY);
	gp_vec_free(&migrations);
}

const struct gp_schema gp_migrations = {
	GP_COLUMNS(MIGRATION_COLUMNS),
	.fill = fill_migrations,
	.usual = "gpu_faults",
	.measured = GP_HAS_GPU_PAGING,
	.text = { "Managed memory on the GPU",
		  GP_NAMES("gpu_faults", "to_gpu_bytes", "to_host_bytes", "thrashing", "phase", "name"), 4 },
	.tab = "migrations",
	.compared = { "migration", GP_NAMES("gpu_faults", "to_gpu_bytes", "to_host_bytes",
					    "between_gpus_bytes", "thrashing") },
};
