/* An inherited event gives each new thread a whole period, so one that ends sooner has no sample. A CPU's own
 * event runs on from thread to thread. At the system level, it stands in while many threads end young. */
#include <sys/ioctl.h>

#include "sources/perf/sampler.h"

#define SHORT_LIFE_PERIODS 20U
/* This many, with no pause between two of them, are many. */
#define MANY_LIVES 8U
#define PAUSE_NS (50 * GP_MS)
#define LINGER_NS (250 * GP_MS)
/* No pid is used again this soon. */
#define FOREIGN_NS (500 * GP_MS)

void gp_short_lives_note_end(struct gp_sampler *sampler, const struct gp_thread *thread, uint64_t end_ns)
{
	struct gp_short_lives *lives = &sampler->short_lives;

	if (!sampler->events.count ||
	    end_ns - thread->rec.entity.record.time_ns >=
		    SHORT_LIFE_PERIODS * sampler->events.items[0].attr.sample_period)
		return;
	lives->count = end_ns < lives->last_end_ns + PAUSE_NS ? lives->count + 1 : 1;
	lives->last_end_ns = end_ns;
	if (lives->count >= MANY_LIVES || end_ns < lives->wanted_until_ns)
		lives->wanted_until_ns = end_ns + LINGER_NS;
}

static bool can_stand_in(const struct gp_sampler *sampler)
{
	const struct perf_event_attr *attr =
		sampler->events.count == 1 ? &sampler->events.items[0].attr : NULL;

	return sampler->machine && attr && attr->type == PERF_TYPE_SOFTWARE &&
	       attr->config == PERF_COUNT_SW_CPU_CLOCK;
}

static void open_taps(struct gp_sampler *sampler)
{
	for (uint32_t number = 0; number < sampler->cpus.count; number++) {
		struct gp_perf_cpu *cpu = &sampler->cpus.items[number];
		struct perf_event_attr attr = gp_sampler_attr_on(&sampler->events.items[0], cpu);
		struct gp_tap tap = { .role = GP_TAP_CPU,
				      .cpu = number,
				      .event = sampler->events.items[0].id };

		attr.disabled = attr.exclude_idle = 1;
		cpu->has_own_tap = cpu->is_preferred && cpu->ring &&
				   gp_sampler_samples_cpu(sampler, number) &&
				   !gp_tap_open(sampler, attr, -1, tap);
	}
}

void gp_short_lives_update(struct gp_sampler *sampler, uint64_t now_ns)
{
	struct gp_short_lives *lives = &sampler->short_lives;
	bool wants_on = now_ns < lives->wanted_until_ns && !sampler->collector->is_paused;

	if (wants_on == (lives->off_ns == UINT64_MAX) || !can_stand_in(sampler))
		return;
	if (!lives->on_ns)
		open_taps(sampler);
	lives->off_ns = wants_on ? UINT64_MAX : gp_now_ns();
	gp_each(tap, &sampler->taps)
		if (tap->role == GP_TAP_CPU)
			ioctl(tap->fd, wants_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	if (wants_on)
		lives->on_ns = gp_now_ns();
}

bool gp_short_lives_cover(const struct gp_sampler *sampler, const struct gp_perf_record *record)
{
	return record->time_ns >= sampler->short_lives.on_ns &&
	       record->time_ns < sampler->short_lives.off_ns && sampler->cpus.items[record->cpu].has_own_tap;
}

void gp_short_lives_handle(struct gp_sampler *sampler, const struct gp_tap *tap,
			   const struct gp_perf_record *record)
{
	struct gp_thread *thread = gp_thread_find(sampler->collector, (pid_t)record->tid);

	if (record->type != PERF_RECORD_SAMPLE)
		return;
	/* On a busy machine, other programs' stacks would fill the backlog. */
	if (!gp_process_find(sampler->collector, (pid_t)record->pid))
		gp_perf_rings_hint(sampler->collector->rings,
				   (struct gp_perf_hint){ record->pid,
							  .ignored_until_ns = record->time_ns + FOREIGN_NS });
	if (thread && thread->process->rec.pid == record->pid && !gp_tree_thread_has_left(thread) &&
	    gp_short_lives_cover(sampler, record))
		gp_sample_put(sampler->collector, tap, record, thread->rec.entity.id, thread->process->space);
}
