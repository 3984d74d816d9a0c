/* Sums NVML's readings by GPU and phase. The phases are those of the process that leads. */
#include <math.h>

#include "model/timeline.h"
#include "read/observations.h"

/* Those that are shown over time. */
static const struct shown_gauge {
	enum gp_gpu_gauge gauge;
	const char *event;
	double scale;
	struct gp_lane_kind lane;
} shown_gauges[] = {
	{ GP_GAUGE_UTILIZATION, "gpu-utilization", 1, { "utilisation", .unit = "%", .full = 100 } },
	{ GP_GAUGE_MEMORY_BYTES, "gpu-memory", 1, { "memory", .unit = "bytes" } },
	{ GP_GAUGE_POWER_MILLIWATTS, "gpu-power", 1e-3, { "power", .unit = "W" } },
	{ GP_GAUGE_SM_CLOCK_MHZ, "gpu-sm-clock", 1, { "SM clock", .mark = "throttled", .unit = "MHz" } },
};

/* GP_NONE where another rank has told of it. */
static uint32_t gpu_of(struct gp_recording *recording, const struct gp_rec_gpu_status *status)
{
	struct gp_gpu_side *side = &recording->profile->gpu;
	const char *uuid = gp_entity_string(recording, status->uuid);
	struct gp_gpu *gpu = uuid ? gp_recording_need(recording, gp_table_get(&side->gpus, &uuid)) : NULL;

	if (gpu && !gpu->name)
		*gpu = (struct gp_gpu){
			uuid, gp_recording_keep(recording, gp_sentence("gpu%u", status->index).text),
			gp_entity_text(recording, status->model), recording->run
		};
	return gpu && gpu->name && gpu->run == recording->run ? (uint32_t)(gpu - side->gpus.items) : GP_NONE;
}

static int add_to_series(struct gp_profile *profile, const struct shown_gauge *shown, const char *gpu,
			 const struct gp_lane_item *item)
{
	struct gp_series_row point = { { GP_NONE, GP_NONE, gp_profile_event(profile, shown->event, gpu), 0 },
				       item->value };

	if (point.key.event == GP_NONE)
		return -ENOMEM;
	profile->events.items[point.key.event].flags = GP_EVENT_GAUGE | GP_EVENT_MACHINE | GP_EVENT_DEVICE;
	profile->events.items[point.key.event].unit = shown->lane.unit;
	profile->events.items[point.key.event].is_gpu_status = true;
	return gp_series_add(profile, &point, item->start_ns, item->end_ns);
}

/* In lanes where the command draws those, and otherwise in its series. */
static void show(struct gp_recording *recording, const struct gp_rec_gpu_status *status, const double *means,
		 const char *gpu, const struct gp_piece *piece)
{
	struct gp_profile *profile = recording->profile;
	const char *host = profile->runs.items[recording->run].host;
	struct gp_sentence label = strcmp(host, profile->runs.items[0].host) != 0
					   ? gp_sentence("%s on %s", gpu, host)
					   : gp_sentence("%s", gpu);
	struct gp_sentence throttles = gp_throttle_text(status->gauges[GP_GAUGE_THROTTLE_REASONS]);
	int err = 0;

	for (const struct shown_gauge *shown = shown_gauges;
	     !err && shown < shown_gauges + GP_COUNT(shown_gauges); shown++) {
		bool is_marked = shown->lane.mark && *throttles.text;
		struct gp_lane_item item = { piece->start_ns, piece->end_ns,
					     .detail = is_marked ? throttles.text : NULL,
					     .value = means[shown->gauge] * shown->scale,
					     .is_marked = is_marked };

		if (!(status->known >> shown->gauge & 1))
			continue;
		if (profile->lanes.limit)
			err = gp_lane_add(profile, &shown->lane, GP_NONE,
					  gp_sentence("%s %s", label.text, shown->lane.name).text, item);
		else if (profile->bin_ns)
			err = add_to_series(profile, shown, label.text, &item);
	}
	if (err)
		gp_recording_need(recording, NULL);
}

static void add_reading(struct gp_status_row *row, const struct gp_rec_gpu_status *status,
			const double *means, uint64_t wall_ns)
{
	uint64_t reasons = gp_throttling_in(status->gauges[GP_GAUGE_THROTTLE_REASONS]);

	row->wall_ns += wall_ns;
	row->throttled_ns += reasons ? wall_ns : 0;
	row->throttle_reasons |= reasons;
	for (enum gp_gpu_gauge gauge = 0; gauge < GP_GAUGE_COUNT; gauge++) {
		struct gp_gauge_sum *sum = &row->gauges[gauge];

		if (!(status->known >> gauge & 1))
			continue;
		sum->wall_ns += wall_ns;
		sum->highest = gp_max(sum->highest, status->gauges[gauge]);
		sum->integral += means[gauge] * (double)wall_ns;
	}
}

/* The readings stand for this share of their time. */
static void observe(struct gp_recording *recording, const struct gp_rec_gpu_status *status,
		    const double *means, double share)
{
	struct gp_gpu_side *side = &recording->profile->gpu;
	uint32_t gpu = recording->lead_process == GP_NONE ? GP_NONE : gpu_of(recording, status);

	if (gpu == GP_NONE)
		return;

	const struct gp_windows *windows = gp_process_windows(recording, GP_NONE);
	struct gp_pieces pieces = gp_pieces_cut(
		&gp_recording_timing(recording, recording->lead_process)->cuts, recording->reading->selection,
		gp_recording_time(recording, status->record.time_ns),
		gp_recording_time(recording, status->end_ns));

	gp_each(piece, &pieces) {
		GP_KEY(&side->status) key = { gpu, piece->phase };
		uint64_t wall_ns =
			windows ? (uint64_t)gp_windows_cover_all(windows, piece->start_ns, piece->end_ns)
					  .wall_ns
				: piece->end_ns - piece->start_ns;
		/* The last reading is taken while the process waits for us. */
		struct gp_status_row *row =
			wall_ns && piece->phase != GP_PHASE_EXIT
				? gp_recording_need(recording, gp_table_get(&side->status, &key))
				: NULL;

		if (!row)
			continue;
		add_reading(row, status, means, (uint64_t)((double)wall_ns * share + 0.5));
		show(recording, status, means, side->gpus.items[gpu].name, piece);
	}
}

void gp_observe_gpu_status(struct gp_recording *recording, const struct gp_rec_gpu_status *status)
{
	double means[GP_GAUGE_COUNT];

	for (enum gp_gpu_gauge gauge = 0; gauge < GP_GAUGE_COUNT; gauge++)
		means[gauge] = (double)status->gauges[gauge];
	observe(recording, status, means, 1);
}

void gp_observe_gpu_statuses(struct gp_recording *recording, const struct gp_rec_gpu_statuses *total)
{
	struct gp_rec_gpu_status status = total->highest;
	double means[GP_GAUGE_COUNT];

	if (!total->wall_ns || total->end_ns <= total->record.time_ns)
		return;
	status.record.time_ns = total->record.time_ns;
	status.end_ns = total->end_ns;
	for (enum gp_gpu_gauge gauge = 0; gauge < GP_GAUGE_COUNT; gauge++)
		means[gauge] = fmin(fmax(total->integrals[gauge] / (double)total->wall_ns, 0),
				    (double)status.gauges[gauge]);
	observe(recording, &status, means,
		fmin(1, (double)total->wall_ns / (double)(total->end_ns - total->record.time_ns)));
}
