#include "model/thread_rows.h"

#include <errno.h>

#include "base/numbers.h"

static size_t name_index(const struct gp_thread_rows *threads, const char *name)
{
	size_t index = 0;

	while (index < threads->names.count && threads->names.items[index] != name)
		index++;
	return index;
}

static int find_names(struct gp_thread_rows *threads, const struct gp_profile *profile)
{
	bool *is_used = calloc(profile->events.count + 1, sizeof(*is_used));
	int err = is_used ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < profile->counters.count; i++)
		is_used[profile->counters.items[i].key.event] |=
			profile->counters.items[i].key.thread != GP_NONE;
	for (size_t i = 0; !err && i < profile->events.count; i++) {
		const char *name = profile->events.items[i].key.name;

		if (!is_used[i] || name_index(threads, name) < threads->names.count)
			continue;
		if (gp_vec_push(&threads->names))
			threads->names.items[threads->names.count - 1] = name;
		else
			err = -ENOMEM;
	}
	free(is_used);
	return err;
}

static struct gp_thread_row *row_of(struct gp_thread_rows *threads, uint32_t thread, uint32_t phase)
{
	size_t count = threads->rows.count;
	struct gp_thread_row *row = gp_table_get(&threads->rows, &(GP_KEY(&threads->rows)){ thread, phase });

	if (!row || threads->rows.count == count)
		return row;
	row->first_value = threads->values.count;
	return gp_vec_extend(&threads->values, threads->names.count) ? row : NULL;
}

static int by_thread_and_phase(const void *left, const void *right)
{
	const struct gp_thread_row *a = left, *b = right;

	return a->key.thread != b->key.thread ? GP_ORDER(a->key.thread, b->key.thread)
					      : GP_ORDER(a->key.phase, b->key.phase);
}

int gp_thread_rows_build(struct gp_thread_rows *threads, const struct gp_profile *profile, bool by_phase)
{
	if (find_names(threads, profile))
		return -ENOMEM;
	gp_each(counter, &profile->counters) {
		if (counter->key.thread == GP_NONE)
			continue;

		struct gp_thread_row *row =
			row_of(threads, counter->key.thread, by_phase ? counter->key.phase : GP_ALL_PHASES);

		if (!row)
			return -ENOMEM;

		size_t index = name_index(threads, profile->events.items[counter->key.event].key.name);
		struct gp_counter_value *value = &threads->values.items[row->first_value + index];

		value->value += counter->value;
		value->measured = true;
		value->interpolated |= counter->interpolated && (by_phase || !profile->is_whole_run);
		value->scaled |= counter->scaled;
	}
	gp_each(samples, &profile->samples) {
		if (!profile->events.items[samples->key.event].selected)
			continue;

		struct gp_thread_row *row =
			row_of(threads, samples->key.thread, by_phase ? samples->key.phase : GP_ALL_PHASES);

		if (!row)
			return -ENOMEM;
		row->samples += samples->count;
		row->weight += samples->weight;
	}
	gp_vec_sort(&threads->rows, by_thread_and_phase);
	return 0;
}

void gp_thread_rows_free(struct gp_thread_rows *threads)
{
	gp_vec_free(&threads->names);
	gp_table_free(&threads->rows);
	gp_vec_free(&threads->values);
}
