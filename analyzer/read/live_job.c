#include "read/live_job.h"

#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "model/waits.h"
#include "read/ranks.h"
#include "read/recording.h"

static void forget_ranks(struct gp_live_job *job)
{
	gp_each(rank, &job->ranks) {
		gp_summary_free(&rank->summary);
		gp_profile_free(&rank->profile);
	}
	gp_vec_free(&job->ranks);
}

static void forget_tails(struct gp_live_job *job)
{
	gp_each(tail, &job->tails)
		gp_tail_free(tail);
	gp_vec_free(&job->tails);
}

void gp_live_job_free(struct gp_live_job *job)
{
	forget_ranks(job);
	forget_tails(job);
	gp_umon_decoder_free(&job->decoder);
}

/* Those that were followed before keep their places. */
static int find_tails(struct gp_live_job *job)
{
	gp_recording_list recordings = { 0 };
	struct gp_live_job found = { 0 };
	int err = access(job->path, F_OK) ? gp_fail("%s: %s; name the directory that the job records into",
						    job->path, strerror(errno))
					  : gp_recordings_find(&recordings, job->path, false);

	if (!err && !gp_vec_extend(&found.tails, recordings.count))
		err = gp_fail_memory();
	for (size_t i = 0; !err && i < recordings.count; i++) {
		struct gp_tail *tail = &found.tails.items[i];

		gp_each(known, &job->tails) {
			if (!known->files.path || strcmp(known->files.path, recordings.items[i].path) != 0)
				continue;
			*tail = *known;
			*known = (struct gp_tail){ 0 };
		}
		gp_recording_files_free(&tail->files);
		tail->files = recordings.items[i];
		tail->recent.window_ns = job->window_ns;
		recordings.items[i] = (struct gp_recording_files){ 0 };
	}
	if (!err) {
		forget_tails(job);
		job->tails.vec = found.tails.vec;
	}
	gp_recordings_free(&recordings);
	return err;
}

static int list_ranks(struct gp_live_job *job, struct gp_tail *tail)
{
	GP_TABLE(struct {
		uint32_t key;
		bool has_process_left;
		uint64_t last_work_ns;
	})
	ranks = { 0 };
	bool is_paused = false;
	int err = 0;

	gp_each(lasting, &tail->recent.lasting) {
		const struct gp_rec_process *process = (const void *)lasting->record;

		is_paused |= lasting->record->type == GP_REC_PAUSE &&
			     !((const struct gp_rec_pause *)lasting->record)->end_ns;
		if (lasting->record->type != GP_REC_PROCESS ||
		    lasting->record->flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER))
			continue;

		__typeof__(ranks.items) seen =
			gp_table_get(&ranks, &(uint32_t){ gp_process_record_rank(process) });

		if (!seen) {
			err = gp_fail_memory();
			break;
		}
		seen->has_process_left |= !process->end_ns;
		seen->last_work_ns = gp_max(seen->last_work_ns, process->last_work_ns);
	}
	gp_each(seen, &ranks) {
		/* Beside ranks, what has none is their launcher. */
		if (seen->key == GP_NONE ? ranks.count > 1 || job->chosen_ranks
					 : !gp_selection_lists(job->chosen_ranks, seen->key))
			continue;

		struct gp_live_rank *rank = gp_vec_push(&job->ranks);

		if (rank)
			*rank = (struct gp_live_rank){ seen->key,
						       tail,
						       ranks.count > 1,
						       is_paused,
						       seen->has_process_left,
						       .last_work_ns = seen->last_work_ns };
		err = err ?: rank ? 0 : gp_fail_memory();
	}
	gp_table_free(&ranks);
	return err;
}

static int by_rank(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_live_rank *)a)->rank, ((const struct gp_live_rank *)b)->rank);
}

int gp_live_job_advance(struct gp_live_job *job)
{
	uint64_t stamp = gp_recordings_stamp(job->path);
	int err = job->is_found && stamp == job->stamp ? 0 : find_tails(job);

	job->is_found = !err;
	job->stamp = stamp;
	forget_ranks(job);
	gp_each(tail, &job->tails) {
		int own_err = gp_tail_advance(tail, &job->decoder) ?: list_ranks(job, tail);

		err = own_err ?: err;
	}
	gp_vec_sort(&job->ranks, by_rank);
	if (err || job->ranks.count)
		return err;
	return job->chosen_ranks
		       ? gp_fail("--rank: %s has no rank among %s; leave the option out to see all",
				 job->path, job->chosen_ranks)
		       : gp_fail("%s holds no process yet; try again, or give a longer --wait", job->path);
}

bool gp_live_job_is_over(const struct gp_live_job *job)
{
	gp_each(tail, &job->tails)
		if (!gp_tail_is_over(tail))
			return false;
	return job->tails.count;
}

int gp_live_rank_read(struct gp_live_rank *rank)
{
	const struct gp_tail *tail = rank->tail;
	uint64_t origin_ns = tail->header.start_ns;
	char number[16];
	struct gp_selection selection = {
		.ranks = rank->shares_recording ? number : NULL,
		.from_ns = gp_max(gp_recent_start_ns(&tail->recent), origin_ns) - origin_ns,
		.to_ns = gp_max(tail->recent.now_ns, origin_ns + 1) - origin_ns,
	};
	struct gp_reading reading = { &rank->profile, &selection,
				      .start_unix_ns = tail->header.start_unix_ns };
	struct gp_recording_files files = tail->files;

	if (rank->summary.profile)
		return 0;
	snprintf(number, sizeof(number), "%u", rank->rank);
	files.excerpt = &tail->recent.excerpt;

	int err = gp_recording_read(&reading, &files);

	gp_table_free(&reading.machine_counters);
	rank->profile.measured = gp_recordings_measured(&rank->profile);
	if (!err && gp_waits_sum(&rank->profile))
		err = gp_fail_memory();
	return err ?: gp_summary_build(&rank->summary, &rank->profile, &selection);
}
