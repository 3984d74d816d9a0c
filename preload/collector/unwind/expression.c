#include "unwind/expression.h"

#include <libunwind.h>

struct search {
	uint64_t address;
	void *state;
};

/* What libunwind sees of the world during one step. */
struct view {
	struct gp_image excerpt;
	struct gp_registers registers;
	gp_stack_reader *read_stack;
	void *context;
};

static int keep_state(void *token, void *state, size_t state_bytes, unw_word_t start, unw_word_t end)
{
	struct search *search = token;

	if (start <= search->address && search->address < end && !search->state &&
	    (search->state = malloc(state_bytes)))
		memcpy(search->state, state, state_bytes);
	return 0;
}

/* libunwind's interface takes a table only as that of code which this process has generated. */
void gp_expression_prepare(struct gp_expression *expression, uint64_t address)
{
	const struct gp_excerpt *excerpt = expression->function.excerpt;
	struct search search = { excerpt->fde.start + (address - expression->function.start), NULL };
	struct gp_eh_entry entry = { 0, offsetof(struct gp_excerpt, fde) };
	unw_dyn_info_t code = {
		.start_ip = excerpt->fde.start,
		.end_ip = excerpt->fde.start + excerpt->fde.range,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = (uintptr_t)excerpt, .table_len = 1, .table_data = (uintptr_t)&entry },
	};
	unw_context_t context;
	unw_cursor_t cursor;

	_U_dyn_register(&code);
	if (!unw_getcontext(&context) && !unw_init_local2(&cursor, &context, UNW_INIT_SIGNAL_FRAME) &&
	    !unw_set_reg(&cursor, UNW_REG_IP, search.address))
		unw_reg_states_iterate(&cursor, keep_state, &search);
	_U_dyn_cancel(&code);
	expression->state = search.state;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	const struct view *view = argument;
	const uint8_t *own =
		gp_image_at(&view->excerpt, address - (uintptr_t)view->excerpt.bytes, sizeof(*value));

	(void)space, (void)write;
	if (own)
		memcpy(value, own, sizeof(*value));
	return own || view->read_stack(view->context, address, value) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
			   void *argument)
{
	const struct view *view = argument;

	(void)space, (void)write;
	if (number < 0 || number >= GP_REGISTER_COUNT)
		return -UNW_EBADREG;
	*value = view->registers.value[number];
	return 0;
}

/* A register that cannot be recovered keeps its value. */
bool gp_expression_apply(const struct gp_expression *expression, struct gp_registers *registers,
			 gp_stack_reader *read_stack, void *context)
{
	static unw_addr_space_t space;
	struct view view = { { (const uint8_t *)expression->function.excerpt,
			       expression->function.excerpt_bytes },
			     *registers,
			     read_stack,
			     context };
	unw_cursor_t cursor;
	unw_word_t value;

	if (!space)
		space = unw_create_addr_space(
			&(unw_accessors_t){ .access_mem = access_memory, .access_reg = access_register }, 0);
	if (!space || unw_init_remote(&cursor, space, &view) < 0 ||
	    unw_apply_reg_state(&cursor, expression->state) <= 0)
		return false;
	for (int number = 0; number < GP_REGISTER_COUNT; number++)
		if (unw_get_reg(&cursor, number, &value) >= 0)
			registers->value[number] = value;
	return true;
}
