/* Walks a figure's steps down the report: through objects by key, and through lists by the names of their
 * rows. A phase may stand anywhere, and narrows the rows at the end. */
#include "check/figure.h"

#include "base/message.h"

struct walk {
	struct gp_figure *figure;
	const struct gp_subject *subject;
	const struct gp_step *step; /* the next */
	const struct gp_step *end;
	const char *place;    /* the last key on the way, for messages */
	const json_t *sample; /* a row that shows the fields, though no name may match it; or NULL */
	bool in_list;
	char name[GP_RULE_MAX_BYTES + 1]; /* of the chosen rows, or "" */
};

static const char *const unit_endings[] = { "_ns", "_percent", "_bytes", "_hz" };

static enum gp_phase phase_named(const char *name)
{
	enum gp_phase phase = 0;

	while (phase < GP_PHASE_COUNT && strcmp(name, gp_phase_name(phase)) != 0)
		phase++;
	return phase;
}

static bool is_phase(const struct gp_step *step)
{
	return !step->is_quoted && phase_named(step->text) < GP_PHASE_COUNT;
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

typedef GP_VEC(const char *) key_list;

static bool add_key(key_list *keys, const char *key)
{
	gp_each(known, keys)
		if (!strcmp(*known, key))
			return true;
	const char **slot = gp_vec_push(keys);

	if (slot)
		*slot = key;
	return slot;
}

static bool add_keys_of(key_list *keys, const json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)object, key, value)
		if (!add_key(keys, key))
			return false;
	return true;
}

/* What may come next. With a phase in hand, that includes the fields of the rows' own phases. */
static bool list_keys(key_list *keys, const struct walk *walk, bool with_phases)
{
	const json_t *row = json_array_get(walk->figure->rows, 0);
	bool fits = true;

	row = row ? row : walk->sample;
	if (with_phases)
		fits &= add_keys_of(keys, json_array_get(json_object_get(row, "phases"), 0));
	fits &= add_keys_of(keys, row) && add_keys_of(keys, json_object_get(row, "counters"));
	for (size_t i = 0; walk->in_list && walk->figure->list->zero_fields[i]; i++)
		fits &= add_key(keys, walk->figure->list->zero_fields[i]);
	return fits && (!walk->in_list || add_key(keys, "count"));
}

/* The key that a step stands for, or NULL. */
static const char *key_for(const struct walk *walk, const struct gp_step *step)
{
	key_list keys = { 0 };
	const char *found = NULL;

	list_keys(&keys, walk, walk->figure->phase);
	gp_each(key, &keys) {
		bool is_stem = strlen(step->text) == stem_length(*key) &&
			       !strncmp(*key, step->text, stem_length(*key));

		if (!strcmp(*key, step->text) || (is_stem && !found))
			found = *key;
	}
	gp_vec_free(&keys);
	return found;
}

