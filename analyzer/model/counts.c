#include "model/counts.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/units.h"
#include "gp_clock.h"

/* Passes are unlike when the longest exceeds the shortest by both of these. */
#define UNLIKE_FACTOR 1.2
#define UNLIKE_NS (20 * GP_MS)

int gp_pass_status(const struct gp_pass *pass)
{
	return WIFSIGNALED(pass->wait_status) ? 128 + WTERMSIG(pass->wait_status)
					      : WEXITSTATUS(pass->wait_status);
}

int gp_counts_add_event(struct gp_counts *counts, const char *name, const char *given, uint32_t pass)
{
	struct gp_counted_event *event = gp_vec_push(&counts->events);

	if (!event)
		return gp_fail_memory();
	event->name = gp_strings_add(&counts->strings, name);
	event->given = gp_strings_add(&counts->strings, given);
	event->recorded_name = event->name;
	event->unit = "";
	event->pass = pass;
	return event->name && event->given ? 0 : gp_fail_memory();
}

static int by_birth(const void *a, const void *b, void *context)
{
	const struct gp_profile *profile = context;
	const struct gp_profile_thread *one = &profile->threads.items[*(const uint32_t *)a];
	const struct gp_profile_thread *other = &profile->threads.items[*(const uint32_t *)b];

	return one->start_ns != other->start_ns ? GP_ORDER(one->start_ns, other->start_ns)
						: GP_ORDER(one->tid, other->tid);
}

struct namesakes {
	struct gp_thread_identity key; /* with 0 for the number that is being counted */
	uint32_t count;
};

struct matching {
	GP_TABLE(struct namesakes) namesakes;
	uint32_t *process_numbers; /* from 1, for each of the profile's processes */
	uint32_t *threads;	   /* our index, for each of the profile's threads */
};

static uint32_t next_number(struct matching *matching, const struct gp_thread_identity *key)
{
	struct namesakes *namesakes = gp_table_get(&matching->namesakes, key);

	return namesakes ? ++namesakes->count : 0;
}

static int match_thread(struct gp_counts *counts, const struct gp_profile *profile, struct matching *matching,
			uint32_t index)
{
	const struct gp_profile_thread *thread = &profile->threads.items[index];
	const struct gp_profile_process *process = &profile->processes.items[thread->process];
	uint32_t *process_number = &matching->process_numbers[thread->process];
	struct gp_thread_identity key = { .command = gp_strings_add(&counts->strings, process->command) };

	matching->threads[index] = GP_NONE;
	if (!gp_process_is_ours(process))
		return 0;
	if (!*process_number)
		*process_number = next_number(matching, &key);
	key.process_number = *process_number;
	key.name = gp_strings_add(&counts->strings, thread->name ? thread->name : "");
	key.thread_number = next_number(matching, &key);

	struct gp_counted_thread *counted = key.command && key.name && key.process_number && key.thread_number
						    ? gp_table_get(&counts->threads, &key)
						    : NULL;

	if (counted && !counted->amounts)
		*counted =
			(struct gp_counted_thread){ key, process->pid, thread->tid, 0,
						    calloc(counts->events.count, sizeof(*counted->amounts)) };
	if (!counted || !counted->amounts)
		return gp_fail_memory();
	counted->pass_count++;
	matching->threads[index] = (uint32_t)(counted - counts->threads.items);
	return 0;
}

static int match_threads(struct gp_counts *counts, const struct gp_profile *profile,
			 struct matching *matching)
{
	size_t count = profile->threads.count;
	uint32_t *order = calloc(count + 1, sizeof(*order));

	matching->threads = calloc(count + 1, sizeof(*matching->threads));
	matching->process_numbers = calloc(profile->processes.count + 1, sizeof(*matching->process_numbers));
	if (!order || !matching->threads || !matching->process_numbers) {
		free(order);
		return gp_fail_memory();
	}
	int err = 0;

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), by_birth, (void *)profile);
	for (size_t i = 0; !err && i < count; i++)
		err = match_thread(counts, profile, matching, order[i]);
	free(order);
	return err;
}

static void add_to_amount(struct gp_amount *amount, const struct gp_counter_row *row, bool is_gauge)
{
	double *part = &amount->phases[row->key.phase];

	amount->total = is_gauge ? fmax(amount->total, row->value) : amount->total + row->value;
	*part = is_gauge ? fmax(*part, row->value) : *part + row->value;
	amount->measured_phases |= 1U << row->key.phase;
	amount->is_estimate |= row->scaled;
	amount->interpolated_phases |= (unsigned)row->interpolated << row->key.phase;
}

static int add_row(struct gp_counts *counts, size_t index, const struct gp_event *event,
		   const struct gp_counter_row *row, uint32_t thread)
{
	struct gp_counted_event *counted = &counts->events.items[index];
	const char *instance_name = gp_strings_add(&counts->strings, event->key.instance);
	const char *unit = gp_strings_add(&counts->strings, gp_event_unit(event));
	bool is_gauge = event->flags & GP_EVENT_GAUGE;

	if (!instance_name || !unit)
		return gp_fail_memory();
	counted->unit = unit;
	counted->flags |= event->flags;
	add_to_amount(&counted->amount, row, is_gauge);
	if (thread != GP_NONE)
		add_to_amount(&counts->threads.items[thread].amounts[index], row, is_gauge);
	counts->phases |= 1U << row->key.phase;
	if (!*instance_name)
		return 0;

	struct gp_counted_instance *instance =
		gp_table_get(&counted->instances, &(GP_KEY(&counted->instances)){ instance_name });

	if (!instance)
		return gp_fail_memory();
	add_to_amount(&instance->amount, row, is_gauge);
	return 0;
}

