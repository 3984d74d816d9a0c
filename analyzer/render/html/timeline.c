#include <math.h>

#include "model/callers.h"
#include "render/html/data.h"
#include "render/largest.h"
#include "render/selected.h"
#include "tables/json_values.h"

#define SITE_FRAMES 16

struct listed_name {
	struct {
		const char *text;
	} key;
};

struct listed_site {
	struct {
		uint32_t stack;
	} key;
};

/* Each array of sizes says how much an item deserves its place, and is negative for one without. */
struct timeline {
	const struct gp_profile *profile;
	size_t bin_count;
	double *process_sizes;
	double *thread_sizes;
	double *span_sizes;
	double *event_sizes;
	json_t **processes; /* borrowed from the result, as are the threads */
	json_t **threads;
	GP_TABLE(struct listed_name) names;
	GP_TABLE(struct listed_site) sites;
	bool failed;
};

static void append(struct timeline *timeline, json_t *list, json_t *item)
{
	timeline->failed |= json_array_append_new(list, item) != 0;
}

static json_int_t name_place(struct timeline *timeline, const char *text)
{
	struct listed_name *name =
		text ? gp_table_get(&timeline->names, &(GP_KEY(&timeline->names)){ text }) : NULL;

	timeline->failed |= text && !name;
	return name ? name - timeline->names.items : -1;
}

static json_int_t site_place(struct timeline *timeline, uint32_t stack)
{
	struct listed_site *site =
		stack == GP_NONE ? NULL
				 : gp_table_get(&timeline->sites, &(GP_KEY(&timeline->sites)){ stack });

	timeline->failed |= stack != GP_NONE && !site;
	return site ? site - timeline->sites.items : -1;
}

static json_int_t keep(struct timeline *timeline, double *sizes, size_t count, size_t limit)
{
	ptrdiff_t dropped = gp_keep_largest(sizes, count, limit);

	timeline->failed |= dropped < 0;
	return dropped;
}

/* Those that used CUDA come first, then the longest lived. */
static json_int_t choose_processes(struct timeline *timeline, size_t limit)
{
	const struct gp_profile *profile = timeline->profile;

	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct gp_profile_process *process = &profile->processes.items[i];
		double size = process->used_cuda ? (double)profile->duration_ns : 0;

		for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
			size += (double)process->phases[phase].wall_ns;
		timeline->process_sizes[i] = process->selected ? size : -1;
	}
	return keep(timeline, timeline->process_sizes, profile->processes.count, limit);
}

/* The busiest, in calls and on a CPU, and before them any that never left a call. */
static json_int_t choose_threads(struct timeline *timeline, size_t limit)
{
	const struct gp_profile *profile = timeline->profile;
	double *sizes = timeline->thread_sizes;

	gp_each(span, &profile->spans)
		sizes[span->thread] += (double)(span->end_ns - span->start_ns);
	gp_each(row, &profile->samples)
		if (row->key.thread != GP_NONE)
			sizes[row->key.thread] += row->weight;
	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct gp_profile_thread *thread = &profile->threads.items[i];

		if (!thread->selected || timeline->process_sizes[thread->process] < 0)
			sizes[i] = -1;
		else if (thread->call || thread->request)
			sizes[i] += (double)profile->duration_ns;
	}
	return keep(timeline, sizes, profile->threads.count, limit);
}

static json_t *process_json(struct timeline *timeline, const struct gp_profile_process *process)
{
	const struct gp_profile *profile = timeline->profile;
	json_t *phases = json_array();

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_interval *interval = &process->phases[phase];

		if (gp_phase_is_drawn(profile, process, phase))
			append(timeline, phases,
			       json_pack("[sIII]", gp_phase_name(phase),
					 (json_int_t)interval->counted_from_ns,
					 (json_int_t)interval->counted_to_ns, (json_int_t)interval->wall_ns));
	}
	return json_pack("{sI ss? so* ss? sb sb so s[] s[]}", "pid", (json_int_t)process->pid, "command",
			 process->command, "rank",
			 process->rank == GP_NONE ? NULL : json_integer(process->rank), "host",
			 profile->runs.items[process->run].host, "used_cuda", process->used_cuda, "launcher",
			 process->is_launcher, "phases", phases, "threads", "lanes");
}

static json_t *thread_json(const struct gp_profile_thread *thread)
{
	json_t *inside = thread->call || thread->request
				 ? json_pack("{ss? ss? sI}", "call", thread->call, "ioctl", thread->request,
					     "ns", (json_int_t)thread->inside_ns)
				 : NULL;

	return json_pack("{sI ss? sI sI so* s[] s[]}", "tid", (json_int_t)thread->tid, "name", thread->name,
			 "start_ns", (json_int_t)thread->start_ns, "end_ns", (json_int_t)thread->end_ns,
			 "inside", inside, "spans", "busy");
}

