#include "sources/python/sightings.h"

#define BLOCK_BYTES 1024U
#define MOST_FRAME_BLOCKS 64U
#define MOST_ITEMS (1U << 18)
#define MOST_RIVALS 32U
/* Callers that a seat has not had in this many snapshots are past. */
#define MEMORY_SNAPSHOTS 32U
/* Callers that swap at random are seen for two snapshots at a time, on average. */
#define STEADY_SNAPSHOTS 4U
/* After this many samples at one call, a word that has always fitted is taken to be live. */
#define SURE_SAMPLES 16U
#define SPILL_WORDS 64U
/* Code that has come and gone this often is no module's body, which is freed as soon as it ends. */
#define RECURRING_STAYS 4U
#define INSTRUCTION_BYTES 2U
#define LONGEST_INSTRUCTION_BYTES 20U /* with its caches */

#define NUMBER(item, table) ((uint32_t)((item) - (table)->items) + 1)

void gp_python_sightings_clear(struct gp_python_sightings *all)
{
	gp_table_free(&all->chains);
	gp_table_free(&all->seats);
	gp_table_free(&all->sightings);
	gp_table_free(&all->code_seats);
	gp_table_free(&all->blocks);
	gp_vec_free(&all->links);
	gp_table_free(&all->spills);
}

static void index_bytecode(struct gp_python_sightings *all, uint32_t number)
{
	const struct gp_python_code *code = gp_codes_at(all->codes, number);

	for (uint64_t at = code->bytecode / BLOCK_BYTES;
	     at <= (code->bytecode + code->bytecode_bytes) / BLOCK_BYTES; at++) {
		struct gp_python_block *block = gp_table_get(&all->blocks, &at);
		struct gp_python_block_link *link = block ? gp_vec_push(&all->links) : NULL;

		if (!link)
			return;
		*link = (struct gp_python_block_link){ number, block->first_link };
		block->first_link = NUMBER(link, &all->links);
	}
}

static struct gp_python_seat *seat_of(struct gp_python_sightings *all, const struct gp_python_frame *frame,
				      uint32_t code)
{
	struct gp_python_seat *seat =
		gp_table_get(&all->seats, &(GP_KEY(&all->seats)){ frame->anchor, frame->address, code });

	for (int by_block = 0; seat && !seat->count && by_block < 2; by_block++) {
		struct gp_python_code_seats *seats = gp_table_get(
			&all->code_seats,
			&(GP_KEY(&all->code_seats)){ code, by_block ? frame->anchor / BLOCK_BYTES + 1 : 0 });

		if (!seats)
			break;
		if (!by_block && !seats->first_seat)
			index_bytecode(all, code);
		seat->next[by_block] = seats->first_seat;
		seats->first_seat = NUMBER(seat, &all->seats);
	}
	return seat;
}

static bool note_sighting(struct gp_python_sightings *all, struct gp_python_seat *seat, uint32_t callers,
			  uint64_t previous)
{
	struct gp_python_sighting *sighting = gp_table_get(
		&all->sightings, &(GP_KEY(&all->sightings)){ NUMBER(seat, &all->seats), callers });

	seat->count++;
	if (!sighting)
		return false;
	if (!sighting->count++) {
		sighting->next = seat->first_sighting;
		seat->first_sighting = NUMBER(sighting, &all->sightings);
	}
	sighting->stays += !previous || sighting->snapshots[0] != previous;
	sighting->seat_count = seat->count;
	sighting->snapshots[1] = sighting->snapshots[0];
	sighting->snapshots[0] = all->snapshot_count;
	return true;
}

uint64_t gp_python_sightings_add(struct gp_python_sightings *all, const struct gp_python_stack *stack,
				 uint64_t previous)
{
	uint32_t callers = 0;

	if (all->sightings.count > MOST_ITEMS || all->chains.count > MOST_ITEMS ||
	    all->links.count > MOST_ITEMS)
		gp_python_sightings_clear(all);
	all->snapshot_count++;
	for (size_t i = stack->count; i--;) {
		const struct gp_python_frame *frame = &stack->frames[i];
		uint32_t code = gp_codes_find(all->codes, frame);
		struct gp_python_seat *seat = code ? seat_of(all, frame, code) : NULL;

		if (!seat || !note_sighting(all, seat, callers, previous) || !i)
			break;
		if (frame[-1].anchor != frame->anchor) {
			callers = 0;
			continue;
		}

		GP_KEY(&all->chains)
		key = { callers, code, gp_codes_function(all->codes, code, (uint32_t)frame->offset) };
		struct gp_python_chain *chain = gp_table_get(&all->chains, &key);

		if (!chain)
			break;
		callers = NUMBER(chain, &all->chains);
	}
	return all->snapshot_count;
}

