/* Walks a figure's steps down the report: through objects by key, and through lists by the names of their
 * rows. A phase may stand anywhere, and narrows the rows at the end. */
#include "check/figure.h"

#include <ctype.h>

#include "base/message.h"

struct walk {
	struct gp_figure *figure;
	struct gp_report *report;
	const struct gp_schema *schema; /* of the rows in hand */
	const struct gp_step *step;	/* the next */
	const struct gp_step *end;
	const char *place;    /* the last key on the way, for messages */
	const json_t *sample; /* a row that shows the counters, though no name may match it; or NULL */
	bool in_list;
	char name[GP_RULE_MAX_BYTES + 1]; /* of the chosen rows, or "" */
};

static const char *const unit_endings[] = { "_ns", "_percent", "_bytes", "_hz" };

/* What stands for a list of texts or numbers. */
static const struct gp_schema plain_list = { .columns = &(const struct gp_column){ 0 } };

static bool is_phase(const struct gp_step *step)
{
	enum gp_phase phase = gp_phase_named(step->text);

	return !step->is_quoted && phase < GP_PHASE_COUNT && !strcmp(step->text, gp_phase_name(phase));
}

static bool has_phases(const struct gp_schema *schema)
{
	return gp_schema_column(schema, "phase") || gp_schema_column(schema, "phases");
}

static bool has_parts(const struct gp_column *column)
{
	return column->type >= GP_TYPE_COUNTERS;
}

/* The length of a key without its unit, which a rule may leave out. */
static size_t stem_length(const char *key)
{
	const char *ending = strrchr(key, '_');

	for (size_t i = 0; ending && i < GP_COUNT(unit_endings); i++)
		if (!strcmp(ending, unit_endings[i]))
			return ending - key;
	return strlen(key);
}

typedef GP_VEC(struct gp_column) field_list;

/* Of two with one name, the first counts. */
static bool offer(field_list *fields, struct gp_column column)
{
	gp_each(known, fields)
		if (!strcmp(known->name, column.name))
			return true;
	struct gp_column *slot = gp_vec_push(fields);

	if (slot)
		*slot = column;
	return slot;
}

static bool offer_columns(field_list *fields, const struct gp_schema *schema)
{
	gp_each_column(column, schema)
		if (!(column->flags & GP_TEXT_ONLY) && !offer(fields, *column))
			return false;
	return true;
}

/* What may come next. With a phase in hand, that includes the fields of the rows' own phases. */
static bool list_fields(field_list *fields, const struct walk *walk)
{
	const struct gp_column *phases = gp_schema_column(walk->schema, "phases");
	const json_t *row = json_array_get(walk->figure->rows, 0) ?: walk->sample;
	bool fits = (!phases || !walk->figure->phase || offer_columns(fields, phases->inner)) &&
		    offer_columns(fields, walk->schema);
	/* A table that stands for another figure is empty when that was not measured. */
	unsigned count_flags = strcmp(walk->schema->usual ?: "count", "count") != 0 ? 0 : GP_ZERO;
	const char *counter;
	json_t *value;

	json_object_foreach(json_object_get(row, "counters"), counter, value)
		fits &= offer(fields, (struct gp_column){ .name = counter, GP_TYPE_NUMBER, GP_SUM });
	return fits && (!walk->in_list ||
			offer(fields, (struct gp_column){ .name = "count", GP_TYPE_COUNT, count_flags }));
}

/* The field that a word stands for; it has no name if there is none. */
static struct gp_column field_for(const struct walk *walk, const char *word)
{
	field_list fields = { 0 };
	struct gp_column found = { 0 };

	list_fields(&fields, walk);
	gp_each(field, &fields) {
		bool is_stem =
			strlen(word) == stem_length(field->name) && !strncmp(field->name, word, strlen(word));

		if (!strcmp(field->name, word) || (is_stem && !found.name))
			found = *field;
	}
	gp_vec_free(&fields);
	return found;
}

