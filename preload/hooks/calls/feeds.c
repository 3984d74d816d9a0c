#include "calls/feeds.h"

#include <string.h>

#include "calls/contexts.h"
#include "calls/names.h"

#define POINT_BITS 10U
#define TICKET_LIMIT 26U
#define HINT_BITS 10U
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

/* An event, or the tail of a stream, with the work that is done once the GPU has come so far. A ticket names
 * a feed and its latest call, and is void after the next: only a feed that is wholly done is of use. */
struct point {
	uint64_t key;
	uint64_t changed;
	uint64_t capture; /* when the capture began that it is part of */
	uint64_t context; /* of a stream */
	bool is_blocking;
	uint32_t ticket_count;
	uint64_t tickets[TICKET_LIMIT];
};

struct place {
	_Atomic uint64_t sequence; /* odd while it is written */
	struct point point;
};

/* A stream, as its caller means it. */
struct target {
	uint64_t stream;
	uint64_t context;
	uint32_t thread;
};

static struct gp_feed feeds[GP_FEED_LIMIT];
/* For the work of all threads that found no feed. It stays pending. */
static struct gp_feed overflow;
static _Atomic uint32_t feed_count, thread_count;
static _Atomic uint16_t hints[1U << HINT_BITS];
/* A new point takes the place of any other with its hash. */
static struct place events[1U << POINT_BITS], streams[1U << POINT_BITS];
static _Atomic uint64_t last_capture_end;

#define each_feed(feed) for (struct gp_feed *feed = feeds, *end = feeds + feed_count; feed < end; feed++)

static size_t used_bytes(const struct point *point)
{
	return offsetof(struct point, tickets) + point->ticket_count % (TICKET_LIMIT + 1) * sizeof(uint64_t);
}

/* Gives an empty point where none is kept. */
static void read_point(struct point *point, struct place *places, uint64_t key)
{
	struct place *place = &places[key * SCATTER >> (64 - POINT_BITS)];
	uint64_t sequence = atomic_load(&place->sequence);

	memcpy(point, &place->point, used_bytes(&place->point));
	atomic_thread_fence(memory_order_acquire);
	if (!key || point->key != key || sequence % 2 || sequence != atomic_load(&place->sequence))
		memset(point, 0, offsetof(struct point, tickets));
	point->key = key;
}

/* If another thread is writing to the place, what it held is gone just the same. */
static void write_point(struct place *places, const struct point *point)
{
	struct place *place = &places[point->key * SCATTER >> (64 - POINT_BITS)];
	uint64_t sequence = atomic_load(&place->sequence) & ~UINT64_C(1);

	if (!atomic_compare_exchange_strong(&place->sequence, &sequence, sequence + 1))
		return;
	/* Pairs with read_point's fence. On AArch64, later stores may pass the exchange. */
	atomic_thread_fence(memory_order_release);
	memcpy(&place->point, point, used_bytes(point));
	atomic_store_explicit(&place->sequence, sequence + 2, memory_order_release);
}

static uint64_t ticket_of(const struct gp_feed *feed, uint64_t submitted)
{
	return submitted * GP_FEED_LIMIT + (uint64_t)(feed - feeds);
}

/* The time of the ticket's call, if that is its feed's latest and is pending; otherwise 0. */
static uint64_t pending_call(uint64_t ticket)
{
	const struct gp_feed *feed = &feeds[ticket % GP_FEED_LIMIT];
	uint64_t submitted = feed->submitted;

	return ticket == ticket_of(feed, submitted) && submitted != feed->done ? submitted : 0;
}

/* Also drops the tickets that are void. */
static void add_ticket(struct point *point, uint64_t ticket)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < point->ticket_count; i++)
		if (point->tickets[i] != ticket && pending_call(point->tickets[i]))
			point->tickets[count++] = point->tickets[i];
	if (count < TICKET_LIMIT && pending_call(ticket))
		point->tickets[count++] = ticket;
	point->ticket_count = count;
}

static bool finish(struct gp_feed *feed, uint64_t submitted)
{
	if (submitted)
		atomic_store_explicit(&feed->done, submitted, memory_order_release);
	return submitted;
}

/* A wait knows nothing of what another thread changed meanwhile. */
static bool finish_point(const struct point *point, uint64_t start)
{
	bool has_any = false;

	for (uint32_t i = 0; point->changed <= start && i < point->ticket_count; i++)
		has_any |= finish(&feeds[point->tickets[i] % GP_FEED_LIMIT], pending_call(point->tickets[i]));
	return has_any;
}

static bool is_same_context(uint64_t a, uint64_t b)
{
	return !gp_contexts_are_several() || (a && a == b);
}

