#include "output/total_kinds.h"

#include <errno.h>
#include <sys/param.h>

#include "gp_clock.h"

#define WARMUP_STEPS 100U

static bool add_samples(struct gp_adder *adder, const struct gp_record *record)
{
	struct gp_rec_samples samples = { GP_RECORD(samples, SAMPLES), .record.flags = record->flags,
					  .record.time_ns = record->time_ns, .end_ns = record->time_ns + 1,
					  .count = 1 };

	memcpy(record->type == GP_REC_SAMPLE ? (void *)&samples.all : &samples, record, record->size_bytes);
	samples.all.record = (struct gp_record){ 0 };
	samples.all.offset = adder->coarseness ? 0 : samples.all.offset;
	return gp_adder_add(adder, &samples.record);
}

static bool add_memory(struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_rec_memory *memory = (const void *)record;
	uint64_t time_ns = memory->action <= GP_MEMORY_LEAK ? memory->allocated_ns : memory->record.time_ns;
	struct gp_rec_memories memories = { GP_RECORD(memories, MEMORIES),
					    .record.time_ns = time_ns,
					    .end_ns = time_ns + 1,
					    .count = 1,
					    .lifetime_ns = MAX(memory->record.time_ns, time_ns) - time_ns,
					    .peak_bytes =
						    memory->action == GP_MEMORY_ALLOCATE ? memory->amount : 0,
					    .all = *memory };

	memories.all.record = (struct gp_record){ 0 };
	memories.all.allocated_ns = 0;
	return gp_adder_add(adder, &memories.record);
}

/* A range's length goes into a bin, for the percentiles. */
static bool add_range(struct gp_adder *adder, struct gp_rec_call range)
{
	uint64_t room[(sizeof(struct gp_rec_durations) + sizeof(struct gp_duration_bin)) / 8];
	struct gp_rec_durations *durations = (void *)room;

	*durations = (struct gp_rec_durations){ { sizeof(room), GP_REC_DURATIONS, 0, range.record.time_ns },
						range.tally.end_ns,
						range.thread,
						range.name,
						range.cpu,
						.bin_count = 1 };
	durations->bins[0] = (struct gp_duration_bin){ (uint32_t)range.tally.wall_ns, 1 };
	range.record.flags = (range.record.flags & ~GP_CALL_BOUNDS_FOLDS) | GP_CALL_DURATIONS;
	return range.tally.wall_ns <= UINT32_MAX && gp_adder_add(adder, &range.record) &&
	       gp_adder_add(adder, &durations->record);
}

static bool add_call(struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_rec_call *call = (const void *)record;

	return call->class == GP_CALL_RANGE && call->tally.count == 1 && !(record->flags & GP_CALL_DURATIONS)
		       ? add_range(adder, *call)
		       : gp_adder_add(adder, record);
}

/* Of a thread's open ones, only the latest says anything. */
static bool add_wait(struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_rec_wait *wait = (const void *)record;

	if (!(record->flags & GP_WAIT_OPEN))
		return gp_adder_add(adder, record);

	struct gp_total *total =
		gp_table_get(&adder->table, &(struct gp_total_key){ GP_OPEN_WAITS, wait->thread, 0 });

	if (!total || !(total->record = total->record ?: malloc(sizeof(*wait))))
		return false;
	memcpy(total->record, wait, sizeof(*wait));
	return true;
}

/* The order of steps counts, so a process has one total of them at a time. */
static struct gp_step_run *step_run_of(struct gp_adder *adder, const struct gp_rec_steps *steps)
{
	struct gp_step_run *run =
		gp_table_get(&adder->step_runs, &gp_adder_process_of(adder, &steps->record)->entity.id);

	if (run)
		run->count = steps->record.flags & GP_STEPS_WITHDRAWN ? 0 : run->count + steps->count;
	else
		gp_file_set_fail(adder->set, -ENOMEM);
	return run;
}

