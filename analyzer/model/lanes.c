#include "model/lanes.h"

#include <errno.h>

#include "base/numbers.h"
#include "model/profile.h"

#define LEAST_SHARE 16

static int by_start(const void *left, const void *right)
{
	const struct gp_lane_item *a = left, *b = right;

	return a->start_ns != b->start_ns ? GP_ORDER(a->start_ns, b->start_ns)
					  : GP_ORDER(b->end_ns, a->end_ns);
}

/* It keeps what the two have in common. */
static void join(struct gp_lane_item *item, const struct gp_lane_item *next)
{
	item->covered_ns += next->covered_ns;
	if (item->covered_ns)
		item->value +=
			(next->value - item->value) * (double)next->covered_ns / (double)item->covered_ns;
	item->count += next->count;
	item->end_ns = gp_max(item->end_ns, next->end_ns);
	item->name = item->name == next->name ? item->name : NULL;
	item->detail = item->detail == next->detail ? item->detail : NULL;
	item->has_stack &= next->has_stack && item->stack == next->stack;
	item->is_marked |= next->is_marked;
}

void gp_lane_items_fit(gp_lane_items *items, size_t limit)
{
	gp_vec_sort(items, by_start);
	for (double grain_ns = 1; items->count > limit; grain_ns *= 2) {
		struct gp_lane_item *last = items->items;

		for (const struct gp_lane_item *next = last + 1; next < items->items + items->count; next++) {
			if ((double)(gp_max(last->end_ns, next->end_ns) - last->start_ns) <= grain_ns)
				join(last, next);
			else
				*++last = *next;
		}
		items->count = (size_t)(last - items->items) + 1;
	}
}

size_t gp_lanes_share(const struct gp_lanes *lanes, size_t limit)
{
	for (size_t share = limit; share > LEAST_SHARE; share = share * 3 / 4) {
		size_t count = 0;

		gp_each(lane, &lanes->list)
			count += gp_min(lane->items.count, share);
		if (count <= limit)
			return share;
	}
	return LEAST_SHARE;
}

void gp_lanes_fit(struct gp_lanes *lanes)
{
	size_t share = gp_lanes_share(lanes, lanes->limit);

	gp_each(lane, &lanes->list)
		gp_lane_items_fit(&lane->items, share);
	lanes->added = 0;
}

static bool store(struct gp_profile *profile, const char **text)
{
	return !*text || (*text = gp_strings_add(&profile->strings, *text));
}

int gp_lane_add(struct gp_profile *profile, const struct gp_lane_kind *kind, uint32_t process,
		const char *name, struct gp_lane_item item)
{
	struct gp_lanes *lanes = &profile->lanes;

	if (!lanes->limit || (process != GP_NONE && !profile->processes.items[process].selected))
		return 0;
	if (!store(profile, &name) || !store(profile, &item.name) || !store(profile, &item.detail))
		return -ENOMEM;
	if (++lanes->added > gp_max(lanes->limit, lanes->list.count * LEAST_SHARE))
		gp_lanes_fit(lanes);

	struct gp_lane *lane = gp_table_get(&lanes->list, &(GP_KEY(&lanes->list)){ kind, name, process });
	struct gp_lane_item *added = lane ? gp_vec_push(&lane->items) : NULL;

	if (!added)
		return -ENOMEM;
	item.end_ns = gp_max(item.start_ns, item.end_ns);
	item.has_stack &= item.stack != GP_NONE;
	item.count = 1;
	item.covered_ns = item.end_ns - item.start_ns;
	*added = item;
	return 0;
}

void gp_lanes_free(struct gp_lanes *lanes)
{
	gp_each(lane, &lanes->list)
		gp_vec_free(&lane->items);
	gp_table_free(&lanes->list);
}
