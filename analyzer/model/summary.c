#include "model/summary.h"

#include <math.h>

#include "base/message.h"
#include "base/numbers.h"
#include "model/python.h"

/* Ten steps of a coarse CPU clock. */
#define SHORTEST_RESOLVED_NS 100000000U
#define USUAL_UNSAMPLED_PERCENT 5
#define USUAL_UNSAMPLED_PERIODS 10

static void add_runs(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	summary->level = GP_LEVEL_SYSTEM;
	summary->complete = true;
	gp_each(run, &profile->runs) {
		summary->level = (enum gp_level)gp_min(summary->level, run->rec.level);
		summary->complete &= run->complete;
		summary->lost_samples += run->rec.lost_samples;
		summary->lost_calls += run->rec.lost_calls;
		summary->lost_details += run->rec.lost_details;
		summary->cost.collector_cpu_ns += run->rec.collector_cpu_ns;
		summary->cost.collector_peak_bytes =
			gp_max(summary->cost.collector_peak_bytes, run->rec.collector_peak_bytes);
		summary->cost.file_bytes += run->file_bytes;
	}
	gp_each(event, &profile->events) {
		if (!event->selected)
			continue;
		summary->event = summary->event ? summary->event : event;
		summary->unlisted_percent += gp_percent(event->unlisted_weight, summary->whole_weight);
	}
}

static void add_processes(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		summary->phases[phase].is_unsampled = gp_profile_was_all_paused(profile, phase);
	gp_each(process, &profile->processes) {
		if (!process->selected)
			continue;
		for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
			struct gp_phase_summary *own =
				&summary->processes[process - profile->processes.items].phases[phase];

			own->has_wall = process->phases[phase].known;
			own->wall_ns = process->phases[phase].wall_ns;
			own->is_unsampled = own->wall_ns && process->phases[phase].paused_ns == own->wall_ns;
		}
		summary->used_cuda |= process->used_cuda;
		summary->cost.hooks_ns += process->hook_wait_ns;
		summary->cost.start_wait_ns = gp_max(summary->cost.start_wait_ns, process->start_wait_ns);
		summary->cost.end_wait_ns = gp_max(summary->cost.end_wait_ns, process->end_wait_ns);
	}
}

static void add_cpu_time(struct gp_phase_summary *phase, const struct gp_counter_row *row)
{
	phase->has_cpu = true;
	phase->cpu_ns += row->count;
	phase->paused_cpu_ns += row->paused_count;
	phase->cpu_interpolated |= row->interpolated;
}

static void add_cpu_times(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	gp_each(row, &profile->counters) {
		if (row->key.process == GP_NONE ||
		    !gp_process_is_ours(&profile->processes.items[row->key.process]) ||
		    strcmp(profile->events.items[row->key.event].key.name, GP_CPU_TIME_EVENT) != 0)
			continue;
		add_cpu_time(&summary->phases[row->key.phase], row);
		add_cpu_time(&summary->processes[row->key.process].phases[row->key.phase], row);
	}
	/* A phase of no length has no readings, and took no time. */
	for (enum gp_phase phase = 0; phase < GP_PHASE_EXIT; phase++)
		if (summary->phases[phase].has_wall && !summary->phases[phase].wall_ns &&
		    profile->counters.count)
			summary->phases[phase].has_cpu = true;
}

static void hide_brief_cpu_times(struct gp_phase_summary phases[GP_PHASE_COUNT])
{
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		phases[phase].has_cpu &=
			phases[phase].has_wall &&
			(!phases[phase].wall_ns || phases[phase].wall_ns >= SHORTEST_RESOLVED_NS);
}

/* A coarse clock may be a step off at each bound. cpu_ns stays, since the sum over the phases is right. */
static void hide_unresolved_cpu_times(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	gp_each(process, &profile->processes) {
		if (!process->selected || !gp_measured(profile, GP_HAS_TIMES) ||
		    !(profile->runs.items[process->run].rec.entity.record.flags & GP_RUN_COARSE_CPU_CLOCK))
			continue;
		hide_brief_cpu_times(summary->processes[process - profile->processes.items].phases);
		hide_brief_cpu_times(summary->phases);
	}
}

static void add_to_phase(struct gp_phase_summary *phase, const struct gp_sample_row *row, double percent)
{
	phase->samples += row->count;
	phase->weight += row->weight;
	phase->percent += percent;
}

static int largest_activity_first(const void *left, const void *right)
{
	const struct gp_activity_summary *a = left, *b = right;

	return a->percent != b->percent ? GP_ORDER(b->percent, a->percent) : strcmp(a->name, b->name);
}

