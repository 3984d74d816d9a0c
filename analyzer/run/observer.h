/* Hears from the collectors that a command starts: where they record, what they have to say, and when
 * their files are whole. */
#ifndef GP_OBSERVER_H
#define GP_OBSERVER_H
#include <limits.h>

#include "gp_session.h"

#define GP_MOST_COLLECTORS 64

struct gp_observed {
	int socket;
	bool is_recording;
	bool goes_on;
};

struct gp_observer {
	int socket;
	char address[GP_HEX_DIGITS + 1]; /* the value of GPUPROF_OBSERVER */
	struct gp_observed collectors[GP_MOST_COLLECTORS];
	size_t count;
	bool has_heard;
	char directory[PATH_MAX]; /* of the first recording; empty without one */
};

/* Returns 0 or a negative errno. */
int gp_observer_open(struct gp_observer *observer);
void gp_observer_close(struct gp_observer *observer);

/* Handles news until there is some, fd is readable, or the time is over. */
void gp_observer_listen(struct gp_observer *observer, int fd, int timeout_ms);

/* Whether a collector is still at work for a process that has ended. */
bool gp_observer_awaits_files(const struct gp_observer *observer);

#endif