static int refuse_key(const struct walk *walk, const struct gp_step *step)
{
	struct gp_name_search search = { .wanted = &(struct gp_step){ step ? step->text : "", true } };
	field_list fields = { 0 };
	char offered[600] = "";
	size_t length = 0;

	if (!list_fields(&fields, walk)) {
		gp_vec_free(&fields);
		return gp_fail_memory();
	}
	gp_each(field, &fields) {
		char stem[64];

		snprintf(stem, sizeof(stem), "%.*s", (int)stem_length(field->name), field->name);
		gp_name_search_try(&search, stem);
		gp_name_search_try(&search, field->name);
		if (length + strlen(stem) + 3 < sizeof(offered))
			length += sprintf(offered + length, "%s%s", length ? ", " : "", stem);
	}
	gp_vec_free(&fields);
	for (enum gp_phase phase = 0; !walk->figure->phase && phase < GP_PHASE_UNKNOWN; phase++)
		gp_name_search_try(&search, gp_phase_name(phase));
	if (!step)
		return gp_check_refuse(&walk->figure->error,
				       "it stops short of a figure; go on with one of: %s", offered);
	if (*search.nearest)
		return gp_check_refuse(&walk->figure->error, "%s has no '%s'; did you mean %s?", walk->place,
				       step->text, search.nearest);
	return gp_check_refuse(&walk->figure->error, "%s has no '%s'; it has: %s", walk->place, step->text,
			       offered);
}

/* Takes rows over; NULL stands for a lack of memory. */
static int move_to(struct walk *walk, json_t *rows)
{
	json_decref(walk->figure->rows);
	walk->figure->rows = rows;
	return rows ? 0 : gp_fail_memory();
}

/* Only now is a table built. */
static bool reach(const struct walk *walk, const char *key)
{
	return walk->schema != &gp_report_schema || !gp_schema_column(walk->schema, key) ||
	       gp_report_get(walk->report, key);
}

static int descend(struct walk *walk, const struct gp_column *column)
{
	json_t *inner = reach(walk, column->name) ? json_array() : NULL;

	walk->in_list = column->type != GP_TYPE_RECORD;
	gp_each_row(row, walk->figure->rows) {
		json_t *value = json_object_get(row, column->name);

		if (json_is_null(value)) {
			json_decref(inner);
			return gp_check_refuse(&walk->figure->error, "not measured: this run has no %s",
					       column->name);
		}
		/* A whole table is not copied. */
		if (json_is_array(value) && json_array_size(walk->figure->rows) == 1) {
			json_decref(inner);
			inner = json_incref(value);
		} else if (value && (walk->in_list ? json_array_extend(inner, value)
						   : json_array_append(inner, value))) {
			json_decref(inner);
			return gp_fail_memory();
		}
	}
	walk->schema = column->inner ?: &plain_list;
	walk->sample = json_array_get(inner, 0);
	walk->place = column->name;
	walk->figure->needs |= walk->schema->needs;
	if (walk->in_list)
		walk->figure->list = walk->schema;
	return move_to(walk, inner);
}

/* Pairs of a name and its row, in the order of the rows. */
static json_t *list_names(const json_t *rows, const struct gp_schema *list)
{
	json_t *names = json_array();

	gp_each_row(row, rows) {
		if (list->other_name && list->other_name(row))
			gp_json_append(&names, json_pack("[sO]", list->other_name(row), row));
		gp_each_column(column, list) {
			json_t *cell = column->flags & GP_NAME ? json_object_get(row, column->name) : NULL;

			if (json_is_integer(cell))
				gp_json_append(
					&names,
					json_pack("[sO]",
						  gp_type_text(GP_TYPE_ID, json_number_value(cell)).text,
						  row));
			else if (json_is_string(cell))
				gp_json_append(&names, json_pack("[OO]", cell, row));
		}
	}
	return names;
}

