/* A thread reads the kernel's own count of its faults at each phase's bound. That count holds perf's, and
 * also the pages that were populated or pinned. So no phase has more of perf's than of the kernel's, and
 * the phases together have fewer by just the difference of the totals. */
#include "model/fault_split.h"

#include <math.h>

/* The kernel's count misses the faults after a thread's last reading: a few, unless it was killed. */
#define MOST_LATE_FAULTS 16

struct pair {
	struct gp_counter_row *row;
	double kernel_count;
	bool is_kernel_exact;
};

static bool counts_faults(const char *name)
{
	static const char *const prefixes[] = { "page-faults:", "minor-faults", "faults" };

	for (size_t i = 0; i < GP_COUNT(prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static struct gp_counter_row *find_row(struct gp_profile *profile, uint32_t thread, uint32_t event,
				       enum gp_phase phase)
{
	GP_KEY(&profile->counters) key = { profile->threads.items[thread].process, thread, event, phase };

	return gp_table_find(&profile->counters, &key);
}

/* The phases in which the event is interpolated. */
static size_t find_pairs(struct gp_profile *profile, uint32_t thread, uint32_t event, uint32_t kernel_event,
			 struct pair pairs[GP_PHASE_COUNT])
{
	size_t count = 0;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		struct gp_counter_row *row = find_row(profile, thread, event, phase);
		const struct gp_counter_row *kernel = find_row(profile, thread, kernel_event, phase);

		if (row && row->interpolated)
			pairs[count++] = (struct pair){ row, kernel ? kernel->value : 0,
							kernel && !kernel->interpolated };
	}
	return count;
}

static void sharpen(const struct pair *pairs, size_t count)
{
	double surplus = 0;   /* of the kernel's total over the event's */
	double shortfall = 0; /* of the event, in the phases where it is below the kernel's count */

	for (size_t i = 0; i < count; i++) {
		surplus += pairs[i].kernel_count - pairs[i].row->value;
		shortfall += fmax(pairs[i].kernel_count - pairs[i].row->value, 0);
	}
	if (surplus < -MOST_LATE_FAULTS)
		return;

	bool totals_agree = !surplus;

	for (size_t i = 0; i < count; i++) {
		struct gp_counter_row *row = pairs[i].row;
		double own = fmax(pairs[i].kernel_count - row->value, 0);
		double share = surplus > 0 && own ? round(surplus * own / shortfall) : 0;

		row->value = pairs[i].kernel_count - (i + 1 == count ? surplus : share);
		row->count = (uint64_t)row->value;
		row->interpolated = !totals_agree || !pairs[i].is_kernel_exact;
		surplus -= share;
		shortfall -= own;
	}
}

void gp_fault_split_sharpen(struct gp_profile *profile)
{
	uint32_t kernel_event = 0;

	while (kernel_event < profile->events.count &&
	       strcmp(profile->events.items[kernel_event].key.name, "page-faults") != 0)
		kernel_event++;
	for (uint32_t event = 0; event < profile->events.count && kernel_event < profile->events.count;
	     event++) {
		if (!counts_faults(profile->events.items[event].key.name))
			continue;
		for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
			struct pair pairs[GP_PHASE_COUNT];

			sharpen(pairs, find_pairs(profile, thread, event, kernel_event, pairs));
		}
	}
}
