/* Pauses the sampling and resumes it: at the times that were set, until the recording's owner asks by hand.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/daemon.h"

#define LOOK_NS (250 * GP_MS)

static void note_change(struct gp_collector *collector, bool is_paused, uint64_t now_ns)
{
	if (is_paused)
		collector->pause =
			(struct gp_rec_pause){ GP_ENTITY(pause, PAUSE), .entity.record.time_ns = now_ns };
	else
		collector->pause.end_ns = now_ns;
	collector->is_paused = is_paused;
	gp_writer_update(collector->writer, &collector->pause.entity);
}

static void set_paused(struct gp_collector *collector, bool is_paused)
{
	uint64_t now_ns = gp_now_ns();

	if (is_paused == collector->is_paused)
		return;
	gp_collector_read_rings(collector);
	note_change(collector, is_paused, now_ns);
	GP_TELL_SOURCES(paused, collector, now_ns);
}

/* Others may be able to write in the folder. The owner is whoever the file system takes us for. */
static bool is_asked(const struct gp_directory *directory, const char *name)
{
	struct stat request, own;

	return !fstatat(directory->fd, name, &request, AT_SYMLINK_NOFOLLOW) && S_ISREG(request.st_mode) &&
	       request.st_nlink == 1 &&
	       !fstatat(directory->fd, directory->first_file, &own, AT_SYMLINK_NOFOLLOW) &&
	       request.st_uid == own.st_uid;
}

void gp_pauses_follow(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_pauses *pauses = &daemon->pauses;
	uint64_t now_ns = gp_now_ns(), duration_ns = collector->options.duration_ns;

	if (pauses->next_change_ns && now_ns >= pauses->next_change_ns) {
		set_paused(collector, !collector->is_paused);
		pauses->next_change_ns = !collector->is_paused && duration_ns ? now_ns + duration_ns : 0;
	}
	if (pauses->next_change_ns)
		gp_collector_wake_by(collector, pauses->next_change_ns);
	if (!collector->can_pause || now_ns < pauses->next_look_ns)
		return;
	pauses->next_look_ns = now_ns + LOOK_NS;
	for (int wants_pause = 0; wants_pause <= 1; wants_pause++) {
		if (!is_asked(&daemon->directory, pauses->requests[wants_pause]))
			continue;
		pauses->next_change_ns = 0;
		set_paused(collector, wants_pause);
		gp_daemon_flush(daemon);
		unlinkat(daemon->directory.fd, pauses->requests[wants_pause], 0);
	}
}

void gp_pauses_open(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;
	const struct gp_options *options = &collector->options;
	uint64_t first_ns = options->delay_ns ?: options->duration_ns;

	collector->can_pause = daemon->mode == &gp_mode_record;
	if (!collector->can_pause)
		return;
	for (int pauses = 0; pauses <= 1; pauses++)
		gp_request_file_name(daemon->pauses.requests[pauses], gp_writer_header(collector->writer),
				     pauses);
	daemon->pauses.next_look_ns = daemon->start_ns + LOOK_NS;
	daemon->pauses.next_change_ns = first_ns ? daemon->start_ns + first_ns : 0;
	if (options->delay_ns)
		note_change(collector, true, daemon->start_ns);
}

void gp_pauses_close(struct gp_daemon *daemon)
{
	for (int pauses = 0; daemon->collector.can_pause && pauses <= 1; pauses++)
		unlinkat(daemon->directory.fd, daemon->pauses.requests[pauses], 0);
}
