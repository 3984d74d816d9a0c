/* A process's executable mappings, and a cache of what is known about each address in them. */
#ifndef GP_SPACE_H
#define GP_SPACE_H
#include <sys/queue.h>

#include "unwind/history.h"
#include "unwind/interpreted.h"
#include "unwind/module.h"
#include "unwind/perf_map.h"

#define GP_SITE_CACHE_BITS 14

struct gp_cached_site {
	uint64_t key; /* the address, doubled, plus 1 if it is a return address */
	uint64_t layout;
	struct gp_code_site site;
};

/* What all spaces share. */
struct gp_spaces {
	struct gp_modules modules;
	uint64_t last_layout;
	struct gp_cached_site cache[1U << GP_SITE_CACHE_BITS];
	bool polls_mappings;
};

struct gp_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t inode;
	struct gp_module *module;
};

struct gp_thread_history {
	pid_t key;
	struct gp_history history;
};

struct gp_space {
	struct gp_unwinder *unwinder;
	struct gp_spaces *spaces;
	LIST_ENTRY(gp_space) link;
	pid_t tid; /* the thread seen last: the first one's /proc is empty once it has left */
	pid_t pid;
	uint64_t layout;   /* changes when an address changes its meaning; no two spaces share a value */
	bool is_replacing; /* since an exec, no sample has been in the new program */
	bool has_ended;
	uint64_t scanned_ns;
	uint64_t scan_cost_ns;
	uint32_t vain_scans;
	struct gp_hook_names hooks;
	struct gp_perf_map perf_map;
	uint64_t perf_map_read_ns; /* 0 until a stack has passed through generated code */
	gp_frame_joiner *joiner;
	void *joiner_context;
	GP_VEC(struct gp_region) regions; /* in order */
	GP_TABLE(struct gp_thread_history) histories;
};

/* Forgets every mapping and earlier stack. */
void gp_space_clear(struct gp_space *space);
void gp_space_inherit(struct gp_space *space, const struct gp_space *parent);

/* Notes a capture, and rescans now and then at the timer level, where nothing tells of a
 * library that has taken another's place. */
void gp_space_visit(struct gp_space *space, const struct gp_capture *capture);

/* Rescans for an address that was not found, unless that would be in vain. True if anything was added. */
bool gp_space_search(struct gp_space *space, uint64_t captured_ns);

/* Reads a line of /proc/PID/maps. The mapping's path is cut out of the line. */
bool gp_space_parse_line(char *line, struct gp_mapping *mapping, bool *is_code);

/* The region that holds an address, or NULL. */
const struct gp_region *gp_space_region(const struct gp_space *space, uint64_t address);

/* The address, as linked, of one in the region. */
uint64_t gp_region_linked(const struct gp_region *region, uint64_t address);

const struct gp_code_site *gp_space_learn_site(struct gp_space *space, struct gp_cached_site *slot,
					       uint64_t address, bool after_call);

/* In generated.c: completes the site of code that is in no file, and takes in the names that are new. */
void gp_space_describe_generated(struct gp_space *space, const struct gp_region *region, uint64_t address,
				 bool after_call, struct gp_code_site *site);
void gp_space_refresh_generated(struct gp_space *space);

/* NULL where no code is known. Valid until the next call. */
static inline const struct gp_code_site *gp_space_site(struct gp_space *space, uint64_t address,
						       bool after_call)
{
	uint64_t key = address * 2 + after_call;
	struct gp_cached_site *slot =
		&space->spaces->cache[(key + (space->layout << 24)) * 0x9e3779b97f4a7c15U >>
				      (64 - GP_SITE_CACHE_BITS)];

	if (slot->key == key && slot->layout == space->layout)
		return &slot->site;
	return gp_space_learn_site(space, slot, address, after_call);
}

#endif
