/* A caller is at least as wide as its callees and comes before them, so the widest frames form a tree. */
#include <math.h>

#include "render/html/data.h"
#include "render/html/page.h"
#include "render/largest.h"
#include "render/weights.h"

/* Widths are whole numbers, of which a tree has this many. */
#define TREE_WIDTH 10000000

/* A tree's frames are one flat list, with these numbers for each. */
enum frame_field {
	FIELD_CALLER, /* -1 at the root */
	FIELD_FUNCTION,
	FIELD_TOTAL,
	FIELD_SELF,
	FIELD_SAMPLES,
	FIELD_COUNT
};

struct frame_sums {
	double total;
	double self;
	uint64_t samples;
	json_int_t place; /* in the list */
};

struct flames {
	const struct gp_profile *profile;
	size_t frame_limit;
	bool leaders_only;
	json_t *functions;
	json_t *trees;
	size_t *function_places; /* of each function and then each line: plus 1, or 0 */
	struct frame_sums *sums; /* one for each frame, then the root's */
	double *widths;
};

static int append_frame(json_t *list, const json_int_t fields[FIELD_COUNT])
{
	for (int i = 0; i < FIELD_COUNT; i++)
		if (json_array_append_new(list, json_integer(fields[i])))
			return -1;
	return 0;
}

static struct frame_sums *sums_of(const struct flames *flames, uint32_t frame)
{
	return &flames->sums[frame == GP_NONE ? flames->profile->frames.count : frame];
}

static void sum_frames(struct flames *flames, const gp_sample_table *samples, unsigned phases)
{
	const struct gp_profile *profile = flames->profile;

	memset(flames->sums, 0, (profile->frames.count + 1) * sizeof(*flames->sums));
	gp_each(row, samples) {
		if ((samples != &profile->wall_samples && !gp_sample_is_selected(profile, row)) ||
		    !(phases & 1U << row->key.phase) ||
		    (flames->leaders_only && !profile->threads.items[row->key.thread].leads))
			continue;
		struct frame_sums *sums = sums_of(
			flames,
			row->key.stack == GP_NONE ? GP_NONE : profile->frames.items[row->key.stack].drawn);

		sums->self += row->weight;
		sums->total += row->weight;
		sums->samples += row->count;
	}
	for (size_t i = profile->frames.count; i--;) {
		struct frame_sums *caller = sums_of(flames, profile->frames.items[i].key.caller);

		caller->total += flames->sums[i].total;
		caller->samples += flames->sums[i].samples;
		flames->widths[i] = flames->sums[i].total > 0 ? flames->sums[i].total : -1;
	}
}

static int list_frame(struct flames *flames, json_t *list, uint32_t index, double scale)
{
	const struct gp_frame *frame = &flames->profile->frames.items[index];
	const struct gp_function *function = gp_frame_function(flames->profile, index);
	const struct gp_code_line *line = gp_frame_line(flames->profile, index);
	size_t *place = &flames->function_places[line ? flames->profile->functions.count + frame->key.line
						      : frame->key.function];
	struct frame_sums *sums = &flames->sums[index];

	if (!*place) {
		if (json_array_append_new(flames->functions,
					  json_pack("[sss s* s*]", function->key.name, function->key.module,
						    gp_code_kind_name(function->kind),
						    function->key.script ? function->file ?: "" : NULL,
						    line ? line->place : NULL)))
			return -1;
		*place = json_array_size(flames->functions);
	}
	sums->place = (json_int_t)(json_array_size(list) / FIELD_COUNT);
	return append_frame(list, (json_int_t[]){ sums_of(flames, frame->key.caller)->place,
						  (json_int_t)*place - 1, llround(sums->total * scale),
						  llround(sums->self * scale), (json_int_t)sums->samples });
}

static int add_tree(struct flames *flames, const char *name, const gp_sample_table *samples, unsigned phases)
{
	size_t frame_count = flames->profile->frames.count;
	struct frame_sums *root = sums_of(flames, GP_NONE);
	double whole = gp_profile_whole_weight(flames->profile);

	sum_frames(flames, samples, phases);
	if (!(root->total > 0) || !isfinite(root->total))
		return 0;

	ptrdiff_t omitted = gp_keep_largest(flames->widths, frame_count, flames->frame_limit);
	double scale = TREE_WIDTH / root->total;
	json_t *list = json_array();
	int err = omitted < 0;

	root->place = -1;
	for (uint32_t i = 0; !err && i < frame_count; i++)
		if (flames->widths[i] >= 0)
			err = list_frame(flames, list, i, scale);
	err |= json_array_append_new(flames->trees,
				     json_pack("{ss sf sf sI sI sI so}", "name", name, "weight", root->total,
					       "percent", whole > 0 ? root->total / whole * 100 : 0,
					       "samples", (json_int_t)root->samples, "self",
					       (json_int_t)llround(root->self * scale), "omitted",
					       (json_int_t)omitted, "frames", list));
	return err;
}

