/* The flat listing: what each counter saw in each function, instruction or source line. */
#ifndef GP_FLAT_H
#define GP_FLAT_H
#include <stdio.h>

#include "model/profile.h"

enum gp_flat_detail {
	GP_FLAT_FUNCTIONS,
	GP_FLAT_INSTRUCTIONS,
	GP_FLAT_LINES
};

struct gp_flat_options {
	enum gp_flat_detail detail;
	bool by_cpu;
	bool selected_event_only;
	const char *debug_folder; /* or NULL */
};

struct gp_flat_row {
	struct gp_flat_key {
		uint64_t address; /* as in gp_instruction_row */
		const char *file; /* or NULL */
		uint32_t line;
		uint32_t function;
	} key;
	const char *name;
	uint64_t offset;  /* of the address in its function */
	bool has_address; /* the kernel's are not recorded */
	bool saturated;
	uint64_t samples;
	double weight;
};

struct gp_flat_section {
	struct {
		const char *event; /* its instances are summed */
		uint64_t cpu;	   /* GP_CPU_UNKNOWN for all */
	} key;
	uint32_t event_index;
	uint64_t samples;
	double weight;
	GP_TABLE(struct gp_flat_row) rows; /* the heaviest first */
};

struct gp_flat {
	struct gp_flat_options options;
	const struct gp_profile *profile;
	GP_TABLE(struct gp_flat_section) sections;
};

/* The profile must have been read with keep_instructions. Fills a zeroed listing, which the caller frees
 * whatever the result. Returns 0, or a negative errno after a message. */
int gp_flat_build(struct gp_flat *flat, struct gp_profile *profile, const struct gp_flat_options *options);
void gp_flat_free(struct gp_flat *flat);

/* limit is the most rows of a section, or 0 for all. They return likewise. */
int gp_flat_print(const struct gp_flat *flat, size_t limit, FILE *out);
int gp_flat_print_json(const struct gp_flat *flat, size_t limit, FILE *out);

/* Warns about the buckets of a histogram that filled up. */
void gp_flat_warn_saturated(const struct gp_profile *profile);

#endif