/* Those of one of the report's own tables serve every rule. Returns a new reference. */
static json_t *names_in_hand(const struct walk *walk)
{
	json_t **kept = &walk->report->names;

	if (walk->figure->rows != json_object_get(walk->report->built, walk->place))
		return list_names(walk->figure->rows, walk->schema);
	*kept = *kept ?: json_object();
	if (!json_object_get(*kept, walk->place))
		gp_json_put(kept, walk->place, list_names(walk->figure->rows, walk->schema));
	return json_incref(json_object_get(*kept, walk->place));
}

/* An unquoted name may hold dots, as libcuda.so.1 does: it runs up to the first field or phase. */
static struct gp_step take_name(struct walk *walk)
{
	const struct gp_step *first = walk->step, *last = first + 1;

	while (last < walk->end && !is_phase(last) && !field_for(walk, last->text).name)
		last++;
	if (first->is_quoted || walk->figure->list->vocabulary != GP_ANY_NAME)
		last = first + 1;
	else if (last == walk->end && last - first > 1 && !gp_schema_column(walk->schema, "unit"))
		last--; /* a misspelt field, except after the name of a counter */
	char *out = walk->name;

	for (; walk->step < last; walk->step++)
		out += sprintf(out, "%s%s", walk->step > first ? "." : "", walk->step->text);
	return (struct gp_step){ walk->name, first->is_quoted };
}

static int note_absence(struct walk *walk, struct gp_name_search *search)
{
	struct gp_figure *figure = walk->figure;
	bool is_open = figure->list->vocabulary == GP_ANY_NAME;

	gp_name_search_vocabulary(search, figure->list->vocabulary, walk->report->summary);
	if (search->found)
		return 0;
	int err = gp_check_refuse(&figure->error, "'%s' is not among %s %s%s%s%s", walk->name,
				  is_open ? "this run's" : "the known", walk->place,
				  *search->nearest ? "; did you mean " : "", search->nearest,
				  *search->nearest ? "?"
				  : is_open ? ", and may be misspelt; 'gpuprof report --json' lists them"
					    : "; check its spelling");

	figure->is_absent = true;
	return err == -EINVAL ? 0 : err;
}

static int choose_rows(struct walk *walk)
{
	struct gp_step name = take_name(walk);
	struct gp_name_search search = { .wanted = &name };
	json_t *names = names_in_hand(walk), *chosen = names ? json_array() : NULL;

	gp_each_row(pair, names)
		if (gp_step_matches(&name, json_string_value(json_array_get(pair, 0))) &&
		    json_array_get(chosen, json_array_size(chosen) - 1) != json_array_get(pair, 1))
			gp_json_append(&chosen, json_incref(json_array_get(pair, 1)));
	gp_each_row(pair, json_array_size(chosen) ? NULL : names)
		if (!isdigit((unsigned char)*name.text))
			gp_name_search_try(&search, json_string_value(json_array_get(pair, 0)));
	json_decref(names);

	int err = move_to(walk, chosen);

	if (walk->schema == &gp_counters)
		walk->figure->counter = gp_row_text(json_array_get(chosen, 0), "name");
	return err || json_array_size(chosen) ? err : note_absence(walk, &search);
}

static bool name_comes_next(const struct walk *walk)
{
	const struct gp_step *step = walk->step;

	if (step == walk->end || !walk->in_list)
		return false;
	if (step->is_quoted)
		return !json_object_get(json_object_get(walk->sample, "counters"), step->text);
	/* Functions and ranges are often called init or exit. */
	if (is_phase(step))
		return !has_phases(walk->schema) || walk->schema == &gp_ranges;
	struct gp_column field = field_for(walk, step->text);

	return !field.name || (step + 1 < walk->end && !has_parts(&field));
}