/* Those that may be withdrawn begin after a gap. */
static bool goes_on(const struct gp_adder *adder, const struct gp_rec_steps *sum,
		    const struct gp_rec_steps *steps)
{
	return steps->loop == sum->loop && steps->count < UINT32_MAX - sum->count &&
	       steps->record.time_ns < sum->end_ns + (10 * GP_US << 2 * adder->coarseness) &&
	       gp_adder_slice_start(adder, &gp_total_kinds[GP_REC_STEPS], steps->record.time_ns) <=
		       sum->record.time_ns;
}

static bool take_steps(struct gp_adder *adder, const struct gp_record *record, bool keeps)
{
	const struct gp_rec_steps *steps = (const void *)record;
	uint64_t room[(sizeof(*steps) + sizeof(*steps->bins)) / 8],
		length_ns = steps->end_ns - steps->record.time_ns;
	struct gp_step_run *run = step_run_of(adder, steps);

	if (!run)
		return false;
	keeps |= run->count <= WARMUP_STEPS || (steps->count == 1 && length_ns > UINT32_MAX);
	if (run->total.record && (keeps || !goes_on(adder, (const void *)run->total.record, steps)))
		gp_adder_write(adder, &run->total);
	if (keeps)
		return false;
	if (steps->count == 1) {
		struct gp_rec_steps *binned = memcpy(room, steps, sizeof(*steps));

		binned->record.size_bytes = sizeof(room);
		binned->wall_ns = binned->max_ns = length_ns;
		binned->bin_count = 1;
		binned->bins[0] = (struct gp_duration_bin){ (uint32_t)length_ns, 1 };
		steps = binned;
	}
	gp_adder_add_to(adder, &run->total, &steps->record);
	return true;
}

/* A long gap may be one of a kind, which is no sign of a starved GPU. */
static bool add_idle(struct gp_adder *adder, const struct gp_record *record)
{
	return (record->flags & GP_SUMMED || ((const struct gp_rec_idle *)record)->end_ns - record->time_ns <
						     GP_SECOND << adder->coarseness) &&
	       gp_adder_add(adder, record);
}

static void add_step_count(struct gp_record *total, const struct gp_record *record)
{
	((struct gp_rec_steps *)total)->count += ((const struct gp_rec_steps *)record)->count;
}

/* It goes by the times of its calls, as its phase does. */
static bool add_gpu_work(struct gp_adder *adder, const struct gp_record *record)
{
	struct gp_rec_gpu_work work = *(const struct gp_rec_gpu_work *)record;

	work.record.time_ns = gp_gpu_work_submitted_ns(&work);
	work.end_ns = work.record.time_ns + work.submitting_ns;
	work.queued_ns = 0;
	return gp_adder_add(adder, &work.record);
}

static void widen_submitting(struct gp_record *total, const struct gp_record *record)
{
	struct gp_rec_gpu_work *work = (void *)total;

	(void)record;
	work->submitting_ns = work->end_ns - total->time_ns;
}

static bool add_gpu_status(struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_rec_gpu_status *status = (const void *)record;
	struct gp_rec_gpu_statuses total = { GP_RECORD(gpu_statuses, GPU_STATUSES),
					     .record.time_ns = record->time_ns, .end_ns = status->end_ns,
					     .wall_ns = status->end_ns - record->time_ns,
					     .highest = *status };

	total.highest.record = (struct gp_record){ 0 };
	total.highest.end_ns = 0;
	for (size_t gauge = 0; gauge < GP_GAUGE_THROTTLE_REASONS; gauge++)
		total.integrals[gauge] = (double)status->gauges[gauge] * (double)total.wall_ns;
	return gp_adder_add(adder, &total.record);
}

static void add_integrals(struct gp_record *total, const struct gp_record *record)
{
	for (size_t gauge = 0; gauge < GP_GAUGE_COUNT; gauge++)
		((struct gp_rec_gpu_statuses *)total)->integrals[gauge] +=
			((const struct gp_rec_gpu_statuses *)record)->integrals[gauge];
}

