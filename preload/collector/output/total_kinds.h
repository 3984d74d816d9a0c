/* How each type of observation adds up. A type without a row is kept as it is. */
#ifndef GP_TOTAL_KINDS_H
#define GP_TOTAL_KINDS_H
#include "output/totals.h"

/* Fields are given by their offsets, and lists of them end with 0. Records are added up where all other
 * fields but the times are equal. */
struct gp_total_kind {
	uint8_t slice_bits; /* the run is cut into up to 2^this slices; at least 3 */
	uint8_t sums[7];    /* of 64 bits */
	uint8_t highest[10];
	uint8_t bins; /* the 32-bit count of the duration bins, which end the record */
	/* Coarse totals give up a stack where these nanoseconds are few. */
	uint8_t stack, stack_weight;
	/* A field that adds up in a way of its own. */
	uint8_t more, more_bytes;
	void (*add_more)(struct gp_record *total, const struct gp_record *record);
	/* In place of gp_adder_add. The second also sees the records that stay in detail. */
	bool (*take)(struct gp_adder *adder, const struct gp_record *record);
	bool (*take_in_order)(struct gp_adder *adder, const struct gp_record *record, bool keeps);
};

extern const struct gp_total_kind gp_total_kinds[GP_REC_TYPE_LIMIT];
const struct gp_total_kind *gp_total_kind_of(const struct gp_adder *adder, const struct gp_record *record);

#define GP_OPEN_WAITS UINT64_MAX /* in place of a key's time */

/* The rest is totals.c's. */

/* False for a record that lies across a mark, and so must be kept. */
bool gp_adder_add(struct gp_adder *adder, const struct gp_record *record);
/* total may be NULL, for want of memory. */
void gp_adder_add_to(struct gp_adder *adder, struct gp_total *total, const struct gp_record *record);
/* Leaves it empty. */
void gp_adder_write(struct gp_adder *adder, struct gp_total *total);

/* The machine and other programs follow the process that leads. */
const struct gp_rec_process *gp_adder_process_of(const struct gp_adder *adder,
						 const struct gp_record *record);

/* Slices nest, so that totals can be added up again when the run is longer. */
uint64_t gp_adder_slice_start(const struct gp_adder *adder, const struct gp_total_kind *kind,
			      uint64_t time_ns);

#endif