static struct target target_of(gp_thread_calls *calls, uint64_t stream)
{
	if (!calls->feeder)
		calls->feeder = atomic_fetch_add(&thread_count, 1) + 1;
	return (struct target){ stream,
				stream && stream <= GP_STREAM_PER_THREAD ? gp_context_known(calls) : 0,
				calls->feeder };
}

/* 0 if it cannot be told from others. */
static uint64_t key_of(struct target target)
{
	if (!target.stream || target.stream > GP_STREAM_PER_THREAD)
		return target.stream;
	if (!is_same_context(target.context, target.context))
		return 0;
	/* No handle is odd. */
	return (target.context * SCATTER + (target.stream == GP_STREAM_PER_THREAD ? target.thread : 0)) * 2 +
	       1;
}

static bool goes_to(const struct gp_feed *feed, struct target target)
{
	return feed->stream == target.stream &&
	       (target.stream > GP_STREAM_PER_THREAD || is_same_context(feed->context, target.context)) &&
	       (target.stream != GP_STREAM_PER_THREAD || feed->owner == target.thread);
}

/* The time of the feed's latest call, if that is pending, had returned by start, and comes before the
 * stream's tail; otherwise 0. What is enqueued in the legacy stream also waits for the blocking ones. */
static uint64_t call_ahead_of(const struct gp_feed *feed, struct target target, uint64_t start,
			      bool is_enqueued)
{
	uint64_t submitted = feed->submitted;

	if (submitted == feed->done || submitted > start || !target.stream)
		return 0;
	return goes_to(feed, target) || (is_enqueued && target.stream == GP_STREAM_LEGACY &&
					 feed->is_blocking && is_same_context(feed->context, target.context))
		       ? submitted
		       : 0;
}

static bool can_take(struct gp_feed *feed, uint32_t thread)
{
	uint32_t owner = 0;

	return feed->owner == thread ||
	       (!feed->owner && atomic_compare_exchange_strong(&feed->owner, &owner, thread));
}

/* One that holds work for this stream, or else none at all. */
static struct gp_feed *take_feed(struct target target)
{
	each_feed(feed) if (feed->stream == target.stream && (!target.stream || goes_to(feed, target)) &&
			    can_take(feed, target.thread)) return feed;
	each_feed(feed) if (feed->submitted == feed->done && can_take(feed, target.thread)) return feed;
	for (uint32_t count = feed_count; count < GP_FEED_LIMIT; count = feed_count)
		if (atomic_compare_exchange_strong(&feed_count, &count, count + 1) &&
		    can_take(&feeds[count], target.thread))
			return &feeds[count];
	gp_calls_note(GP_TROUBLE_FEEDS);
	return &overflow;
}

static struct gp_feed *find_feed(struct target target)
{
	_Atomic uint16_t *hint =
		&hints[(key_of(target) * SCATTER + target.thread) * SCATTER >> (64 - HINT_BITS)];
	struct gp_feed *feed = &feeds[*hint];
	struct point tail;

	if (overflow.submitted)
		return &overflow;
	if (feed->owner == target.thread && goes_to(feed, target))
		return feed;
	feed = take_feed(target);
	read_point(&tail, streams, key_of(target));
	feed->context = target.stream > GP_STREAM_PER_THREAD ? tail.context : target.context;
	feed->is_blocking = tail.is_blocking || target.stream == GP_STREAM_PER_THREAD;
	feed->stream = target.stream;
	*hint = feed == &overflow ? 0 : (uint16_t)(feed - feeds);
	return feed;
}

/* The legacy stream and the blocking ones wait for each other. */
static bool are_in_order(const struct gp_feed *a, const struct gp_feed *b)
{
	return ((a->stream == GP_STREAM_LEGACY && b->is_blocking) ||
		(b->stream == GP_STREAM_LEGACY && a->is_blocking)) &&
	       a->stream && b->stream && is_same_context(a->context, b->context);
}

void gp_feeds_choose(gp_thread_calls *calls, uint64_t stream)
{
	struct target target =
		target_of(calls, key_of(target_of(calls, stream)) ? stream : GP_STREAM_UNKNOWN);
	struct gp_feed *last = calls->feed;
	struct gp_feed *feed = find_feed(target);

	if (last && last != &overflow && last->submitted != last->done && are_in_order(last, feed)) {
		struct point tail;

		read_point(&tail, streams, key_of(target));
		add_ticket(&tail, ticket_of(last, last->submitted));
		tail.changed = gp_tick(calls);
		write_point(streams, &tail);
	}
	atomic_store_explicit(&feed->quick_stream, target.stream, memory_order_relaxed);
	calls->feed = feed;
}

