/* What the sources share: the wait between turns, the perf rings, and the recording's events. */
#include <errno.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "session/upkeep.h"
#include "sys/nvidia.h"

int gp_collector_open(struct gp_collector *collector, const struct gp_source *const *sources,
		      size_t process_bytes)
{
	collector->sources = sources;
	collector->process_bytes = process_bytes;
	collector->cpu_count = (uint32_t)get_nprocs_conf();
	collector->timer_fd = -1;
	collector->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (collector->epoll_fd < 0)
		return -errno;
	for (; *sources; sources++)
		if ((*sources)->state_bytes &&
		    !(collector->state[(*sources)->id] = calloc(1, (*sources)->state_bytes)))
			return -ENOMEM;
	return 0;
}

void gp_collector_close(struct gp_collector *collector)
{
	if (collector->rings)
		gp_perf_rings_close(collector->rings);
	for (int id = 0; id < GP_SOURCE_COUNT; id++)
		free(collector->state[id]);
	gp_vec_free(&collector->processes);
	gp_table_free(&collector->known_processes);
	gp_table_free(&collector->known_threads);
	if (collector->timer_fd >= 0)
		close(collector->timer_fd);
	close(collector->epoll_fd);
}

int gp_collector_watch(struct gp_collector *collector, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

void gp_collector_wake_by(struct gp_collector *collector, uint64_t time_ns)
{
	if (collector->timer_fd < 0 &&
	    (collector->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) >= 0)
		gp_collector_watch(collector, collector->timer_fd);
	if (!collector->wake_ns || time_ns < collector->wake_ns)
		collector->wake_ns = time_ns;
}

int gp_collector_wait(struct gp_collector *collector, struct epoll_event *events, int room, int timeout_ms)
{
	uint64_t due_ns = collector->wake_ns;
	struct itimerspec due = { .it_value = { (time_t)(due_ns / GP_SECOND), (long)(due_ns % GP_SECOND) } };

	/* Setting it also makes it unreadable again. */
	if (due_ns != collector->timer_ns && collector->timer_fd >= 0)
		timerfd_settime(collector->timer_fd, TFD_TIMER_ABSTIME, &due, NULL);
	collector->timer_ns = due_ns;
	collector->wake_ns = 0;
	return epoll_wait(collector->epoll_fd, events, room, timeout_ms);
}

struct gp_perf_rings *gp_collector_rings(struct gp_collector *collector)
{
	if (!collector->rings && !gp_perf_rings_open(&collector->rings))
		gp_collector_watch(collector, gp_perf_rings_fd(collector->rings));
	return collector->rings;
}

static void hand_out(void *context, const struct gp_perf_record *record)
{
	struct gp_collector *collector = context;

	for (const struct gp_source *const *source = collector->sources; *source; source++)
		if ((*source)->record && (*source)->record(collector, record))
			return;
}

void gp_collector_read_rings(struct gp_collector *collector)
{
	if (!collector->rings || collector->is_reading_rings)
		return;
	collector->is_reading_rings = true;
	gp_perf_rings_read(collector->rings, gp_now_ns(), hand_out, collector);
	collector->is_reading_rings = false;
}

gp_id gp_collector_add_event(struct gp_collector *collector, const struct gp_event_spec *spec,
			     const struct gp_event_instance *instance, struct gp_rec_event rec)
{
	rec.entity.record.flags |= spec->is_time ? GP_EVENT_TIME : 0;
	rec.name = gp_writer_string(collector->writer, spec->name);
	rec.instance = gp_writer_string(collector->writer, instance->instance);
	rec.unit = gp_writer_string(collector->writer, instance->unit);
	return gp_writer_event(collector->writer, &rec);
}

uint32_t gp_collector_find_driver(struct gp_collector *collector)
{
	char version[32];
	uint32_t release = gp_driver_read_version(version, sizeof(version));

	if (release)
		collector->run->driver_version = gp_writer_string(collector->writer, version);
	return release;
}
