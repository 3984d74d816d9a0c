#include "unwind/space.h"

#include <stdio.h>

#include "gp_clock.h"

#define SHORTEST_REFRESH_NS (20 * GP_MS)
/* Reading the maps of a large process takes milliseconds, and makes its own mmap calls wait. */
#define REFRESH_TO_COST 200
#define SEARCH_TO_COST 50
#define MOST_VAIN_SCANS 4

static void change_layout(struct gp_space *space)
{
	space->layout = ++space->spaces->last_layout;
}

/* The index of the first region that ends after an address. */
static size_t first_after(const struct gp_space *space, uint64_t address)
{
	return gp_bisect(i, space->regions.count, space->regions.items[i].end <= address);
}

const struct gp_region *gp_space_region(const struct gp_space *space, uint64_t address)
{
	size_t at = first_after(space, address);

	if (at == space->regions.count || space->regions.items[at].start > address)
		return NULL;
	return &space->regions.items[at];
}

static bool insert(struct gp_space *space, size_t at, struct gp_region region)
{
	if (!gp_vec_push(&space->regions))
		return false;

	struct gp_region *slot = &space->regions.items[at];

	memmove(slot + 1, slot, (space->regions.count - 1 - at) * sizeof(*slot));
	*slot = region;
	region.module->users++;
	return true;
}

/* Takes a range out of whatever regions it meets, and returns the index of the gap. */
static size_t unmap(struct gp_space *space, uint64_t start, uint64_t end)
{
	size_t at = first_after(space, start);

	while (at < space->regions.count && space->regions.items[at].start < end) {
		struct gp_region *slot = &space->regions.items[at];
		struct gp_region before = *slot, after = *slot;

		memmove(slot, slot + 1, (--space->regions.count - at) * sizeof(*slot));
		before.module->users--;
		before.end = start;
		after.file_offset += end - after.start;
		after.start = end;
		if (before.start < before.end)
			at += insert(space, at, before);
		if (after.start < after.end)
			insert(space, at, after);
		change_layout(space);
	}
	return at;
}

static bool is_known(const struct gp_space *space, const struct gp_mapping *mapping)
{
	const struct gp_region *region = gp_space_region(space, mapping->start);

	if (!region || region->end - mapping->start < mapping->size_bytes || region->inode != mapping->inode)
		return false;
	return !mapping->inode ||
	       region->file_offset + (mapping->start - region->start) == mapping->file_offset;
}

static void add(struct gp_space *space, const struct gp_mapping *mapping, uint64_t base)
{
	uint64_t end = mapping->start + mapping->size_bytes;
	struct gp_module *module = end > mapping->start && mapping->path
					   ? gp_module_get(&space->spaces->modules, space->tid, mapping, base)
					   : NULL;

	if (!module)
		return;
	/* A compiler at run time changes its pages' protection all the time, which changes no name. */
	if (!module->is_anonymous || !is_known(space, mapping))
		insert(space, unmap(space, mapping->start, end),
		       (struct gp_region){ mapping->start, end,
					   mapping->path[0] == '/' ? mapping->file_offset : 0, mapping->inode,
					   module });
	module->users--;
}

void gp_space_map(struct gp_space *space, const struct gp_mapping *mapping)
{
	bool is_first = space->is_replacing && !space->regions.count;

	add(space, mapping, 0);
	/* An exec maps the program first. The process may be gone, and /proc unable to tell. */
	if (is_first && space->regions.count && mapping->inode)
		space->regions.items[0].module->is_main = true;
}

/* "start-end perms offset device inode path" */
bool gp_space_parse_line(char *line, struct gp_mapping *mapping, bool *is_code)
{
	char *at = line;

	mapping->start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	mapping->size_bytes = strtoull(at + 1, &at, 16) - mapping->start;
	if (strnlen(at, 6) < 6)
		return false;
	*is_code = at[3] == 'x';
	mapping->file_offset = strtoull(at + 6, &at, 16);
	at = *at ? strchr(at + 1, ' ') : NULL;
	if (!at)
		return false;
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at;
	return true;
}