static int add_samples(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	struct gp_activity_summary *activities =
		gp_vec_extend(&summary->activities, summary->rules.names.count);

	if (!activities)
		return gp_fail_memory();
	for (size_t i = 0; i < summary->activities.count; i++)
		activities[i].name = summary->rules.names.items[i];
	gp_each(row, &profile->samples) {
		if (!profile->events.items[row->key.event].selected)
			continue;

		struct gp_frame_activity what =
			row->key.stack == GP_NONE
				? (struct gp_frame_activity){ .activity = GP_ACTIVITY_OTHER }
				: summary->rules.of_stack[row->key.stack];
		uint32_t process = profile->threads.items[row->key.thread].process;
		double percent = gp_percent(row->weight, summary->whole_weight);

		summary->samples += row->count;
		summary->whole_stacks += row->whole_stacks;
		summary->user_stacks += row->user_stacks;
		add_to_phase(&summary->phases[row->key.phase], row, percent);
		add_to_phase(&summary->processes[process].phases[row->key.phase], row, percent);
		activities[what.activity].percent += percent;
		activities[what.activity].phase_percent[row->key.phase] += percent;
		summary->firmware_percent[row->key.phase] += what.polling_firmware ? percent : 0;
	}
	gp_vec_sort(&summary->activities, largest_activity_first);
	while (summary->activities.count && activities[summary->activities.count - 1].percent <= 0)
		summary->activities.count--;
	return 0;
}

static int add_share(gp_share_list *list, const char *name, const struct gp_sample_row *row)
{
	struct gp_named_share *share = gp_table_get(list, &name);

	if (!share)
		return gp_fail_memory();
	share->samples += row->count;
	share->weight += row->weight;
	return 0;
}

static int largest_share_first(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_named_share *)b)->weight,
			((const struct gp_named_share *)a)->weight);
}

static int add_driver_threads(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	struct gp_driver_summary *driver = &summary->driver;

	gp_each(row, &profile->driver_samples) {
		if (!profile->events.items[row->key.event].selected)
			continue;
		driver->samples += row->count;
		driver->weight += row->weight;
		if (add_share(&driver->threads, profile->threads.items[row->key.thread].name, row) ||
		    add_share(&driver->activities,
			      summary->rules.names.items[summary->rules.of_stack[row->key.stack].activity],
			      row))
			return -ENOMEM;
	}
	gp_vec_sort(&driver->threads, largest_share_first);
	gp_vec_sort(&driver->activities, largest_share_first);
	return driver->samples ? gp_function_shares(&driver->functions, profile, &profile->driver_samples,
						    driver->weight)
			       : 0;
}

static int add_memory(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	uint64_t(*peaks)[GP_MEMORY_KINDS] = calloc(profile->processes.count + 1, sizeof(*peaks));

	if (!peaks)
		return gp_fail_memory();
	gp_each(row, &profile->allocations) {
		struct gp_memory_summary *memory = &summary->memory[row->key.kind];
		uint64_t *peak = &peaks[row->key.process][row->key.kind];

		memory->allocations += row->count;
		memory->bytes += row->count * row->key.size_bytes;
		memory->peak_bytes += gp_max(*peak, row->peak_bytes) - *peak;
		*peak = gp_max(*peak, row->peak_bytes);
		memory->leaked_bytes += gp_allocation_leaked(summary, row) * row->key.size_bytes;
		memory->cached_bytes += gp_allocation_cached(summary, row) * row->key.size_bytes;
		memory->prefetches += row->prefetches;
		memory->prefetched_bytes += row->prefetched_bytes;
		memory->advises += row->advises;
		memory->faults += row->faults;
	}
	free(peaks);
	return 0;
}

int gp_summary_build(struct gp_summary *summary, const struct gp_profile *profile,
		     const struct gp_selection *selection)
{
	int err = gp_activities_assign(&summary->rules, profile, selection->activities);

	summary->profile = profile;
	summary->whole_weight = gp_profile_whole_weight(profile);
	if (err)
		return err;
	summary->processes = calloc(profile->processes.count + 1, sizeof(*summary->processes));
	if (!summary->processes)
		return gp_fail_memory();
	add_runs(summary);
	add_processes(summary);
	if (gp_summary_add_wall_times(summary))
		return gp_fail_memory();
	add_cpu_times(summary);
	hide_unresolved_cpu_times(summary);
	if ((err = add_samples(summary)) || (err = gp_summary_add_calls(summary)) ||
	    (err = add_memory(summary)) || (err = add_driver_threads(summary)))
		return err;
	if (gp_range_sums_build(&summary->ranges, profile) || gp_summary_add_counters(summary) ||
	    gp_summary_add_imports(summary) || gp_summary_add_ranks(summary, selection))
		return gp_fail_memory();
	return gp_function_shares(&summary->functions, profile, &profile->samples, summary->whole_weight);
}

