#include "sources/devices/machine.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "events/events.h"
#include "sources/devices/track.h"

#define MOST_MEMBERS 32U

struct member {
	int fd;
	enum gp_event_reading reading;
	uint64_t count;
	struct gp_track track;
};

/* The events of one PMU on one CPU are read at one instant, so that ratios such as xe's active ticks over
 * total ticks hold. */
struct gp_machine_group {
	uint32_t type;
	int cpu;
	uint64_t read_ns; /* 0 before the first reading */
	uint64_t enabled_ns;
	uint64_t running_ns;
	size_t member_count;
	struct member members[MOST_MEMBERS];
};

struct group_reading {
	uint64_t member_count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t counts[MOST_MEMBERS];
};

/* Joins a group that has room in the hardware, or leads a new one. Returns NULL with errno set. */
static struct member *open_member(struct gp_machine_counters *counters, const struct gp_event_spec *spec,
				  const struct gp_event_instance *instance)
{
	struct perf_event_attr attr = instance->attr;

	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	gp_each(group, &counters->groups) {
		if (group->type != attr.type || group->cpu != instance->cpu ||
		    group->member_count == MOST_MEMBERS)
			continue;
		struct member *member = &group->members[group->member_count];

		member->fd = gp_event_open(spec, &attr, instance->cpu, group->members[0].fd);
		if (member->fd >= 0) {
			group->member_count++;
			return member;
		}
	}
	attr.disabled = 1;
	int fd = gp_event_open(spec, &attr, instance->cpu, -1);
	struct gp_machine_group *group = fd < 0 ? NULL : gp_vec_push(&counters->groups);

	if (!group) {
		if (fd >= 0)
			close(fd);
		errno = fd < 0 ? -fd : ENOMEM;
		return NULL;
	}
	*group = (struct gp_machine_group){
		.type = attr.type, .cpu = instance->cpu, .member_count = 1, .members[0].fd = fd
	};
	return &group->members[0];
}

static bool is_open(const struct gp_machine_counters *counters, gp_id event)
{
	gp_each(group, &counters->groups)
		for (size_t i = 0; i < group->member_count; i++)
			if (group->members[i].track.event == event)
				return true;
	return false;
}

static void open_event(struct gp_machine_counters *counters, struct gp_collector *collector,
		       const struct gp_event_spec *spec)
{
	const char *refused = NULL;
	int error_number = 0;
	size_t opened = 0;

	gp_each(instance, &spec->instances) {
		struct gp_rec_event rec = { GP_ENTITY(event, EVENT), .scale = instance->scale };

		rec.entity.record.flags = GP_EVENT_MACHINE | GP_EVENT_DEVICE |
					  (instance->reading == GP_READING_TOTAL ? 0 : GP_EVENT_GAUGE);

		gp_id event = gp_collector_add_event(collector, spec, instance, rec);

		if (is_open(counters, event))
			return;
		struct member *member = open_member(counters, spec, instance);

		if (!member) {
			error_number = errno;
			refused = instance->instance;
			continue;
		}
		opened++;
		member->reading = instance->reading;
		member->track = (struct gp_track){ .event = event,
						   .is_gauge = instance->reading != GP_READING_TOTAL };
	}
	if (!refused)
		return;

	char error[GP_EVENT_ERROR_BYTES];

	gp_event_explain(spec, error_number, error);
	if (opened)
		gp_collector_warn(collector, "event-partial",
				  "only %zu of %zu instances are counted; on %s, %s", opened,
				  spec->instances.count, refused, error);
	else
		gp_collector_warn(collector, "event-unavailable", "%s", error);
}

void gp_machine_counters_open(struct gp_machine_counters *counters, struct gp_collector *collector)
{
	char *names = collector->options.events ? strdup(collector->options.events) : NULL;
	char *rest = names;

	for (const char *name; (name = gp_event_list_next(&rest));) {
		char error[GP_EVENT_ERROR_BYTES];
		struct gp_event_spec spec;

		/* The threads' counters report a name that means nothing. */
		if (!strcmp(name, GP_EVENTS_NO_DEFAULTS) || gp_event_resolve(&spec, name, error))
			continue;
		if (spec.machine_wide)
			open_event(counters, collector, &spec);
		gp_event_spec_free(&spec);
	}
	free(names);
	/* A member that joins a running group would wait for the group's next turn on the hardware. */
	gp_each(group, &counters->groups)
		ioctl(group->members[0].fd, PERF_EVENT_IOC_ENABLE, 0);
	gp_machine_counters_read(counters, collector);
}

static void read_group(struct gp_machine_group *group, struct gp_writer *writer)
{
	struct group_reading now;

	if (read(group->members[0].fd, &now, sizeof(now)) <= 0 || now.member_count != group->member_count)
		return;
	uint64_t now_ns = gp_now_ns();
	uint64_t enabled_ns = now.enabled_ns - group->enabled_ns;
	uint64_t running_ns = now.running_ns - group->running_ns;

	/* The group has had no turn on the hardware: its next one stands for this time too. */
	if (group->read_ns && !running_ns)
		return;
	for (size_t i = 0; i < group->member_count; i++) {
		struct member *member = &group->members[i];
		uint64_t value = now.counts[i] - (member->reading == GP_READING_LEVEL ? 0 : member->count);
		bool is_scaled = member->reading == GP_READING_TOTAL && running_ns < enabled_ns;

		member->count = now.counts[i];
		if (!group->read_ns)
			continue;
		if (is_scaled)
			value = (uint64_t)((double)value * (double)enabled_ns / (double)running_ns);
		gp_track_add(&member->track, writer, group->read_ns, now_ns, value,
			     is_scaled ? GP_COUNTER_SCALED : 0);
	}
	group->read_ns = now_ns;
	group->enabled_ns = now.enabled_ns;
	group->running_ns = now.running_ns;
}

void gp_machine_counters_read(struct gp_machine_counters *counters, struct gp_collector *collector)
{
	gp_each(group, &counters->groups)
		read_group(group, collector->writer);
}

void gp_machine_counters_close(struct gp_machine_counters *counters, struct gp_collector *collector)
{
	gp_each(group, &counters->groups)
		for (size_t i = 0; i < group->member_count; i++) {
			gp_track_flush(&group->members[i].track, collector->writer);
			close(group->members[i].fd);
		}
	gp_vec_free(&counters->groups);
}
