/* Each function's share of the samples, by itself and with its callees. */
#include <math.h>

#include "base/message.h"
#include "base/numbers.h"
#include "model/summary.h"

struct node {
	double weight; /* with its callees */
	uint32_t first_callee;
	uint32_t next_sibling;
	bool is_used;
};

struct share {
	double self;
	double total;
	double stated;
	uint64_t samples;
	uint32_t open_frames; /* on the way from the root to the frame being visited */
	bool is_used;
};

/* Only the outermost frame of a recursion adds to a function's total. */
static void visit_tree(const struct gp_profile *profile, const struct node *nodes, uint32_t root,
		       struct share *shares)
{
	const struct gp_frame *frames = profile->frames.items;

	for (uint32_t at = root;;) {
		struct share *share = &shares[frames[at].key.function];

		share->is_used = true;
		if (!share->open_frames++)
			share->total += nodes[at].weight;
		if (nodes[at].first_callee) {
			at = nodes[at].first_callee;
			continue;
		}
		for (;; at = frames[at].key.caller) {
			shares[frames[at].key.function].open_frames--;
			if (at == root)
				return;
			if (nodes[at].next_sibling)
				break;
		}
		at = nodes[at].next_sibling;
	}
}

static void weigh(const struct gp_profile *profile, const gp_sample_table *samples, struct node *nodes,
		  struct share *shares)
{
	gp_each(row, samples) {
		if (!profile->events.items[row->key.event].selected || row->key.stack == GP_NONE)
			continue;

		struct share *share = &shares[profile->frames.items[row->key.stack].key.function];

		share->self += row->weight;
		share->samples += row->count;
		nodes[row->key.stack].weight +=
			gp_stack_is_bare_row(profile, row->key.stack) ? 0 : row->weight;
		nodes[row->key.stack].is_used = true;
	}
	/* Callees come after their callers, so frame 0 is nobody's callee and can stand for "none". */
	for (uint32_t i = (uint32_t)profile->frames.count; i--;) {
		uint32_t caller = profile->frames.items[i].key.caller;

		if (!nodes[i].is_used)
			continue;
		if (caller == GP_NONE) {
			visit_tree(profile, nodes, i, shares);
			continue;
		}
		nodes[i].next_sibling = nodes[caller].first_callee;
		nodes[caller] = (struct node){ nodes[caller].weight + nodes[i].weight, i, 0, true };
	}
}

static int heaviest_first(const void *left, const void *right, void *profile)
{
	const struct gp_function_summary *a = left, *b = right;
	const struct gp_function *functions = ((const struct gp_profile *)profile)->functions.items;

	if (a->self_percent != b->self_percent)
		return GP_ORDER(b->self_percent, a->self_percent);
	if (a->total_percent != b->total_percent)
		return GP_ORDER(b->total_percent, a->total_percent);
	return strcmp(functions[a->function].key.name, functions[b->function].key.name);
}

static int list_shares(gp_function_list *list, const struct gp_profile *profile, const struct share *shares,
		       double whole_weight)
{
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		const struct share *share = &shares[i];

		if (!share->is_used)
			continue;

		struct gp_function_summary *row = gp_vec_push(list);
		double total = fmax(fmax(share->total, share->stated), share->self);

		if (!row)
			return gp_fail_memory();
		*row = (struct gp_function_summary){ i, share->samples, gp_percent(share->self, whole_weight),
						     gp_percent(total, whole_weight) };
	}
	if (list->count)
		qsort_r(list->items, list->count, sizeof(*list->items), heaviest_first, (void *)profile);
	return 0;
}

int gp_function_shares(gp_function_list *list, const struct gp_profile *profile,
		       const gp_sample_table *samples, double whole_weight)
{
	struct node *nodes = calloc(profile->frames.count + 1, sizeof(*nodes));
	struct share *shares = calloc(profile->functions.count + 1, sizeof(*shares));
	int err = nodes && shares ? 0 : gp_fail_memory();

	if (!err) {
		weigh(profile, samples, nodes, shares);
		gp_each(stated, &profile->stated_totals)
			if (samples == &profile->samples &&
			    profile->events.items[stated->key.event].selected) {
				shares[stated->key.function].stated += stated->weight;
				shares[stated->key.function].is_used = true;
			}
		err = list_shares(list, profile, shares, whole_weight);
	}
	free(shares);
	free(nodes);
	return err;
}
