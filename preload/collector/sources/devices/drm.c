#include "sources/devices/drm.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "sources/devices/fdinfo.h"
#include "sources/devices/mali.h"
#include "sources/devices/track.h"

static const char *const node_folders[] = { "/dev/dri/", "/dev/accel/" };

/* How far one of a client's running counts has been written. */
struct progress {
	struct progress_key {
		char text[GP_FDINFO_KEY_BYTES];
	} key;
	uint64_t highest;
	/* For xe, which gives no time: the cycles that are yet to be turned into it, and its clock. */
	uint64_t untimed_cycles;
	uint64_t clock_cycles;
	uint64_t clock_ns;
};

/* One open of a device, which dup, fork or a socket may have spread over descriptors and processes. */
struct gp_drm_client {
	struct client_key {
		char instance[64];
		uint64_t id;
	} key;
	const struct gp_process *holder; /* the one that it counts for; NULL once that has let go */
	uint64_t read_ns;
	uint64_t released_ns;
	GP_TABLE(struct progress) progress;
};

/* One event of one process, over all of its clients. */
struct sum {
	gp_id key;
	uint64_t value;
	uint64_t read_ns;
	struct gp_track track;
};

struct holdings {
	uint64_t read_ns;
	GP_TABLE(struct sum) sums;
};

struct reading {
	struct gp_collector *collector;
	struct gp_process *process;
	struct holdings *holdings;
	uint64_t now_ns;
	bool is_baseline;
	struct gp_drm_client *client;
	struct gp_fdinfo info;
};

bool gp_drm_is_present(void)
{
	for (size_t i = 0; i < GP_COUNT(node_folders); i++)
		if (!access(node_folders[i], F_OK))
			return true;
	return false;
}

static gp_id describe(const struct reading *reading, const struct gp_fdinfo_figure *figure)
{
	struct gp_writer *writer = reading->collector->writer;
	struct gp_rec_event event = {
		GP_ENTITY(event, EVENT),
		.entity.record.flags = GP_EVENT_DEVICE,
		.name = gp_writer_string(writer, figure->key),
		.instance = gp_writer_string(writer, reading->client->key.instance),
	};

	if (figure->kind == GP_FDINFO_BUSY) {
		const struct gp_fdinfo_figure *capacity =
			gp_fdinfo_find(&reading->info, GP_FDINFO_CAPACITY, gp_fdinfo_subject(figure));

		event.entity.record.flags |= GP_EVENT_TIME;
		event.unit = gp_writer_string(writer, "ns");
		event.capacity = capacity && capacity->value ? (uint32_t)capacity->value : 1;
	} else if (figure->kind == GP_FDINFO_MEMORY || figure->kind == GP_FDINFO_FREQUENCY) {
		event.entity.record.flags |= GP_EVENT_GAUGE;
		event.unit = gp_writer_string(writer, figure->kind == GP_FDINFO_MEMORY ? "bytes" : "Hz");
	}
	return gp_writer_event(writer, &event);
}

static void add_to_sum(struct reading *reading, const struct gp_fdinfo_figure *figure, uint64_t value)
{
	gp_id event = reading->is_baseline ? 0 : describe(reading, figure);
	struct sum *sum = event ? gp_table_get(&reading->holdings->sums, &event) : NULL;

	if (!sum)
		return;
	sum->track.owner = reading->process->rec.entity.id;
	sum->track.event = event;
	sum->track.is_gauge = figure->kind == GP_FDINFO_MEMORY || figure->kind == GP_FDINFO_FREQUENCY;
	sum->read_ns = reading->now_ns;
	/* Every client sees the same frequency. */
	sum->value = value + (figure->kind == GP_FDINFO_FREQUENCY ? 0 : sum->value);
}

static void add_time_from_cycles(struct reading *reading, const char *engine, struct progress *progress,
				 uint64_t cycles)
{
	const struct gp_fdinfo_figure *clock = gp_fdinfo_find(&reading->info, GP_FDINFO_TOTAL_CYCLES, engine);
	struct gp_fdinfo_figure busy = { .subject_offset = strlen("drm-engine-"), .kind = GP_FDINFO_BUSY };

	if (!clock || gp_fdinfo_find(&reading->info, GP_FDINFO_BUSY, engine))
		return;
	progress->untimed_cycles += reading->is_baseline ? 0 : cycles;
	if (progress->clock_ns && clock->value == progress->clock_cycles)
		return;
	if (progress->clock_ns && clock->value > progress->clock_cycles) {
		double cycle_ns = (double)(reading->now_ns - progress->clock_ns) /
				  (double)(clock->value - progress->clock_cycles);
		double busy_ns = (double)progress->untimed_cycles * cycle_ns;

		snprintf(busy.key, sizeof(busy.key), "drm-engine-%.52s", engine);
		add_to_sum(reading, &busy, busy_ns < (double)INT64_MAX ? (uint64_t)busy_ns : 0);
		progress->untimed_cycles = 0;
	}
	progress->clock_cycles = clock->value;
	progress->clock_ns = reading->now_ns;
}

static void add_running_count(struct reading *reading, const struct gp_fdinfo_figure *figure)
{
	struct progress_key key;

	memcpy(key.text, figure->key, sizeof(key.text));

	struct progress *progress = gp_table_get(&reading->client->progress, &key);

	if (!progress)
		return;
	/* A driver may step back for a moment. */
	uint64_t increase = figure->value > progress->highest ? figure->value - progress->highest : 0;

	progress->highest += increase;
	add_to_sum(reading, figure, increase);
	if (figure->kind == GP_FDINFO_CYCLES)
		add_time_from_cycles(reading, gp_fdinfo_subject(figure), progress, increase);
}

