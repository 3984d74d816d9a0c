#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MOST_ANSWERS (1U << 16)

struct known_answer {
	uint64_t key; /* address */
	struct gp_cfi_answer answer;
};

struct gp_cfi {
	struct gp_eh_frame eh_frame;
	GP_TABLE(struct known_answer) answers;
	GP_TABLE(struct gp_expression) expressions;
};

/* libunwind 1.6 would follow a jump for ever, trap on a division, and index by any register's number. */
static bool is_safe(const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].atom == DW_OP_skip || ops[i].atom == DW_OP_bra || ops[i].atom == DW_OP_div ||
		    (ops[i].atom == DW_OP_regx && ops[i].number >= GP_REGISTER_COUNT))
			return false;
	return true;
}

static bool is_saved_near_cfa(const Dwarf_Op *ops, size_t count, gp_frame_words *words)
{
	int64_t distance = count == 2 ? (int64_t)ops[1].number : 0;

	*words = (gp_frame_words)(distance / 8);
	return count && ops[0].atom == DW_OP_call_frame_cfa && distance == *words * INT64_C(8) &&
	       (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
}

/* glibc's _dl_runtime_resolve leaves out of its frame the two words that the PLT has pushed. */
static void include_return_address(struct gp_rule *rule)
{
	if (!GP_HAS_LINK_REGISTER || rule->return_register || rule->return_words != 1 ||
	    rule->cfa_offset > INT16_MAX)
		return;
	rule->cfa_offset += 16;
	rule->return_words -= 2;
	for (size_t i = 0; i < rule->saved_count; i++)
		rule->saved[i].words -= 2;
}

static struct gp_rule rule_of(Dwarf_Frame *frame, int return_column)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count || !is_safe(ops, count))
		return (struct gp_rule){ .kind = GP_RULE_NONE };

	struct gp_rule rule = { GP_RULE_PLAIN, (uint8_t)ops->number, .cfa_offset = (int32_t)ops->number2 };
	bool is_plain = count == 1 && ops->atom == DW_OP_bregx && ops->number < GP_REGISTER_COUNT &&
			rule.cfa_offset == (int64_t)ops->number2;

	for (int number = 0; number < GP_REGISTER_COUNT; number++) {
		if (dwarf_frame_register(frame, number, room, &ops, &count) || !is_safe(ops, count))
			return (struct gp_rule){ .kind = GP_RULE_NONE };
		if (number == return_column && !count && ops && number == GP_REGISTER_RETURN)
			return (struct gp_rule){ .kind = GP_RULE_OUTERMOST };
		if (GP_HAS_LINK_REGISTER && number == return_column && !count) {
			rule.return_register = (uint8_t)number;
		} else if (number == return_column) {
			is_plain &= is_saved_near_cfa(ops, count, &rule.return_words);
		} else if (count && number != GP_REGISTER_SP) {
			is_plain &= rule.saved_count < GP_MOST_SAVED_REGISTERS &&
				    is_saved_near_cfa(ops, count, &rule.saved[rule.saved_count].words);
			if (is_plain)
				rule.saved[rule.saved_count++].number = (uint8_t)number;
		}
	}
	include_return_address(&rule);
	return is_plain ? rule : (struct gp_rule){ .kind = GP_RULE_EXPRESSION };
}

/* Sets end to that of the instructions which share the rule. */
static struct gp_rule read_rule(const struct gp_eh_function *function, uint64_t address, uint64_t *end)
{
	uint64_t bias = function->excerpt->fde.start - function->start;
	Elf *elf = elf_memory((char *)function->excerpt, function->excerpt_bytes);
	Dwarf_CFI *tables = elf ? dwarf_getcfi_elf(elf) : NULL;
	struct gp_rule rule = { .kind = GP_RULE_NONE };
	Dwarf_Frame *frame = NULL;

	if (tables && !dwarf_cfi_addrframe(tables, address + bias, &frame))
		rule = rule_of(frame, dwarf_frame_info(frame, NULL, end, NULL));
	*end -= bias;
	free(frame);
	dwarf_cfi_end(tables);
	elf_end(elf);
	return rule;
}

static struct gp_cfi_answer read_answer(struct gp_cfi *cfi, uint64_t address)
{
	struct gp_eh_function function = gp_eh_frame_find(&cfi->eh_frame, address);
	struct gp_rule rule = { .kind = GP_RULE_NONE };
	uint64_t end = 0;

	if (function.excerpt)
		rule = read_rule(&function, address, &end);
	if (rule.kind == GP_RULE_EXPRESSION || (rule.kind == GP_RULE_PLAIN && function.is_signal_frame)) {
		struct gp_expression *expression = gp_table_get(&cfi->expressions, &end);

		if (expression && !expression->function.excerpt) {
			expression->function = function;
			function.excerpt = NULL;
			gp_expression_prepare(expression, address);
		}
		rule = (struct gp_rule){ .kind = GP_RULE_NONE };
		if (expression && expression->state)
			rule = (struct gp_rule){
				function.is_signal_frame ? GP_RULE_SIGNAL : GP_RULE_EXPRESSION,
				.expression = (uint32_t)(expression - cfi->expressions.items)
			};
	}
	free(function.excerpt);
	return (struct gp_cfi_answer){ rule, function.start };
}

struct gp_cfi_answer gp_cfi_find(struct gp_cfi *cfi, uint64_t address)
{
	if (!cfi)
		return (struct gp_cfi_answer){ 0 };
	if (cfi->answers.count == MOST_ANSWERS)
		gp_table_free(&cfi->answers);

	size_t known_count = cfi->answers.count;
	struct known_answer *known = gp_table_get(&cfi->answers, &address);

	if (cfi->answers.count > known_count)
		known->answer = read_answer(cfi, address);
	return known ? known->answer : (struct gp_cfi_answer){ 0 };
}

bool gp_cfi_apply(struct gp_cfi *cfi, const struct gp_rule *rule, struct gp_registers *registers,
		  gp_stack_reader *read_stack, void *context)
{
	return gp_expression_apply(&cfi->expressions.items[rule->expression], registers, read_stack, context);
}

struct gp_cfi *gp_cfi_open(const struct gp_binary *binary)
{
	struct gp_cfi *cfi = calloc(1, sizeof(*cfi));

	if (!cfi || gp_eh_frame_open(&cfi->eh_frame, binary))
		return cfi;
	gp_cfi_close(cfi);
	return NULL;
}

void gp_cfi_close(struct gp_cfi *cfi)
{
	if (!cfi)
		return;
	gp_each(expression, &cfi->expressions) {
		free(expression->function.excerpt);
		free(expression->state);
	}
	gp_table_free(&cfi->expressions);
	gp_table_free(&cfi->answers);
	gp_vec_free(&cfi->eh_frame.built_table);
	free(cfi);
}
