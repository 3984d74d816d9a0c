/* Code that is in no file: its instructions come from the live process, and its names from the perf map. */
#include "gp_clock.h"
#include "unwind/processor.h"
#include "unwind/space.h"

static struct gp_image read_code(const struct gp_space *space, const struct gp_region *region, uint64_t start,
				 uint64_t end, uint8_t room[GP_INFERRED_CODE_BYTES])
{
	uint64_t size_bytes = (end < region->end ? end : region->end) - start;

	if (size_bytes > GP_INFERRED_CODE_BYTES)
		size_bytes = GP_INFERRED_CODE_BYTES;
	if (start < region->start || !gp_process_memory_read(space->tid, start, room, size_bytes))
		return (struct gp_image){ 0 };
	return (struct gp_image){ room, size_bytes };
}

void gp_space_refresh_generated(struct gp_space *space)
{
	const struct gp_perf_map *map = &space->perf_map;

	space->perf_map_read_ns = gp_now_ns();
	gp_perf_map_refresh(&space->perf_map, space->tid);
	for (size_t i = 0; map->new_end && i < GP_COUNT(space->spaces->cache); i++) {
		struct gp_cached_site *slot = &space->spaces->cache[i];

		if (slot->layout == space->layout && slot->site.is_jit && slot->key / 2 >= map->new_start &&
		    slot->key / 2 <= map->new_end)
			slot->layout = 0;
	}
}

void gp_space_describe_generated(struct gp_space *space, const struct gp_region *region, uint64_t address,
				 bool after_call, struct gp_code_site *site)
{
	const struct gp_stack_sink *sink = space->spaces->modules.sink;
	uint8_t room[GP_INFERRED_CODE_BYTES];

	if (!space->perf_map_read_ns)
		gp_space_refresh_generated(space);

	const struct gp_generated_function *function =
		gp_perf_map_find(&space->perf_map, address - after_call);

	if (function)
		site->function = sink->function(sink->context, function->name, region->module->id, 0, 0);
	if (after_call)
		site->follows_call = gp_processor_ends_with_call(read_code(
			space, region,
			address - region->start < GP_LONGEST_CALL_BYTES ? region->start
									: address - GP_LONGEST_CALL_BYTES,
			address, room));
	site->rule = gp_processor_epilogue_rule(read_code(space, region, address, UINT64_MAX, room));
	if (site->rule.kind == GP_RULE_NONE && function)
		site->rule =
			gp_processor_prologue_rule(read_code(space, region, function->start, address, room));
}
