/* What the daemon does to a session, and no source may. */
#ifndef GP_UPKEEP_H
#define GP_UPKEEP_H
#include <sys/epoll.h>

#include "session/collector.h"

/* Each returns 0 or a negative errno. The unwinder needs the writer, and is the caller's to close. */
int gp_collector_open(struct gp_collector *collector, const struct gp_source *const *sources,
		      size_t process_bytes);
int gp_collector_open_unwinder(struct gp_collector *collector);
void gp_collector_close(struct gp_collector *collector);

/* As epoll_wait, on all that is watched. It also returns when a source wanted to be woken. */
int gp_collector_wait(struct gp_collector *collector, struct epoll_event *events, int room, int timeout_ms);

/* Hands the writer the records of the process and its threads. */
void gp_process_store(struct gp_collector *collector, struct gp_process *process);

/* Frees the threads that ended long enough ago. */
void gp_process_retire_threads(struct gp_collector *collector, struct gp_process *process, uint64_t now_ns);

/* Tells the sources of its end, stores it and frees it. */
void gp_process_remove(struct gp_collector *collector, struct gp_process *process);

#endif
