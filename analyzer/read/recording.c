#include "read/recording.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/terminal.h"
#include "base/units.h"
#include "gp_clock.h"
#include "gp_records.h"
#include "model/timeline.h"
#include "read/observations.h"
#include "read/parts.h"
#include "read/steps.h"

#define QUIET_NS (500 * GP_MS)

struct pass {
	struct gp_recording *recording;
	gp_umon_visit *visit;
	uint64_t shown_bytes;
};

static int visit_with_progress(void *context, const struct gp_record *record)
{
	struct pass *pass = context;
	const struct gp_reading *reading = pass->recording->reading;

	if (pass->shown_bytes != reading->decoder.read_bytes) {
		pass->shown_bytes = reading->decoder.read_bytes;
		if (gp_now_ns() - reading->started_ns > QUIET_NS)
			gp_progress_show("reading", (double)gp_min(pass->shown_bytes, reading->total_bytes) /
							    (double)reading->total_bytes);
	}
	return pass->visit(pass->recording, record);
}

/* What the selection and the causes of idle time depend on is found in a pass of its own. */
static int find_ranges_and_steps(void *context, const struct gp_record *record)
{
	gp_steps_find(context, record);
	gp_idle_find(context, record);
	return gp_ranges_find(context, record);
}

static void walk_excerpt(struct gp_recording *recording, const struct gp_excerpt *excerpt,
			 enum gp_umon_pass kind, gp_umon_visit *visit)
{
	gp_each(record, &excerpt->records)
		if (!recording->reading->error &&
		    gp_record_is_entity((*record)->type) == (kind == GP_UMON_ENTITIES))
			recording->reading->error = visit(recording, *record);
}

static void walk_files(struct gp_recording *recording, struct gp_recording_files *files,
		       enum gp_umon_pass kind, gp_umon_visit *visit)
{
	struct gp_reading *reading = recording->reading;
	struct pass pass = { recording, visit, 0 };

	if (files->excerpt) {
		recording->file = files->files.items;
		walk_excerpt(recording, files->excerpt, kind, visit);
		return;
	}
	gp_each(file, &files->files) {
		struct gp_umon_file rehearsal = *file; /* so that its damage is counted once */

		recording->file = file;
		if (!reading->error && file->size_bytes >= sizeof(file->header))
			reading->error = gp_umon_walk(
				visit == find_ranges_and_steps || visit == gp_parts_learn ? &rehearsal : file,
				&reading->decoder, kind, visit_with_progress, &pass);
	}
}

/* Tells the user now, and every view later. */
#define WARN(recording, code, ...)                                                        \
	do {                                                                              \
		gp_warn(__VA_ARGS__);                                                     \
		(recording)->profile->runs.items[(recording)->run].complete = false;      \
		if (!(recording)->reading->error)                                         \
			(recording)->reading->error =                                     \
				gp_profile_note((recording)->profile, code, __VA_ARGS__); \
	} while (0)

/* The kernel kills the collector along with a container, when only the exit phase is left to write. */
static bool ended_with_container(const struct gp_run *run, const struct gp_recording_files *files)
{
	size_t finishing_count = 0;

	gp_each(file, &files->files)
		if (!file->is_cut && file->last_flags & (GP_CHUNK_FINISHING | GP_CHUNK_LAST))
			finishing_count++;
		else if (file->size_bytes > sizeof(file->header))
			return false;
	/* A process that exits on a new CPU leaves a file with no chunk, which the run has not counted. */
	if (finishing_count < gp_min(files->files.count, run->rec.file_count))
		return false;
	return (run->rec.entity.record.flags & (GP_RUN_UNDER_INIT | GP_RUN_CUT_SHORT)) == GP_RUN_UNDER_INIT;
}

static void note_unseen_exit(struct gp_recording *recording)
{
	if (!recording->reading->error)
		recording->reading->error = gp_profile_note(
			recording->profile, "exit-unseen",
			"the container ended with the program, so the exit phase may be missing; start the "
			"program with 'gpuprof record', which waits for it");
}

