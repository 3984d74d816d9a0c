/* The samples by CPU, by function and by activity, and those of the driver's kernel threads. */
#include "base/numbers.h"
#include "tables/report.h"

/* clang-format off */
#define CPU_COLUMNS(X) \
	X("cpu", ID, true, cpu->key.cpu, GP_NAME) \
	X("samples", COUNT, GP_HAS(GP_HAS_COUNTS), cpu->samples, GP_TOTAL)

#define FUNCTION_COLUMNS(X) \
	X("name", TEXT, true, function->key.name, GP_NAME | GP_SYMBOL, "Function", .width = 56) \
	X("module", TEXT, true, function->key.module, GP_NAME, "Module", .width = 24) \
	X("kind", TEXT, true, gp_code_kind_name(function->kind), 0) \
	X("self_percent", PERCENT, true, share->self_percent, GP_TOTAL, "Self") \
	X("total_percent", PERCENT, true, share->total_percent, GP_APART | GP_ZERO, "Total") \
	X("self_samples", COUNT, GP_HAS(GP_HAS_COUNTS), share->self_samples, GP_TOTAL) \
	X("file", TEXT, true, function->file, GP_OPTIONAL) \
	X("inlined", FLAG, function->is_inlined, true, GP_OPTIONAL)

#define BY_PHASE_COLUMNS(X) \
	X("phase", TEXT, true, gp_phase_name(phase), GP_NAME) \
	X("percent", PERCENT, true, percents[phase], GP_TOTAL | GP_OF_SAMPLES)

#define ACTIVITY_COLUMNS(X) \
	X("name", TEXT, true, activity->name, GP_NAME) \
	X("percent", PERCENT, true, activity->percent, GP_TOTAL, "Share") \
	X("phases", ROWS, true, activity->phase_percent, 0, .inner = &by_phase)

#define POLLING_COLUMNS(X) \
	X("percent", PERCENT, true, percent, GP_OF_SAMPLES) \
	X("phases", ROWS, true, rows->summary->firmware_percent, 0, .inner = &by_phase)

#define DRIVER_THREAD_COLUMNS(X) \
	X("name", TEXT, true, share->key, GP_NAME) \
	X("samples", COUNT, true, share->samples, GP_SUM) \
	X("percent", PERCENT, true, gp_percent(share->weight, rows->summary->driver.weight), GP_SUM)

#define DRIVER_ACTIVITY_COLUMNS(X) \
	X("name", TEXT, true, share->key, GP_NAME) \
	X("percent", PERCENT, true, gp_percent(share->weight, rows->summary->driver.weight), GP_TOTAL)

#define DRIVER_COLUMNS(X) \
	X("samples", COUNT, true, driver->samples, 0) \
	X("sampled_ns", NS, gp_summary_samples_time(rows->summary), (uint64_t)fmin(driver->weight, 0x1p63), 0) \
	X("threads", ROWS, true, NULL, 0, .inner = &driver_thread_list) \
	X("activities", ROWS, true, NULL, 0, .inner = &driver_activities) \
	X("functions", ROWS, true, NULL, 0, .inner = &gp_driver_functions)
/* clang-format on */

static int by_cpu(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_cpu_row *)a)->key.cpu, ((const struct gp_cpu_row *)b)->key.cpu);
}

static void fill_cpus(struct gp_rows *rows)
{
	GP_VEC(struct gp_cpu_row) cpus = { 0 };

	if (!gp_vec_extend(&cpus, rows->profile->cpus.count))
		gp_rows_fail(rows);
	for (size_t i = 0; i < cpus.count; i++)
		cpus.items[i] = rows->profile->cpus.items[i];
	gp_vec_sort(&cpus, by_cpu);
	gp_each(cpu, &cpus)
		GP_ADD_ROW(CPU_COLUMNS, GP_ORDINARY);
	gp_vec_free(&cpus);
}

const struct gp_schema gp_cpus = {
	GP_COLUMNS(CPU_COLUMNS), .fill = fill_cpus, .usual = "samples",
	.needs = GP_OF_SAMPLES,	 .tab = "CPUs",	    .csv_first = GP_NAMES("cpu", "samples"),
};

