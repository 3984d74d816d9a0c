/* pprof's profile.proto, compressed with gzip. Fields may come in any order, so each string, function and
 * module is written when a sample first needs it, and the profile is never held whole. */
#include <inttypes.h>
#include <zlib.h>

#include "base/message.h"
#include "model/waits.h"
#include "render/formats/formats.h"
#include "render/formats/protobuf.h"
#include "render/weights.h"

#define FLUSH_BYTES 65536
#define GZIP_WINDOW_BITS (15 + 16)

// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_COMMENT };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
// clang-format on

struct string_row {
	struct {
		const char *text;
	} key;
	bool is_mapped; /* as a module, whose mapping's id is the string's index */
};

struct pprof {
	const struct gp_summary *summary;
	const struct gp_profile *profile;
	struct gp_weights weights;
	struct gp_strings texts;
	GP_TABLE(struct string_row) strings;
	bool *has_location; /* for each function, the two labels, and each line */
	struct gp_protobuf top, sample, inner, part;
	z_stream gzip;
	FILE *out;
};

static void flush_top(struct pprof *pprof, int mode)
{
	uint8_t compressed[FLUSH_BYTES];

	pprof->gzip.next_in = pprof->top.bytes.items;
	pprof->gzip.avail_in = (uInt)pprof->top.bytes.count;
	do {
		pprof->gzip.next_out = compressed;
		pprof->gzip.avail_out = sizeof(compressed);
		deflate(&pprof->gzip, mode);
		fwrite(compressed, 1, sizeof(compressed) - pprof->gzip.avail_out, pprof->out);
	} while (!pprof->gzip.avail_out);
	pprof->top.bytes.count = 0;
}

static uint64_t string_index(struct pprof *pprof, const char *text)
{
	size_t known = pprof->strings.count;
	GP_KEY(&pprof->strings) key = { gp_strings_add(&pprof->texts, text) };
	struct string_row *row = key.text ? gp_table_get(&pprof->strings, &key) : NULL;

	if (!row) {
		pprof->top.out_of_memory = true;
		return 0;
	}
	if (pprof->strings.count > known)
		gp_protobuf_string(&pprof->top, PROFILE_STRING, key.text);
	return (uint64_t)(row - pprof->strings.items);
}

static uint64_t mapping_id(struct pprof *pprof, const char *module)
{
	uint64_t id = string_index(pprof, module);

	if (!id || pprof->strings.items[id].is_mapped)
		return id;
	pprof->strings.items[id].is_mapped = true;
	gp_protobuf_number(&pprof->inner, MAPPING_ID, id);
	gp_protobuf_number(&pprof->inner, MAPPING_FILE, id);
	/* Otherwise pprof looks for the binary, to name what is already named. */
	gp_protobuf_number(&pprof->inner, MAPPING_HAS_FUNCTIONS, true);
	gp_protobuf_nest(&pprof->top, PROFILE_MAPPING, &pprof->inner);
	return id;
}

static uint64_t location_id(struct pprof *pprof, size_t function, const char *name, const char *module,
			    const struct gp_code_line *line)
{
	uint64_t id = function + 1;

	if (pprof->has_location[function])
		return id;
	pprof->has_location[function] = true;

	uint64_t mapping = mapping_id(pprof, *module ? module : GP_NO_STACK_NAME);

	/* With no system name, pprof shows the name as it is and strips no brackets from it. */
	gp_protobuf_number(&pprof->inner, FUNCTION_ID, id);
	gp_protobuf_number(&pprof->inner, FUNCTION_NAME, string_index(pprof, name));
	if (line)
		gp_protobuf_number(&pprof->inner, FUNCTION_FILE, string_index(pprof, line->key.file));
	gp_protobuf_nest(&pprof->top, PROFILE_FUNCTION, &pprof->inner);

	gp_protobuf_number(&pprof->part, LINE_FUNCTION, id);
	if (line)
		gp_protobuf_number(&pprof->part, LINE_NUMBER, line->key.number);
	gp_protobuf_number(&pprof->inner, LOCATION_ID, id);
	gp_protobuf_number(&pprof->inner, LOCATION_MAPPING, mapping);
	gp_protobuf_nest(&pprof->inner, LOCATION_LINE, &pprof->part);
	gp_protobuf_nest(&pprof->top, PROFILE_LOCATION, &pprof->inner);
	return id;
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
	if (!text || !*text)
		return;
	gp_protobuf_number(&pprof->inner, LABEL_KEY, string_index(pprof, key));
	gp_protobuf_number(&pprof->inner, LABEL_TEXT, string_index(pprof, text));
	gp_protobuf_nest(&pprof->sample, SAMPLE_LABEL, &pprof->inner);
}

/* As text, which every reader can filter and group by. A numeric label of 0 would read as absent. */
static void put_number_label(struct pprof *pprof, const char *key, uint32_t number)
{
	char text[16];

	snprintf(text, sizeof(text), "%" PRIu32, number);
	put_label(pprof, key, text);
}

static void put_labels(struct pprof *pprof, const struct gp_sample_key *key)
{
	const struct gp_profile *profile = pprof->profile;
	const struct gp_activities *rules = &pprof->summary->rules;

	put_label(pprof, "phase", gp_phase_name(key->phase));
	if (key->stack != GP_NONE && rules->of_stack)
		put_label(pprof, "activity", rules->names.items[rules->of_stack[key->stack].activity]);
	if (key->thread == GP_NONE)
		return;
	const struct gp_profile_thread *thread = &profile->threads.items[key->thread];
	const struct gp_profile_process *process = &profile->processes.items[thread->process];

	put_label(pprof, "thread", thread->name);
	put_label(pprof, "process", process->command);
	put_label(pprof, "host", profile->runs.items[process->run].host);
	if (thread->tid)
		put_number_label(pprof, "tid", thread->tid);
	if (process->pid)
		put_number_label(pprof, "pid", process->pid);
	if (process->rank != GP_NONE)
		put_number_label(pprof, "rank", process->rank);
}

