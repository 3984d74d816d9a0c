#include "render/csv.h"

#include "base/message.h"
#include "base/table.h"
#include "tables/report.h"

/* Copies source's cells into flat. Those of an inner object are named OUTER.INNER. */
static int flatten(json_t *flat, json_t *source, const char *outer)
{
	const char *key;
	json_t *value;

	json_object_foreach(source, key, value) {
		char *name;

		if (asprintf(&name, "%s%s%s", outer, *outer ? "." : "", key) < 0)
			return -ENOMEM;
		int err = json_is_object(value) ? flatten(flat, value, name)
						: json_object_set(flat, name, value);

		free(name);
		if (err)
			return -ENOMEM;
	}
	return 0;
}

static json_t *add_row(json_t *rows, json_t *source)
{
	json_t *row = json_object();

	if (json_array_append_new(rows, row) || flatten(row, source, ""))
		return NULL;
	json_object_del(row, "phases");
	return row;
}

/* A process has a row for each of its phases. Any other row keeps its totals, and gets PHASE.KEY cells. */
static int add_rows(json_t *rows, json_t *source, bool has_row_for_each_phase)
{
	json_t *phases = json_object_get(source, "phases");
	json_t *row = add_row(rows, source);
	json_t *phase;
	size_t index;

	json_array_foreach(phases, index, phase) {
		const char *name = json_string_value(json_object_get(phase, "phase"));
		json_t *cells = json_copy(phase);

		if (has_row_for_each_phase)
			row = index ? add_row(rows, source) : row;
		else
			json_object_del(cells, "phase");

		bool failed = !row || !cells || flatten(row, cells, has_row_for_each_phase ? "" : name);

		json_decref(cells);
		if (failed)
			return -ENOMEM;
	}
	return row ? 0 : -ENOMEM;
}

/* The keys of columns are the header, in order. */
static int gather_columns(json_t *columns, const struct gp_schema *schema, json_t *rows)
{
	for (const char *const *name = schema->csv_first; name && *name; name++)
		if (json_object_set_new(columns, *name, json_null()))
			return -ENOMEM;
	gp_each_row(row, rows)
		if (json_object_update_missing(columns, row))
			return -ENOMEM;
	return 0;
}

/* A list, such as a stack, is one cell with semicolons between its items. */
static int put_list(const json_t *list, FILE *out)
{
	char *text = NULL;
	size_t size_bytes, index;
	json_t *item;
	FILE *joined = open_memstream(&text, &size_bytes);

	if (!joined)
		return -ENOMEM;
	json_array_foreach(list, index, item) {
		fputs(index ? ";" : "", joined);
		if (!json_is_string(item))
			json_dumpf(item, joined, JSON_ENCODE_ANY | JSON_COMPACT);
		for (const char *at = json_string_value(item); at && *at; at++)
			fputc(*at == ';' ? ':' : *at, joined);
	}
	int err = fclose(joined) ? -ENOMEM : 0;

	if (!err)
		gp_csv_put_text(text, out);
	free(text);
	return err;
}

static int put_cell(const json_t *value, FILE *out)
{
	if (json_is_array(value))
		return put_list(value, out);
	if (json_is_string(value))
		gp_csv_put_text(json_string_value(value), out);
	else if (json_is_real(value))
		fprintf(out, "%.12g", json_real_value(value));
	else if (value && !json_is_null(value))
		json_dumpf(value, out, JSON_ENCODE_ANY);
	return 0;
}

/* Prints the header when row is NULL. */
static int put_row(json_t *columns, const json_t *row, FILE *out)
{
	const char *name, *separator = "";
	json_t *unused;

	json_object_foreach(columns, name, unused) {
		fputs(separator, out);
		separator = ",";
		if (!row)
			gp_csv_put_text(name, out);
		else if (put_cell(json_object_get(row, name), out))
			return -ENOMEM;
	}
	fputc('\n', out);
	return 0;
}

static int put_table(const struct gp_schema *schema, const json_t *list, FILE *out)
{
	json_t *rows = json_array();
	json_t *columns = json_object();
	int err = rows && columns ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < json_array_size(list); i++)
		err = add_rows(rows, json_array_get(list, i), schema->has_row_for_each_phase);
	if (!err)
		err = gather_columns(columns, schema, rows);
	if (!err && json_object_size(columns))
		err = put_row(columns, NULL, out);
	for (size_t i = 0; !err && i < json_array_size(rows); i++)
		err = put_row(columns, json_array_get(rows, i), out);
	json_decref(columns);
	json_decref(rows);
	return err ? gp_fail_memory() : 0;
}

struct search {
	struct gp_report report;
	const char *path;
	const struct gp_schema *schema;
	const json_t *list;
	struct gp_sentence others;
};

static void try_table(const struct gp_column *outer, const struct gp_column *table, void *context)
{
	struct search *search = context;
	const json_t *record = outer ? gp_report_get(&search->report, outer->name) : NULL;
	struct gp_sentence path = gp_table_path(outer, table);

	if (json_is_null(record))
		return;
	search->others =
		gp_sentence("%s%s%s", search->others.text, *search->others.text ? ", " : "", path.text);
	if (strcmp(path.text, search->path) != 0)
		return;
	search->schema = table->inner;
	search->list =
		outer ? json_object_get(record, table->name) : gp_report_get(&search->report, table->name);
}

int gp_export_csv(const struct gp_summary *summary, const char *path, FILE *out)
{
	struct search search = { .report.summary = summary, .path = path };
	int err;

	gp_report_visit_tables(try_table, &search);
	if (search.report.out_of_memory)
		err = gp_fail_memory();
	else if (!search.schema)
		err = gp_fail("--table: '%s' is not a table; choose one of %s", path, search.others.text);
	else
		err = put_table(search.schema, search.list, out);
	if (!err && !json_array_size(search.list))
		gp_warn("the table is empty: the input has no %s in this selection", path);
	gp_report_free(&search.report);
	return err;
}