static int add_rows(struct gp_counts *counts, const struct gp_profile *profile, const uint32_t *threads)
{
	int err = 0;

	gp_each(row, &profile->counters) {
		const struct gp_event *event = &profile->events.items[row->key.event];
		uint32_t thread = row->key.thread == GP_NONE ? GP_NONE : threads[row->key.thread];

		if (row->key.thread != GP_NONE && thread == GP_NONE)
			continue;
		/* Every pass counts a few events unasked; each figure comes from its own pass alone. */
		for (size_t i = 0; !err && i < counts->events.count; i++)
			if (counts->events.items[i].pass == counts->passes.count &&
			    !strcmp(counts->events.items[i].recorded_name, event->key.name))
				err = add_row(counts, i, event, row, thread);
	}
	return err;
}

int gp_counts_add_pass(struct gp_counts *counts, const struct gp_profile *profile, int wait_status)
{
	struct gp_pass *pass = gp_vec_push(&counts->passes);
	struct matching matching = { 0 };

	if (!pass)
		return gp_fail_memory();
	*pass = (struct gp_pass){ profile->duration_ns, wait_status };

	int err = match_threads(counts, profile, &matching);

	if (!err)
		err = add_rows(counts, profile, matching.threads);
	gp_table_free(&matching.namesakes);
	free(matching.process_numbers);
	free(matching.threads);
	return err;
}

static void keep_warning(struct gp_counts *counts, const char *message)
{
	const char *text = gp_strings_add(&counts->strings, message);
	const char **kept = text ? gp_vec_push(&counts->warnings) : NULL;

	if (kept)
		*kept = text;
}

void gp_counts_take_notes(struct gp_counts *counts, const struct gp_profile *profile)
{
	gp_each(note, &profile->notes) {
		/* The collector has already shown these. */
		if (!strcmp(note->key.code, "event-unavailable") || !strcmp(note->key.code, "processes-left"))
			keep_warning(counts, note->key.message);
		else if (!strncmp(note->key.code, "event-", strlen("event-")) ||
			 !strcmp(note->key.code, "totals-lost") ||
			 !strcmp(note->key.code, "counter-not-kept") ||
			 !strcmp(note->key.code, "cpu-clock-coarse"))
			gp_counts_warn(counts, "%s", note->key.message);
	}
	gp_each(run, &profile->runs)
		if (!run->complete)
			gp_counts_warn(counts,
				       "pass %zu was not recorded to its end, so its counts are too low",
				       counts->passes.count);
}

void gp_counts_warn(struct gp_counts *counts, const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	gp_warn("%s", message);
	keep_warning(counts, message);
}

static void compare_passes(struct gp_counts *counts)
{
	const struct gp_pass *first = counts->passes.items;
	const struct gp_pass *shortest = first;
	const struct gp_pass *longest = first;
	const struct gp_pass *odd = NULL;
	size_t unmatched = 0;

	gp_each(pass, &counts->passes) {
		shortest = pass->wall_ns < shortest->wall_ns ? pass : shortest;
		longest = pass->wall_ns > longest->wall_ns ? pass : longest;
		odd = !odd && pass->wait_status != first->wait_status ? pass : odd;
	}
	gp_each(thread, &counts->threads)
		unmatched += thread->pass_count < counts->passes.count;
	if (odd)
		gp_counts_warn(counts,
			       "the passes differed in status: pass 1 ended with %d, and pass %td with %d; "
			       "their counts may not belong together",
			       gp_pass_status(first), odd - first + 1, gp_pass_status(odd));
	if ((double)longest->wall_ns > UNLIKE_FACTOR * (double)shortest->wall_ns &&
	    longest->wall_ns > shortest->wall_ns + UNLIKE_NS)
		gp_counts_warn(counts,
			       "the passes differed in duration: pass %td took %s, and pass %td took %s; "
			       "their counts may not belong together",
			       shortest - first + 1, gp_duration_text((double)shortest->wall_ns).text,
			       longest - first + 1, gp_duration_text((double)longest->wall_ns).text);
	if (unmatched)
		gp_counts_warn(counts,
			       "the passes differed in their threads: %zu of %zu were not in every pass",
			       unmatched, counts->threads.count);
}

void gp_counts_check(struct gp_counts *counts, bool allows_estimates)
{
	if (counts->passes.count > 1)
		compare_passes(counts);
	gp_each(event, &counts->events)
		if (event->amount.is_estimate && !allows_estimates)
			gp_counts_warn(counts,
				       "%s had to share its counter, perhaps with another profiler, so it is "
				       "an estimate; use fewer --slots",
				       event->name);
}

void gp_counts_free(struct gp_counts *counts)
{
	gp_each(event, &counts->events)
		gp_table_free(&event->instances);
	gp_each(thread, &counts->threads)
		free(thread->amounts);
	gp_vec_free(&counts->events);
	gp_table_free(&counts->threads);
	gp_vec_free(&counts->passes);
	gp_vec_free(&counts->warnings);
	gp_strings_free(&counts->strings);
}
