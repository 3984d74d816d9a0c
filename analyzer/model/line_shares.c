/* Each source line's share of the samples. */
#include <errno.h>

#include "base/numbers.h"
#include "model/summary.h"

static int heaviest_first(const void *left, const void *right)
{
	const struct gp_line_summary *a = left, *b = right;

	if (a->own_percent != b->own_percent)
		return GP_ORDER(b->own_percent, a->own_percent);
	if (a->self_percent != b->self_percent)
		return GP_ORDER(b->self_percent, a->self_percent);
	return a->total_percent != b->total_percent ? GP_ORDER(b->total_percent, a->total_percent)
						    : GP_ORDER(a->line, b->line);
}

int gp_line_shares(gp_line_list *lines, const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	if (!gp_vec_extend(lines, profile->lines.count))
		return -ENOMEM;
	for (size_t i = 0; lines->count && i < profile->samples.count; i++) {
		const struct gp_sample_row *row = &profile->samples.items[i];
		double percent = profile->events.items[row->key.event].selected
					 ? gp_percent(row->weight, summary->whole_weight)
					 : 0;
		double self_percent = percent, own_percent = percent;

		for (uint32_t frame = row->key.stack; frame != GP_NONE;
		     frame = profile->frames.items[frame].key.caller) {
			uint32_t index = profile->frames.items[frame].key.line;

			if (index == GP_NONE || lines->items[index].last_row == i + 1)
				continue;
			struct gp_line_summary *line = &lines->items[index];

			line->line = index;
			line->last_row = i + 1;
			line->total_percent += percent;
			line->self_percent += self_percent;
			self_percent = 0;
			if (profile->lines.items[index].is_own) {
				line->own_percent += own_percent;
				own_percent = 0;
			}
		}
	}
	gp_vec_sort(lines, heaviest_first);
	while (lines->count && lines->items[lines->count - 1].total_percent <= 0)
		lines->count--;
	return 0;
}