static int refuse_key(const struct walk *walk, const struct gp_step *step)
{
	struct gp_name_search search = { .wanted = &(struct gp_step){ step ? step->text : "", true } };
	key_list keys = { 0 };
	char offered[600] = "";
	size_t length = 0;

	if (!list_keys(&keys, walk, walk->figure->phase)) {
		gp_vec_free(&keys);
		return gp_fail_memory();
	}
	gp_each(key, &keys) {
		char stem[64];

		snprintf(stem, sizeof(stem), "%.*s", (int)stem_length(*key), *key);
		gp_name_search_try(&search, stem);
		gp_name_search_try(&search, *key);
		if (length + strlen(stem) + 3 < sizeof(offered))
			length += sprintf(offered + length, "%s%s", length ? ", " : "", stem);
	}
	gp_vec_free(&keys);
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

static int descend(struct walk *walk, const char *key)
{
	json_t *inner = json_array(), *row;
	bool is_list = false;
	size_t index;

	json_array_foreach(walk->figure->rows, index, row) {
		json_t *value = json_object_get(row, key);

		is_list = json_is_array(value);
		if (is_list ? json_array_extend(inner, value)
			    : json_array_append(inner, value ? value : json_null())) {
			json_decref(inner);
			return gp_fail_memory();
		}
	}
	walk->sample = json_array_get(inner, 0);
	walk->place = key;
	walk->in_list = is_list;
	if (is_list)
		walk->figure->list = gp_list_find(key);
	return move_to(walk, inner);
}

static bool row_has_name(const json_t *row, const struct gp_list *list, struct gp_name_search *search)
{
	search->found = false;
	for (const char *const *key = list->keys; *key && !search->found; key++) {
		const json_t *value = json_object_get(row, *key);
		char number[24];

		snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		if (json_is_string(value))
			gp_name_search_try(search, json_string_value(value));
		else if (json_is_integer(value))
			search->found = gp_step_matches(search->wanted, number);
	}
	return search->found;
}

/* An unquoted name may hold dots, as libcuda.so.1 does: it runs up to the first field or phase. */
static struct gp_step take_name(struct walk *walk)
{
	const struct gp_step *first = walk->step, *last = first + 1;

	while (last < walk->end && !is_phase(last) && !key_for(walk, last))
		last++;
	if (first->is_quoted || walk->figure->list->vocabulary != GP_ANY_NAME)
		last = first + 1;
	else if (last == walk->end && last - first > 1 && !gp_row_field(walk->sample, "unit"))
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

	gp_name_search_vocabulary(search, figure->list->vocabulary,
				  (const char *const *)walk->subject->activities.items);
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
	json_t *chosen = json_array(), *row;
	size_t index;

	json_array_foreach(walk->figure->rows, index, row)
		if (row_has_name(row, walk->figure->list, &search) && json_array_append(chosen, row)) {
			json_decref(chosen);
			return gp_fail_memory();
		}
	int err = move_to(walk, chosen);

	if (!strcmp(walk->place, "counters"))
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
		return !walk->figure->list->has_phases || !strcmp(walk->place, "ranges");
	const char *key = key_for(walk, step);
	const json_t *inner = key ? json_object_get(walk->sample, key) : NULL;

	return !key || (step + 1 < walk->end && !json_is_array(inner) && !json_is_object(inner));
}

static int narrow_to_phase(struct walk *walk)
{
	struct gp_figure *figure = walk->figure;
	unsigned selected = walk->subject->selected_phases;
	bool has_phases =
		walk->in_list ? figure->list->has_phases : !!json_object_get(walk->sample, "phases");
	bool must_exist = !walk->in_list || !strcmp(walk->place, "phases");

	if (!has_phases)
		return gp_check_refuse(&figure->error, "%s is not divided by phase; use --phase %s",
				       walk->place, figure->phase);
	if (selected && !(selected & 1U << phase_named(figure->phase)))
		return gp_check_refuse(&figure->error, "--phase leaves %s out", figure->phase);
	if (json_object_get(json_array_get(figure->rows, 0), "phases")) {
		const struct gp_list *list = figure->list;
		int err = descend(walk, "phases");

		if (err)
			return err;
		figure->list = list ? list : figure->list;
	}
	for (size_t i = json_array_size(figure->rows); i-- > 0;)
		if (!gp_row_is(json_array_get(figure->rows, i), "phase", figure->phase))
			json_array_remove(figure->rows, i);
	if (must_exist && !json_array_size(figure->rows))
		return gp_check_refuse(
			&figure->error, "not measured: this run has no %s phase%s", figure->phase,
			gp_row_number(walk->subject->report, "call_count") ? ""
									   : ", as it shows no CUDA call");
	return 0;
}

static int arrive(struct walk *walk, const char *field)
{
	struct gp_figure *figure = walk->figure;
	bool is_top_level = !*figure->section;
	int err = figure->phase ? narrow_to_phase(walk) : 0;

	figure->field = field;
	if (!err && is_top_level && figure->phase && !json_object_get(json_array_get(figure->rows, 0), field))
		err = gp_check_refuse(
			&figure->error,
			"a phase has wall, cpu, samples and percent; for others write %s.calls.errors, or use --phase",
			figure->phase);
	if (!err)
		err = gp_figure_refuse_unseen(figure, walk->subject, *walk->name ? walk->name : NULL);
	return err ? err : gp_figure_combine(figure, walk->subject->report);
}

/* Returns 1 to go on. */
static int take_step(struct walk *walk)
{
	struct gp_figure *figure = walk->figure;

	if (walk->step == walk->end) {
		bool has_usual = walk->in_list && figure->list->usual_field && *walk->name;

		return has_usual ? arrive(walk, figure->list->usual_field) : refuse_key(walk, NULL);
	}
	const struct gp_step *step = walk->step++;

	if (is_phase(step) && !figure->phase) {
		figure->phase = step->text;
		walk->place = *figure->section ? walk->place : step->text;
		return 1;
	}
	const char *key = key_for(walk, step);
	const json_t *inner = key ? json_object_get(walk->sample, key) : NULL;

	if (!key)
		return refuse_key(walk, step);
	if (!json_is_array(inner) && !json_is_object(inner)) {
		if (walk->step == walk->end)
			return arrive(walk, key);
		if (json_is_null(inner))
			return gp_check_refuse(&figure->error, "not measured: this run has no %s", key);
		if (is_phase(walk->step))
			return gp_check_refuse(&figure->error, "the phase comes first, as in init.wall");
		return gp_check_refuse(&figure->error, "%s is a figure, and has no '%s'", step->text,
				       walk->step->text);
	}
	/* A thread's counters read as its own fields, which keeps the phase of its row at hand. */
	if (walk->in_list && json_is_object(inner) && !strcmp(key, "counters"))
		return 1;
	if (!*figure->section)
		figure->section = key;
	int err = descend(walk, key);

	if (!err && name_comes_next(walk))
		err = choose_rows(walk);
	return err ? err : 1;
}

int gp_figure_find(struct gp_figure *figure, const struct gp_check_rule *rule,
		   const struct gp_subject *subject)
{
	struct walk walk = { .figure = figure,
			     .subject = subject,
			     .step = rule->steps,
			     .end = rule->steps + rule->step_count,
			     .place = "the report",
			     .sample = subject->report };
	int result = move_to(&walk, json_pack("[O]", subject->report));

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