static void add_functions(struct gp_rows *rows, const gp_function_list *shares)
{
	gp_each(share, shares) {
		const struct gp_function *function = &rows->profile->functions.items[share->function];

		GP_ADD_ROW(FUNCTION_COLUMNS, share->self_percent > 0 ? GP_ORDINARY : GP_WITH_ALL);
	}
}

static void fill_functions(struct gp_rows *rows)
{
	add_functions(rows, &rows->summary->functions);
}

const struct gp_schema gp_functions = {
	GP_COLUMNS(FUNCTION_COLUMNS),
	.fill = fill_functions,
	.needs = GP_OF_SAMPLES,
	.text = { "Functions", GP_NAMES("self_percent", "total_percent", "name", "module"), 10 },
	.tab = "functions",
	.csv_first = GP_NAMES("name", "module", "self_percent", "total_percent"),
	.compared = { "function", GP_NAMES("self_percent", "total_percent") },
};

static void fill_by_phase(struct gp_rows *rows)
{
	const double *percents = rows->parent;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (gp_summary_shows_phase(rows->summary, NULL, phase))
			GP_ADD_ROW(BY_PHASE_COLUMNS, GP_ORDINARY);
}

static const struct gp_schema by_phase = { GP_COLUMNS(BY_PHASE_COLUMNS), .fill = fill_by_phase };

static void fill_activities(struct gp_rows *rows)
{
	gp_each(activity, &rows->summary->activities)
		GP_ADD_ROW(ACTIVITY_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_activities = {
	GP_COLUMNS(ACTIVITY_COLUMNS),
	.fill = fill_activities,
	.usual = "percent",
	.needs = GP_OF_SAMPLES,
	.vocabulary = GP_ACTIVITY_NAMES,
	.tab = "activities",
	.csv_first = GP_NAMES("name", "percent"),
	.compared = { "activity", GP_NAMES("percent") },
};

static void fill_polling(struct gp_rows *rows)
{
	double percent = 0;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		percent += rows->summary->firmware_percent[phase];
	GP_ADD_ROW(POLLING_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_firmware_polling = { GP_COLUMNS(POLLING_COLUMNS), .fill = fill_polling };

static void fill_driver_thread_list(struct gp_rows *rows)
{
	gp_each(share, &rows->summary->driver.threads)
		GP_ADD_ROW(DRIVER_THREAD_COLUMNS, GP_ORDINARY);
}

static const struct gp_schema driver_thread_list = { GP_COLUMNS(DRIVER_THREAD_COLUMNS),
						     .fill = fill_driver_thread_list, .usual = "count" };

static void fill_driver_activities(struct gp_rows *rows)
{
	gp_each(share, &rows->summary->driver.activities)
		GP_ADD_ROW(DRIVER_ACTIVITY_COLUMNS, GP_ORDINARY);
}

static const struct gp_schema driver_activities = {
	GP_COLUMNS(DRIVER_ACTIVITY_COLUMNS),
	.fill = fill_driver_activities,
	.usual = "percent",
	.needs = GP_OF_SAMPLES,
	.vocabulary = GP_ACTIVITY_NAMES,
};

static void fill_driver_functions(struct gp_rows *rows)
{
	add_functions(rows, &rows->summary->driver.functions);
}

const struct gp_schema gp_driver_functions = {
	GP_COLUMNS(FUNCTION_COLUMNS),
	.fill = fill_driver_functions,
	.needs = GP_OF_SAMPLES,
	.text = { NULL, GP_NAMES("self_percent", "total_percent", "name", "module"), 5 },
	.tab = "driver threads",
};

static void fill_driver_threads(struct gp_rows *rows)
{
	const struct gp_driver_summary *driver = &rows->summary->driver;

	GP_ADD_ROW(DRIVER_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_driver_threads = { GP_COLUMNS(DRIVER_COLUMNS), .fill = fill_driver_threads };
