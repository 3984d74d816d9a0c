/* Chrome's trace event JSON, for Perfetto. Events are printed one by one, as there may be millions. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/units.h"
#include "model/callers.h"
#include "render/formats/formats.h"
#include "render/selected.h"

/* Above the kernel's highest id, for tracks that are no thread and for ids that two hosts share. */
#define FIRST_SPARE_ID 5000000U
#define SITE_FRAMES 12
#define SAME_VALUE 1e-9 /* relative: the rounding in one reading that is spread over slices */

/* Slices on one track must nest, so each track keeps the ends of those that are still open. */
struct track {
	uint32_t tid;
	GP_VEC(uint64_t) open_ends_ns;
};

typedef GP_VEC(struct track) track_list;

struct thread_tracks {
	struct track calls;
	track_list ranges;
};

struct used_id {
	struct {
		uint32_t id;
		uint32_t is_process;
	} key;
};

struct trace {
	const struct gp_profile *profile;
	uint32_t *pids;
	struct thread_tracks *threads;
	GP_TABLE(struct used_id) used_ids;
	uint32_t next_spare_id;
	bool has_events;
	bool out_of_memory;
	FILE *out;
};

static uint32_t unique_id(struct trace *trace, uint32_t wanted, bool is_process)
{
	GP_KEY(&trace->used_ids) key = { wanted, is_process };

	if (wanted && wanted < FIRST_SPARE_ID && !gp_table_find(&trace->used_ids, &key) &&
	    gp_table_get(&trace->used_ids, &key))
		return wanted;
	return trace->next_spare_id++;
}

/* Takes over the event. */
static void put_event(struct trace *trace, json_t *event)
{
	/* Fifteen digits keep the nanoseconds for eleven days, without the noise of binary fractions. */
	char *text = event ? json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;

	if (text)
		fprintf(trace->out, "%s\n%s", trace->has_events ? "," : "", text);
	trace->has_events = true;
	trace->out_of_memory |= !text;
	free(text);
	json_decref(event);
}

static void put_metadata(struct trace *trace, const char *name, uint32_t pid, uint32_t tid, json_t *arguments)
{
	put_event(trace, json_pack("{ss ss sI sI so}", "ph", "M", "name", name, "pid", (json_int_t)pid, "tid",
				   (json_int_t)tid, "args", arguments));
}

static void name_track(struct trace *trace, uint32_t pid, uint32_t tid, const char *name, const char *suffix)
{
	put_metadata(trace, "thread_name", pid, tid, json_pack("{ss+}", "name", name ? name : "", suffix));
}

struct slice {
	const char *name;
	const char *category;
	uint32_t pid;
	uint32_t tid;
	uint64_t start_ns;
	uint64_t end_ns;
};

static void put_slice(struct trace *trace, const struct slice *slice, json_t *arguments)
{
	uint64_t length_ns = slice->end_ns > slice->start_ns ? slice->end_ns - slice->start_ns : 0;

	put_event(trace, json_pack("{ss ss ss sI sI sf sf so}", "ph", "X", "name", slice->name, "cat",
				   slice->category, "pid", (json_int_t)slice->pid, "tid",
				   (json_int_t)slice->tid, "ts", (double)slice->start_ns / 1e3, "dur",
				   (double)length_ns / 1e3, "args", arguments));
}

static void put_process(struct trace *trace, uint32_t index)
{
	const struct gp_profile_process *process = &trace->profile->processes.items[index];
	const char *host = trace->profile->runs.items[process->run].host;
	const char *command = process->command ? process->command : "";
	uint32_t pid = trace->pids[index] = unique_id(trace, process->pid, true);
	uint32_t tid = unique_id(trace, 0, false);
	json_t *name = process->rank == GP_NONE ? json_string(command)
						: json_sprintf("%s (rank %" PRIu32 " on %s)", command,
							       process->rank, host ? host : "?");

	put_metadata(trace, "process_name", pid, tid, json_pack("{so}", "name", name));
	name_track(trace, pid, tid, "phases", "");
	put_metadata(trace, "thread_sort_index", pid, tid, json_pack("{si}", "sort_index", -1));
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_interval *interval = &process->phases[phase];

		if (!gp_phase_is_drawn(trace->profile, process, phase))
			continue;
		put_slice(trace,
			  &(struct slice){ gp_phase_name(phase), "phase", pid, tid, interval->counted_from_ns,
					   interval->counted_to_ns },
			  json_pack("{sI sI}", "pid", (json_int_t)process->pid, "wall_ns",
				    (json_int_t)interval->wall_ns));
	}
}