static void finish_sample(struct pprof *pprof, uint64_t count, double weight)
{
	if (gp_measured(pprof->profile, GP_HAS_COUNTS))
		gp_protobuf_varint(&pprof->inner, count);
	gp_protobuf_varint(&pprof->inner, gp_weights_value(&pprof->weights, weight));
	gp_protobuf_nest(&pprof->sample, SAMPLE_VALUES, &pprof->inner);
	gp_protobuf_nest(&pprof->top, PROFILE_SAMPLE, &pprof->sample);
	if (pprof->top.bytes.count >= FLUSH_BYTES)
		flush_top(pprof, Z_NO_FLUSH);
}

static void put_sample(struct pprof *pprof, const struct gp_sample_row *row, struct gp_protobuf *locations)
{
	const struct gp_profile *profile = pprof->profile;

	if (row->key.stack == GP_NONE)
		gp_protobuf_varint(locations,
				   location_id(pprof, profile->functions.count, GP_NO_STACK_NAME, "", NULL));
	for (uint32_t frame = row->key.stack; frame != GP_NONE;
	     frame = profile->frames.items[frame].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, frame);
		const struct gp_frame *at = &profile->frames.items[frame];
		const struct gp_code_line *line = gp_frame_line(profile, frame);

		gp_protobuf_varint(locations, location_id(pprof,
							  line ? profile->functions.count + 2 + at->key.line
							       : at->key.function,
							  function->key.name, function->key.module, line));
	}
	gp_protobuf_nest(&pprof->sample, SAMPLE_LOCATIONS, locations);
	put_labels(pprof, &row->key);
	finish_sample(pprof, row->count, row->weight);
}

static void put_value_type(struct pprof *pprof, unsigned field, const char *type, const char *unit)
{
	gp_protobuf_number(&pprof->inner, VALUE_TYPE, string_index(pprof, type));
	gp_protobuf_number(&pprof->inner, VALUE_UNIT, string_index(pprof, unit));
	gp_protobuf_nest(&pprof->top, field, &pprof->inner);
}

/* samples/count and cpu/nanoseconds are the pair by which Pyroscope and Parca know a CPU profile. */
static void put_header(struct pprof *pprof)
{
	const struct gp_profile *profile = pprof->profile;
	const struct gp_weights *weights = &pprof->weights;
	const char *event = weights->event ? weights->event->key.name : "";
	const char *type = weights->is_share  ? "share"
			   : weights->is_time ? (strcmp(event, GP_WALL_EVENT) != 0 ? "cpu" : "wall")
			   : *event && strcmp(event, "samples") != 0 ? event
								     : "events";
	const char *unit = weights->is_share ? "ppb" : weights->is_time ? "nanoseconds" : "count";

	string_index(pprof, "");
	if (gp_measured(profile, GP_HAS_COUNTS))
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, type, unit);
	put_value_type(pprof, PROFILE_PERIOD_TYPE, type, unit);
	gp_protobuf_number(&pprof->top, PROFILE_PERIOD, gp_weights_value(weights, weights->sample_weight));
	gp_protobuf_number(&pprof->top, PROFILE_DURATION, profile->duration_ns);
	gp_each(note, &profile->notes)
		gp_protobuf_number(&pprof->top, PROFILE_COMMENT, string_index(pprof, note->key.message));
	/* pprof takes the first mapping for the program. */
	gp_each(process, &profile->processes)
		if (process->selected && process->command && mapping_id(pprof, process->command))
			break;
}

static void put_profile(struct pprof *pprof, const gp_sample_table *samples)
{
	const struct gp_weights *weights = &pprof->weights;
	struct gp_protobuf locations = { 0 };

	put_header(pprof);
	gp_each(row, samples)
		if (gp_sample_is_selected(pprof->profile, row))
			put_sample(pprof, row, &locations);
	if (gp_weights_value(weights, weights->unlisted)) {
		double count = weights->sample_weight > 0 ? weights->unlisted / weights->sample_weight : 0;

		gp_protobuf_varint(&locations, location_id(pprof, pprof->profile->functions.count + 1,
							   GP_UNLISTED_NAME, "", NULL));
		gp_protobuf_nest(&pprof->sample, SAMPLE_LOCATIONS, &locations);
		finish_sample(pprof, gp_weights_value(&(struct gp_weights){ .scale = 1 }, count),
			      weights->unlisted);
	}
	flush_top(pprof, Z_FINISH);
	gp_vec_free(&locations.bytes);
}

int gp_export_pprof(const struct gp_summary *summary, const gp_sample_table *samples, FILE *out)
{
	struct pprof pprof = {
		.summary = summary,
		.profile = summary->profile,
		.weights = gp_weights_of(summary->profile, samples),
		.has_location = calloc(summary->profile->functions.count + 2 + summary->profile->lines.count,
				       sizeof(bool)),
		.out = out,
	};
	bool started = pprof.has_location && deflateInit2(&pprof.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
							  GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) == Z_OK;

	if (started) {
		put_profile(&pprof, samples);
		deflateEnd(&pprof.gzip);
	}
	gp_vec_free(&pprof.top.bytes);
	gp_vec_free(&pprof.sample.bytes);
	gp_vec_free(&pprof.inner.bytes);
	gp_vec_free(&pprof.part.bytes);
	gp_table_free(&pprof.strings);
	gp_strings_free(&pprof.texts);
	free(pprof.has_location);
	return started && !pprof.top.out_of_memory ? 0 : gp_fail_memory();
}
