#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/table.h"
#include "base/terminal.h"
#include "base/units.h"
#include "render/flat.h"
#include "render/json.h"

static const struct gp_event *event_of(const struct gp_flat *flat, const struct gp_flat_section *section)
{
	return &flat->profile->events.items[section->event_index];
}

static bool is_time(const struct gp_flat *flat, const struct gp_flat_section *section)
{
	return event_of(flat, section)->flags & GP_EVENT_TIME;
}

/* A text may give shares alone. */
static bool has_amounts(const struct gp_flat *flat)
{
	return gp_measured(flat->profile, GP_HAS_COUNTS);
}

static size_t shown_rows(const struct gp_flat_section *section, size_t limit)
{
	return limit && limit < section->rows.count ? limit : section->rows.count;
}

static struct gp_text amount_text(double weight, bool is_seconds)
{
	struct gp_text amount;

	if (!is_seconds)
		return gp_count_text(weight < 0x1p64 ? (uint64_t)round(weight) : UINT64_MAX);
	snprintf(amount.text, sizeof(amount.text), "%.4f", weight / 1e9);
	return amount;
}

static void print_heading(const struct gp_flat *flat, const struct gp_flat_section *section, FILE *out)
{
	const struct gp_event *event = event_of(flat, section);
	bool is_seconds = is_time(flat, section);

	fprintf(out, "%s%s", gp_style(out, GP_STYLE_BOLD), section->key.event);
	if (section->key.cpu != GP_CPU_UNKNOWN)
		fprintf(out, " on CPU %" PRIu64, section->key.cpu);
	fputs(gp_style(out, GP_STYLE_PLAIN), out);
	if (has_amounts(flat))
		fprintf(out, ": %s %s in %s samples", amount_text(section->weight, is_seconds).text,
			is_seconds ? "seconds" : "events", gp_count_text(section->samples).text);
	if (event->period)
		fprintf(out, ", one every %s",
			(is_seconds ? gp_duration_text((double)event->period) : gp_count_text(event->period))
				.text);
	fputs(event->flags & GP_EVENT_USER_ONLY ? ", outside the kernel\n" : "\n", out);
}

static void add_columns(struct gp_text_table *table, const struct gp_flat *flat, bool is_seconds)
{
	gp_text_table_column(table, "percent", true);
	if (has_amounts(flat))
		gp_text_table_column(table, is_seconds ? "seconds" : "events", true);
	gp_text_table_column(table, "cumulative", true);
	if (has_amounts(flat))
		gp_text_table_column(table, "samples", true);
	if (flat->options.detail == GP_FLAT_INSTRUCTIONS)
		gp_text_table_column(table, "pc", true);
	if (flat->options.detail == GP_FLAT_LINES)
		gp_text_table_column(table, "line", false);
	/* C++ names are long, so they come last. */
	gp_text_table_column(table, "module", false);
	gp_text_table_column(table, "function", false);
}

static void add_place(struct gp_text_table *table, const struct gp_flat *flat, const struct gp_flat_row *row)
{
	if (row->has_address)
		gp_text_table_cell(table, "0x%" PRIx64, row->key.address);
	else if (row->key.file)
		gp_text_table_cell(table, "%s:%u", basename(row->key.file), row->key.line);
	else if (flat->options.detail != GP_FLAT_FUNCTIONS)
		gp_text_table_cell(table, "-");
	gp_text_table_cell(table, "%s", flat->profile->functions.items[row->key.function].key.module);
	if (flat->options.detail == GP_FLAT_INSTRUCTIONS)
		gp_text_table_cell(table, "%s+0x%" PRIx64, row->name, row->offset);
	else
		gp_text_table_cell(table, "%s", row->name);
}

