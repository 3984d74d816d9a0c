#include "read/gaps.h"

#include "base/numbers.h"
#include "gp_idle.h"

bool gp_gaps_add(gp_gap_list *list, struct gp_gap gap)
{
	struct gp_gap *added = gap.start_ns < gap.end_ns ? gp_vec_push(list) : &gap;

	if (added)
		*added = gap;
	return added;
}

size_t gp_gaps_after(const gp_gap_list *list, uint64_t time_ns)
{
	return gp_bisect(i, list->count, list->items[i].end_ns <= time_ns);
}

static bool add_part(gp_gap_list *list, const struct gp_gap *gap, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t wall_ns = gp_share(gap->wall_ns, end_ns - start_ns, gap->end_ns - gap->start_ns);

	return gp_gaps_add(
		list, (struct gp_gap){ start_ns, end_ns, wall_ns, gap->thread, .is_total = gap->is_total });
}

bool gp_gaps_subtract(gp_gap_list *list, const gp_gap_list *other)
{
	gp_gap_list rest = { 0 };
	bool fits = true;

	gp_each(gap, list) {
		uint64_t from_ns = gap->start_ns;

		for (size_t i = gp_gaps_after(other, from_ns);
		     i < other->count && other->items[i].start_ns < gap->end_ns; i++) {
			fits &= add_part(&rest, gap, from_ns, other->items[i].start_ns);
			from_ns = other->items[i].end_ns;
		}
		fits &= add_part(&rest, gap, from_ns, gap->end_ns);
	}
	gp_vec_free(list);
	*list = rest;
	return fits;
}

static int by_start(const void *left, const void *right)
{
	const struct gp_gap *a = left, *b = right;

	return GP_ORDER(a->start_ns, b->start_ns) ?: GP_ORDER(a->end_ns, b->end_ns);
}

void gp_gaps_settle(gp_gap_list *list)
{
	size_t count = 0;

	gp_vec_sort(list, by_start);
	gp_each(gap, list) {
		struct gp_gap *last = count ? &list->items[count - 1] : NULL;

		if (!last || gap->start_ns >= last->end_ns) {
			list->items[count++] = *gap;
			continue;
		}
		last->wall_ns += gap->wall_ns;
		last->is_total |= gap->is_total;
		last->end_ns = last->is_total ? gp_max(last->end_ns, gap->end_ns) : last->end_ns;
	}
	list->count = count;
}

static void choose(gp_gap_list *list, uint64_t from_ns, uint64_t to_ns, uint64_t quantum_ns)
{
	struct gp_gap unpaid = { 0 };
	size_t count = 0;

	gp_each(gap, list) {
		struct gp_gap kept = *gap;

		if (kept.is_total) {
			list->items[count++] = kept;
			continue;
		}
		if (kept.start_ns >= from_ns && kept.end_ns <= to_ns && kept.wall_ns < quantum_ns) {
			uint64_t owed_ns = unpaid.wall_ns;

			kept.wall_ns = gp_idle_choose(&owed_ns, kept.wall_ns, quantum_ns);
			unpaid =
				(struct gp_gap){ kept.start_ns, kept.end_ns, owed_ns, .thread = kept.thread };
		} else if (kept.wall_ns < quantum_ns) {
			kept.wall_ns = 0;
		}
		if (kept.wall_ns)
			list->items[count++] = kept;
	}
	/* Something is owed only if a brief one has left its place. */
	if (unpaid.wall_ns && count < list->count)
		list->items[count++] = unpaid;
	list->count = count;
}

void gp_gaps_thin_out(gp_gap_list *list, uint64_t from_ns, uint64_t to_ns)
{
	size_t wanted = list->count / 2;

	for (uint64_t quantum_ns = GP_IDLE_QUANTUM_NS; list->count > wanted && quantum_ns; quantum_ns *= 2)
		choose(list, from_ns, to_ns, quantum_ns);
}

uint64_t gp_gaps_mark_rare(gp_gap_list *list)
{
	uint64_t longest_ns[3] = { 0 }, rare_ns = 0;

	gp_each(gap, list) {
		uint64_t length_ns = gap->is_total ? 0 : gap->end_ns - gap->start_ns;

		longest_ns[2] = gp_max(longest_ns[2], gp_min(longest_ns[1], length_ns));
		longest_ns[1] = gp_max(longest_ns[1], gp_min(longest_ns[0], length_ns));
		longest_ns[0] = gp_max(longest_ns[0], length_ns);
	}
	gp_each(gap, list) {
		gap->is_rare = !gap->is_total && (gap->end_ns - gap->start_ns) / 4 > longest_ns[2];
		rare_ns += gap->is_rare ? gap->wall_ns : 0;
	}
	return rare_ns;
}

uint64_t gp_gaps_wall_ns(const gp_gap_list *list)
{
	uint64_t wall_ns = 0;

	gp_each(gap, list)
		wall_ns += gap->wall_ns;
	return wall_ns;
}
