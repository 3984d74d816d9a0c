#include "model/work.h"

#include <errno.h>

#include "base/numbers.h"

const char *gp_copy_name(const struct gp_work_key *copy)
{
	static const char *const names[] = { "unknown", "host-to-host", "host-to-device", "device-to-host",
					     "device-to-device" };

	return copy->kind == GP_WORK_SET ? "set"
					 : names[copy->direction < GP_COUNT(names) ? copy->direction : 0];
}

static int longest_first(const void *left, const void *right)
{
	const struct gp_work_summary *a = left, *b = right;

	return GP_ORDER(b->gpu_ns, a->gpu_ns) ?: GP_ORDER(b->totals.wall_ns, a->totals.wall_ns) ?: GP_ORDER(b->totals.count, a->totals.count);
}

static void add_row(struct gp_work_summary *sum, const struct gp_submission_row *row,
		    const struct gp_profile_work *work)
{
	gp_totals_add(&sum->totals, &row->totals);
	sum->bytes += row->bytes;
	sum->lacks_bytes |= work->key.size_bits == GP_SIZE_UNKNOWN;
	sum->has_several_shapes |= memcmp(&sum->shape, &work->key.shape, sizeof(sum->shape)) != 0;
	sum->gpu_ns += row->gpu_ns;
	sum->has_gpu_ns |= row->has_gpu_ns;
	if (work->site != GP_NONE && row->totals.wall_ns >= sum->heaviest_ns) {
		sum->heaviest_ns = row->totals.wall_ns;
		sum->site = work->site;
	}
}

static int sum_rows(gp_work_list *list, const struct gp_profile *profile, bool of_launches,
		    bool merges_shapes)
{
	gp_each(row, &profile->submissions) {
		const struct gp_profile_work *work = &profile->works.items[row->key.work];
		struct gp_work_summary_key key = { work->key, row->key.phase };

		if (gp_work_is_launch(&work->key) != of_launches)
			continue;
		key.work.size_bits = 0;
		key.work.shape = merges_shapes ? (struct gp_shape){ 0 } : key.work.shape;

		size_t count = list->count;
		struct gp_work_summary *sum = gp_table_get(list, &key);

		if (!sum)
			return -ENOMEM;
		if (list->count > count)
			*sum = (struct gp_work_summary){ key, .shape = work->key.shape, .site = GP_NONE };
		add_row(sum, row, work);
	}
	gp_vec_sort(list, longest_first);
	return 0;
}

int gp_sum_kernels(gp_work_list *list, const struct gp_profile *profile, bool merges_shapes)
{
	return sum_rows(list, profile, true, merges_shapes);
}

int gp_sum_copies(gp_work_list *list, const struct gp_profile *profile)
{
	return sum_rows(list, profile, false, false);
}