static void add_client(struct gp_drm_clients *drm, struct reading *reading)
{
	const struct gp_fdinfo *info = &reading->info;
	struct client_key key = { .id = info->client_id };

	snprintf(key.instance, sizeof(key.instance), "%s%s%s", info->driver, *info->device ? ":" : "",
		 info->device);

	struct gp_drm_client *client = reading->client = gp_table_get(&drm->clients, &key);

	if (!client || client->read_ns == reading->now_ns ||
	    (client->holder && client->holder != reading->process))
		return;
	if (!client->read_ns && gp_mali_switch_is_off(info)) {
		char advice[GP_MALI_ADVICE_BYTES];

		gp_mali_advise(info->driver, advice);
		gp_collector_warn(reading->collector, "mali-profiling-off", "%s", advice);
	}
	client->holder = reading->process;
	client->read_ns = reading->now_ns;
	for (size_t i = 0; i < info->figure_count; i++) {
		const struct gp_fdinfo_figure *figure = &info->figures[i];

		if (figure->kind == GP_FDINFO_MEMORY || figure->kind == GP_FDINFO_FREQUENCY)
			add_to_sum(reading, figure, figure->value);
		else if (figure->kind != GP_FDINFO_TOTAL_CYCLES && figure->kind != GP_FDINFO_CAPACITY)
			add_running_count(reading, figure);
	}
}

static bool names_node(int folder_fd, const char *descriptor)
{
	char target[64] = "";

	if (readlinkat(folder_fd, descriptor, target, sizeof(target) - 1) < 0)
		return false;
	for (size_t i = 0; i < GP_COUNT(node_folders); i++)
		if (!strncmp(target, node_folders[i], strlen(node_folders[i])))
			return true;
	return false;
}

static bool read_fdinfo(struct gp_fdinfo *info, uint32_t pid, const char *descriptor)
{
	char text[8192];

	gp_kernel_read(text, sizeof(text), "/proc/%u/fdinfo/%s", pid, descriptor);

	/* A line that did not fit would read as a smaller number. */
	char *last_end = strrchr(text, '\n');

	*(last_end ? last_end + 1 : text) = '\0';
	return gp_fdinfo_parse(info, text);
}

static void read_descriptors(struct gp_drm_clients *drm, struct reading *reading)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/fd", reading->process->rec.pid);

	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (names_node(dirfd(folder), entry->d_name) &&
		    read_fdinfo(&reading->info, reading->process->rec.pid, entry->d_name))
			add_client(drm, reading);
	closedir(folder);
}

static void release_unread(struct gp_drm_clients *drm, const struct gp_process *process, uint64_t now_ns)
{
	gp_each(client, &drm->clients)
		if (client->holder == process && client->read_ns != now_ns) {
			client->holder = NULL;
			client->released_ns = now_ns;
		}
}

void gp_drm_read_process(struct gp_drm_clients *drm, struct gp_collector *collector,
			 struct gp_process *process, bool is_baseline)
{
	struct holdings *holdings = process->state[GP_SOURCE_devices];

	if (!holdings) {
		process->state[GP_SOURCE_devices] = holdings = calloc(1, sizeof(*holdings));
		if (!holdings)
			return;
		holdings->read_ns = process->rec.entity.record.time_ns;
	}

	struct reading reading = { .collector = collector,
				   .process = process,
				   .holdings = holdings,
				   .now_ns = gp_now_ns(),
				   .is_baseline = is_baseline };

	read_descriptors(drm, &reading);
	release_unread(drm, process, reading.now_ns);
	gp_each(sum, &holdings->sums) {
		if (sum->read_ns == reading.now_ns)
			gp_track_add(&sum->track, collector->writer, holdings->read_ns, reading.now_ns,
				     sum->value, 0);
		else
			gp_track_flush(&sum->track, collector->writer);
		sum->value = 0;
	}
	holdings->read_ns = reading.now_ns;
}

void gp_drm_read_all(struct gp_drm_clients *drm, struct gp_collector *collector)
{
	uint64_t start_ns = gp_now_ns();

	gp_each(process, &collector->processes)
		if (!((*process)->rec.entity.record.flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER)))
			gp_drm_read_process(drm, collector, *process, false);
	/* A client that was let go before this round, and that nobody has taken over, is closed. */
	for (size_t i = drm->clients.count; i--;) {
		struct gp_drm_client *client = &drm->clients.items[i];
		struct client_key key = client->key;

		if (client->holder || client->released_ns >= start_ns)
			continue;
		gp_table_free(&client->progress);
		gp_table_remove(&drm->clients, &key);
	}
}

void gp_drm_process_ended(struct gp_drm_clients *drm, struct gp_collector *collector,
			  struct gp_process *process)
{
	struct holdings *holdings = process->state[GP_SOURCE_devices];

	if (!holdings)
		return;
	release_unread(drm, process, gp_now_ns());
	gp_each(sum, &holdings->sums)
		gp_track_flush(&sum->track, collector->writer);
	gp_table_free(&holdings->sums);
	free(holdings);
	process->state[GP_SOURCE_devices] = NULL;
}

void gp_drm_clients_free(struct gp_drm_clients *drm)
{
	gp_each(client, &drm->clients)
		gp_table_free(&client->progress);
	gp_table_free(&drm->clients);
}
