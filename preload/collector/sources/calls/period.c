#include "sources/calls/period.h"

#include <errno.h>

#include "gp_containers.h"

#define MEDIAN_GAPS 63U
/* So many gaps of one length are no accident, even if their kernels differ. */
#define CONVINCING_GAPS 12U
#define OPENING_SYMBOLS 4U
/* Logging is rarer than this, and an optimiser that follows a few micro-batches is not. */
#define MOST_MICRO_BATCHES 8U
#define FEWEST_LAYERS 4U
#define KIND(name) (1U << GP_SYMBOL_##name)

/* The places of one run of symbols, linked by search.next. */
struct run {
	uint64_t key;
	uint32_t first, last, count;
};

struct search {
	const gp_symbol *symbols;
	uint32_t count;
	uint32_t *next;
	uint32_t *tally; /* by symbol; all 0 between uses */
	GP_VEC(struct gp_period) found;
};

static int by_size(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

/* Of those in the middle, far from the warm-up. */
static uint32_t median_gap(const struct search *search, const struct run *run)
{
	uint32_t gaps[MEDIAN_GAPS], count = 0, at = run->first;

	for (uint32_t left = run->count - 1; left > MEDIAN_GAPS + 1; left -= 2)
		at = search->next[at];
	for (; at != run->last && count < MEDIAN_GAPS; at = search->next[at])
		gaps[count++] = search->next[at] - at;
	qsort(gaps, count, sizeof(*gaps), by_size);
	return gaps[(count - 1) / 2];
}

/* Whether the gaps that begin at two places hold nearly the same, but for one insertion. */
static bool gaps_agree(const struct search *search, uint32_t one, uint32_t other)
{
	const gp_symbol *symbols = search->symbols;
	uint32_t one_end = search->next[one], other_end = search->next[other];
	uint32_t length = one_end - one < other_end - other ? one_end - one : other_end - other, same = 0;

	for (uint32_t i = 0; i < length; i++)
		same += symbols[one + i] == symbols[other + i] ||
			symbols[one_end - length + i] == symbols[other_end - length + i];
	return same >= length - length / 10;
}

/* The start of the loop, where the run may also have served the set-up before it. */
static uint32_t first_in_loop(const struct search *search, const struct run *run,
			      const struct gp_period *period)
{
	size_t bytes =
		(period->length < OPENING_SYMBOLS ? period->length : OPENING_SYMBOLS) * sizeof(gp_symbol);
	uint32_t at = run->first;

	while (at != period->usual &&
	       (!gp_length_makes_step(search->next[at] - at, period->length) ||
		memcmp(search->symbols + at, search->symbols + period->usual, bytes) != 0))
		at = search->next[at];
	return at;
}

/* Whether the run comes at regular gaps, and so could anchor a step. */
static bool is_regular(const struct search *search, const struct run *run, struct gp_period *period)
{
	uint32_t length = period->length = median_gap(search, run);
	uint32_t alike = 0, start = 0, end = 0, latest = 0, pair = UINT32_MAX;
	bool has_usual = false;

	if (length < period->anchor_length ||
	    (length == 1 && gp_symbol_kind(search->symbols[run->first]) != GP_SYMBOL_GRAPH))
		return false;
	for (uint32_t at = run->first; at != run->last; at = search->next[at]) {
		uint32_t gap = search->next[at] - at;

		if (!gp_lengths_are_alike(gap, length))
			continue;
		if (gap == length && (!has_usual || alike <= run->count / 2)) {
			period->usual = at;
			has_usual = true;
		}
		pair = alike && end == at ? latest : pair;
		start = alike++ ? start : at;
		end = search->next[at];
		latest = at;
		period->covered += gap;
	}
	if (alike < 2 || 2 * period->covered < end - start ||
	    (alike < CONVINCING_GAPS &&
	     (pair == UINT32_MAX || !gaps_agree(search, pair, search->next[pair]))))
		return false;
	period->covered += length;
	period->first = first_in_loop(search, run, period);
	memcpy(period->anchor, search->symbols + run->first, period->anchor_length * sizeof(gp_symbol));
	return true;
}

/* Tries every run of this length that begins with a launch. */
static int find_regular_runs(struct search *search, uint32_t length)
{
	GP_TABLE(struct run) runs = { 0 };
	int err = 0;

	for (uint32_t at = 0; !err && at + length <= search->count; at++) {
		if (!gp_symbol_launches(search->symbols[at]))
			continue;
		uint64_t key = gp_hash(search->symbols + at, length * sizeof(gp_symbol));
		struct run *run = gp_table_get(&runs, &key);

		if (run) {
			*(run->count++ ? &search->next[run->last] : &run->first) = at;
			run->last = at;
		}
		err = run ? 0 : -ENOMEM;
	}
	gp_each(run, &runs) {
		struct gp_period period = { .anchor_length = length }, *kept;

		if (run->count < 3 || !is_regular(search, run, &period) || period.covered < search->count / 4)
			continue;
		if ((kept = gp_vec_push(&search->found)))
			*kept = period;
		else
			err = -ENOMEM;
	}
	gp_table_free(&runs);
	return err;
}

struct contents {
	unsigned kinds;
	uint32_t launches;
	uint32_t rare_launches; /* of kernels that come less often than was asked */
};

static struct contents contents_of(const struct search *search, const struct gp_period *period,
				   uint32_t often)
{
	const gp_symbol *first = search->symbols + period->usual, *end = first + period->length;
	struct contents contents = { 0 };

	for (const gp_symbol *symbol = first; symbol < end; symbol++)
		search->tally[*symbol]++;
	for (const gp_symbol *symbol = first; symbol < end; symbol++) {
		contents.kinds |= 1U << gp_symbol_kind(*symbol);
		contents.launches += gp_symbol_launches(*symbol);
		contents.rare_launches += gp_symbol_launches(*symbol) && search->tally[*symbol] < often;
	}
	for (const gp_symbol *symbol = first; symbol < end; symbol++)
		search->tally[*symbol] = 0;
	return contents;
}

/* Ten layers and a loss have the shape of ten steps and a line of the log. Tells which the inner ones are. */
static bool inner_is_step(const struct search *search, const struct gp_period *inner,
			  const struct gp_period *outer)
{
	uint32_t repeats = 0;

	for (uint32_t i = 0; i < outer->length && outer->usual + i + inner->anchor_length <= search->count;
	     i++)
		repeats += gp_period_is_at(inner, search->symbols + outer->usual + i);

	struct contents one = contents_of(search, inner, FEWEST_LAYERS);
	struct contents all = contents_of(search, outer, repeats - repeats / 4);
	uint64_t repeated = (uint64_t)repeats * one.launches;
	uint64_t own =
		repeated + all.rare_launches < all.launches ? all.launches - repeated : all.rare_launches;

	if (repeats < 2 || 5 * own >= 2 * (uint64_t)all.launches ||
	    (repeats <= MOST_MICRO_BATCHES && 10 * own >= all.launches) ||
	    all.kinds & ~one.kinds & KIND(UPLOAD))
		return false;
	/* A layer does not deal with the host, and has no layers of its own. */
	return one.kinds & ~(KIND(KERNEL) | KIND(LOCAL_COPY)) ||
	       (2 * one.rare_launches <= one.launches && 4 * own < one.launches &&
		one.launches > 2 * FEWEST_LAYERS);
}

static int longest_first(const void *left, const void *right)
{
	const struct gp_period *a = left, *b = right;

	return by_size(&b->length, &a->length) ?: by_size(&b->covered, &a->covered);
}

static const struct gp_period *choose_length(struct search *search)
{
	const struct gp_period *chosen = NULL;
	uint32_t most = 0, tried = 0;

	gp_vec_sort(&search->found, longest_first);
	gp_each(period, &search->found)
		most = period->covered > most ? period->covered : most;
	gp_each(period, &search->found) {
		if (2 * period->covered < most || period->length == tried)
			continue;
		tried = period->length;
		if (!chosen || inner_is_step(search, period, chosen))
			chosen = period;
	}
	return chosen;
}

/* Of all the anchors of one loop, the one that came first is nearest the start of its body. */
static struct gp_period choose_anchor(const struct search *search, const struct gp_period *loop)
{
	const struct gp_period *chosen = loop;

	gp_each(period, &search->found) {
		if (!gp_lengths_are_alike(period->length, loop->length) ||
		    period->covered < loop->covered - loop->covered / 4)
			continue;
		if (period->first < chosen->first ||
		    (period->first == chosen->first && period->anchor_length < chosen->anchor_length))
			chosen = period;
	}
	return *chosen;
}

/* A step reaches back as far as the first one agrees with a usual one, and begins after a wait if one is
 * near. */
static uint32_t lead_of(const gp_symbol *symbols, const struct gp_period *period)
{
	const gp_symbol *first = symbols + period->first, *usual = symbols + period->usual + period->length;
	uint32_t lead = 0;

	while (lead < period->first && lead + 1 < period->length &&
	       *(first - lead - 1) == *(usual - lead - 1))
		lead++;
	while (lead && gp_symbol_waits(*(usual - lead)))
		lead--;
	for (uint32_t more = lead; more <= lead + period->length / 8 && more < period->length; more++)
		if (gp_symbol_waits(*(usual - more - 1)))
			return more;
	return lead;
}

int gp_period_find(struct gp_period *period, const gp_symbol *symbols, uint32_t count)
{
	static const uint32_t run_lengths[] = { 1, 3, GP_ANCHOR_SYMBOLS };
	struct search search = { symbols, count, .next = calloc(count + 1, sizeof(uint32_t)),
				 .tally = calloc(UINT16_MAX + 1, sizeof(uint32_t)) };
	int err = search.next && search.tally ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < GP_COUNT(run_lengths); i++)
		err = find_regular_runs(&search, run_lengths[i]);

	const struct gp_period *loop = err ? NULL : choose_length(&search);

	*period = loop ? choose_anchor(&search, loop) : (struct gp_period){ 0 };
	if (loop)
		period->lead = lead_of(symbols, period);
	gp_vec_free(&search.found);
	free(search.tally);
	free(search.next);
	return err;
}
