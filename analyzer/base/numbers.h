/* Small sums that C lacks. */
#ifndef GP_NUMBERS_H
#define GP_NUMBERS_H
#include <stdint.h>

/* For qsort: negative, 0 or positive, as a is below, equal to or above b. */
#define GP_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t gp_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t gp_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* amount * part / whole, rounded down, for a part that is at most the whole. */
static inline uint64_t gp_share(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part >= whole ? amount : (uint64_t)((unsigned __int128)amount * part / whole);
}

static inline double gp_percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

#endif