json_t *gp_html_flames(const struct gp_profile *profile, size_t frame_limit)
{
	struct gp_weights weights = gp_weights_of(profile, &profile->samples);
	struct flames flames = {
		.profile = profile,
		.frame_limit = frame_limit,
		.functions = json_array(),
		.trees = json_array(),
		.function_places = calloc(profile->functions.count + profile->lines.count + 1,
					  sizeof(*flames.function_places)),
		.sums = calloc(profile->frames.count + 1, sizeof(*flames.sums)),
		.widths = calloc(profile->frames.count + 1, sizeof(*flames.widths)),
	};
	int err = !flames.function_places || !flames.sums || !flames.widths ||
		  add_tree(&flames, "all", &profile->samples, ~0U);

	for (enum gp_phase phase = 0; !err && phase < GP_PHASE_COUNT; phase++)
		err = add_tree(&flames, gp_phase_name(phase), &profile->samples, 1U << phase);
	err = err || add_tree(&flames, "driver threads", &profile->driver_samples, ~0U);
	flames.leaders_only = true;
	err = err || add_tree(&flames, "wall time", &profile->wall_samples, ~0U);
	flames.leaders_only = false;
	if (profile->threads.count > 1)
		err = err || add_tree(&flames, "wall time, all threads", &profile->wall_samples, ~0U);

	json_t *result = err ? NULL
			     : json_pack("{si ss? sb sb sb sO sO}", "width", TREE_WIDTH, "event",
					 weights.event ? weights.event->key.name : NULL, "is_time",
					 weights.is_time, "has_counts", gp_measured(profile, GP_HAS_COUNTS),
					 "has_bare_rows", gp_measured(profile, GP_HAS_BARE_ROWS), "functions",
					 flames.functions, "trees", flames.trees);

	json_decref(flames.functions);
	json_decref(flames.trees);
	free(flames.function_places);
	free(flames.sums);
	free(flames.widths);
	return result;
}

struct thinning {
	const json_t *old_functions;
	json_t *functions;
	size_t *function_places; /* each plus 1, or 0 */
	size_t frame_limit;
};

static json_int_t field_of(const json_t *list, size_t frame, enum frame_field field)
{
	return json_integer_value(json_array_get(list, frame * FIELD_COUNT + field));
}

static int copy_frame(struct thinning *thinning, json_t *list, const json_t *old_list, size_t frame,
		      json_int_t *places)
{
	json_int_t fields[FIELD_COUNT];

	for (enum frame_field field = 0; field < FIELD_COUNT; field++)
		fields[field] = field_of(old_list, frame, field);

	size_t *place = &thinning->function_places[fields[FIELD_FUNCTION]];

	if (!*place) {
		if (json_array_append(thinning->functions,
				      json_array_get(thinning->old_functions, fields[FIELD_FUNCTION])))
			return -1;
		*place = json_array_size(thinning->functions);
	}
	places[frame] = (json_int_t)(json_array_size(list) / FIELD_COUNT);
	fields[FIELD_FUNCTION] = (json_int_t)*place - 1;
	fields[FIELD_CALLER] = fields[FIELD_CALLER] < 0 ? -1 : places[fields[FIELD_CALLER]];
	return append_frame(list, fields);
}

static int thin_tree(struct thinning *thinning, json_t *tree)
{
	const json_t *old_list = json_object_get(tree, "frames");
	size_t count = json_array_size(old_list) / FIELD_COUNT;
	double *widths = calloc(count + 1, sizeof(*widths));
	json_int_t *places = calloc(count + 1, sizeof(*places));
	json_t *list = json_array();

	for (size_t i = 0; widths && i < count; i++)
		widths[i] = (double)field_of(old_list, i, FIELD_TOTAL);

	ptrdiff_t omitted = widths && places ? gp_keep_largest(widths, count, thinning->frame_limit) : -1;
	int err = omitted < 0;

	for (size_t i = 0; !err && i < count; i++)
		if (widths[i] >= 0)
			err = copy_frame(thinning, list, old_list, i, places);
	omitted += json_integer_value(json_object_get(tree, "omitted"));
	err |= json_object_set_new(tree, "omitted", json_integer(omitted));
	err |= json_object_set_new(tree, "frames", list);
	free(places);
	free(widths);
	return err;
}

static json_t *thinned(const json_t *flames, size_t frame_limit)
{
	const json_t *functions = json_object_get(flames, "functions");
	json_t *result = json_deep_copy(flames);
	json_t *trees = json_object_get(result, "trees");
	struct thinning thinning = {
		.old_functions = functions,
		.functions = json_array(),
		.function_places = calloc(json_array_size(functions) + 1, sizeof(size_t)),
		.frame_limit = frame_limit,
	};
	int err = !thinning.function_places;

	for (size_t i = 0; !err && i < json_array_size(trees); i++)
		err = thin_tree(&thinning, json_array_get(trees, i));
	err |= json_object_set_new(result, "functions", thinning.functions);
	free(thinning.function_places);
	if (!err)
		return result;
	json_decref(result);
	return NULL;
}

json_t *gp_html_flames_fitted(const json_t *flames, size_t size_bytes)
{
	json_t *fitted = json_deep_copy(flames);
	size_t frame_limit = 0, index;
	json_t *tree;

	json_array_foreach(json_object_get(flames, "trees"), index, tree) {
		size_t count = json_array_size(json_object_get(tree, "frames")) / FIELD_COUNT;

		frame_limit = count > frame_limit ? count : frame_limit;
	}
	for (size_t used_bytes; frame_limit && (used_bytes = gp_page_size_bytes(fitted)) > size_bytes;) {
		json_t *fuller = fitted;

		/* Bytes are roughly in proportion to frames. */
		frame_limit = (size_t)((double)frame_limit * 0.95 * (double)size_bytes / (double)used_bytes);
		fitted = thinned(fuller, frame_limit);
		json_decref(fuller);
	}
	return fitted;
}
