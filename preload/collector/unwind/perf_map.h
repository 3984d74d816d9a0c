/* The names that a compiler at run time gives its code in /tmp/perf-PID.map. The file is untrusted. */
#ifndef GP_PERF_MAP_H
#define GP_PERF_MAP_H
#include <sys/types.h>

#include "gp_containers.h"

struct gp_generated_function {
	uint64_t start;
	uint64_t end;
	char *name;
};

/* Zeroed, it is empty. */
struct gp_perf_map {
	GP_VEC(struct gp_generated_function) functions; /* oldest first */
	uint64_t inode;
	uint64_t read_bytes;
	bool is_in_long_line;
	/* Around the functions that the last refresh added. */
	uint64_t new_start;
	uint64_t new_end;
};

/* Reads what the process has added to its file. */
void gp_perf_map_refresh(struct gp_perf_map *map, pid_t tid);

/* Takes the whole lines of a text, and returns how many bytes it is done with. */
size_t gp_perf_map_parse(struct gp_perf_map *map, const char *text, size_t size_bytes);

/* A forked child has its parent's code, and a file of its own. */
void gp_perf_map_inherit(struct gp_perf_map *map, const struct gp_perf_map *parent);
void gp_perf_map_clear(struct gp_perf_map *map);

/* The latest function to hold an address, or NULL. Valid until the next refresh. */
const struct gp_generated_function *gp_perf_map_find(const struct gp_perf_map *map, uint64_t address);

#endif
