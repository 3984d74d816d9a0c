/* Calls, call sites, ioctls, ranges and allocations, as JSON. */
#include "render/json_parts.h"

json_t *gp_json_stack(const struct gp_profile *profile, uint32_t stack)
{
	static uint32_t functions[GP_MAX_STACK_DEPTH];
	size_t depth = gp_profile_stack(profile, stack, functions);
	json_t *names = json_array();

	for (size_t i = 0; i < depth; i++)
		gp_json_append(&names, json_string(profile->functions.items[functions[i]].key.name));
	return names;
}

static json_t *with_totals(json_t *row, const struct gp_totals *totals, bool is_timed)
{
	gp_json_put(&row, "count", gp_json_count(totals->count));
	gp_json_put(&row, "errors", gp_json_count(totals->errors));
	gp_json_put(&row, "wall_ns", gp_json_count_if(is_timed, totals->wall_ns));
	gp_json_put(&row, "max_ns", gp_json_count_if(is_timed, totals->max_ns));
	gp_json_put(&row, "interpolated", json_boolean(totals->interpolated));
	return row;
}

static json_t *call_rows(const struct gp_summary *summary, const gp_call_list *calls)
{
	json_t *rows = json_array();

	gp_each(call, calls) {
		json_t *row =
			json_pack("{ss ss}", "name", call->key.name, "phase", gp_phase_name(call->key.phase));

		row = with_totals(row, &call->totals, true);
		if (call->key.class == GP_CALL_RANGE) {
			json_object_del(row, "errors");
		} else {
			gp_json_put(&row, "result",
				    call->totals.errors ? json_integer(call->result) : json_null());
			gp_json_put(&row, "expected",
				    gp_json_count_if(gp_measured(summary->profile, GP_HAS_EXPECTED),
						     call->totals.expected));
		}
		gp_json_append(&rows, row);
	}
	return rows;
}

static json_t *ioctl_row(const struct gp_ioctl_row *ioctl)
{
	static const char *const families[] = { "none",		  "nvidia", "nvidia-uvm",
						"nvidia-modeset", "drm",    "mali" };
	json_t *row = json_pack(
		"{ss so ss so so ss}", "name", ioctl->key.name, "detail", gp_json_text(ioctl->key.detail),
		"phase", gp_phase_name(ioctl->key.phase), "call", gp_json_text(ioctl->key.call), "outer_call",
		gp_json_text(ioctl->key.outer_call), "device",
		ioctl->key.family < GP_COUNT(families) ? families[ioctl->key.family] : "unknown");

	row = with_totals(row, &ioctl->totals, !(ioctl->flags & GP_IOCTL_UNTIMED));
	gp_json_put(&row, "cpu_ns", gp_json_count_if(ioctl->flags & GP_IOCTL_CPU_TIME, ioctl->cpu_ns));
	gp_json_put(&row, "status_read", json_boolean(ioctl->flags & GP_IOCTL_STATUS));
	gp_json_put(&row, "failure", gp_json_text(ioctl->failure));
	return row;
}

void gp_json_add_calls(json_t **report, const struct gp_summary *summary)
{
	json_t *sites = json_array(), *ioctls = json_array();

	gp_each(site, &summary->sites)
		gp_json_append(&sites,
			       with_totals(json_pack("{ss so}", "name", site->key.name, "stack",
						     gp_json_stack(summary->profile, site->key.stack)),
					   &site->totals, true));
	gp_each(ioctl, &summary->ioctls)
		gp_json_append(&ioctls, ioctl_row(ioctl));
	gp_json_put(report, "calls", call_rows(summary, &summary->calls));
	gp_json_put(report, "sites", sites);
	gp_json_put(report, "ioctls", ioctls);
	gp_json_put(report, "ranges", call_rows(summary, &summary->ranges));
}

static json_t *memory_totals(const struct gp_summary *summary, enum gp_memory_kind kind)
{
	const struct gp_memory_summary *memory = &summary->memory[kind];
	bool is_whole = gp_measured(summary->profile, GP_HAS_PEAKS);
	json_t *totals = json_pack(
		"{so so so so}", "allocations", gp_json_count_if(is_whole, memory->allocations), "bytes",
		gp_json_count_if(is_whole, memory->bytes), "peak_bytes",
		gp_json_count_if(is_whole, memory->peak_bytes), "leaked_bytes",
		gp_json_count_if(gp_measured(summary->profile, GP_HAS_LEAKS), memory->leaked_bytes));

	gp_json_put(&totals, "cached_bytes",
		    gp_json_count_if(gp_measured(summary->profile, GP_HAS_LEAKS), memory->cached_bytes));
	if (kind != GP_MEMORY_MANAGED)
		return totals;
	gp_json_put(&totals, "prefetches", gp_json_count_if(is_whole, memory->prefetches));
	gp_json_put(&totals, "prefetched_bytes", gp_json_count_if(is_whole, memory->prefetched_bytes));
	gp_json_put(&totals, "advises", gp_json_count_if(is_whole, memory->advises));
	gp_json_put(&totals, "faults",
		    gp_json_count_if(gp_measured(summary->profile, GP_HAS_FAULTS), memory->faults));
	return totals;
}

static json_t *allocation_row(const struct gp_summary *summary, const struct gp_allocation_row *row)
{
	const struct gp_profile_process *process = &summary->profile->processes.items[row->key.process];
	uint64_t ended_count = row->freed + row->held;
	bool has_leaks =
		gp_measured(summary->profile, GP_HAS_PEAKS) && (process->ended || ended_count == row->count);

	return json_pack(
		"{ss ss sI so sI so so so so so so so so so so}", "kind", gp_memory_kind_name(row->key.kind),
		"call", row->key.call, "pid", (json_int_t)process->pid, "size_bytes",
		gp_json_count(row->key.size_bytes), "flags", (json_int_t)row->key.flags, "count",
		gp_json_count(row->count), "freed", gp_json_count(row->freed), "leaked",
		gp_json_count_if(has_leaks, gp_allocation_leaked(summary, row)), "lifetime_ns",
		gp_json_count_if(ended_count, ended_count ? row->lifetime_ns / ended_count : 0), "prefetches",
		gp_json_count(row->prefetches), "prefetched_bytes", gp_json_count(row->prefetched_bytes),
		"advises", gp_json_count(row->advises), "faults",
		gp_json_count_if(gp_measured(summary->profile, GP_HAS_FAULTS) &&
					 row->key.kind == GP_MEMORY_MANAGED,
				 row->faults),
		"stack", gp_json_stack(summary->profile, row->key.site), "cached",
		gp_json_count_if(has_leaks, gp_allocation_cached(summary, row)));
}

void gp_json_add_memory(json_t **report, const struct gp_summary *summary)
{
	json_t *rows = json_array();

	for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS; kind++)
		gp_json_put(report, gp_memory_kind_name(kind), memory_totals(summary, kind));
	gp_each(row, &summary->profile->allocations)
		gp_json_append(&rows, allocation_row(summary, row));
	gp_json_put(report, "allocations", rows);
}
