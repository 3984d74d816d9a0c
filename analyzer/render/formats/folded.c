/* Folded stacks: one line for each, root first, as flame graph tools read them. */
#include <inttypes.h>
#include <math.h>

#include "base/message.h"
#include "render/formats/formats.h"
#include "render/weights.h"

/* Lines hold no modules, so frames that differ only in theirs become one path. */
struct path {
	struct {
		const char *name;
		uint64_t caller; /* a path, or GP_NONE */
	} key;
	double weight;
	uint64_t count;
};

typedef GP_TABLE(struct path) path_table;

static int gather_paths(path_table *paths, const struct gp_profile *profile, const gp_sample_table *samples)
{
	uint32_t *path_of_frame = calloc(profile->frames.count + 1, sizeof(*path_of_frame));
	int err = path_of_frame ? 0 : -ENOMEM;

	for (uint32_t i = 0; !err && i < profile->frames.count; i++) {
		uint32_t caller = profile->frames.items[i].key.caller;
		GP_KEY(paths)
		key = { gp_frame_label(profile, i), caller == GP_NONE ? GP_NONE : path_of_frame[caller] };
		struct path *path = gp_table_get(paths, &key);

		if (path)
			path_of_frame[i] = (uint32_t)(path - paths->items);
		else
			err = -ENOMEM;
	}
	for (size_t i = 0; !err && i < samples->count; i++) {
		const struct gp_sample_row *row = &samples->items[i];
		GP_KEY(paths) no_stack = { GP_NO_STACK_NAME, GP_NONE };

		if (!gp_sample_is_selected(profile, row))
			continue;
		struct path *path = row->key.stack == GP_NONE ? gp_table_get(paths, &no_stack)
							      : &paths->items[path_of_frame[row->key.stack]];

		if (path) {
			path->weight += row->weight;
			path->count += row->count;
		} else {
			err = -ENOMEM;
		}
	}
	free(path_of_frame);
	return err;
}

/* The format has no escapes, and a semicolon would split the frame in two. */
static void put_name(const char *name, FILE *out)
{
	if (!*name)
		name = GP_NO_STACK_NAME;
	for (; *name; name++)
		putc_unlocked(*name == ';' ? ':' : *name, out);
}

static void put_line(const path_table *paths, const struct path *path, uint64_t value, const char **names,
		     FILE *out)
{
	size_t depth = 0;

	for (; path && depth < GP_MAX_STACK_DEPTH; depth++) {
		names[depth] = path->key.name;
		path = path->key.caller == GP_NONE ? NULL : &paths->items[path->key.caller];
	}
	while (depth--) {
		put_name(names[depth], out);
		putc_unlocked(depth ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", value);
}

static void put_lines(const path_table *paths, const struct gp_weights *weights, const char **names,
		      FILE *out)
{
	gp_each(path, paths) {
		uint64_t value = weights->is_uniform ? path->count : gp_weights_value(weights, path->weight);

		if (value)
			put_line(paths, path, value, names, out);
	}
	struct gp_weights counting = { .scale = weights->sample_weight > 0 ? 1 / weights->sample_weight : 1 };
	uint64_t unlisted = gp_weights_value(weights->is_uniform ? &counting : weights, weights->unlisted);

	if (unlisted)
		fprintf(out, GP_UNLISTED_NAME " %" PRIu64 "\n", unlisted);
}

int gp_export_folded(const struct gp_profile *profile, const gp_sample_table *samples, FILE *out)
{
	struct gp_weights weights = gp_weights_of(profile, samples);
	const char **names = calloc(GP_MAX_STACK_DEPTH, sizeof(*names));
	path_table paths = { 0 };
	int err = names ? gather_paths(&paths, profile, samples) : -ENOMEM;

	if (!err)
		put_lines(&paths, &weights, names, out);
	if (!err && !weights.is_uniform && weights.event)
		gp_say("each line ends in %s, since counts of samples would not give the report's shares",
		       weights.is_share	 ? "billionths of the whole"
		       : weights.is_time ? "nanoseconds"
					 : "a number of events");
	gp_table_free(&paths);
	free(names);
	return err ? gp_fail_memory() : 0;
}