/* What has been unmapped stays, since samples that were taken earlier may still come. */
static bool scan(struct gp_space *space)
{
	uint64_t cpu_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct gp_mapping mapping, file_start = { 0 };
	char path[64], *line = NULL;
	size_t line_bytes = 0;
	uint64_t vvar_end = 0;
	bool is_code, added = false;

	space->scanned_ns = gp_now_ns();
	snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", space->pid, space->tid);

	FILE *maps = fopen(path, "re");

	if (!maps && space->tid != space->pid) {
		space->tid = space->pid;
		snprintf(path, sizeof(path), "/proc/%d/maps", space->pid);
		maps = fopen(path, "re");
	}
	if (!maps)
		return false;
	while (getline(&line, &line_bytes, maps) > 0 && gp_space_parse_line(line, &mapping, &is_code)) {
		if (mapping.inode && !mapping.file_offset)
			file_start = mapping;
		/* gVisor gives the vDSO no name, but names the data before it. */
		if (!strcmp(mapping.path, "[vvar]"))
			vvar_end = mapping.start + mapping.size_bytes;
		else if (mapping.start == vvar_end && !*mapping.path)
			mapping.path = GP_VDSO_PATH;
		if (!is_code || is_known(space, &mapping))
			continue;
		add(space, &mapping, file_start.inode == mapping.inode ? file_start.start : 0);
		added = true;
	}
	free(line);
	fclose(maps);
	space->scan_cost_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	return added;
}

void gp_space_end(struct gp_space *space)
{
	space->has_ended = true;
}

void gp_space_rescan(struct gp_space *space)
{
	scan(space);
}

bool gp_space_search(struct gp_space *space, uint64_t captured_ns)
{
	if (captured_ns && captured_ns < space->scanned_ns)
		return false;
	if (space->vain_scans >= MOST_VAIN_SCANS &&
	    gp_now_ns() - space->scanned_ns < space->scan_cost_ns * SEARCH_TO_COST)
		return false;

	bool added = scan(space);

	space->vain_scans = added ? 0 : space->vain_scans + 1;
	return added;
}

void gp_space_visit(struct gp_space *space, const struct gp_capture *capture)
{
	uint64_t interval_ns = SHORTEST_REFRESH_NS + space->scan_cost_ns * REFRESH_TO_COST;

	if (capture->tid > 0)
		space->tid = capture->tid;
	if (space->spaces->polls_mappings &&
	    (capture->time_ns ? capture->time_ns : gp_now_ns()) > space->scanned_ns + interval_ns)
		scan(space);
	if (space->perf_map_read_ns &&
	    (capture->time_ns ? capture->time_ns : gp_now_ns() - SHORTEST_REFRESH_NS) >
		    space->perf_map_read_ns)
		gp_space_refresh_generated(space);
}

uint64_t gp_region_linked(const struct gp_region *region, uint64_t address)
{
	return gp_module_address(region->module, address - region->start + region->file_offset);
}

const struct gp_code_site *gp_space_learn_site(struct gp_space *space, struct gp_cached_site *slot,
					       uint64_t address, bool after_call)
{
	const struct gp_region *region =
		address <= INT64_MAX ? gp_space_region(space, address - after_call) : NULL;

	if (!region)
		return NULL;

	struct gp_modules *modules = &space->spaces->modules;
	uint64_t linked = gp_region_linked(region, address - after_call);
	struct gp_code_site site =
		gp_module_site(modules, region->module, linked + after_call, after_call, &space->hooks);
	bool is_final = true;

	if (!region->module->binary.elf)
		gp_space_describe_generated(space, region, address, after_call, &site);
	else if (modules->wants_sources && site.rule.kind != GP_RULE_OUTERMOST)
		is_final = gp_module_place(modules, &site, linked);
	*slot = (struct gp_cached_site){ address * 2 + after_call, is_final ? space->layout : 0, site };
	return &slot->site;
}

void gp_space_set_hook_namer(struct gp_space *space, gp_hook_namer *namer, void *context)
{
	space->hooks = (struct gp_hook_names){ namer, context };
	change_layout(space);
}

void gp_space_set_joiner(struct gp_space *space, gp_frame_joiner *joiner, void *context)
{
	space->joiner = joiner;
	space->joiner_context = context;
}

void gp_space_inherit(struct gp_space *space, const struct gp_space *parent)
{
	gp_each(region, &parent->regions)
		insert(space, space->regions.count, *region);
	gp_perf_map_inherit(&space->perf_map, &parent->perf_map);
}

void gp_space_clear(struct gp_space *space)
{
	gp_each(region, &space->regions)
		region->module->users--;
	gp_vec_free(&space->regions);
	gp_each(thread, &space->histories)
		gp_history_clear(&thread->history);
	gp_table_free(&space->histories);
	gp_perf_map_clear(&space->perf_map);
	space->perf_map_read_ns = 0;
	space->tid = space->pid;
	space->scanned_ns = 0;
	space->vain_scans = 0;
	space->has_ended = false;
	space->joiner = NULL;
	change_layout(space);
}