/* The sightings that fit the evidence, of one code. */
struct rivals {
	const struct gp_python_sighting *items[MOST_RIVALS];
	size_t count;
	const struct gp_python_sighting *best;
	uint32_t code;
	uint64_t pointer; /* into its bytecode */
};

static bool holds(const uint64_t *words, size_t count, uint64_t value)
{
	while (count && words[count - 1] != value)
		count--;
	return count;
}

static bool is_in(const struct gp_python_sighting *sighting, uint64_t snapshot)
{
	return snapshot && (sighting->snapshots[0] == snapshot || sighting->snapshots[1] == snapshot);
}

/* Higher for one that was seen nearer to the moment. */
static uint64_t nearness(const struct gp_python_sighting *sighting, const struct gp_python_moment *moment)
{
	if (!sighting)
		return 0;
	return is_in(sighting, moment->before_is_nearer ? moment->before : moment->after)
		       ? UINT64_MAX
		       : sighting->snapshots[0];
}

static void gather_seat(const struct gp_python_sightings *all, const struct gp_python_seat *seat,
			const struct gp_python_moment *moment, struct rivals *rivals)
{
	for (uint32_t at = seat->first_sighting; at; at = all->sightings.items[at - 1].next) {
		const struct gp_python_sighting *sighting = &all->sightings.items[at - 1];

		if (seat->count - sighting->seat_count >= MEMORY_SNAPSHOTS)
			continue;
		if (rivals->count < MOST_RIVALS)
			rivals->items[rivals->count++] = sighting;
		if (nearness(sighting, moment) > nearness(rivals->best, moment))
			rivals->best = sighting;
	}
}

struct match {
	struct gp_python_sightings *all;
	const struct gp_python_evidence *evidence;
	const struct gp_python_moment *moment;
	bool may_be_stale;   /* the pointers that are being tried */
	bool takes_any_seat; /* which leaves the callers unknown */
	bool is_ambiguous;
	struct rivals chosen;
};

static void gather_block(const struct match *match, uint64_t block, const uint64_t *words, size_t word_count,
			 struct rivals *rivals)
{
	const struct gp_python_sightings *all = match->all;
	const struct gp_python_code_seats *seats =
		gp_table_find(&all->code_seats, &(GP_KEY(&all->code_seats)){ rivals->code, block });

	for (uint32_t at = seats ? seats->first_seat : 0; at;
	     at = all->seats.items[at - 1].next[block != 0]) {
		const struct gp_python_seat *seat = &all->seats.items[at - 1];
		uint64_t address = !block && all->codes->layout->minor > 10 ? 0 : seat->key.address;
		bool is_here =
			seat->key.anchor >= match->evidence->low && seat->key.anchor < match->evidence->high;

		if ((is_here || !block) && (!address || holds(words, word_count, address)))
			gather_seat(all, seat, match->moment, rivals);
	}
}

/* The frame's address must be at hand too, and one of the two must be in a register. */
static void gather(const struct match *match, struct rivals *rivals)
{
	const struct gp_python_evidence *evidence = match->evidence;
	uint64_t first = match->takes_any_seat ? 0 : evidence->low / BLOCK_BYTES + 1;
	uint64_t last = match->takes_any_seat ? 0 : evidence->high / BLOCK_BYTES + 1;
	bool tries_words = !match->may_be_stale || match->all->codes->layout->minor == 10;

	for (int in_words = 0; in_words <= tries_words && !rivals->count; in_words++)
		for (uint64_t block = first; block <= last && block - first < MOST_FRAME_BLOCKS; block++)
			gather_block(match, block, in_words ? evidence->words : evidence->registers,
				     in_words ? evidence->word_count : evidence->register_count, rivals);
}

static bool is_confirmed(const struct match *match, const struct rivals *rivals)
{
	const struct gp_python_evidence *evidence = match->evidence;
	uint64_t start = gp_codes_at(match->all->codes, rivals->code)->bytecode;
	bool is_adjacent =
		is_in(rivals->best, match->moment->before) || is_in(rivals->best, match->moment->after);
	bool recurs_here = !match->takes_any_seat && rivals->best->stays >= RECURRING_STAYS;

	/* Code that ran a while ago may have been freed, and other code be where it was. */
	if (!is_adjacent && !recurs_here &&
	    !gp_codes_outlived(match->all->codes, rivals->code, match->moment->time_ns))
		return false;
	if (!match->may_be_stale)
		return true;
	/* Before 3.12, the evaluator also keeps the start of the bytecode. */
	return match->all->codes->layout->minor >= 12
		       ? is_adjacent && !match->takes_any_seat
		       : holds(evidence->words, evidence->word_count, start) ||
				 holds(evidence->registers, evidence->register_count, start);
}

