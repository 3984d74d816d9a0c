#include "tables/schema.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const struct gp_column *gp_schema_column(const struct gp_schema *schema, const char *name)
{
	gp_each_column(column, schema)
		if (!strcmp(column->name, name))
			return column;
	return NULL;
}

const char *gp_type_name(enum gp_type type)
{
	static const char *const names[] = { "text",	 "flag",  "id",	     "count", "ns",
					     "clock",	 "bytes", "percent", "real",  "number",
					     "counters", "stack", "list",    "rows",  "record" };

	return names[type];
}

struct gp_text gp_type_text(enum gp_type type, double value)
{
	struct gp_text out;

	if (type == GP_TYPE_NS)
		return gp_duration_text(value);
	if (type == GP_TYPE_BYTES)
		return gp_bytes_text(value);
	if (type == GP_TYPE_PERCENT)
		snprintf(out.text, sizeof(out.text), "%.2f%%", value);
	else if (type == GP_TYPE_ID)
		snprintf(out.text, sizeof(out.text), "%.0f", value);
	else if (value < 0 || value >= 0x1p64 || (value < 100 && value != floor(value)))
		snprintf(out.text, sizeof(out.text), "%g", value);
	else
		return gp_count_text((uint64_t)round(value));
	return out;
}
