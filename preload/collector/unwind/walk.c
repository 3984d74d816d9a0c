#include "unwind/walk.h"

#include "unwind/processor.h"

#define NO_GUESS SIZE_MAX
/* In place of where a return address was on the stack. */
#define IN_REGISTER 1U
#define PAGE_BYTES 4096U
#define LINE_BYTES 64U
#define AHEAD_BYTES 4096U
/* A guess that points further beyond the copy is not followed into the live process. */
#define LARGEST_GUESSED_FRAME_BYTES (64U << 10)

/* What the code before a return address says of the frame inside it. */
enum evidence {
	NO_CALL,
	CALLS_ANOTHER, /* which may have jumped on */
	CALLS_POINTER,
	CALLS_IT,
};

/* How many frames precede the first guess of each kind. */
struct guesses {
	size_t unproven;  /* no call names the function */
	size_t unchecked; /* there is no call at all */
	bool has_met_jit;
};

static bool move_window(struct gp_live_window *live, pid_t tid, uint64_t address)
{
	uint64_t size_bytes = PAGE_BYTES;

	live->address = address - address % PAGE_BYTES;
	if (address >= live->stack_start && address < live->stack_end)
		size_bytes = (live->stack_end - live->address + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
	if (size_bytes > sizeof(live->bytes))
		size_bytes = sizeof(live->bytes);
	live->size_bytes =
		gp_process_memory_read(tid, live->address, live->bytes, size_bytes) ? size_bytes : 0;
	return live->size_bytes;
}

bool gp_walk_read_live(struct gp_walk *walk, uint64_t address, uint64_t *value)
{
	struct gp_live_window *live = walk->live;

	if (address % sizeof(*value) ||
	    (address - live->address >= live->size_bytes && !move_window(live, walk->space->tid, address)))
		return false;
	memcpy(value, live->bytes + (address - live->address), sizeof(*value));
	return true;
}

static inline bool read_stack(void *context, uint64_t address, uint64_t *value)
{
	struct gp_walk *walk = context;
	const struct gp_capture *capture = walk->capture;
	uint64_t into = address - capture->registers->value[GP_REGISTER_SP];

	if (into < capture->stack_bytes && capture->stack_bytes - into >= sizeof(*value)) {
		memcpy(value, (const char *)capture->stack + into, sizeof(*value));
		return true;
	}
	walk->met_copy_end = true;
	return walk->live && gp_walk_read_live(walk, address, value);
}

static bool has_frame_record(const struct gp_rule *rule)
{
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].number == GP_REGISTER_FP)
			return rule->saved[i].words + 1 == rule->return_words;
	return false;
}

/* With a link register, a frame record may lie anywhere in its frame. The caller's own record then tells
 * where the caller's frame is. */
