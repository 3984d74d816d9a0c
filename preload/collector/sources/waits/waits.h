/* The source of waits. Their lengths come from the kernel's switch records, or without those from the
 * threads' clocks. Their places come from looks at blocked threads, which those do not notice. */
#ifndef GP_WAITS_H
#define GP_WAITS_H
#include "sources/waits/ledger.h"

enum gp_thread_state {
	GP_RUNNING,
	GP_PREEMPTED,
	GP_BLOCKED
};

/* Since the thread was created. */
struct gp_thread_clocks {
	uint64_t cpu_ns;
	uint64_t queued_ns; /* runnable, without a CPU; it grows when the thread gets one */
};

struct gp_waiter {
	struct gp_ledger ledger;
	enum gp_thread_state state;
	uint64_t since_ns;
	struct gp_wait_place place; /* where it is blocked */
	uint64_t next_look_ns;
	bool is_open_written;
	bool is_paused;
	bool has_ended;

	/* With switch records: a look that they have yet to confirm. */
	struct gp_wait look;
	uint64_t unseen_ns; /* blocked, since the last turn, in waits that no look met */

	/* Without them. */
	struct gp_thread_clocks clocks;
	uint64_t read_ns;
	uint64_t settled_ns;
	int64_t owed_ns; /* by the clocks it was blocked this much longer than the ledger says */
	uint64_t voluntary_switches;
};

/* Ends the state that the thread was in, and begins another. */
void gp_waiter_enter(struct gp_waiter *waiter, enum gp_thread_state state, uint64_t time_ns);

/* look.c. Where the thread is blocked; not known if it is not. */
struct gp_wait_place gp_look_at_thread(struct gp_collector *collector, struct gp_thread *thread);

/* reasons.c */
enum gp_wait_reason gp_system_call_reason(long number, const uint64_t arguments[2]);

/* clocks.c */
bool gp_clocks_have_queue_times(void);
/* Counts from now on. */
void gp_clocks_restart(struct gp_waiter *waiter, const struct gp_thread *thread);
/* Accounts for the time since the last reading. Returns whether the thread was blocked for some of it. */
bool gp_clocks_advance(struct gp_waiter *waiter, struct gp_collector *collector, struct gp_thread *thread);
/* Accounts for the short waits of a thread that no look has found blocked. */
void gp_clocks_settle(struct gp_waiter *waiter, const struct gp_thread *thread);
void gp_clocks_finish(struct gp_waiter *waiter, const struct gp_thread *thread, uint64_t end_ns);

#endif