/* The latest that a slice starting at start_ns may end on this track. */
static uint64_t room_until_ns(struct track *track, uint64_t start_ns)
{
	for (; track->open_ends_ns.count; track->open_ends_ns.count--) {
		uint64_t end_ns = track->open_ends_ns.items[track->open_ends_ns.count - 1];

		if (end_ns > start_ns)
			return end_ns;
	}
	return UINT64_MAX;
}

/* Slices that overlap without nesting need more than one track. NULL when memory has run out. */
static struct track *free_track(struct trace *trace, track_list *tracks, const struct slice *slice,
				const char *name, const char *suffix)
{
	gp_each(track, tracks)
		if (slice->end_ns <= room_until_ns(track, slice->start_ns))
			return track;

	struct track *track = gp_vec_push(tracks);

	if (track) {
		track->tid = unique_id(trace, 0, false);
		name_track(trace, slice->pid, track->tid, name, suffix);
	}
	return track;
}

static void free_tracks(track_list *tracks)
{
	gp_each(track, tracks)
		gp_vec_free(&track->open_ends_ns);
	gp_vec_free(tracks);
}

static struct track *calls_track(struct trace *trace, uint32_t index)
{
	const struct gp_profile_thread *thread = &trace->profile->threads.items[index];
	struct track *track = &trace->threads[index].calls;

	if (!track->tid) {
		track->tid = unique_id(trace, thread->tid, false);
		name_track(trace, trace->pids[thread->process], track->tid, thread->name, "");
	}
	return track;
}

static void put_nested(struct trace *trace, struct track *track, struct slice slice, json_t *arguments)
{
	uint64_t room_ns = track ? room_until_ns(track, slice.start_ns) : 0;
	uint64_t *end_ns = track ? gp_vec_push(&track->open_ends_ns) : NULL;

	if (!end_ns) {
		trace->out_of_memory = true;
		json_decref(arguments);
		return;
	}
	/* A thread's calls do nest. One that seems to outlast its caller does so by the clocks' rounding. */
	*end_ns = slice.end_ns = gp_min(slice.end_ns, room_ns);
	slice.tid = track->tid;
	put_slice(trace, &slice, arguments);
}

static json_t *callers_json(const struct gp_profile *profile, uint32_t site)
{
	json_t *callers = site == GP_NONE ? NULL : json_array();
	const char *labels[SITE_FRAMES];
	size_t count = gp_site_labels(profile, site, labels, SITE_FRAMES);

	for (size_t i = 0; i < count; i++)
		json_array_append_new(callers, json_string(labels[i]));
	return callers;
}

static void put_span(struct trace *trace, const struct gp_span *span)
{
	static const char *const categories[] = {
		[GP_SPAN_CALL] = "call", [GP_SPAN_IOCTL] = "ioctl", [GP_SPAN_RANGE] = "nvtx"
	};
	const struct gp_profile_thread *thread = &trace->profile->threads.items[span->thread];
	struct slice slice = { span->name, categories[span->kind], trace->pids[thread->process],
			       0,	   span->start_ns,	   span->end_ns };
	struct track *track = span->kind == GP_SPAN_RANGE
				      ? free_track(trace, &trace->threads[span->thread].ranges, &slice,
						   thread->name, " (NVTX)")
				      : calls_track(trace, span->thread);

	put_nested(trace, track, slice,
		   json_pack("{ss* so* so*}", "detail", span->detail, "failed",
			     span->failed ? json_true() : NULL, "callers",
			     callers_json(trace->profile, span->site)));
}

