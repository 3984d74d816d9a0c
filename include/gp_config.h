/* The GPUPROF_ variables, and the launchers' variables that give a rank. The library reads them too,
 * before libc is ready, so nothing here allocates or uses the locale. */
#ifndef GP_CONFIG_H
#define GP_CONFIG_H
#include <stdbool.h>
#include <string.h>

#include "gp_format.h"

#define GP_DEFAULT_FREQUENCY_HZ 999U
#define GP_MAX_FREQUENCY_HZ 100000U
#define GP_DEFAULT_MAX_BYTES 1000000000U
#define GP_LEAST_MAX_BYTES 64000U
#define GP_MAX_RANK 99999999U

enum gp_mode {
	GP_MODE_EACH,
	GP_MODE_ALL,
	GP_MODE_ONE
};

enum gp_gpu_source {
	GP_GPU_STATUS = 1,
	GP_GPU_TRACE = 2
};

/* The value of a variable in an environment, or NULL. An empty value counts as none. */
const char *gp_config_value(char *const *environment, const char *name);

/* Reads a decimal number and the space around it. Returns what follows, or NULL. */
const char *gp_config_scan_number(const char *text, uint32_t highest, uint32_t *number);

/* Each parser leaves its result alone when it returns false. */
bool gp_config_parse_number(const char *text, uint32_t highest, uint32_t *number);
bool gp_config_parse_mode(const char *text, enum gp_mode *mode);
bool gp_config_parse_level(const char *text, enum gp_level *level);
bool gp_config_parse_gpu(const char *text, unsigned *sources);
bool gp_config_parse_switch(const char *text, bool *on);
bool gp_config_parse_time(const char *text, uint64_t *time_ns);	   /* 30s, 1.5h */
bool gp_config_parse_size(const char *text, uint64_t *size_bytes); /* 200M, 2 GiB; 0 for no limit */

/* Whether a list such as "0,8-15" holds rank: 1 or 0, or -1 for a malformed list. */
int gp_config_ranks_hold(const char *list, uint32_t rank);

/* How many of a job's ranks a well-formed list holds. */
uint32_t gp_config_ranks_count(const char *list, uint32_t rank_count);

/* The length of the placeholder at text, which begins with %; 0 if it is none. */
size_t gp_config_placeholder_length(const char *text);
bool gp_config_is_output(const char *text);

/* NULL if a variable may have this value; otherwise the values that it may have. */
const char *gp_config_objection(const char *name, const char *value);

struct gp_rank {
	uint32_t known;
	uint32_t number;
	uint32_t count; /* 0 if not known */
};

struct gp_rank gp_config_rank(char *const *environment);

/* Appends as much as fits. */
void gp_config_append(char *text, size_t size_bytes, const char *more);

/* What the launchers call this job: every name that is the same in all of its ranks, on any host. */
void gp_config_job(char *const *environment, char *job, size_t size_bytes);

#endif
