/* Calls, their sites and ioctls, summed over threads. */
#include "base/message.h"
#include "base/numbers.h"
#include "model/callers.h"

static int longest_first(const struct gp_totals *a, const char *a_name, const struct gp_totals *b,
			 const char *b_name)
{
	if (a->wall_ns != b->wall_ns)
		return GP_ORDER(b->wall_ns, a->wall_ns);
	return a->count != b->count ? GP_ORDER(b->count, a->count) : strcmp(a_name, b_name);
}

#define DEFINE_ORDER(function, type)                                                    \
	static int function(const void *left, const void *right)                        \
	{                                                                               \
		const type *a = left, *b = right;                                       \
                                                                                        \
		return longest_first(&a->totals, a->key.name, &b->totals, b->key.name); \
	}

DEFINE_ORDER(longest_call_first, struct gp_call_summary)
DEFINE_ORDER(longest_site_first, struct gp_site_summary)
DEFINE_ORDER(longest_ioctl_first, struct gp_ioctl_row)

static int add_call(struct gp_summary *summary, const struct gp_call_row *row)
{
	const struct gp_profile *profile = summary->profile;
	gp_call_list *list = &summary->calls;
	struct gp_call_summary *call =
		gp_table_get(list, &(GP_KEY(list)){ row->key.name, row->key.phase, row->key.class });
	uint32_t process = profile->threads.items[row->key.thread].process;

	if (!call)
		return gp_fail_memory();
	gp_totals_add(&call->totals, &row->totals);
	call->result = row->result ? row->result : call->result;
	summary->call_count += row->totals.count;
	summary->calls_interpolated |= row->totals.interpolated;
	summary->call_errors += row->key.outer_call ? 0 : row->totals.errors;
	summary->call_answers += row->key.outer_call ? 0 : row->totals.expected;
	summary->cost.hooks_ns +=
		row->totals.count * profile->runs.items[profile->processes.items[process].run].rec.hook_ns;
	if (row->key.site == GP_NONE)
		return 0;

	struct gp_site_summary *site = gp_table_get(
		&summary->sites, &(GP_KEY(&summary->sites)){ row->key.name, row->key.site, row->key.class });

	if (!site)
		return gp_fail_memory();
	gp_totals_add(&site->totals, &row->totals);
	return 0;
}

/* A static runtime's calls are not intercepted, but they are in the sites of the driver calls they make. */
struct runtime_caller {
	struct {
		const char *name;
		uint32_t thread;
		uint32_t phase;
	} key;
	const char *runtime_call; /* NULL if the sites differ in it */
};

typedef GP_TABLE(struct runtime_caller) runtime_caller_table;

static int find_runtime_callers(runtime_caller_table *callers, const struct gp_profile *profile)
{
	gp_each(row, &profile->calls) {
		if (row->key.outer_call)
			continue;

		size_t count = callers->count;
		struct runtime_caller *caller = gp_table_get(
			callers, &(GP_KEY(callers)){ row->key.name, row->key.thread, row->key.phase });
		const char *runtime_call = gp_site_runtime_call(profile, row->key.site);

		if (!caller)
			return gp_fail_memory();
		caller->runtime_call =
			callers->count > count || caller->runtime_call == runtime_call ? runtime_call : NULL;
	}
	return 0;
}

static int add_ioctls(struct gp_summary *summary, const runtime_caller_table *callers)
{
	gp_each(row, &summary->profile->ioctls) {
		GP_KEY(&summary->ioctls) key = row->key;
		const struct runtime_caller *caller =
			gp_table_find(callers, &(GP_KEY(callers)){ key.call, key.thread, key.phase });

		key.thread = GP_NONE;
		if (caller && !key.outer_call)
			key.outer_call = caller->runtime_call;

		struct gp_ioctl_row *sum = gp_table_get(&summary->ioctls, &key);

		if (!sum)
			return gp_fail_memory();
		sum->flags = gp_ioctl_flags_merge(sum, row->flags);
		gp_totals_add(&sum->totals, &row->totals);
		sum->cpu_ns += row->cpu_ns;
		sum->failure = sum->failure ? sum->failure : row->failure;
	}
	return 0;
}

int gp_summary_add_calls(struct gp_summary *summary)
{
	runtime_caller_table callers = { 0 };
	int err = find_runtime_callers(&callers, summary->profile);

	if (!err)
		err = add_ioctls(summary, &callers);
	gp_table_free(&callers);
	for (size_t i = 0; !err && i < summary->profile->calls.count; i++)
		if (summary->profile->calls.items[i].key.class != GP_CALL_RANGE)
			err = add_call(summary, &summary->profile->calls.items[i]);
	gp_vec_sort(&summary->calls, longest_call_first);
	gp_vec_sort(&summary->sites, longest_site_first);
	gp_vec_sort(&summary->ioctls, longest_ioctl_first);
	return err;
}