/* The call that a thread never left holds the ioctls that it finished, so it goes on the same track. */
static void put_unfinished(struct trace *trace, uint32_t index)
{
	const struct gp_profile_thread *thread = &trace->profile->threads.items[index];
	const char *name = thread->call ? thread->call : thread->request;
	uint32_t pid = trace->pids[thread->process];

	if (!thread->selected || !name || !pid)
		return;
	uint64_t seen_ns = thread->end_ns ? thread->end_ns : trace->profile->duration_ns;
	uint64_t start_ns = seen_ns > thread->inside_ns ? seen_ns - thread->inside_ns : 0;
	struct track *track = calls_track(trace, index);

	put_slice(
		trace,
		&(struct slice){ name, thread->call ? "call" : "ioctl", pid, track->tid, start_ns, seen_ns },
		json_pack("{sb ss*}", "unfinished", true, "ioctl", thread->request));
}

/* 0 for a process that is not selected. GP_NONE is the machine, which is named when it is first needed. */
static uint32_t pid_of(struct trace *trace, uint32_t process)
{
	uint32_t *pid = &trace->pids[process == GP_NONE ? trace->profile->processes.count : process];

	if (process == GP_NONE && !*pid) {
		*pid = unique_id(trace, 0, true);
		put_metadata(trace, "process_name", *pid, *pid, json_pack("{ss}", "name", "whole machine"));
	}
	return *pid;
}

static void put_value(struct trace *trace, json_t *name, uint32_t pid, uint64_t time_ns, const char *unit,
		      double value)
{
	put_event(trace, json_pack("{ss so sI sf s{sf}}", "ph", "C", "name", name, "pid", (json_int_t)pid,
				   "ts", (double)time_ns / 1e3, "args", unit, isfinite(value) ? value : 0));
}

static void put_counter(struct trace *trace, const struct gp_series_row *row, uint32_t bin, double value)
{
	const struct gp_event *event = &trace->profile->events.items[row->key.event];
	const char *unit = event->flags & GP_EVENT_GAUGE  ? "level"
			   : event->flags & GP_EVENT_TIME ? "percent"
							  : "per second";

	put_value(trace,
		  json_pack("s++", event->key.instance, *event->key.instance ? "/" : "", event->key.name),
		  pid_of(trace, row->key.process), bin * trace->profile->bin_ns, unit, value);
}

static double value_shown(const struct gp_profile *profile, const struct gp_series_row *row)
{
	uint16_t flags = profile->events.items[row->key.event].flags;
	uint64_t start_ns = row->key.bin * profile->bin_ns;
	uint64_t left_ns = profile->duration_ns > start_ns ? profile->duration_ns - start_ns : UINT64_MAX;
	double length_ns = (double)gp_min(left_ns, profile->bin_ns);

	return flags & GP_EVENT_GAUGE ? row->value
				      : row->value / length_ns * (flags & GP_EVENT_TIME ? 100 : 1e9);
}

/* A counter holds its value until the next one, so only changes are written. */
static void put_series_row(struct trace *trace, const struct gp_series_row *row)
{
	const struct gp_profile *profile = trace->profile;
	GP_KEY(&profile->series) neighbour = row->key;
	double value = value_shown(profile, row);

	neighbour.bin = row->key.bin - 1;

	const struct gp_series_row *before = gp_table_find(&profile->series, &neighbour);

	if (!before || fabs(value_shown(profile, before) - value) > value * SAME_VALUE)
		put_counter(trace, row, row->key.bin, value);
	neighbour.bin = row->key.bin + 1;
	if (!(profile->events.items[row->key.event].flags & GP_EVENT_GAUGE) &&
	    !gp_table_find(&profile->series, &neighbour))
		put_counter(trace, row, neighbour.bin, 0);
}