static bool points_into(const struct gp_python_code *code, uint64_t pointer)
{
	return pointer % INSTRUCTION_BYTES == 0 && pointer > code->bytecode &&
	       pointer - code->bytecode <= code->bytecode_bytes;
}

static void try_pointer(struct match *match, uint64_t pointer)
{
	const struct gp_python_sightings *all = match->all;
	const struct gp_python_block *block =
		gp_table_find(&all->blocks, &(uint64_t){ pointer / BLOCK_BYTES });
	struct rivals *chosen = &match->chosen;

	for (uint32_t at = block ? block->first_link : 0; at; at = all->links.items[at - 1].next) {
		uint32_t code = all->links.items[at - 1].code;

		if (!points_into(gp_codes_at(all->codes, code), pointer))
			continue;
		if (code == chosen->code) {
			chosen->pointer = pointer > chosen->pointer ? pointer : chosen->pointer;
			continue;
		}

		struct rivals rivals = { .code = code, .pointer = pointer };

		gather(match, &rivals);
		if (!rivals.best || !is_confirmed(match, &rivals))
			continue;
		/* Of codes that had one address in turn, it is the one that was seen nearest. */
		match->is_ambiguous |=
			chosen->best && (all->codes->layout->minor == 10 ||
					 !points_into(gp_codes_at(all->codes, chosen->code), pointer));
		if (nearness(rivals.best, match->moment) > nearness(chosen->best, match->moment))
			*chosen = rivals;
	}
}

static bool try_pointers(struct match *match, const uint64_t *pointers, size_t count)
{
	for (size_t i = 0; pointers && i < count; i++)
		try_pointer(match, pointers[i]);
	return match->chosen.best;
}

static gp_id function_at(const struct match *match, uint64_t pointer)
{
	uint64_t offset =
		pointer - gp_codes_at(match->all->codes, match->chosen.code)->bytecode - INSTRUCTION_BYTES;

	return gp_codes_function(match->all->codes, match->chosen.code, (uint32_t)offset);
}

/* After a jump, a register may still hold the place that it came from. The live one is that which has most
 * often been the only one to point into the code; another may be further on in the same instruction. */
static gp_id function_from_registers(const struct match *match)
{
	const struct gp_python_code *code = gp_codes_at(match->all->codes, match->chosen.code);
	const uint64_t *registers = match->evidence->registers;
	uint64_t *votes = match->all->register_votes;
	size_t live = 0, count = 0;

	for (size_t i = 0; i < match->evidence->register_count; i++)
		if (points_into(code, registers[i]) && (!count++ || votes[i] > votes[live]))
			live = i;
	votes[live] += count == 1;
	if (!votes[live])
		return gp_codes_function(match->all->codes, match->chosen.code, GP_NO_OFFSET);
	return function_at(match, match->chosen.pointer - registers[live] <= LONGEST_INSTRUCTION_BYTES
					  ? match->chosen.pointer
					  : registers[live]);
}

/* Other words may still hold earlier places in the same code. There is a line only if all that are left
 * agree. */
static gp_id function_from_words(const struct match *match)
{
	const struct gp_python_evidence *evidence = match->evidence;
	const struct gp_python_code *code = gp_codes_at(match->all->codes, match->chosen.code);
	struct gp_python_spill *spill = gp_table_get(&match->all->spills, &evidence->return_address);
	gp_id without_line = gp_codes_function(match->all->codes, match->chosen.code, GP_NO_OFFSET),
	      function = 0;
	uint64_t words = 0;

	for (size_t i = 0; i < evidence->word_count && i < SPILL_WORDS; i++)
		words |= (uint64_t)points_into(code, evidence->words[i]) << i;
	if (spill) {
		spill->count = spill->words & words ? spill->count + 1 : 1;
		words = spill->words = spill->words & words ? spill->words & words : words;
	}
	for (; words; words &= words - 1) {
		gp_id found = function_at(match, evidence->words[__builtin_ctzll(words)]);

		function = !function || function == found ? found : without_line;
	}
	return function ? function : without_line;
}

/* Before 3.12 there is a surer sign. */
static bool try_live_words(struct match *match)
{
	const struct gp_python_evidence *evidence = match->evidence;
	const struct gp_python_spill *spill = gp_table_find(&match->all->spills, &evidence->return_address);

	if (!spill || spill->count < SURE_SAMPLES || !evidence->return_address ||
	    match->all->codes->layout->minor < 12)
		return false;
	for (size_t i = 0; i < evidence->word_count && i < SPILL_WORDS; i++)
		if (spill->words >> i & 1)
			try_pointer(match, evidence->words[i]);
	return match->chosen.best;
}

/* The evaluator keeps its place in the bytecode, just past the instruction that it is running. Most builds
 * have it in a register that calls preserve; others, such as Debian's 3.11, put it on the stack around each
 * call. */