static int print_section(const struct gp_flat *flat, const struct gp_flat_section *section, size_t limit,
			 FILE *out)
{
	struct gp_text_table table = { 0 };
	size_t count = shown_rows(section, limit);
	double cumulative = 0;

	print_heading(flat, section, out);
	if (!count)
		return 0;
	add_columns(&table, flat, is_time(flat, section));
	for (const struct gp_flat_row *row = section->rows.items; row < section->rows.items + count; row++) {
		cumulative += row->weight;
		gp_text_table_cell(&table, "%.2f", gp_percent(row->weight, section->weight));
		if (has_amounts(flat))
			gp_text_table_cell(&table, "%s%s", row->saturated ? ">" : "",
					   amount_text(row->weight, is_time(flat, section)).text);
		gp_text_table_cell(&table, "%.2f", gp_percent(cumulative, section->weight));
		if (has_amounts(flat))
			gp_text_table_cell(&table, "%s", gp_count_text(row->samples).text);
		add_place(&table, flat, row);
	}

	int err = gp_text_table_print(&table, GP_FORM_TEXT, out);

	if (count < section->rows.count)
		fprintf(out, "  and %zu more, which --top 0 shows\n", section->rows.count - count);
	return err;
}

int gp_flat_print(const struct gp_flat *flat, size_t limit, FILE *out)
{
	int err = 0;

	for (size_t i = 0; !err && i < flat->sections.count; i++) {
		fputs(i ? "\n" : "", out);
		err = print_section(flat, &flat->sections.items[i], limit, out);
	}
	return err;
}

static json_t *amounts_json(const struct gp_flat *flat, const struct gp_flat_section *section, double weight,
			    uint64_t samples)
{
	bool is_known = has_amounts(flat);
	bool is_seconds = is_time(flat, section);

	return json_pack("{s:o, s:o, s:o}", "seconds", gp_json_real_if(is_known && is_seconds, weight / 1e9),
			 "events", gp_json_number_if(is_known && !is_seconds, weight), "samples",
			 gp_json_count_if(is_known, samples));
}

static json_t *row_json(const struct gp_flat *flat, const struct gp_flat_section *section,
			const struct gp_flat_row *row, double cumulative)
{
	json_t *object = json_pack("{s:s, s:s, s:f, s:f, s:b}", "function", row->name, "module",
				   flat->profile->functions.items[row->key.function].key.module, "percent",
				   gp_percent(row->weight, section->weight), "cumulative_percent",
				   gp_percent(cumulative, section->weight), "saturated", row->saturated);

	json_object_update_new(object, amounts_json(flat, section, row->weight, row->samples));
	if (flat->options.detail == GP_FLAT_INSTRUCTIONS)
		json_object_update_new(
			object, json_pack("{s:o, s:I}", "pc",
					  row->has_address ? json_sprintf("0x%" PRIx64, row->key.address)
							   : json_null(),
					  "offset", (json_int_t)row->offset));
	if (flat->options.detail == GP_FLAT_LINES)
		json_object_update_new(object, json_pack("{s:s?, s:o}", "file", row->key.file, "line",
							 gp_json_count_if(row->key.file, row->key.line)));
	return object;
}

static json_t *section_json(const struct gp_flat *flat, const struct gp_flat_section *section, size_t limit)
{
	const struct gp_event *event = event_of(flat, section);
	json_t *object = json_pack("{s:s, s:o, s:o, s:b}", "event", section->key.event, "cpu",
				   gp_json_count_if(section->key.cpu != GP_CPU_UNKNOWN, section->key.cpu),
				   "period", gp_json_count_if(event->period, event->period), "user_only",
				   event->flags & GP_EVENT_USER_ONLY);
	json_t *rows = json_array();
	double cumulative = 0;

	for (size_t i = 0; i < shown_rows(section, limit); i++) {
		cumulative += section->rows.items[i].weight;
		json_array_append_new(rows, row_json(flat, section, &section->rows.items[i], cumulative));
	}
	json_object_update_new(object, amounts_json(flat, section, section->weight, section->samples));
	json_object_set_new(object, "rows", rows);
	return object;
}

int gp_flat_print_json(const struct gp_flat *flat, size_t limit, FILE *out)
{
	json_t *counters = json_array();
	uint64_t lost_samples = 0;

	gp_each(section, &flat->sections)
		json_array_append_new(counters, section_json(flat, section, limit));
	gp_each(run, &flat->profile->runs)
		lost_samples += run->rec.lost_samples;
	return gp_json_write(
		json_pack("{s:i, s:o, s:o}", "schema", 1, "lost_samples",
			  gp_json_count_if(gp_measured(flat->profile, GP_HAS_COLLECTOR), lost_samples),
			  "counters", counters),
		out);
}