static void put_lane_values(struct trace *trace, const struct gp_lane *lane, uint32_t pid)
{
	const struct gp_lane_item *last = lane->items.items + lane->items.count - 1;

	gp_each(item, &lane->items) {
		put_value(trace, json_string(lane->key.name), pid, item->start_ns, lane->key.kind->unit,
			  item->value);
		if (item == last || item[1].start_ns > item->end_ns)
			put_value(trace, json_string(lane->key.name), pid, item->end_ns, lane->key.kind->unit,
				  0);
	}
}

static json_t *item_arguments(const struct gp_profile *profile, const struct gp_lane_kind *kind,
			      const struct gp_lane_item *item)
{
	bool is_joined = item->count > 1;

	return json_pack("{ss* ss* so* so* so*}", "detail", item->detail, "mark",
			 item->is_marked ? kind->mark : NULL, "callers",
			 callers_json(profile, item->has_stack ? item->stack : GP_NONE), "joined",
			 is_joined ? json_integer((json_int_t)item->count) : NULL, "wall_ns",
			 is_joined ? json_integer((json_int_t)item->covered_ns) : NULL);
}

static void put_lane_spans(struct trace *trace, const struct gp_lane *lane, uint32_t pid)
{
	const struct gp_lane_kind *kind = lane->key.kind;
	track_list tracks = { 0 };

	gp_each(item, &lane->items) {
		struct slice slice = {
			item->name ? item->name : kind->name, kind->name, pid, 0, item->start_ns, item->end_ns
		};

		put_nested(trace, free_track(trace, &tracks, &slice, lane->key.name, ""), slice,
			   item_arguments(trace->profile, kind, item));
	}
	free_tracks(&tracks);
}

static void put_trace(struct trace *trace)
{
	const struct gp_profile *profile = trace->profile;

	fprintf(trace->out,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":\"gpuprof " GP_VERSION
		"\",\"omitted_spans\":%" PRIu64 "},\"traceEvents\":[",
		profile->omitted_spans);
	for (uint32_t i = 0; i < profile->processes.count; i++)
		if (profile->processes.items[i].selected)
			put_process(trace, i);
	gp_each(span, &profile->spans)
		put_span(trace, span);
	for (uint32_t i = 0; i < profile->threads.count; i++)
		put_unfinished(trace, i);
	gp_each(row, &profile->series)
		if (row->key.thread == GP_NONE && pid_of(trace, row->key.process))
			put_series_row(trace, row);
	gp_each(lane, &profile->lanes.list)
		(lane->key.kind->unit ? put_lane_values : put_lane_spans)(
			trace, lane, pid_of(trace, (uint32_t)lane->key.process));
	fputs("\n]}\n", trace->out);
}

int gp_export_trace(const struct gp_profile *profile, FILE *out)
{
	if (!gp_measured(profile, GP_HAS_TIMES))
		return gp_fail(
			"a trace needs a recording, since profile text has no calls or phases in time; "
			"choose --format html, pprof, folded or csv");

	struct trace trace = {
		.profile = profile,
		.pids = calloc(profile->processes.count + 1, sizeof(*trace.pids)),
		.threads = calloc(profile->threads.count + 1, sizeof(*trace.threads)),
		.next_spare_id = FIRST_SPARE_ID,
		.out = out,
	};

	trace.out_of_memory = !trace.pids || !trace.threads;
	if (!trace.out_of_memory)
		put_trace(&trace);
	if (!trace.out_of_memory && profile->omitted_spans)
		gp_say("%s short calls, ioctls and ranges have no slice in the trace; 'gpuprof report' counts them",
		       gp_count_text(profile->omitted_spans).text);
	for (size_t i = 0; trace.threads && i < profile->threads.count; i++) {
		gp_vec_free(&trace.threads[i].calls.open_ends_ns);
		free_tracks(&trace.threads[i].ranges);
	}
	gp_table_free(&trace.used_ids);
	free(trace.threads);
	free(trace.pids);
	return trace.out_of_memory ? gp_fail_memory() : 0;
}