static void judge_files(struct gp_recording *recording, const struct gp_recording_files *files)
{
	struct gp_run *run = &recording->profile->runs.items[recording->run];
	const struct gp_umon_file *unfinished = NULL;
	size_t unfinished_count = 0;

	gp_each(file, &files->files) {
		bool has_bad_header = !file->has_header && file->size_bytes >= sizeof(file->header);

		run->file_bytes += file->size_bytes;
		if (file->damaged_bytes || file->has_gap || has_bad_header)
			WARN(recording, "damaged",
			     "%s is damaged (%s unreadable); its sound chunks were read", file->path,
			     has_bad_header ? "its header is" : "some chunks are");
		else if ((file->is_cut || !(file->last_flags & GP_CHUNK_LAST)) && !unfinished_count++)
			unfinished = file;
	}
	if (files->is_live)
		WARN(recording, "live", "%s is still being recorded; this is the run so far", files->path);
	else if (unfinished && ended_with_container(run, files))
		note_unseen_exit(recording);
	else if (unfinished)
		WARN(recording, "cut-short",
		     "%s%s cut short, as by a full disk or a killed collector; %s read up to its last whole chunk",
		     unfinished->path, unfinished_count > 1 ? " and others were" : " was",
		     unfinished_count > 1 ? "each was" : "it was");
	else if (run->rec.entity.record.flags & GP_RUN_CUT_SHORT)
		WARN(recording, "cut-short", "%s: the recording stopped before the program did", files->path);
	if (files->is_directory && !files->is_live && files->files.count < run->rec.file_count)
		WARN(recording, "missing-files",
		     "%s holds %zu of the run's %" PRIu32 " files; copy the others too", files->path,
		     files->files.count, run->rec.file_count);
	if (recording->orphan_count && !files->is_live)
		WARN(recording, "damaged",
		     "%s: %s records were left out, since their thread or event is undefined", files->path,
		     gp_count_text(recording->orphan_count).text);
}

static void note_missing_cpus(struct gp_recording *recording, const struct gp_recording_files *files)
{
	struct gp_reading *reading = recording->reading;
	uint32_t file_count = recording->profile->runs.items[recording->run].rec.file_count;
	bool is_one_of_many = !files->is_directory && file_count > 1;

	recording->lacks_cpus = is_one_of_many || reading->selection->cpus;
	recording->profile->is_whole_run &= !recording->lacks_cpus;
	if (!reading->error && is_one_of_many)
		reading->error = gp_profile_note(
			recording->profile, "one-file",
			"%s is one of %" PRIu32
			" files, and holds one CPU's part of every count; name its directory for the whole run",
			files->path, file_count);
	else if (!reading->error && recording->lacks_cpus)
		reading->error = gp_profile_note(
			recording->profile, "counters-by-cpu",
			"counters follow threads, not CPUs, so --cpu divides them only roughly");
}

/* Without a sound header, the first process tells when the run began. */
static uint64_t earliest_start(const struct gp_recording *recording)
{
	uint64_t start_ns = UINT64_MAX;

	gp_each(known, &recording->entities) {
		const struct gp_record *record = gp_entity_record(recording, known);

		if (record->type == GP_REC_PROCESS && record->time_ns)
			start_ns = gp_min(start_ns, record->time_ns);
	}
	return start_ns == UINT64_MAX ? 0 : start_ns;
}

static void add_run(struct gp_recording *recording, const struct gp_recording_files *files)
{
	struct gp_run *run = gp_profile_run(recording->profile, files->path);
	uint64_t zero_ns = recording->reading->start_unix_ns;

	if (!gp_recording_need(recording, run))
		return;
	recording->run = (uint32_t)recording->profile->runs.count - 1;
	recording->start_ns = files->header.major ? files->header.start_ns : earliest_start(recording);
	recording->offset_ns = gp_min(gp_max(files->header.start_unix_ns, zero_ns) - zero_ns, INT64_MAX / 4);
	recording->end_ns = recording->offset_ns;
	run->origin_ns = recording->start_ns - recording->offset_ns;
	run->live = files->is_live;
}

static int observe(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;

	if (record->flags & GP_SUMMED && !gp_coverage_takes_total(recording, record))
		return recording->reading->error;
	if (recording->has_steps)
		gp_steps_observe(recording, record);
	switch (record->type) {
	case GP_REC_SAMPLES:
		gp_observe_samples(recording, (const void *)record);
		break;
	case GP_REC_MEMORIES:
		gp_observe_memories(recording, (const void *)record);
		break;
	case GP_REC_SAMPLE:
		gp_observe_sample(recording, (const void *)record);
		break;
	case GP_REC_CALL:
		gp_observe_call(recording, (const void *)record);
		gp_observe_gpu_wait(recording, (const void *)record);
		break;
	case GP_REC_WAIT:
		gp_observe_wait(recording, (const void *)record);
		break;
	case GP_REC_DURATIONS:
		gp_observe_durations(recording, (const void *)record);
		break;
	case GP_REC_IOCTL:
		gp_observe_ioctl(recording, (const void *)record);
		break;
	case GP_REC_COUNTER:
		gp_observe_counter(recording, (const void *)record);
		break;
	case GP_REC_MEMORY:
		gp_observe_memory(recording, (const void *)record);
		break;
	case GP_REC_GPU_STATUSES:
		gp_observe_gpu_statuses(recording, (const void *)record);
		break;
	case GP_REC_GPU_STATUS:
		gp_observe_gpu_status(recording, (const void *)record);
		break;
	case GP_REC_GPU_WORK:
		gp_observe_gpu_work(recording, (const void *)record);
		break;
	case GP_REC_HISTOGRAM:
		gp_observe_histogram(recording, (const void *)record);
		break;
	}
	return recording->reading->error;
}

