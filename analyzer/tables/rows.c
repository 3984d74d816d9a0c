#include "tables/rows.h"

#include "base/short_name.h"

#define NOTABLE_ROWS 4
#define PAGE_FRAMES 48
#define PAGE_NAME_COLUMNS 100

json_t *gp_rows_build(struct gp_rows *rows)
{
	rows->profile = rows->summary->profile;
	rows->list = json_array();
	rows->schema->fill(rows);
	return rows->list;
}

json_t *gp_record_build(struct gp_rows *rows)
{
	json_t *list = gp_rows_build(rows), *record = json_incref(json_array_get(list, 0));

	json_decref(list);
	return record;
}

void gp_rows_fail(struct gp_rows *rows)
{
	json_decref(rows->list);
	rows->list = NULL;
}

static bool text_takes(struct gp_rows *rows, enum gp_interest interest)
{
	size_t limit = rows->top ? rows->top
				 : rows->schema->text.row_count + (interest == GP_NOTABLE ? NOTABLE_ROWS : 0);

	if ((interest == GP_WITH_TOP && !rows->top) || (interest == GP_WITH_ALL && rows->top != GP_ALL_ROWS))
		return false;
	bool has_room = !rows->schema->text.row_count || json_array_size(rows->list) < limit;

	rows->omitted_count += !has_room;
	return has_room;
}

bool gp_rows_begin(struct gp_rows *rows, enum gp_interest interest)
{
	if (rows->is_for_text && !text_takes(rows, interest))
		return false;
	rows->row = json_object();
	rows->column = rows->schema->columns;
	gp_json_append(&rows->list, rows->row);
	return rows->list;
}

bool gp_rows_wants_cell(const struct gp_rows *rows)
{
	return rows->list && (!rows->only || rows->only == rows->column) &&
	       (rows->is_for_text || rows->is_for_page || !(rows->column->flags & GP_TEXT_ONLY));
}

void gp_rows_put(struct gp_rows *rows, json_t *cell)
{
	bool is_kept = gp_rows_wants_cell(rows) && !(rows->column->flags & GP_OPTIONAL && json_is_null(cell));

	if (is_kept && json_object_set_new_nocheck(rows->row, rows->column->name, cell))
		gp_rows_fail(rows);
	rows->column++;
}

json_t *gp_rows_inner(const struct gp_rows *rows, const void *parent)
{
	struct gp_rows inner = { .schema = rows->column->inner,
				 .summary = rows->summary,
				 .parent = parent,
				 .is_for_page = rows->is_for_page };

	return rows->column->type == GP_TYPE_ROWS ? gp_rows_build(&inner) : gp_record_build(&inner);
}

/* What the text says of it, and then its innermost frames. Whole, a framework's stacks would fill the page.
 */
static json_t *stack_for_page(const struct gp_profile *profile, uint32_t stack)
{
	const char *labels[PAGE_FRAMES + 1];
	size_t count = gp_site_labels(profile, stack, labels, GP_COUNT(labels));
	json_t *list =
		count ? json_pack("[s]", gp_caller_text(gp_caller_of(profile, stack)).text) : json_null();

	for (size_t i = 0; i < count; i++)
		gp_json_append(&list,
			       json_string(i == PAGE_FRAMES ? "..."
					   : strlen(labels[i]) <= PAGE_NAME_COLUMNS
						   ? labels[i]
						   : gp_short_name(labels[i], PAGE_NAME_COLUMNS).text));
	return list;
}

json_t *gp_rows_stack(const struct gp_rows *rows, uint32_t stack)
{
	static uint32_t frames[GP_MAX_STACK_DEPTH];

	if (rows->is_for_page)
		return stack_for_page(rows->profile, stack);
	if (rows->is_for_text)
		return json_string(gp_caller_text(gp_caller_of(rows->profile, stack)).text);
	size_t depth = gp_profile_stack(rows->profile, stack, frames);
	json_t *names = json_array();

	for (size_t i = 0; i < depth; i++)
		gp_json_append(&names, json_string(gp_frame_function(rows->profile, frames[i])->key.name));
	return names;
}

json_t *gp_rows_lines(const struct gp_rows *rows, uint32_t stack)
{
	static uint32_t frames[GP_MAX_STACK_DEPTH];
	size_t depth = rows->is_for_page ? 0 : gp_profile_stack(rows->profile, stack, frames), line_count = 0;

	for (size_t i = 0; i < depth; i++)
		line_count += gp_frame_line(rows->profile, frames[i]) != NULL;

	json_t *places = line_count ? json_array() : json_null();

	for (size_t i = 0; line_count && i < depth; i++) {
		const struct gp_code_line *line = gp_frame_line(rows->profile, frames[i]);

		gp_json_append(&places, line ? json_sprintf("%s:%u", line->key.file, line->key.number)
					     : json_string(""));
	}
	return places;
}
