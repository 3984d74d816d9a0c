#include "sources/counters/timeline.h"

#define SHORT_WAIT_NS 20000

static void swallow(struct gp_span *span, const struct gp_span *next)
{
	span->end_ns = next->end_ns;
	span->run_ns += next->run_ns;
}

/* Closes the waits that are shortest for their age. */
static void coarsen(struct gp_timeline *timeline, uint64_t now_ns)
{
	struct gp_span *spans = timeline->spans.items;

	for (unsigned shift = 8; spans && timeline->spans.count > GP_TIMELINE_SPANS / 2; shift -= shift > 0) {
		size_t last = 0;

		for (size_t i = 1; i < timeline->spans.count; i++) {
			if (spans[i].start_ns - spans[last].end_ns <= (now_ns - spans[last].end_ns) >> shift)
				swallow(&spans[last], &spans[i]);
			else
				spans[++last] = spans[i];
		}
		timeline->spans.count = last + 1;
	}
}

void gp_timeline_run(struct gp_timeline *timeline, uint64_t time_ns)
{
	/* If it is running already, the record of its wait was dropped. */
	if (!timeline->running_since_ns)
		timeline->running_since_ns = time_ns;
}

void gp_timeline_wait(struct gp_timeline *timeline, uint64_t time_ns)
{
	struct gp_span *last =
		timeline->spans.count ? &timeline->spans.items[timeline->spans.count - 1] : NULL;
	struct gp_span span = { timeline->running_since_ns, time_ns, time_ns - timeline->running_since_ns };

	timeline->running_since_ns = 0;
	if (!span.start_ns || span.start_ns > time_ns || (last && span.start_ns < last->end_ns))
		return;
	if (last && span.start_ns - last->end_ns < SHORT_WAIT_NS) {
		swallow(last, &span);
		return;
	}
	if (timeline->spans.count == GP_TIMELINE_SPANS)
		coarsen(timeline, time_ns);
	last = gp_vec_push(&timeline->spans);
	if (last)
		*last = span;
}

void gp_timeline_free(struct gp_timeline *timeline)
{
	gp_vec_free(&timeline->spans);
}

static void add_overlap(struct gp_span *sum, const struct gp_span *span, uint64_t start_ns, uint64_t end_ns)
{
	if (span->start_ns > start_ns)
		start_ns = span->start_ns;
	if (span->end_ns < end_ns)
		end_ns = span->end_ns;
	if (start_ns >= end_ns)
		return;
	if (!sum->start_ns)
		sum->start_ns = start_ns;
	sum->end_ns = end_ns;
	sum->run_ns += (uint64_t)((double)span->run_ns / (double)(span->end_ns - span->start_ns) *
				  (double)(end_ns - start_ns));
}

struct gp_span gp_timeline_narrow(const struct gp_timeline *timeline, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t since_ns = timeline->running_since_ns;
	struct gp_span sum = { 0 };

	gp_each(span, &timeline->spans)
		add_overlap(&sum, span, start_ns, end_ns);
	if (since_ns && since_ns < end_ns)
		add_overlap(&sum, &(struct gp_span){ since_ns, end_ns, end_ns - since_ns }, start_ns, end_ns);
	return sum;
}

size_t gp_timeline_split(const struct gp_timeline *timeline, struct gp_share whole,
			 const uint64_t marks[GP_TIMELINE_MARKS], struct gp_share *shares)
{
	uint64_t start_ns = whole.start_ns;
	uint64_t run_ns = 0;
	size_t count = 0;

	for (size_t i = 0; i <= GP_TIMELINE_MARKS; i++) {
		uint64_t end_ns = i < GP_TIMELINE_MARKS ? marks[i] : whole.end_ns;

		if (end_ns <= start_ns || end_ns > whole.end_ns)
			continue;

		struct gp_span span = gp_timeline_narrow(timeline, start_ns, end_ns);

		if (span.run_ns)
			shares[count++] = (struct gp_share){ span.start_ns, span.end_ns, span.run_ns };
		run_ns += span.run_ns;
		start_ns = end_ns;
	}
	if (!count)
		shares[count++] = whole;
	for (size_t i = 0; i + 1 < count; i++) {
		uint64_t share_ns = shares[i].value;
		double value = (double)whole.value * ((double)share_ns / (double)run_ns) + 0.5;

		shares[i].value = value < (double)whole.value ? (uint64_t)value : whole.value;
		whole.value -= shares[i].value;
		run_ns -= share_ns;
	}
	shares[count - 1].value = whole.value;
	return count;
}
