/* The times at which a process was inside the ranges that --range names. */
#ifndef GP_WINDOWS_H
#define GP_WINDOWS_H
#include "gp_containers.h"

/* What some stretch of time holds of the ranges. */
struct gp_cover {
	double wall_ns;
	double count;
	double exact_count; /* of those at whose start and end the folds of calls ended */
};

struct gp_window {
	uint64_t start_ns;
	uint64_t end_ns;
	struct gp_cover own;
	struct gp_cover before; /* of all earlier windows */
};

/* After gp_windows_settle, they are in order and apart. */
typedef GP_VEC(struct gp_window) gp_window_list;

struct gp_windows {
	gp_window_list timed;  /* ranges with records of their own; those that overlap count as one */
	gp_window_list folded; /* stretches that held brief ones, at unknown moments */
};

void gp_windows_settle(struct gp_windows *windows);
void gp_windows_free(struct gp_windows *windows);

/* The first that ends after this time, or NULL. */
const struct gp_window *gp_window_after(const gp_window_list *list, uint64_t time_ns);

/* A window that lies partly in the stretch counts in part. */
struct gp_cover gp_windows_cover(const gp_window_list *list, uint64_t start_ns, uint64_t end_ns);

/* The same for both lists. */
struct gp_cover gp_windows_cover_all(const struct gp_windows *windows, uint64_t start_ns, uint64_t end_ns);

#endif
