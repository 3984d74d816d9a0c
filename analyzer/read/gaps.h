/* Lists of the stretches of time in which a GPU had no work. */
#ifndef GP_GAPS_H
#define GP_GAPS_H
#include "gp_containers.h"

struct gp_gap {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t wall_ns; /* above its length where it stands for other brief gaps too */
	uint32_t thread;  /* that the GPU waited for */
	bool is_rare;
	bool is_total;	/* of gaps at unknown moments between its bounds */
	bool is_unseen; /* no samples or waits can explain it */
};

typedef GP_VEC(struct gp_gap) gp_gap_list;

static inline bool gp_gap_is_example(const struct gp_gap *gap)
{
	return gap->wall_ns > gap->end_ns - gap->start_ns;
}

/* These two return false when memory has run out. An empty stretch is left out. */
bool gp_gaps_add(gp_gap_list *list, struct gp_gap gap);

/* Leaves of a list what lies outside another. Both are in order and apart. */
bool gp_gaps_subtract(gp_gap_list *list, const gp_gap_list *other);

/* Puts them in order and apart, and keeps their sum. */
void gp_gaps_settle(gp_gap_list *list);

/* Halves their number at least, by letting some brief ones stand for the others. The sum of those between the
 * two times stays, and brief ones elsewhere are dropped. */
void gp_gaps_thin_out(gp_gap_list *list, uint64_t from_ns, uint64_t to_ns);

/* The index of the first that ends after this time. */
size_t gp_gaps_after(const gp_gap_list *list, uint64_t time_ns);

/* Marks those, at most two, that are over four times as long as the third longest. Returns their sum. */
uint64_t gp_gaps_mark_rare(gp_gap_list *list);

uint64_t gp_gaps_wall_ns(const gp_gap_list *list);

#endif
