#include "study/figures.h"

#include <math.h>

#include "base/units.h"

const char *gp_metric_title(enum gp_metric metric)
{
	static const char *const titles[GP_METRIC_COUNT] = { "wall",  "CPU",  "share", "self",
							     "total", "peak", "count", "errors" };

	return titles[metric];
}

const char *gp_figure_text(struct gp_study *study, enum gp_metric metric, double value)
{
	switch (metric) {
	case GP_METRIC_WALL:
	case GP_METRIC_CPU:
		return gp_study_text(study, "%s", gp_duration_text(value).text);
	case GP_METRIC_BYTES:
		return gp_study_text(study, "%s", gp_bytes_text(value).text);
	case GP_METRIC_NUMBER:
	case GP_METRIC_ERRORS:
		if (value < 0 || value >= 0x1p64 || (value < 100 && value != floor(value)))
			return gp_study_text(study, "%g", value);
		return gp_study_text(study, "%s", gp_count_text((uint64_t)round(value)).text);
	default:
		return gp_study_text(study, "%.2f%%", value);
	}
}

static const char *unit_of(const char *figure)
{
	return figure + strcspn(figure, " %");
}

const char *gp_spread_text(struct gp_study *study, enum gp_metric metric, struct gp_spread spread)
{
	if (!spread.runs)
		return "-";

	const char *median = gp_figure_text(study, metric, spread.median);
	const char *min = gp_figure_text(study, metric, spread.min);
	const char *max = gp_figure_text(study, metric, spread.max);

	if (min == max)
		return median;
	if (strcmp(unit_of(min), unit_of(median)) != 0 || strcmp(unit_of(max), unit_of(median)) != 0 ||
	    spread.min < 0)
		return gp_study_text(study, "%s (%s to %s)", median, min, max);
	return gp_study_text(study, "%s (%.*s\u2013%.*s)", median, (int)(unit_of(min) - min), min,
			     (int)(unit_of(max) - max), max);
}