/* A count that stood still has no reading, and neither has one that was cut off. */
static void drop_zero_counts(struct gp_recording *recording, size_t first_row)
{
	struct gp_profile *profile = recording->profile;

	for (size_t i = profile->counters.count; i-- > first_row;) {
		struct gp_counter_row row = profile->counters.items[i];

		if (!row.count && !(profile->events.items[row.key.event].flags & GP_EVENT_GAUGE))
			gp_table_remove(&profile->counters, &row.key);
	}
}

static void read_passes(struct gp_recording *recording, struct gp_recording_files *files)
{
	struct gp_reading *reading = recording->reading;
	struct gp_profile *profile = reading->profile;
	size_t first_counter = profile->counters.count;

	walk_files(recording, files, GP_UMON_ENTITIES, gp_entities_keep);
	if (!reading->error)
		add_run(recording, files);
	if (!reading->error && !reading->selection->shows_interpreter)
		gp_interpreters_find(recording);
	if (!reading->error)
		gp_processes_add(recording);
	if (reading->selection->steady_range || reading->selection->range ||
	    gp_steps_are_possible(recording) || gp_idle_is_recorded(recording))
		walk_files(recording, files, GP_UMON_OBSERVATIONS, find_ranges_and_steps);
	if (!reading->error)
		gp_steps_narrow(recording);
	if (reading->error)
		return;
	/* An excerpt's first steps are not the run's. */
	gp_each(timing, &recording->timings)
		if (files->excerpt && timing->loop)
			timing->loop->warmup_count = 0;
	gp_processes_cut(recording);
	if (reading->selection->range)
		gp_ranges_narrow(recording);
	gp_coverage_find_pauses(recording);
	gp_steps_measure(recording);
	if (recording->needs_estimates)
		walk_files(recording, files, GP_UMON_OBSERVATIONS, gp_parts_learn);
	note_missing_cpus(recording, files);
	if (gp_idle_is_recorded(recording))
		gp_idle_count(recording);
	profile->duration_ns = gp_max(profile->duration_ns, recording->end_ns);
	if (reading->selection->bin_count &&
	    gp_series_reach(profile, profile->duration_ns, reading->selection->bin_count))
		gp_recording_need(recording, NULL);
	walk_files(recording, files, GP_UMON_OBSERVATIONS, observe);
	if (!reading->error)
		gp_waits_finish(recording);
	gp_idle_finish(recording);
	if (!reading->error)
		gp_coverage_finish(recording);
	if (!reading->error)
		gp_steps_explain(recording);
	if (!reading->error && !files->excerpt)
		judge_files(recording, files);
	if (!reading->error && !profile->runs.items[recording->run].complete)
		drop_zero_counts(recording, first_counter);
}

int gp_recording_read(struct gp_reading *reading, struct gp_recording_files *files)
{
	struct gp_recording recording = { .reading = reading, .profile = reading->profile };

	gp_each(file, &files->files)
		if (!files->excerpt)
			gp_umon_pin(file);
	read_passes(&recording, files);
	gp_each(file, &files->files)
		gp_umon_unpin(file);
	gp_vec_free(&recording.pauses);
	gp_entities_free(&recording);
	gp_table_free(&recording.counters_seen);
	gp_table_free(&recording.thread_waits);
	gp_table_free(&recording.sampled_stacks);
	gp_table_free(&recording.interpreters);
	gp_table_free(&recording.range_matches);
	gp_table_free(&recording.estimates);
	gp_each(timing, &recording.timings) {
		gp_windows_free(&timing->windows);
		gp_vec_free(&timing->setups_ns);
		gp_vec_free(&timing->gaps);
		gp_vec_free(&timing->idle);
	}
	gp_vec_free(&recording.timings);
	gp_vec_free(&recording.unresolved_frames);
	return reading->error;
}
