#include "base/message.h"
#include "render/html/html.h"
#include "render/json.h"
#include "render/output.h"
#include "study/document.h"

static bool has_repeats(const struct gp_study *study)
{
	gp_each(study_case, &study->cases)
		if (study_case->runs.count > 1)
			return true;
	return false;
}

static void put_number(double value, enum gp_type type, bool is_measured, FILE *out)
{
	fputc(',', out);
	if (is_measured)
		fprintf(out, type == GP_TYPE_PERCENT ? "%.4f" : "%.15g", value);
}

static void write_csv(struct gp_study *study, FILE *out)
{
	static const char *const suffixes[] = { "", " min", " max" };
	size_t width = has_repeats(study) ? GP_COUNT(suffixes) : 1;

	fputs("section,name,metric", out);
	gp_each(study_case, &study->cases)
		for (size_t i = 0; i < width; i++) {
			fputc(',', out);
			gp_csv_put_text(gp_study_text(study, "%s%s", study_case->name, suffixes[i]), out);
		}
	fputc('\n', out);
	gp_each(row, &study->order) {
		const struct gp_study_row_key *key = &study->rows.items[*row].key;

		fprintf(out, "%s,", key->section->compared.section);
		gp_csv_put_text(key->name, out);
		fprintf(out, ",%s", key->metric->name);
		for (uint32_t index = 0; index < study->cases.count; index++) {
			struct gp_spread cell = gp_study_cell(study, *row, index);
			const double values[GP_COUNT(suffixes)] = { cell.median, cell.min, cell.max };

			for (size_t i = 0; i < width; i++)
				put_number(values[i], key->metric->type, cell.runs, out);
		}
		fputc('\n', out);
	}
}

static int write_document(struct gp_study *study, bool as_page, FILE *out)
{
	json_t *document = gp_study_json(study, as_page);

	if (!as_page || !document)
		return gp_json_write(document, out);
	int err = gp_html_write_study(document, out);

	json_decref(document);
	return err;
}

int gp_study_write(struct gp_study *study, enum gp_study_format format, const char *path)
{
	struct gp_output output;
	int err = gp_output_open(&output, path);

	if (err)
		return err;
	if (format == GP_STUDY_CSV)
		write_csv(study, output.file);
	else if (format == GP_STUDY_JSON || format == GP_STUDY_HTML)
		err = write_document(study, format == GP_STUDY_HTML, output.file);
	else
		err = gp_study_print(study, format == GP_STUDY_TEXT ? GP_FORM_TEXT : GP_FORM_MARKDOWN,
				     output.file);
	return gp_output_close(&output, !err && study->out_of_memory ? gp_fail_memory() : err);
}