static json_t *list_processes(struct timeline *timeline)
{
	const struct gp_profile *profile = timeline->profile;
	json_t *list = json_array();

	for (size_t i = 0; !timeline->failed && i < profile->processes.count; i++) {
		if (timeline->process_sizes[i] < 0)
			continue;
		timeline->processes[i] = process_json(timeline, &profile->processes.items[i]);
		append(timeline, list, timeline->processes[i]);
	}
	for (size_t i = 0; !timeline->failed && i < profile->threads.count; i++) {
		const struct gp_profile_thread *thread = &profile->threads.items[i];

		if (timeline->thread_sizes[i] < 0)
			continue;
		timeline->threads[i] = thread_json(thread);
		append(timeline, json_object_get(timeline->processes[thread->process], "threads"),
		       timeline->threads[i]);
	}
	return list;
}

/* Returns how many were left out. */
static json_int_t add_spans(struct timeline *timeline, size_t limit)
{
	const struct gp_profile *profile = timeline->profile;
	json_int_t omitted = (json_int_t)profile->omitted_spans + (json_int_t)profile->spans.count;

	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct gp_span *span = &profile->spans.items[i];

		timeline->span_sizes[i] =
			timeline->threads[span->thread] ? (double)(span->end_ns - span->start_ns) : -1;
	}
	keep(timeline, timeline->span_sizes, profile->spans.count, limit);
	for (size_t i = 0; !timeline->failed && i < profile->spans.count; i++) {
		const struct gp_span *span = &profile->spans.items[i];

		if (timeline->span_sizes[i] < 0)
			continue;
		omitted--;
		append(timeline, json_object_get(timeline->threads[span->thread], "spans"),
		       json_pack("[IIiIIIi]", (json_int_t)span->start_ns,
				 (json_int_t)(span->end_ns - span->start_ns), (int)span->kind,
				 name_place(timeline, span->name), name_place(timeline, span->detail),
				 site_place(timeline, span->site), (int)span->failed));
	}
	return omitted;
}

static json_t *lane_json(struct timeline *timeline, const struct gp_lane *lane, size_t limit)
{
	const struct gp_lane_kind *kind = lane->key.kind;
	gp_lane_items items = { 0 };
	json_t *list = gp_vec_extend(&items, lane->items.count) ? json_array() : NULL;

	if (!list)
		return NULL;
	memcpy(items.items, lane->items.items, items.count * sizeof(*items.items));
	gp_lane_items_fit(&items, limit);
	gp_each(item, &items)
		append(timeline, list,
		       json_pack("[IIoIIIiII]", (json_int_t)item->start_ns,
				 (json_int_t)(item->end_ns - item->start_ns),
				 gp_json_number_if(true, item->value), name_place(timeline, item->name),
				 name_place(timeline, item->detail),
				 site_place(timeline, item->has_stack ? item->stack : GP_NONE),
				 (int)item->is_marked, (json_int_t)item->count,
				 (json_int_t)item->covered_ns));
	gp_vec_free(&items);
	return json_pack("{ss ss ss? ss? sf so}", "name", lane->key.name, "kind", kind->name, "mark",
			 kind->mark, "unit", kind->unit, "full", kind->full, "items", list);
}

/* Each goes to its process, or to the machine's list. Returns how many were left out. */
static json_int_t add_lanes(struct timeline *timeline, json_t *of_machine,
			    const struct gp_timeline_limits *limits)
{
	const struct gp_lanes *lanes = &timeline->profile->lanes;
	size_t share = gp_lanes_share(lanes, limits->spans), count = 0;

	gp_each(lane, &lanes->list) {
		json_t *list = lane->key.process == GP_NONE
				       ? of_machine
				       : json_object_get(timeline->processes[lane->key.process], "lanes");

		if (list && count < limits->threads) {
			append(timeline, list, lane_json(timeline, lane, share));
			count++;
		}
	}
	return (json_int_t)(lanes->list.count - count);
}

/* For each thread, pairs of a bin and the weight of its samples there. */
static void add_busy_bins(struct timeline *timeline)
{
	const struct gp_profile *profile = timeline->profile;

	gp_each(row, &profile->series) {
		if (timeline->failed || row->key.thread == GP_NONE || !timeline->threads[row->key.thread] ||
		    !profile->events.items[row->key.event].selected)
			continue;
		json_t *busy = json_object_get(timeline->threads[row->key.thread], "busy");

		append(timeline, busy, json_integer(row->key.bin));
		append(timeline, busy, json_integer(llround(row->value)));
	}
}

/* Fills a sum for each bin, NAN where nothing was recorded. Only the rows of samples have a thread. */
static bool sum_bins(const struct timeline *timeline, size_t event, bool of_samples, double *sums)
{
	bool has_rows = false;

	for (size_t bin = 0; bin < timeline->bin_count; bin++)
		sums[bin] = of_samples ? 0 : NAN;
	gp_each(row, &timeline->profile->series) {
		if (row->key.event != event || (row->key.thread != GP_NONE) != of_samples)
			continue;
		sums[row->key.bin] = row->value + (isnan(sums[row->key.bin]) ? 0 : sums[row->key.bin]);
		has_rows = true;
	}
	return has_rows;
}

