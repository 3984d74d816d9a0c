#include "read/windows.h"

#include <math.h>

#include "base/numbers.h"

static struct gp_cover plus(struct gp_cover sum, struct gp_cover more, double part, double whole)
{
	return (struct gp_cover){ sum.wall_ns + more.wall_ns * (part / whole),
				  sum.count + more.count * (part / whole),
				  sum.exact_count + more.exact_count * (part / whole) };
}

static double length_of(const struct gp_window *window)
{
	return (double)(window->end_ns - window->start_ns);
}

static int by_start(const void *left, const void *right)
{
	const struct gp_window *a = left, *b = right;

	return GP_ORDER(a->start_ns, b->start_ns) ?: GP_ORDER(b->end_ns, a->end_ns);
}

static void join(struct gp_window *last, const struct gp_window *next, bool is_timed)
{
	if (!is_timed)
		last->own = plus(last->own, next->own, 1, 1);
	else if (next->end_ns > last->end_ns)
		last->own.exact_count *= next->own.exact_count;
	last->end_ns = gp_max(last->end_ns, next->end_ns);
}

static void settle(gp_window_list *list, bool is_timed)
{
	struct gp_cover before = { 0 };
	size_t count = 0;

	gp_vec_sort(list, by_start);
	gp_each(window, list) {
		if (count && window->start_ns < list->items[count - 1].end_ns)
			join(&list->items[count - 1], window, is_timed);
		else if (window->own.count > 0)
			list->items[count++] = *window;
	}
	list->count = count;
	gp_each(window, list) {
		window->own.wall_ns =
			is_timed ? length_of(window) : fmin(window->own.wall_ns, length_of(window));
		window->before = before;
		before = plus(before, window->own, 1, 1);
	}
}

void gp_windows_settle(struct gp_windows *windows)
{
	settle(&windows->timed, true);
	/* Brief ranges may lie between timed ones or inside them. Those that do not fit between add nothing.
	 */
	gp_each(fold, &windows->folded) {
		double free_ns =
			length_of(fold) -
			round(gp_windows_cover(&windows->timed, fold->start_ns, fold->end_ns).wall_ns);

		if (fold->own.wall_ns > fmax(0, free_ns))
			fold->own =
				plus((struct gp_cover){ 0 }, fold->own, fmax(0, free_ns), fold->own.wall_ns);
	}
	settle(&windows->folded, false);
}

void gp_windows_free(struct gp_windows *windows)
{
	gp_vec_free(&windows->timed);
	gp_vec_free(&windows->folded);
}

const struct gp_window *gp_window_after(const gp_window_list *list, uint64_t time_ns)
{
	size_t at = gp_bisect(i, list->count, list->items[i].end_ns <= time_ns);

	return at < list->count ? &list->items[at] : NULL;
}

static struct gp_cover plus_part(struct gp_cover sum, const struct gp_window *window, uint64_t start_ns,
				 uint64_t end_ns)
{
	start_ns = gp_max(start_ns, window->start_ns);
	end_ns = gp_min(end_ns, window->end_ns);
	return start_ns < end_ns ? plus(sum, window->own, (double)(end_ns - start_ns), length_of(window))
				 : sum;
}

struct gp_cover gp_windows_cover(const gp_window_list *list, uint64_t start_ns, uint64_t end_ns)
{
	const struct gp_window *first = gp_window_after(list, start_ns);
	struct gp_cover cover = { 0 };

	if (!first)
		return cover;

	const struct gp_window *last = gp_window_after(list, end_ns) ?: &list->items[list->count - 1];

	if (last > first)
		cover = plus_part(plus(last->before, first[1].before, -1, 1), last, start_ns, end_ns);
	return plus_part(cover, first, start_ns, end_ns);
}

struct gp_cover gp_windows_cover_all(const struct gp_windows *windows, uint64_t start_ns, uint64_t end_ns)
{
	return plus(gp_windows_cover(&windows->timed, start_ns, end_ns),
		    gp_windows_cover(&windows->folded, start_ns, end_ns), 1, 1);
}