static inline uint64_t cfa_of(const struct gp_walk *walk, const struct gp_rule *rule)
{
	const uint64_t *value = walk->registers.value;

	if (GP_HAS_LINK_REGISTER && walk->lacks_stack_pointer && rule->cfa_register == GP_REGISTER_SP &&
	    has_frame_record(rule))
		return value[GP_REGISTER_FP] - (uint64_t)((rule->return_words - 1) * INT64_C(8));
	return value[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
}

/* Returns where the return address was, or 0 with the registers as they were. */
static inline uint64_t apply_plain(struct gp_walk *walk, const struct gp_rule *rule, struct gp_frame *frame)
{
	uint64_t *value = walk->registers.value;
	bool is_in_register = GP_HAS_LINK_REGISTER && rule->return_register;
	uint64_t cfa = cfa_of(walk, rule);
	uint64_t slot = is_in_register ? IN_REGISTER : cfa + (uint64_t)(rule->return_words * 8);

	if (cfa + is_in_register <= value[GP_REGISTER_SP] ||
	    (is_in_register && !value[rule->return_register]))
		return 0;
	frame->cfa = cfa;
	if (is_in_register) {
		value[GP_REGISTER_IP] = value[rule->return_register];
		value[rule->return_register] = 0;
	} else if (!read_stack(walk, slot, &value[GP_REGISTER_IP])) {
		return 0;
	}
	if (GP_HAS_LINK_REGISTER) {
		value[GP_REGISTER_IP] = gp_without_signature(value[GP_REGISTER_IP]);
		value[GP_REGISTER_RETURN] = 0;
		walk->lacks_stack_pointer = rule == &gp_processor_frame_pointer_rule;
	}
	for (size_t i = 0; i < rule->saved_count; i++) {
		uint64_t saved_at = cfa + (uint64_t)(rule->saved[i].words * 8);

		/* Tables do not follow an epilogue's pops, after which the register itself is right. */
		if (saved_at >= value[GP_REGISTER_SP])
			read_stack(walk, saved_at, &value[rule->saved[i].number]);
	}
	value[GP_REGISTER_SP] = cfa;
	return slot;
}

static bool read_signal_frame(struct gp_walk *walk, struct gp_registers *registers)
{
	uint64_t first = registers->value[GP_REGISTER_SP] + gp_processor_signal_registers_offset;

	for (size_t i = 0; i < GP_REGISTER_COUNT; i++)
		if (!read_stack(walk, first + i * sizeof(first), &registers->value[i]))
			return false;
	return true;
}

static bool apply_expression(struct gp_walk *walk, const struct gp_code_site *site, struct gp_frame *frame)
{
	struct gp_registers caller = walk->registers;

	if (site->rule.expression == GP_KERNEL_SIGNAL_FRAME
		    ? walk->lacks_stack_pointer || !read_signal_frame(walk, &caller)
		    : !gp_cfi_apply(site->module->cfi, &site->rule, &caller, read_stack, walk))
		return false;
	caller.value[GP_REGISTER_IP] = gp_without_signature(caller.value[GP_REGISTER_IP]);
	/* A handler may have a stack of its own. vfork keeps its return address in a register. */
	if (site->rule.kind != GP_RULE_SIGNAL &&
	    caller.value[GP_REGISTER_SP] < walk->registers.value[GP_REGISTER_SP] + walk->after_call)
		return false;
	frame->cfa = caller.value[GP_REGISTER_SP];
	walk->registers = caller;
	walk->lacks_stack_pointer = false;
	return true;
}

static inline const struct gp_code_site *find_site(struct gp_walk *walk, bool may_search)
{
	uint64_t address = walk->registers.value[GP_REGISTER_IP];
	const struct gp_code_site *site = gp_space_site(walk->space, address, walk->after_call);

	if (!site && may_search && gp_space_search(walk->space, walk->capture->time_ns))
		site = gp_space_site(walk->space, address, walk->after_call);
	return site;
}

static inline void push(struct gp_walk *walk, const struct gp_code_site *site, uint64_t slot)
{
	/* A call and the entry point that it reached are one frame. */
	if (site->is_call && site->stem == walk->visible_stem)
		walk->frames.items[walk->visible].function = 0;
	if (site->function) {
		walk->visible = walk->frames.count;
		walk->visible_stem = site->is_call ? 0 : site->stem;
	}
	if (walk->kept)
		walk->kept[walk->frames.count] = walk->registers;
	walk->frames.items[walk->frames.count++] = (struct gp_frame){
		.address = walk->registers.value[GP_REGISTER_IP],
		.slot = GP_HAS_LINK_REGISTER && slot == IN_REGISTER ? 0 : slot,
		.function = site->function,
		.offset = site->offset,
		.source = site->source,
	};
}

static enum evidence evidence_at(const struct gp_walk *walk, uint64_t address, gp_id callee)
{
	const struct gp_region *region = gp_space_region(walk->space, address - 1);
	uint64_t target;

	if (!region)
		return NO_CALL;

	const struct gp_binary *binary = &region->module->binary;
	uint64_t linked = gp_region_linked(region, address - 1) + 1;

	if (!binary->elf)
		return gp_space_site(walk->space, address, true)->follows_call ? CALLS_POINTER : NO_CALL;
	if (!gp_processor_follows_call(binary, linked, &target))
		return NO_CALL;
	if (!target || gp_processor_stub_pointer(binary, target))
		return CALLS_POINTER;

	const struct gp_code_site *called = gp_space_site(walk->space, address + (target - linked), false);

	return called && called->function == callee ? CALLS_IT : CALLS_ANOTHER;
}

bool gp_walk_is_plausible_call(const struct gp_walk *walk, size_t caller)
{
	const struct gp_frame *frame = &walk->frames.items[caller];

	return evidence_at(walk, frame->address, frame[-1].function) >= CALLS_POINTER;
}

/* Takes one step by a rule that may be wrong. Returns as apply_plain does. */
static uint64_t try_rule(struct gp_walk *walk, const struct gp_rule *rule, enum evidence least,
			 struct guesses *guesses)
{
	struct gp_frame *frame = &walk->frames.items[walk->frames.count - 1];
	struct gp_registers callee = walk->registers;
	bool lacked_stack_pointer = walk->lacks_stack_pointer;
	uint64_t cfa = cfa_of(walk, rule);
	uint64_t into = cfa - walk->capture->registers->value[GP_REGISTER_SP];

	if (walk->met_copy_end && !walk->live)
		return 0;
	if (into > walk->capture->stack_bytes &&
	    cfa - callee.value[GP_REGISTER_SP] > LARGEST_GUESSED_FRAME_BYTES)
		return 0;

	uint64_t slot = apply_plain(walk, rule, frame), address = walk->registers.value[GP_REGISTER_IP];
	const struct gp_code_site *caller = slot ? gp_space_site(walk->space, address, true) : NULL;
	/* A runtime plants the outermost return address, with no call before it. */
	bool is_planted = caller && caller->rule.kind == GP_RULE_OUTERMOST && caller->is_jit;
	bool is_tableless =
		caller && (caller->rule.kind == GP_RULE_NONE || caller->rule.kind == GP_RULE_INFERRED);
	enum evidence evidence = is_planted ? CALLS_POINTER
				 : caller   ? evidence_at(walk, address, frame->function)
					    : NO_CALL;

	/* Routines without tables jump to one another, as V8's built-in ones do. */
	if (evidence == CALLS_ANOTHER && rule->cfa_register == GP_REGISTER_FP && is_tableless)
		least = evidence;
	/* After a call of its own, a function's link register points into itself. */
	if (!caller || evidence < least || (slot == IN_REGISTER && caller->function == frame->function)) {
		walk->registers = callee;
		walk->lacks_stack_pointer = lacked_stack_pointer;
		if (slot)
			frame->cfa = 0;
		return 0;
	}
	if (evidence < CALLS_IT && guesses->unproven == NO_GUESS)
		guesses->unproven = walk->frames.count;
	if (evidence == NO_CALL && guesses->unchecked == NO_GUESS)
		guesses->unchecked = walk->frames.count;
	return slot;
}

/* Whether the frame pointer leads to a copy of the link register, so that the function has built a frame. */
static bool has_saved_link(const struct gp_walk *walk)
{
	const uint64_t *value = walk->registers.value;
	struct gp_walk reader = *walk;
	uint64_t saved;

	return read_stack(&reader, value[GP_REGISTER_FP] + sizeof(saved), &saved) &&
	       gp_without_signature(saved) == gp_without_signature(value[GP_REGISTER_RETURN]);
}

/* For code that no table covers. Without a frame that its instructions show, it is usually a stub or a leaf,
 * which has pushed nothing. If it is generated or makes calls, it usually keeps a frame pointer. */
static uint64_t guess(struct gp_walk *walk, struct gp_code_site site, struct guesses *guesses)
{
	const struct gp_rule *chain = &gp_processor_frame_pointer_rule, *entry = &gp_processor_entry_rule;
	uint64_t slot = 0;

	guesses->has_met_jit |= site.is_jit;
	if (site.rule.kind == GP_RULE_INFERRED)
		slot = try_rule(walk, &site.rule, CALLS_ANOTHER, guesses);
	if (!slot && !walk->after_call && !(GP_HAS_LINK_REGISTER && has_saved_link(walk)))
		slot = try_rule(walk, entry, site.is_jit && !GP_HAS_LINK_REGISTER ? CALLS_IT : CALLS_POINTER,
				guesses);
	/* A virtual machine's own routines jump to one another, and push return addresses. */
	if (!slot)
		slot = try_rule(walk, chain, guesses->has_met_jit ? NO_CALL : CALLS_POINTER, guesses);
	if (!slot && !walk->after_call && site.is_jit)
		slot = try_rule(walk, entry, CALLS_POINTER, guesses);
	return slot;
}

/* Each step waits for the one before, and the copy has come from another CPU. */
static inline void fetch_ahead(const struct gp_walk *walk, size_t *fetched_bytes)
{
	const struct gp_capture *capture = walk->capture;
	uint64_t reached = walk->registers.value[GP_REGISTER_SP] - capture->registers->value[GP_REGISTER_SP];

	if (reached >= capture->stack_bytes)
		return;
	if (*fetched_bytes < reached)
		*fetched_bytes = reached;
	for (; *fetched_bytes < reached + AHEAD_BYTES && *fetched_bytes < capture->stack_bytes;
	     *fetched_bytes += LINE_BYTES)
		__builtin_prefetch((const char *)capture->stack + *fetched_bytes);
}

static enum gp_walk_end follow(struct gp_walk *walk, const struct gp_code_site *site, struct guesses *guesses)
{
	size_t fetched_bytes = 0;

	while (site->rule.kind != GP_RULE_OUTERMOST) {
		struct gp_frame *frame = &walk->frames.items[walk->frames.count - 1];
		enum gp_rule_kind kind = site->rule.kind;
		uint64_t slot = 0;

		if (walk->frames.count == GP_MOST_USER_FRAMES)
			return GP_WALK_LOST;
		fetch_ahead(walk, &fetched_bytes);
		walk->met_copy_end = false;
		if (kind == GP_RULE_PLAIN)
			slot = apply_plain(walk, &site->rule, frame);
		else if (kind < GP_RULE_EXPRESSION)
			slot = guess(walk, *site, guesses);
		if (!slot && (kind < GP_RULE_EXPRESSION || !apply_expression(walk, site, frame)))
			return walk->met_copy_end ? GP_WALK_PAST_COPY : GP_WALK_LOST;
		walk->after_call = kind != GP_RULE_SIGNAL;
		site = find_site(walk, (!walk->live || walk->capture->is_blocked) &&
					       guesses->unchecked == NO_GUESS);
		if (!site)
			return GP_WALK_LOST;
		push(walk, site, slot);
	}
	return GP_WALK_WHOLE;
}

/* The weaker a guess, the further the stack has to go on from it. */
static enum gp_walk_end follow_and_check(struct gp_walk *walk, const struct gp_code_site *site)
{
	struct guesses guesses = { NO_GUESS, NO_GUESS, false };
	enum gp_walk_end end = follow(walk, site, &guesses);

	if (end == GP_WALK_WHOLE || guesses.unproven == NO_GUESS ||
	    (end == GP_WALK_PAST_COPY && guesses.unchecked == NO_GUESS))
		return end;
	walk->frames.count = guesses.unproven;
	return GP_WALK_LOST;
}

enum gp_walk_end gp_walk_start(struct gp_walk *walk)
{
	walk->registers = *walk->capture->registers;
	walk->after_call = walk->capture->after_call;
	walk->frames.count = 0;

	const struct gp_code_site *site = find_site(walk, true);

	if (!site)
		return GP_WALK_LOST;
	push(walk, site, 0);
	return walk->capture->leaf_only ? GP_WALK_LOST : follow_and_check(walk, site);
}

enum gp_walk_end gp_walk_resume(struct gp_walk *walk)
{
	const struct gp_code_site *site = find_site(walk, false);

	return site ? follow_and_check(walk, site) : GP_WALK_LOST;
}

enum gp_walk_end gp_walk_resume_unknown(struct gp_walk *walk, gp_id label)
{
	struct gp_code_site site = { .function = label };

	walk->after_call = true;
	push(walk, &site, 0);
	return follow_and_check(walk, &site);
}