static int narrow_to_phase(struct walk *walk)
{
	struct gp_figure *figure = walk->figure;
	const struct gp_summary *summary = walk->report->summary;
	const struct gp_column *phases = gp_schema_column(walk->schema, "phases");
	bool must_exist = !walk->in_list || !strcmp(walk->place, "phases");

	if (!has_phases(walk->schema))
		return gp_check_refuse(&figure->error, "%s is not divided by phase; use --phase %s",
				       walk->place, figure->phase);
	if (!gp_profile_has_phase(summary->profile, gp_phase_named(figure->phase)))
		return gp_check_refuse(&figure->error, "--phase leaves %s out", figure->phase);
	if (phases) {
		const struct gp_schema *list = figure->list;
		int err = descend(walk, phases);

		if (err)
			return err;
		figure->list = list ? list : figure->list;
	}
	json_t *narrowed = json_array();

	gp_each_row(row, figure->rows)
		if (gp_row_is(row, "phase", figure->phase))
			gp_json_append(&narrowed, json_incref(row));
	if (move_to(walk, narrowed))
		return -ENOMEM;
	if (must_exist && !json_array_size(figure->rows))
		return gp_check_refuse(&figure->error, "not measured: this run has no %s phase%s",
				       figure->phase,
				       summary->call_count ? "" : ", as it shows no CUDA call");
	return 0;
}

static int arrive(struct walk *walk, struct gp_column field)
{
	struct gp_figure *figure = walk->figure;
	const struct gp_summary *summary = walk->report->summary;
	bool is_top_level = !*figure->section;
	int err = figure->phase ? narrow_to_phase(walk) : 0;

	figure->field = field;
	/* Without a phase, a null says that there was no sampling. */
	figure->needs |= field.flags & (figure->phase ? GP_OF_CALLS | GP_OF_SAMPLES : GP_OF_CALLS);
	if (!err && !reach(walk, field.name))
		err = gp_fail_memory();
	if (!err && is_top_level && figure->phase && !gp_schema_column(walk->schema, field.name))
		err = gp_check_refuse(
			&figure->error,
			"a phase has wall, cpu, samples and percent; for others write %s.calls.errors, or use --phase",
			figure->phase);
	if (!err)
		err = gp_figure_refuse_unseen(figure, summary, *walk->name ? walk->name : NULL);
	return err ? err : gp_figure_combine(figure, summary);
}

/* Returns 1 to go on. */
static int take_step(struct walk *walk)
{
	struct gp_figure *figure = walk->figure;

	if (walk->step == walk->end) {
		bool has_usual = walk->in_list && figure->list->usual && *walk->name;

		return has_usual ? arrive(walk, field_for(walk, figure->list->usual))
				 : refuse_key(walk, NULL);
	}
	const struct gp_step *step = walk->step++;

	if (is_phase(step) && !figure->phase) {
		figure->phase = step->text;
		walk->place = *figure->section ? walk->place : step->text;
		return 1;
	}
	struct gp_column field = field_for(walk, step->text);

	if (!field.name)
		return refuse_key(walk, step);
	if (!has_parts(&field)) {
		if (walk->step == walk->end)
			return arrive(walk, field);
		if (is_phase(walk->step))
			return gp_check_refuse(&figure->error, "the phase comes first, as in init.wall");
		return gp_check_refuse(&figure->error, "%s is a figure, and has no '%s'", step->text,
				       walk->step->text);
	}
	/* A thread's counters read as its own fields, which keeps the phase of its row at hand. */
	if (field.type == GP_TYPE_COUNTERS)
		return 1;
	if (!*figure->section)
		figure->section = field.name;
	int err = descend(walk, &field);

	if (!err && name_comes_next(walk))
		err = choose_rows(walk);
	return err ? err : 1;
}

int gp_figure_find(struct gp_figure *figure, const struct gp_check_rule *rule, struct gp_report *report)
{
	struct walk walk = { .figure = figure,
			     .report = report,
			     .schema = &gp_report_schema,
			     .step = rule->steps,
			     .end = rule->steps + rule->step_count,
			     .place = "the report" };
	int result = move_to(&walk, reach(&walk, "schema") ? json_pack("[O]", report->built) : NULL);

	figure->section = "";
	if (result)
		return result;
	do
		result = take_step(&walk);
	while (result > 0);
	/* Any other objection outweighs an absent name. */
	figure->is_absent &= result == 0;
	return result;
}

void gp_figure_free(struct gp_figure *figure)
{
	json_decref(figure->rows);
	free(figure->error);
}
