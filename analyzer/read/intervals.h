/* Cuts a record's interval into the pieces that the selection keeps, one for each phase. */
#ifndef GP_INTERVALS_H
#define GP_INTERVALS_H
#include "base/numbers.h"
#include "model/phases.h"
#include "read/windows.h"

struct gp_piece {
	enum gp_phase phase;
	uint64_t start_ns;
	uint64_t end_ns;
};

struct gp_pieces {
	uint64_t start_ns;
	uint64_t end_ns;
	const struct gp_windows *windows; /* only the time inside these counts; NULL for all */
	size_t count;
	struct gp_piece items[GP_PHASE_EXIT + 1];
};

/* An instant counts as one nanosecond, so that it falls into exactly one piece. */
static inline struct gp_pieces gp_pieces_cut(const struct gp_cuts *cuts, const struct gp_selection *selection,
					     uint64_t start_ns, uint64_t end_ns)
{
	struct gp_pieces pieces = { .start_ns = start_ns, .end_ns = gp_max(end_ns, start_ns + 1) };
	uint64_t from_ns = gp_max(pieces.start_ns, cuts->from_ns);
	uint64_t to_ns = gp_min(pieces.end_ns, cuts->to_ns);

	for (enum gp_phase phase = GP_PHASE_STARTUP; phase <= GP_PHASE_EXIT; phase++) {
		struct gp_piece piece = { phase, gp_max(from_ns, cuts->starts_ns[phase]),
					  gp_min(to_ns, cuts->starts_ns[phase + 1]) };

		if (piece.start_ns < piece.end_ns && gp_selection_has_phase(selection, phase))
			pieces.items[pieces.count++] = piece;
	}
	return pieces;
}

/* How much of an amount, spread evenly over the interval, lies before a time in it. Differences of these
 * add up to the amount exactly. */
static inline uint64_t gp_pieces_before(const struct gp_pieces *pieces, uint64_t amount, uint64_t time_ns)
{
	uint64_t before_ns =
		pieces->windows ? (uint64_t)(gp_windows_cover_all(pieces->windows, pieces->start_ns, time_ns)
						     .wall_ns +
					     0.5)
				: time_ns - pieces->start_ns;

	return gp_share(amount, before_ns, pieces->end_ns - pieces->start_ns);
}

static inline uint64_t gp_piece_part(const struct gp_pieces *pieces, const struct gp_piece *piece,
				     uint64_t amount)
{
	return gp_pieces_before(pieces, amount, piece->end_ns) -
	       gp_pieces_before(pieces, amount, piece->start_ns);
}

#endif