/* clang-format off */
#define AT(name, field) offsetof(struct gp_rec_##name, field)
#define TALLY(name) AT(name, tally.count), AT(name, tally.errors), AT(name, tally.wall_ns)
#define STACK(name, field, weight) .stack = AT(name, field), .stack_weight = AT(name, weight)
#define MORE(name, field, function) \
	.more = AT(name, field), .more_bytes = sizeof(((struct gp_rec_##name *)0)->field), .add_more = function
#define GAUGE(name) AT(gpu_statuses, highest.gauges[GP_GAUGE_##name])

const struct gp_total_kind gp_total_kinds[GP_REC_TYPE_LIMIT] = {
	[GP_REC_SAMPLE] = { .take = add_samples },
	[GP_REC_SAMPLES] = { 3, .sums = { AT(samples, count), AT(samples, all.weight) },
		.take = add_samples },
	[GP_REC_CALL] = { 6, .sums = { TALLY(call), AT(call, expected), AT(call, bytes) },
		.highest = { AT(call, tally.max_ns) }, STACK(call, site, tally.wall_ns), .take = add_call },
	[GP_REC_DURATIONS] = { 6, .bins = AT(durations, bin_count) },
	[GP_REC_IOCTL] = { 6, .sums = { TALLY(ioctl), AT(ioctl, cpu_ns) },
		.highest = { AT(ioctl, tally.max_ns) } },
	[GP_REC_COUNTER] = { 8, .sums = { AT(counter, value) } },
	[GP_REC_MEMORY] = { .take = add_memory },
	[GP_REC_MEMORIES] = { 6,
		.sums = { AT(memories, count), AT(memories, lifetime_ns), AT(memories, all.amount) },
		.highest = { AT(memories, peak_bytes) } },
	[GP_REC_WAIT] = { 3, .sums = { AT(wait, wall_ns) }, STACK(wait, stack, wall_ns), .take = add_wait },
	[GP_REC_STEPS] = { 8,
		.sums = { AT(steps, wall_ns), AT(steps, launches), AT(steps, copies), AT(steps, waits),
			  AT(steps, stall_ns) },
		.highest = { AT(steps, max_ns) }, .bins = AT(steps, bin_count),
		MORE(steps, count, add_step_count), .take_in_order = take_steps },
	[GP_REC_IDLE] = { 8, .sums = { AT(idle, wall_ns) }, .take = add_idle },
	[GP_REC_GPU_WORK] = { 6, .sums = { AT(gpu_work, count), AT(gpu_work, gpu_ns), AT(gpu_work, bytes) },
		MORE(gpu_work, submitting_ns, widen_submitting), .take = add_gpu_work },
	[GP_REC_GPU_STATUS] = { .take = add_gpu_status },
	[GP_REC_GPU_STATUSES] = { 8, .sums = { AT(gpu_statuses, wall_ns) },
		.highest = { GAUGE(UTILIZATION), GAUGE(MEMORY_UTILIZATION), GAUGE(MEMORY_BYTES),
			     GAUGE(MEMORY_TOTAL_BYTES), GAUGE(POWER_MILLIWATTS),
			     GAUGE(POWER_LIMIT_MILLIWATTS), GAUGE(SM_CLOCK_MHZ), GAUGE(MEMORY_CLOCK_MHZ),
			     GAUGE(CELSIUS) },
		MORE(gpu_statuses, integrals, add_integrals) },
};
/* clang-format on */

const struct gp_total_kind *gp_total_kind_of(const struct gp_adder *adder, const struct gp_record *record)
{
	static const struct gp_total_kind gauge = { 8, .highest = { AT(counter, value) } };
	const struct gp_rec_counter *counter = (const void *)record;
	const struct gp_rec_event *event =
		record->type == GP_REC_COUNTER
			? gp_store_find_typed(&adder->set->store, counter->event, GP_REC_EVENT)
			: NULL;

	return event && event->entity.record.flags & GP_EVENT_GAUGE ? &gauge : &gp_total_kinds[record->type];
}
