/* The page of compare and sweep. web/study.js reads its data. */
#include "render/html/data.h"
#include "render/html/html.h"
#include "render/html/page.h"

#define STUDY_FRAME_LIMIT 8192
#define TABLES_BYTES (GP_PAGE_DATA_BYTES / 2)

json_t *gp_html_study_flames(const struct gp_profile *profile)
{
	return gp_html_flames(profile, STUDY_FRAME_LIMIT);
}

/* Rows become an object with a list for each section, so that a long section loses only its own last rows. */
static json_t *rows_by_section(const json_t *rows)
{
	json_t *sections = json_object();
	size_t index;
	json_t *row;

	json_array_foreach(rows, index, row) {
		const char *name = json_string_value(json_object_get(row, "section"));

		if (!json_object_get(sections, name))
			json_object_set_new(sections, name, json_array());
		if (json_array_append(json_object_get(sections, name), row)) {
			json_decref(sections);
			return NULL;
		}
	}
	return sections;
}

static json_t *cases_without_flames(const json_t *cases)
{
	json_t *list = json_array();
	size_t index;
	json_t *each;

	json_array_foreach(cases, index, each) {
		json_t *copy = json_copy(each);

		json_object_del(copy, "flames");
		if (json_array_append_new(list, copy)) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

static json_t *fitted_tables(json_t *study, json_t *omitted)
{
	json_t *tables = json_copy(study);
	int err = json_object_set_new(tables, "rows", rows_by_section(json_object_get(study, "rows"))) ||
		  json_object_set_new(tables, "cases", cases_without_flames(json_object_get(study, "cases")));
	json_t *fitted = err ? NULL : gp_page_fit_lists(tables, TABLES_BYTES, omitted);

	json_decref(tables);
	return fitted;
}

/* One for each case, in equal shares of size_bytes: null where there are none, or no room for even the roots.
 */
static json_t *fitted_flames(const json_t *cases, size_t size_bytes)
{
	json_t *list = json_array();
	size_t index;
	json_t *each;

	json_array_foreach(cases, index, each) {
		const json_t *flames = json_object_get(each, "flames");
		size_t share_bytes = size_bytes / json_array_size(cases);
		json_t *fitted =
			json_is_object(flames) ? gp_html_flames_fitted(flames, share_bytes) : json_null();

		if (gp_page_size_bytes(fitted) > share_bytes) {
			json_decref(fitted);
			fitted = json_null();
		}
		if (json_array_append_new(list, fitted)) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

int gp_html_write_study(json_t *study, FILE *out)
{
	json_t *omitted = json_object();
	json_t *tables = omitted ? fitted_tables(study, omitted) : NULL;
	json_t *data = json_pack("{ss ss so so}", "page", "study", "version", GP_VERSION, "study", tables,
				 "omitted", omitted);
	size_t left_bytes = GP_PAGE_DATA_BYTES - gp_page_size_bytes(data);

	if (json_object_set_new(data, "flames", fitted_flames(json_object_get(study, "cases"), left_bytes))) {
		json_decref(data);
		data = NULL;
	}
	return gp_page_write(data, out);
}