bool gp_summary_shows_phase(const struct gp_summary *summary, const struct gp_profile_process *process,
			    enum gp_phase phase)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_phase_summary *figures =
		process ? &summary->processes[process - profile->processes.items].phases[phase]
			: &summary->phases[phase];

	if (figures->has_wall || figures->samples || figures->weight > 0)
		return true;
	if (phase == GP_PHASE_UNKNOWN || !gp_profile_has_phase(profile, phase))
		return false;
	if (!gp_measured(profile, GP_HAS_TIMES))
		return !process && phase != GP_PHASE_STARTUP && phase != GP_PHASE_TEARDOWN;
	if (process && !gp_process_is_ours(process))
		return false;
	return phase == GP_PHASE_STEADY || phase == GP_PHASE_EXIT ||
	       (process ? process->used_cuda : summary->used_cuda);
}

double gp_summary_wall_percent(const struct gp_summary *summary, enum gp_phase phase)
{
	uint64_t total_ns = 0;

	for (enum gp_phase each = 0; each < GP_PHASE_COUNT; each++)
		total_ns += summary->phases[each].wall_ns;
	return gp_percent((double)summary->phases[phase].wall_ns, (double)total_ns);
}

const char *gp_summary_sampler(const struct gp_summary *summary)
{
	return gp_measured(summary->profile, GP_HAS_SAMPLES) ? gp_level_name(summary->level) : "none";
}

const char *gp_level_blind_spot(enum gp_level level)
{
	static const char *const sentences[GP_LEVEL_SYSTEM] = {
		[GP_LEVEL_TIMER] =
			"The timer level sees no kernel stacks, and charges kernel time to the code that caused it.",
		[GP_LEVEL_USER] = "The user level takes no samples in the kernel.",
		[GP_LEVEL_KERNEL] =
			"The kernel level sees no stacks during exit, nor the driver's kernel threads.",
	};

	return level < GP_LEVEL_SYSTEM ? sentences[level] : NULL;
}

struct gp_cpu_time gp_summary_cpu_time(const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	struct gp_cpu_time time = { 0 };
	double unsampled_ns = 0;

	for (size_t i = 0; i < profile->processes.count; i++)
		for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
			const struct gp_phase_summary *figures = &summary->processes[i].phases[phase];

			time.measured |= figures->has_cpu;
			time.total_ns += figures->cpu_ns;
			time.paused_ns += figures->paused_cpu_ns;
			unsampled_ns +=
				figures->has_cpu
					? (double)(figures->cpu_ns - figures->paused_cpu_ns) - figures->weight
					: 0;
		}
	time.has_unsampled =
		time.measured && gp_measured(profile, GP_HAS_UNWINDING) && gp_summary_samples_time(summary);
	time.unsampled_ns = unsampled_ns > 0 && unsampled_ns < 1e19 ? (uint64_t)unsampled_ns : 0;
	return time;
}

double gp_summary_unsampled_percent(const struct gp_summary *summary)
{
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);
	double percent = gp_percent((double)summary->lost_samples,
				    (double)summary->samples + (double)summary->lost_samples);

	if (cpu.has_unsampled && (double)cpu.unsampled_ns * (double)summary->samples >
					 USUAL_UNSAMPLED_PERIODS * summary->whole_weight)
		percent = fmax(percent,
			       gp_percent((double)cpu.unsampled_ns, (double)(cpu.total_ns - cpu.paused_ns)));
	percent = percent > USUAL_UNSAMPLED_PERCENT ? percent : 0;
	return fmin(percent + gp_percent(summary->profile->stackless_weight, summary->whole_weight), 100);
}

double gp_summary_rate_hz(const struct gp_summary *summary)
{
	if (!gp_summary_samples_time(summary) || summary->whole_weight <= 0)
		return NAN;
	return (double)summary->samples * 1e9 / summary->whole_weight;
}

void gp_summary_free(struct gp_summary *summary)
{
	gp_activities_free(&summary->rules);
	free(summary->processes);
	gp_vec_free(&summary->functions);
	gp_vec_free(&summary->activities);
	gp_vec_free(&summary->counters);
	gp_vec_free(&summary->driver.functions);
	gp_table_free(&summary->driver.threads);
	gp_table_free(&summary->driver.activities);
	gp_vec_free(&summary->ranks.missing);
	gp_vec_free(&summary->ranks.leaders);
	gp_table_free(&summary->imports);
	gp_strings_free(&summary->strings);
	gp_table_free(&summary->calls);
	gp_range_sums_free(&summary->ranges);
	gp_table_free(&summary->sites);
	gp_table_free(&summary->ioctls);
	*summary = (struct gp_summary){ 0 };
}