/* An event may be both sampled and counted. Its samples are the finer in time. */
static json_t *counter_json(struct timeline *timeline, size_t index, double *sums)
{
	const struct gp_event *event = &timeline->profile->events.items[index];
	bool is_sampled = sum_bins(timeline, index, true, sums);
	json_t *values = json_array();

	if (!is_sampled)
		sum_bins(timeline, index, false, sums);
	for (size_t bin = 0; bin < timeline->bin_count; bin++)
		append(timeline, values, isfinite(sums[bin]) ? json_real(sums[bin]) : json_null());
	return json_pack("{ss ss ss? sb sb sb sb so}", "name", event->key.name, "instance",
			 event->key.instance, "unit", event->unit, "is_time",
			 !!(event->flags & GP_EVENT_TIME), "is_gauge", !!(event->flags & GP_EVENT_GAUGE),
			 "is_machine", !!(event->flags & GP_EVENT_MACHINE), "is_sampled", is_sampled,
			 "values", values);
}

static json_t *list_counters(struct timeline *timeline)
{
	double *sums = calloc(timeline->bin_count + 1, sizeof(*sums));
	json_t *list = sums ? json_array() : NULL;

	for (size_t event = 0; list && event < timeline->profile->events.count; event++)
		if (timeline->event_sizes[event] >= 0)
			append(timeline, list, counter_json(timeline, event, sums));
	free(sums);
	return list;
}

static json_int_t choose_counters(struct timeline *timeline, size_t limit)
{
	const struct gp_profile *profile = timeline->profile;

	for (size_t i = 0; i < profile->events.count; i++)
		timeline->event_sizes[i] = -1;
	gp_each(row, &profile->series) {
		timeline->event_sizes[row->key.event] = 0;
		if (row->key.bin >= timeline->bin_count)
			timeline->bin_count = (size_t)row->key.bin + 1;
	}
	return keep(timeline, timeline->event_sizes, profile->events.count, limit);
}

static json_t *list_sites(struct timeline *timeline)
{
	const struct gp_profile *profile = timeline->profile;
	json_t *list = json_array();

	gp_each(site, &timeline->sites) {
		json_t *callers = json_array();
		const char *labels[SITE_FRAMES];
		size_t count = gp_site_labels(profile, site->key.stack, labels, SITE_FRAMES);

		for (size_t i = 0; i < count; i++)
			append(timeline, callers, json_integer(name_place(timeline, labels[i])));
		append(timeline, list, callers);
	}
	return list;
}

static json_t *list_names(struct timeline *timeline)
{
	json_t *list = json_array();

	gp_each(name, &timeline->names)
		append(timeline, list, json_string(name->key.text));
	return list;
}

static json_t *timeline_json(struct timeline *timeline, const struct gp_timeline_limits *limits)
{
	json_int_t omitted_processes = choose_processes(timeline, limits->processes);
	json_int_t omitted_threads = choose_threads(timeline, limits->threads);
	json_int_t omitted_counters = choose_counters(timeline, limits->counters);
	json_t *processes = list_processes(timeline);
	json_int_t omitted_spans = add_spans(timeline, limits->spans);
	json_t *lanes = json_array();
	json_int_t omitted_lanes = add_lanes(timeline, lanes, limits);
	json_t *counters = list_counters(timeline);
	json_t *sites = list_sites(timeline);
	json_t *names = list_names(timeline);

	add_busy_bins(timeline);
	return json_pack("{sI sI so so so so so s{sI sI sI sI sI}}", "duration_ns",
			 (json_int_t)timeline->profile->duration_ns, "bin_ns",
			 (json_int_t)timeline->profile->bin_ns, "processes", processes, "lanes", lanes,
			 "counters", counters, "sites", sites, "names", names, "omitted", "processes",
			 omitted_processes, "threads", omitted_threads, "spans", omitted_spans, "lanes",
			 omitted_lanes, "counters", omitted_counters);
}

json_t *gp_html_timeline(const struct gp_profile *profile, const struct gp_timeline_limits *limits)
{
	struct timeline timeline = {
		.profile = profile,
		.process_sizes = calloc(profile->processes.count + 1, sizeof(double)),
		.thread_sizes = calloc(profile->threads.count + 1, sizeof(double)),
		.span_sizes = calloc(profile->spans.count + 1, sizeof(double)),
		.event_sizes = calloc(profile->events.count + 1, sizeof(double)),
		.processes = calloc(profile->processes.count + 1, sizeof(json_t *)),
		.threads = calloc(profile->threads.count + 1, sizeof(json_t *)),
	};
	bool has_room = timeline.process_sizes && timeline.thread_sizes && timeline.span_sizes &&
			timeline.event_sizes && timeline.processes && timeline.threads;
	json_t *result = has_room ? timeline_json(&timeline, limits) : NULL;

	free(timeline.process_sizes);
	free(timeline.thread_sizes);
	free(timeline.span_sizes);
	free(timeline.event_sizes);
	free(timeline.processes);
	free(timeline.threads);
	gp_table_free(&timeline.names);
	gp_table_free(&timeline.sites);
	if (!timeline.failed)
		return result;
	json_decref(result);
	return NULL;
}
