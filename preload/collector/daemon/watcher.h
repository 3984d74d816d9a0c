/* Two small threads that wait where the loop cannot. One turns the hosts' bell, a futex, into a readable
 * descriptor. The other reads the clock when a process ends, however busy the loop is. */
#ifndef GP_DAEMON_WATCHER_H
#define GP_DAEMON_WATCHER_H
#include <sys/types.h>

#include "gp_session.h"

struct gp_watcher;

struct gp_ending {
	uint64_t time_ns;
	pid_t pid;
	int pidfd;
};

/* bell may be NULL. Returns 0 or a negative errno. */
int gp_watcher_open(struct gp_watcher **opened, struct gp_bell *bell);
void gp_watcher_close(struct gp_watcher *watcher);

/* Readable when the bell has rung or a process has ended, until gp_watcher_next has returned false. */
int gp_watcher_fd(const struct gp_watcher *watcher);
bool gp_watcher_next(struct gp_watcher *watcher, struct gp_ending *ending);

/* Returns a pidfd for the caller to close, or a negative errno. */
int gp_watcher_add(struct gp_watcher *watcher, pid_t pid);

/* The wait status of a process that has been reaped, from Linux 6.15 on. */
bool gp_pidfd_wait_status(int pidfd, uint32_t *wait_status);

#endif
