#include "model/timeline.h"

#include <errno.h>
#include <math.h>

#include "base/numbers.h"

static int by_length(const void *left, const void *right)
{
	const struct gp_span *a = left, *b = right;
	int order = GP_ORDER(b->end_ns - b->start_ns, a->end_ns - a->start_ns);

	return order ? order : GP_ORDER(a->start_ns, b->start_ns);
}

static int by_start(const void *left, const void *right)
{
	const struct gp_span *a = left, *b = right;

	return a->start_ns != b->start_ns ? GP_ORDER(a->start_ns, b->start_ns) : by_length(a, b);
}

static void keep_longest(struct gp_profile *profile, size_t limit)
{
	if (profile->spans.count <= limit)
		return;
	gp_vec_sort(&profile->spans, by_length);
	profile->omitted_spans += profile->spans.count - limit;
	profile->spans.count = limit;
}

int gp_spans_add(struct gp_profile *profile, const struct gp_span *span, size_t limit)
{
	if (profile->spans.count / 2 >= limit)
		keep_longest(profile, limit);

	struct gp_span *added = gp_vec_push(&profile->spans);

	if (!added)
		return -ENOMEM;
	*added = *span;
	return 0;
}

void gp_spans_finish(struct gp_profile *profile, size_t limit)
{
	keep_longest(profile, limit);
	gp_vec_sort(&profile->spans, by_start);
}

static int add_to_bin(struct gp_profile *profile, struct gp_series_row point, uint64_t bin, double share)
{
	point.key.bin = (uint32_t)bin;

	struct gp_series_row *row = gp_table_get(&profile->series, &point.key);

	if (!row)
		return -ENOMEM;
	if (!(profile->events.items[point.key.event].flags & GP_EVENT_GAUGE))
		row->value += point.value * share;
	else if (point.value > row->value)
		row->value = point.value;
	return 0;
}

int gp_series_reach(struct gp_profile *profile, uint64_t end_ns, uint32_t bin_count)
{
	uint64_t needed_ns = end_ns / bin_count + 1;
	uint64_t factor = 1;
	int err = 0;

	if (!profile->bin_ns)
		profile->bin_ns = needed_ns;
	while (profile->bin_ns * factor < needed_ns)
		factor *= 2;
	if (factor == 1)
		return 0;

	__typeof__(profile->series) narrow = profile->series;

	profile->series.table = (struct gp_table){ 0 };
	profile->bin_ns *= factor;
	for (size_t i = 0; !err && i < narrow.count; i++)
		err = add_to_bin(profile, narrow.items[i], narrow.items[i].key.bin / factor, 1);
	gp_table_free(&narrow);
	return err;
}

int gp_series_add(struct gp_profile *profile, const struct gp_series_row *point, uint64_t start_ns,
		  uint64_t end_ns)
{
	uint64_t bin_ns = profile->bin_ns;
	int err = 0;

	/* A live recording can hold a little from after its stated end, which goes into the last slice. */
	end_ns = gp_min(end_ns, profile->duration_ns + 1);
	start_ns = gp_min(start_ns, end_ns - 1);
	for (uint64_t bin = start_ns / bin_ns; !err && bin * bin_ns < end_ns; bin++) {
		uint64_t inside_ns = gp_min(end_ns, (bin + 1) * bin_ns) - gp_max(start_ns, bin * bin_ns);

		err = add_to_bin(profile, *point, bin, (double)inside_ns / (double)(end_ns - start_ns));
	}
	return err;
}

static int spill_back(struct gp_profile *profile, struct gp_series_row *row, double thread_count)
{
	for (;;) {
		uint64_t start_ns = row->key.bin * profile->bin_ns;
		uint64_t left_ns = gp_max(start_ns, profile->duration_ns) - start_ns;
		double room_ns = thread_count * (double)gp_min(profile->bin_ns, left_ns);
		struct gp_series_row before = { row->key, row->value - room_ns };

		if (!(before.value > 0))
			return 0;
		row->value = room_ns;
		if (!before.key.bin--)
			return 0;
		row = gp_table_get(&profile->series, &before.key);
		if (!row)
			return -ENOMEM;
		row->value += before.value;
	}
}

int gp_series_finish(struct gp_profile *profile)
{
	uint32_t *thread_counts = calloc(profile->processes.count + 1, sizeof(*thread_counts));
	int err = thread_counts ? 0 : -ENOMEM;

	gp_each(thread, &profile->threads)
		if (!err)
			thread_counts[thread->process]++;
	for (size_t i = 0; !err && i < profile->series.count; i++) {
		struct gp_series_row *row = &profile->series.items[i];
		const struct gp_event *event = &profile->events.items[row->key.event];

		if (row->key.thread != GP_NONE && event->flags & GP_EVENT_TIME)
			err = spill_back(profile, row, 1);
		else if (row->key.process != GP_NONE && !strcmp(event->key.name, GP_CPU_TIME_EVENT))
			err = spill_back(profile, row, (double)gp_max(1, thread_counts[row->key.process]));
	}
	free(thread_counts);
	return err;
}

double *gp_series_values(const struct gp_profile *profile, const struct gp_event *event, size_t *count)
{
	*count = profile->duration_ns / profile->bin_ns + 1;

	double *values = calloc(*count, sizeof(*values));

	for (size_t i = 0; values && event->flags & GP_EVENT_GAUGE && i < *count; i++)
		values[i] = NAN;
	gp_each(row, &profile->series) {
		if (!values || &profile->events.items[row->key.event] != event ||
		    row->key.thread != GP_NONE || row->key.bin >= *count)
			continue;

		double *value = &values[row->key.bin];

		*value = isnan(*value) || gp_event_is_frequency(event) ? fmax(*value, row->value)
								       : *value + row->value;
	}
	return values;
}
