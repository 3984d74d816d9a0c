/* Says what differs between a case and its baseline: exact counts, and where most of the time went. */
#include <math.h>

#include "base/unit_text.h"
#include "study/analysis.h"
#include "study/figures.h"

#define NAMED_COUNTS 3
#define TELLING_PERCENT 25

struct change {
	const char *name;
	uint32_t row;
	double before;
	double after;
	double weight;
};

static struct change change_in(struct gp_study *study, uint32_t row, uint32_t study_case)
{
	struct change change = { study->rows.items[row].key.name, row,
				 gp_study_cell(study, row, study->cases.items[study_case].baseline).median,
				 gp_study_cell(study, row, study_case).median, 0 };

	return change;
}

static bool may_be_real(struct gp_study *study, uint32_t row, uint32_t study_case)
{
	enum gp_change change = gp_study_change(study, row, study_case);

	return gp_change_is_real(change) || change == GP_CHANGE_UNKNOWN;
}

/* A framework asks for the device some twenty times for each thing that it does. */
static double weight_of(enum gp_call_class class)
{
	if (class == GP_CALL_OTHER || class == GP_CALL_SETUP)
		return 0.001;
	return class == GP_CALL_LAUNCH ? 1 : class == GP_CALL_WAIT ? 8 : 4;
}

const char *gp_study_changed_counts(struct gp_study *study, uint32_t study_case)
{
	struct change most[NAMED_COUNTS + 1] = { 0 };
	const char *text = NULL;

	gp_each(call, &study->own_calls) {
		uint32_t row = gp_study_find_row(study, &gp_calls, call->key, "count");

		if (row == GP_NONE || !may_be_real(study, row, study_case))
			continue;
		struct change change = change_in(study, row, study_case);
		size_t at = NAMED_COUNTS;

		change.weight = fabs(change.after - change.before) * weight_of(call->class);
		for (; at && change.weight > most[at - 1].weight; at--)
			most[at] = most[at - 1];
		most[at] = change;
	}
	for (const struct change *change = most; change < most + NAMED_COUNTS && change->weight > 0; change++)
		text = gp_study_text(
			study, "%s%s%s %s call%s of %s (%s" GP_ARROW "%s)", text ?: "", text ? ", " : "",
			gp_figure_text(study, GP_TYPE_COUNT, fabs(change->after - change->before)),
			change->after > change->before ? "more" : "fewer",
			fabs(change->after - change->before) == 1 ? "" : "s", change->name,
			gp_figure_text(study, GP_TYPE_COUNT, change->before),
			gp_figure_text(study, GP_TYPE_COUNT, change->after));
	return text;
}

/* Over all allocations, since those of two cases need not have the same names. */
static double migration_change(struct gp_study *study, uint32_t study_case, const char *metric,
			       struct change *largest)
{
	double difference = 0;

	for (uint32_t row = 0; row < study->rows.count; row++) {
		const struct gp_study_row_key *key = &study->rows.items[row].key;

		if (key->section != &gp_migrations || strcmp(key->metric->name, metric) != 0)
			continue;
		struct change change = change_in(study, row, study_case);

		change.weight = fabs(change.after - change.before);
		if (!may_be_real(study, row, study_case) || isnan(change.weight))
			continue;
		difference += change.after - change.before;
		if (largest && change.weight > largest->weight)
			*largest = change;
	}
	return difference;
}

const char *gp_study_changed_migrations(struct gp_study *study, uint32_t study_case)
{
	static const struct {
		const char *metric;
		enum gp_type type;
		const char *more, *less, *what;
	} parts[] = {
		{ "gpu_faults", GP_TYPE_COUNT, "more", "fewer", "groups of GPU page faults" },
		{ "to_gpu_bytes", GP_TYPE_BYTES, "more", "less", "migrated to the GPU" },
		{ "to_host_bytes", GP_TYPE_BYTES, "more", "less", "migrated to the host" },
		{ "between_gpus_bytes", GP_TYPE_BYTES, "more", "less", "migrated between GPUs" },
		{ "thrashing", GP_TYPE_COUNT, "more", "fewer", "cases of thrashing" },
	};
	struct change largest = { 0 };
	const char *text = NULL;

	for (size_t i = 0; i < GP_COUNT(parts); i++) {
		double difference =
			migration_change(study, study_case, parts[i].metric, text ? NULL : &largest);

		if (difference != 0)
			text = gp_study_text(study, "%s%s%s %s %s", text ?: "", text ? ", " : "",
					     gp_figure_text(study, parts[i].type, fabs(difference)),
					     difference > 0 ? parts[i].more : parts[i].less, parts[i].what);
	}
	return text ? gp_study_text(study, "%s; the allocation that differs most is %s", text, largest.name)
		    : NULL;
}

/* The row of a section whose wall time went furthest the way of the whole. */
static struct change largest_change(struct gp_study *study, const struct gp_schema *section,
				    uint32_t study_case, double difference_ns)
{
	struct change largest = { 0 };

	gp_each(row, &study->order) {
		const struct gp_study_row_key *key = &study->rows.items[*row].key;

		if (key->section != section || strcmp(key->metric->name, "wall_ns") != 0 ||
		    gp_study_change(study, *row, study_case) == GP_CHANGE_NONE)
			continue;
		struct change change = change_in(study, *row, study_case);

		change.weight = 100 * (change.after - change.before) / difference_ns;
		if (change.weight > largest.weight)
			largest = change;
	}
	return largest;
}

static const char *amount_of(struct gp_study *study, const struct change *change)
{
	return gp_figure_text(study, GP_TYPE_NS, fabs(change->after - change->before));
}

static const char *doubt_in(struct gp_study *study, const struct change *change, uint32_t study_case)
{
	return may_be_real(study, change->row, study_case) ? "" : " (within its own spread)";
}

const char *gp_study_changed_times(struct gp_study *study, uint32_t study_case, double difference_ns)
{
	static const struct gp_schema *const sections[] = { &gp_ranges, &gp_calls };
	struct change change = largest_change(study, &gp_phases, study_case, difference_ns);
	const char *text =
		change.weight < TELLING_PERCENT
			? "."
			: gp_study_text(study, ", with %s of difference in %s%s.", amount_of(study, &change),
					change.name, doubt_in(study, &change, study_case));

	for (size_t i = 0; i < GP_COUNT(sections); i++) {
		change = largest_change(study, sections[i], study_case, difference_ns);
		if (change.weight >= TELLING_PERCENT)
			text = gp_study_text(study, "%s The %s that changed most is %s, by %s%s.", text,
					     sections[i]->compared.section, NAME(change.name),
					     amount_of(study, &change), doubt_in(study, &change, study_case));
	}
	return text;
}
