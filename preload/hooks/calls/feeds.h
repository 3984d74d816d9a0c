/* Which of the process's work may still be on a GPU, as far as its calls tell. Whatever is forgotten here,
 * for lack of room or in a race, leaves work pending: none is ever taken as done too early. Nothing here
 * waits, and everything preserves errno. */
#ifndef GP_HOST_FEEDS_H
#define GP_HOST_FEEDS_H
#include "calls/stream_roles.h"
#include "calls/tally.h"

#define GP_FEED_LIMIT 1024U
#define GP_NO_QUICK_STREAM UINT64_MAX

/* The work that one thread gives to one stream. A launch writes to nothing else, so threads do not contend.
 */
struct gp_feed {
	_Alignas(64) _Atomic uint64_t
		busy_since;	       /* its thread is inside a call that submits, to any stream */
	_Atomic uint64_t submitted;    /* the return of its latest call */
	_Atomic uint64_t done;	       /* work is pending unless this equals submitted */
	_Atomic uint64_t stream;       /* a handle, or an enum gp_default_stream */
	_Atomic uint64_t quick_stream; /* the same, until its thread changes context */
	_Atomic uint64_t context;      /* 0 if not known */
	_Atomic uint32_t owner;	       /* a number for its thread; 0 once that has ended */
	_Atomic bool is_blocking;      /* it is kept in order with the legacy stream */
};

/* Makes calls->feed one for this stream. */
void gp_feeds_choose(gp_thread_calls *calls, uint64_t stream);

/* A wait that began at start has returned; a copy is one that was enqueued. Each tells whether it
 * found any work done. */
bool gp_feeds_await_stream(gp_thread_calls *calls, uint64_t stream, uint64_t start, bool was_enqueued);
bool gp_feeds_await_event(uint64_t event, uint64_t start);
bool gp_feeds_await_context(uint64_t context, uint64_t start);

void gp_feeds_record_event(gp_thread_calls *calls, uint64_t event, uint64_t stream,
			   const struct gp_finished_call *call);
void gp_feeds_join_event(gp_thread_calls *calls, uint64_t stream, uint64_t event,
			 const struct gp_finished_call *call);
void gp_feeds_forget_event(uint64_t event);
void gp_feeds_add_stream(uint64_t stream, uint64_t context, bool is_blocking);

void gp_feeds_begin_capture(gp_thread_calls *calls, uint64_t stream, uint64_t now);
void gp_feeds_end_captures(uint64_t now);
bool gp_feeds_is_capturing(gp_thread_calls *calls, uint64_t stream);

/* Whether no work is pending, and no thread is submitting any. */
bool gp_feeds_are_done(void);

/* If they were done at since: up to when they stayed so, which is at most until. */
uint64_t gp_feeds_done_until(uint64_t since, uint64_t until);

void gp_feeds_end_thread(void);
void gp_feeds_reset(void);

#endif
