#include "study/figures.h"

const char *gp_figure_text(struct gp_study *study, enum gp_type type, double value)
{
	return gp_study_text(study, "%s", gp_type_text(type, value).text);
}

static const char *unit_of(const char *figure)
{
	return figure + strcspn(figure, " %");
}

const char *gp_spread_text(struct gp_study *study, enum gp_type type, struct gp_spread spread)
{
	if (!spread.runs)
		return "-";

	const char *median = gp_figure_text(study, type, spread.median);
	const char *min = gp_figure_text(study, type, spread.min);
	const char *max = gp_figure_text(study, type, spread.max);

	if (min == max)
		return median;
	if (strcmp(unit_of(min), unit_of(median)) != 0 || strcmp(unit_of(max), unit_of(median)) != 0 ||
	    spread.min < 0)
		return gp_study_text(study, "%s (%s to %s)", median, min, max);
	return gp_study_text(study, "%s (%.*s\u2013%.*s)", median, (int)(unit_of(min) - min), min,
			     (int)(unit_of(max) - max), max);
}