bool gp_feeds_await_stream(gp_thread_calls *calls, uint64_t stream, uint64_t start, bool was_enqueued)
{
	struct target target = target_of(calls, stream);
	struct point tail;
	bool has_any = false;

	each_feed(feed) has_any |= finish(feed, call_ahead_of(feed, target, start, was_enqueued));
	read_point(&tail, streams, key_of(target));
	return finish_point(&tail, start) || has_any;
}

bool gp_feeds_await_event(uint64_t event, uint64_t start)
{
	struct point point;

	read_point(&point, events, event);
	return finish_point(&point, start);
}

bool gp_feeds_await_context(uint64_t context, uint64_t start)
{
	bool has_any = false;

	each_feed(feed)
	{
		uint64_t submitted = feed->submitted;

		if (submitted != feed->done && submitted <= start && is_same_context(feed->context, context))
			has_any |= finish(feed, submitted);
	}
	return has_any;
}

void gp_feeds_record_event(gp_thread_calls *calls, uint64_t event, uint64_t stream,
			   const struct gp_finished_call *call)
{
	struct target target = target_of(calls, stream);
	struct point point;

	read_point(&point, streams, key_of(target));
	if (point.changed > call->start || point.capture > last_capture_end)
		point.ticket_count = 0;
	each_feed(feed)
	{
		uint64_t submitted =
			point.capture > last_capture_end ? 0 : call_ahead_of(feed, target, call->start, true);

		if (submitted)
			add_ticket(&point, ticket_of(feed, submitted));
	}
	point.key = event;
	point.changed = call->end;
	write_point(events, &point);
}

void gp_feeds_join_event(gp_thread_calls *calls, uint64_t stream, uint64_t event,
			 const struct gp_finished_call *call)
{
	struct point point, tail;

	read_point(&point, events, event);
	if (point.changed > call->start || (!point.ticket_count && point.capture <= last_capture_end))
		return;
	read_point(&tail, streams, key_of(target_of(calls, stream)));
	if (point.capture > last_capture_end)
		tail.capture = point.capture;
	/* In a capture, the graph will wait, and the stream does not. */
	for (uint32_t i = 0; tail.capture <= last_capture_end && i < point.ticket_count; i++)
		add_ticket(&tail, point.tickets[i]);
	tail.changed = call->end;
	write_point(streams, &tail);
}

void gp_feeds_forget_event(uint64_t event)
{
	write_point(events, &(struct point){ .key = event });
}

void gp_feeds_add_stream(uint64_t stream, uint64_t context, bool is_blocking)
{
	/* A stream that was destroyed may have had this handle, and its work goes on. */
	each_feed(feed)
	{
		uint64_t old = stream;

		if (atomic_compare_exchange_strong(&feed->stream, &old, GP_STREAM_UNKNOWN))
			feed->quick_stream = GP_NO_QUICK_STREAM;
	}
	write_point(streams,
		    &(struct point){ .key = stream, .context = context, .is_blocking = is_blocking });
}

void gp_feeds_begin_capture(gp_thread_calls *calls, uint64_t stream, uint64_t now)
{
	struct point tail;

	read_point(&tail, streams, key_of(target_of(calls, stream)));
	tail.capture = now;
	write_point(streams, &tail);
}

/* Any other capture's launches count as work from here on. */
void gp_feeds_end_captures(uint64_t now)
{
	last_capture_end = now;
}

bool gp_feeds_is_capturing(gp_thread_calls *calls, uint64_t stream)
{
	struct point tail;

	read_point(&tail, streams, key_of(target_of(calls, stream)));
	return tail.capture > last_capture_end;
}

/* A thread sets submitted before it clears busy_since, so this order misses no call. */
bool gp_feeds_are_done(void)
{
	each_feed(feed) if (feed->busy_since || feed->submitted != feed->done) return false;
	return !overflow.busy_since && !overflow.submitted;
}

uint64_t gp_feeds_done_until(uint64_t since, uint64_t until)
{
	each_feed(feed)
	{
		uint64_t busy_since = feed->busy_since;

		until = busy_since && busy_since < until ? busy_since : until;
		/* That call came just as the others were found done, and its start is not known. */
		if (feed->submitted > since)
			return since;
	}
	return until > since && !overflow.busy_since && !overflow.submitted ? until : since;
}

void gp_feeds_end_thread(void)
{
	gp_thread_calls *calls = gp_host_current ? &gp_host_current->calls : NULL;

	if (!calls || !calls->feed)
		return;
	calls->feed->busy_since = 0;
	each_feed(feed) if (feed->owner == calls->feeder) feed->owner = 0;
	calls->feed = NULL;
}

/* No stream or event of a parent's can be used in its child. */
void gp_feeds_reset(void)
{
	if (!feed_count)
		return;
	memset(feeds, 0, feed_count * sizeof(feeds[0]));
	memset(&overflow, 0, sizeof(overflow));
	feed_count = 0;
}