static gp_id find_innermost(struct match *match)
{
	const struct gp_python_evidence *evidence = match->evidence;

	match->may_be_stale = false;
	if (try_pointers(match, evidence->registers, evidence->register_count))
		return function_from_registers(match);
	if (try_live_words(match))
		return function_from_words(match);
	match->may_be_stale = true;
	if (try_pointers(match, evidence->scratch, GP_REGISTER_COUNT))
		return function_at(match, match->chosen.pointer);
	return try_pointers(match, evidence->words, evidence->word_count) ? function_from_words(match) : 0;
}

static bool is_steady(const struct rivals *rivals, const struct gp_python_moment *moment)
{
	const struct gp_python_sighting *best = rivals->best;

	for (size_t i = 0; i < rivals->count; i++)
		if (rivals->items[i]->stays > STEADY_SNAPSHOTS &&
		    rivals->items[i]->count < 2 * (uint64_t)rivals->items[i]->stays)
			return false;
	return is_in(best, moment->before) && is_in(best, moment->after) &&
	       best->count >= STEADY_SNAPSHOTS * (uint64_t)(best->stays - 1);
}

static size_t depth_of(const struct gp_python_sightings *all, uint32_t chain)
{
	size_t depth = 0;

	for (; chain; chain = all->chains.items[chain - 1].key.callers)
		depth++;
	return depth;
}

/* Leaves in functions only what a rival's callers share with those of chain: no line where the lines differ,
 * and nothing from where the functions do. Returns how many are left. */
static size_t keep_shared(struct gp_python_sightings *all, uint32_t chain, uint32_t rival,
			  gp_functions *functions)
{
	size_t depth = depth_of(all, chain), rival_depth = depth_of(all, rival);

	for (; rival_depth > depth; rival_depth--)
		rival = all->chains.items[rival - 1].key.callers;
	for (; depth > rival_depth; depth--)
		chain = all->chains.items[chain - 1].key.callers;

	size_t shared = depth;

	while (depth--) {
		const struct gp_python_chain *a = &all->chains.items[chain - 1],
					     *b = &all->chains.items[rival - 1];

		if (a->key.code != b->key.code)
			shared = depth;
		else if (a->key.function != b->key.function)
			functions->items[depth] = gp_codes_function(all->codes, a->key.code, GP_NO_OFFSET);
		chain = a->key.callers;
		rival = b->key.callers;
	}
	return shared;
}

static void doubt_callers(struct gp_python_sightings *all, const struct rivals *rivals,
			  gp_functions *functions)
{
	size_t depth = functions->count, shared = depth;
	bool has_gap = false;

	for (size_t i = 0; i < rivals->count; i++) {
		uint32_t callers = rivals->items[i]->key.callers;
		size_t count = keep_shared(all, rivals->best->key.callers, callers, functions);

		has_gap |= count < depth || depth_of(all, callers) != depth;
		shared = count < shared ? count : shared;
	}
	functions->count = shared;
	if (has_gap)
		gp_vec_push(functions);
}

static bool is_always_outermost(const struct match *match)
{
	uint64_t stays = 0;

	for (size_t i = 0; i < match->chosen.count; i++) {
		if (match->chosen.items[i]->key.callers)
			return false;
		stays += match->chosen.items[i]->stays;
	}
	return stays > 1 || match->all->codes->layout->minor == 10;
}

static bool find_callers(const struct match *match, gp_functions *functions)
{
	struct gp_python_sightings *all = match->all;
	uint32_t chain = match->chosen.best->key.callers;
	size_t depth = match->takes_any_seat ? !is_always_outermost(match) : depth_of(all, chain);

	functions->count = 0;
	if (!gp_vec_extend(functions, depth))
		return false;
	if (match->takes_any_seat)
		return true;
	for (; depth--; chain = all->chains.items[chain - 1].key.callers)
		functions->items[depth] = all->chains.items[chain - 1].key.function;
	/* With no other native code below, the nearest snapshot is as good a sample of the callers as any. */
	if (match->chosen.count > 1 && !match->evidence->calls_only_interpreter &&
	    !is_steady(&match->chosen, match->moment))
		doubt_callers(all, &match->chosen, functions);
	return true;
}

bool gp_python_sightings_match(struct gp_python_sightings *all, const struct gp_python_evidence *evidence,
			       const struct gp_python_moment *moment, gp_functions *functions)
{
	struct match match = { .all = all, .evidence = evidence, .moment = moment };
	gp_id function = find_innermost(&match);

	if (!function && evidence->is_surely_evaluator) {
		match.takes_any_seat = true;
		function = find_innermost(&match);
	}
	if (!function || match.is_ambiguous || !find_callers(&match, functions))
		return false;

	gp_id *innermost = gp_vec_push(functions);

	if (innermost)
		*innermost = function;
	return innermost;
}
