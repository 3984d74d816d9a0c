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

/* Lets the writer forget the stacks that are not in use, if it has many. */
void gp_collector_sweep_stacks(struct gp_collector *collector);

/* seats.c. take gives a new thread the id of a seat, if its process has had many. */
void gp_seat_take(struct gp_collector *collector, struct gp_thread *thread);
/* Hands the writer the thread's record, or its seat's. */
void gp_thread_store(struct gp_collector *collector, struct gp_thread *thread);
/* The same for the last time. */
void gp_thread_store_last(struct gp_collector *collector, struct gp_thread *thread);
/* Gives the threads that have proved long their own records. */
void gp_seats_unmerge(struct gp_collector *collector, struct gp_process *process, uint64_t now_ns);
void gp_seats_free(struct gp_collector *collector, struct gp_seats *seats);

/* Hands the writer the records of the process and its threads. */
void gp_process_store(struct gp_collector *collector, struct gp_process *process);

/* Frees the threads that ended long enough ago. */
void gp_process_retire_threads(struct gp_collector *collector, struct gp_process *process, uint64_t now_ns);

/* Tells the sources of its end, stores it and frees it. */
void gp_process_remove(struct gp_collector *collector, struct gp_process *process);

#endif
