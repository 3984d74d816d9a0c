/* Turns a recording's run, notes, processes and threads into the profile's. */
#include <fnmatch.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "model/request_names.h"
#include "model/standing.h"
#include "read/recording.h"

static uint64_t mark(const struct gp_recording *recording, uint64_t host_ns)
{
	return host_ns ? gp_recording_time(recording, host_ns) : GP_NEVER;
}

static void add_run(struct gp_recording *recording, struct gp_known_entity *known)
{
	const struct gp_rec_run *rec = gp_entity_record(recording, known);
	struct gp_run *run = &recording->profile->runs.items[recording->run];

	run->rec = *rec;
	run->host = gp_entity_text(recording, rec->host);
	run->kernel_version = gp_entity_text(recording, rec->kernel_version);
	run->driver_version = gp_entity_text(recording, rec->driver_version);
	run->level_reason = gp_entity_text(recording, rec->level_reason);
	run->chosen_ranks = gp_entity_text(recording, rec->chosen_ranks);
	recording->end_ns = gp_recording_time(recording, rec->entity.record.time_ns);
}

static void add_note(struct gp_recording *recording, struct gp_known_entity *known)
{
	const struct gp_rec_note *note = gp_entity_record(recording, known);
	const char *code = gp_entity_text(recording, note->code);
	const char *message = gp_entity_text(recording, note->message);

	if (!recording->reading->error)
		recording->reading->error = gp_profile_note(recording->profile, code, "%s", message);
}

/* Whether it is still running, or was ended by a signal. An orderly end has a status, or else our wait. */
static bool lacks_orderly_end(const struct gp_rec_process *rec)
{
	return rec->entity.record.flags & GP_PROCESS_STATUS ? WIFSIGNALED((int)rec->wait_status)
							    : !rec->end_wait_ns;
}

/* A crash may as well be in teardown, and format 1.0 does not say whether clean-up had begun. */
static bool was_stopped(const struct gp_recording *recording, const struct gp_rec_process *rec)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGPIPE, SIGSYS };

	if (!rec->end_ns && !rec->last_code_ns)
		return true;
	for (size_t i = 0; i < GP_COUNT(crashes); i++)
		if (WTERMSIG((int)rec->wait_status) == crashes[i])
			return false;
	return recording->file->header.minor && lacks_orderly_end(rec);
}

static struct gp_marks marks_of(const struct gp_recording *recording, const struct gp_rec_process *rec)
{
	return (struct gp_marks){
		.start_ns = gp_recording_time(recording, rec->entity.record.time_ns),
		.first_call_ns = mark(recording, rec->first_call_ns),
		.last_setup_ns = mark(recording, rec->last_setup_ns),
		.first_work_ns = mark(recording, rec->first_work_ns),
		.last_work_ns = mark(recording, rec->last_work_ns),
		.profiler_start_ns = mark(recording, rec->profiler_start_ns),
		.profiler_stop_ns = mark(recording, rec->profiler_stop_ns),
		.steady_start_ns = GP_NEVER,
		.steady_end_ns = GP_NEVER,
		.from_ns = recording->reading->selection->from_ns,
		.to_ns = recording->reading->selection->to_ns ?: GP_NEVER,
		.context_end_ns = mark(recording, rec->context_end_ns),
		.exit_call_ns = mark(recording, rec->exit_call_ns),
		.stuck_since_ns = GP_NEVER,
		.last_code_ns = mark(recording, rec->last_code_ns),
		.end_ns = rec->end_ns ? gp_recording_time(recording, rec->end_ns) : recording->end_ns,
		.was_stopped = was_stopped(recording, rec),
	};
}

static void add_process(struct gp_recording *recording, struct gp_known_entity *known)
{
	const struct gp_rec_process *rec = gp_entity_record(recording, known);
	const struct gp_selection *selection = recording->reading->selection;
	struct gp_process_timing *timing = gp_recording_need(recording, gp_vec_push(&recording->timings));
	struct gp_profile_process *process =
		timing ? gp_recording_need(recording, gp_vec_push(&recording->profile->processes)) : NULL;

	if (!process)
		return;
	known->index = (uint32_t)recording->profile->processes.count;
	timing->marks = marks_of(recording, rec);
	*process = (struct gp_profile_process){
		.run = recording->run,
		.pid = rec->pid,
		.parent_pid = rec->parent_pid,
		.command = gp_entity_text(recording, rec->command),
		.rank = rec->entity.record.flags & GP_PROCESS_RANKED ? rec->rank : GP_NONE,
		.rank_count = rec->rank_count,
		.flags = rec->entity.record.flags,
		.wait_status = rec->wait_status,
		.used_cuda = rec->first_call_ns,
		.did_work = rec->first_work_ns || rec->profiler_start_ns,
		.ended = rec->end_ns,
		.start_wait_ns = rec->start_wait_ns,
		.hook_wait_ns = rec->hook_wait_ns,
		.end_wait_ns = rec->end_wait_ns,
	};
	process->selected = gp_selection_takes(selection->processes, process->pid, process->command) &&
			    (!selection->ranks || (process->rank != GP_NONE &&
						   gp_selection_lists(selection->ranks, process->rank)));
}

static bool ends_context(const char *call)
{
	return !fnmatch("cu@(*CtxDestroy|*CtxRelease|*CtxReset|CtxDetach|daDeviceReset|daThreadExit)", call,
			FNM_EXTMATCH);
}

static void add_call_in_progress(struct gp_recording *recording, struct gp_profile_thread *thread,
				 const struct gp_rec_thread *rec)
{
	struct gp_marks *marks = &gp_recording_timing(recording, thread->process)->marks;
	uint64_t since_ns =
		gp_recording_time(recording, rec->call ? rec->call_start_ns : rec->request_start_ns);

	thread->call = gp_entity_string(recording, rec->call);
	thread->outer_call = gp_entity_string(recording, rec->outer_call);
	if (rec->request_start_ns) {
		struct gp_request_name name = gp_request_name(&rec->request);

		thread->request = gp_recording_keep(recording, name.name);
		thread->request_detail = gp_recording_keep(recording, name.detail);
	}
	if (thread->call || thread->request)
		thread->inside_ns = thread->end_ns - gp_min(since_ns, thread->end_ns);
	if (!thread->call)
		return;

	bool was_cut_off = lacks_orderly_end(GP_ENTITY_AT(recording, rec->process, process, PROCESS));

	if (ends_context(thread->call) || (thread->outer_call && ends_context(thread->outer_call))) {
		marks->context_end_ns = since_ns;
	} else if (was_cut_off ||
		   thread->end_ns + GP_STUCK_NS >= gp_min(marks->last_code_ns, marks->end_ns)) {
		/* A thread that ended before that was cancelled. */
		marks->stuck_since_ns = gp_min(marks->stuck_since_ns, since_ns);
		marks->was_stopped |= was_cut_off;
	}
}

static void add_thread(struct gp_recording *recording, struct gp_known_entity *known)
{
	const struct gp_rec_thread *rec = gp_entity_record(recording, known);
	uint32_t owner = gp_entity_index(recording, rec->process, GP_REC_PROCESS);
	struct gp_profile_thread *thread =
		owner == GP_NONE ? NULL
				 : gp_recording_need(recording, gp_vec_push(&recording->profile->threads));

	if (!thread)
		return;

	const struct gp_profile_process *process = &recording->profile->processes.items[owner];
	const struct gp_marks *marks = &gp_recording_timing(recording, owner)->marks;

	known->index = (uint32_t)recording->profile->threads.count;
	thread->process = owner;
	thread->tid = rec->tid;
	thread->name = rec->name ? gp_entity_text(recording, rec->name) : process->command;
	thread->start_ns = gp_max(gp_recording_time(recording, rec->entity.record.time_ns), marks->start_ns);
	thread->end_ns = gp_max(thread->start_ns,
				rec->end_ns ? gp_recording_time(recording, rec->end_ns) : marks->end_ns);
	thread->selected = process->selected && gp_selection_takes(recording->reading->selection->threads,
								   thread->tid, thread->name);
	add_call_in_progress(recording, thread, rec);
}

static int by_id(const void *a, const void *b)
{
	return GP_ORDER(*(const gp_id *)a, *(const gp_id *)b);
}

/* In the order of their ids, so that the result does not depend on which file came first. */
static void add_each(struct gp_recording *recording, uint16_t type,
		     void (*add)(struct gp_recording *, struct gp_known_entity *))
{
	GP_VEC(gp_id) ids = { 0 };

	gp_each(known, &recording->entities) {
		const struct gp_record *record = gp_entity_record(recording, known);
		gp_id *id = record->type == type && known->key
				    ? gp_recording_need(recording, gp_vec_push(&ids))
				    : NULL;

		if (id)
			*id = known->key;
	}
	gp_vec_sort(&ids, by_id);
	gp_each(id, &ids)
		if (!recording->reading->error)
			add(recording, gp_entity_find(recording, *id, type));
	gp_vec_free(&ids);
}

static void note_merged_threads(struct gp_recording *recording)
{
	unsigned long long count = 0;

	gp_each(known, &recording->entities)
		if (known->type == GP_REC_THREAD)
			count += ((const struct gp_rec_thread *)gp_entity_record(recording, known))
					 ->merged_count;
	if (count && !recording->reading->error)
		recording->reading->error = gp_profile_note(
			recording->profile,
			recording->reading->selection->threads ? "threads-unselected" : "threads-merged",
			"%llu threads came after thousands of others, and count as [short threads] until they "
			"proved long; totals are exact, but --thread cannot find them by their own names or ids",
			count);
}

void gp_processes_add(struct gp_recording *recording)
{
	recording->first_process = (uint32_t)recording->profile->processes.count;
	add_each(recording, GP_REC_RUN, add_run);
	add_each(recording, GP_REC_NOTE, add_note);
	add_each(recording, GP_REC_EVENT, gp_events_add);
	add_each(recording, GP_REC_PROCESS, add_process);
	add_each(recording, GP_REC_THREAD, add_thread);
	note_merged_threads(recording);
	gp_events_select(recording);
}

/* The latest with that id before it, since ids are reused. */
static uint32_t parent_of(const struct gp_recording *recording, uint32_t child)
{
	const struct gp_profile_process *processes = recording->profile->processes.items;

	for (uint32_t i = child; i-- > recording->first_process;)
		if (processes[i].pid == processes[child].parent_pid && gp_process_is_ours(&processes[i]))
			return i;
	return GP_NONE;
}

/* A launcher's work is the processes below it: its steady lasts until the last of them has ended. */
static void find_launchers(struct gp_recording *recording, uint32_t child)
{
	uint64_t end_ns = gp_recording_timing(recording, child)->marks.end_ns;

	for (uint32_t i = parent_of(recording, child); i != GP_NONE; i = parent_of(recording, i)) {
		struct gp_profile_process *process = &recording->profile->processes.items[i];
		struct gp_marks *marks = &gp_recording_timing(recording, i)->marks;

		if (process->did_work)
			return;
		marks->last_work_ns = process->is_launcher ? gp_max(marks->last_work_ns, end_ns) : end_ns;
		marks->first_work_ns =
			marks->last_setup_ns != GP_NEVER ? marks->last_setup_ns : marks->first_call_ns;
		process->is_launcher = true;
	}
}

static void cut_process(struct gp_recording *recording, uint32_t index, bool has_cuda_processes)
{
	const struct gp_selection *selection = recording->reading->selection;
	struct gp_profile_process *process = &recording->profile->processes.items[index];
	struct gp_process_timing *timing = gp_recording_timing(recording, index);
	bool is_moved = process->used_cuda == has_cuda_processes && !process->is_launcher;

	if (selection->moves_steady_start && is_moved)
		timing->marks.steady_start_ns = selection->steady_start_ns;
	if (selection->moves_steady_end && is_moved)
		timing->marks.steady_end_ns = selection->steady_end_ns;
	timing->cuts = gp_cuts_from_marks(&timing->marks);
	recording->end_ns = gp_max(recording->end_ns, timing->marks.end_ns);
	if (!gp_process_is_ours(process))
		return;
	gp_phases_measure(process, &timing->marks, &timing->cuts, selection);
	if (recording->lead_process == GP_NONE ||
	    gp_process_weight(process) >
		    gp_process_weight(&recording->profile->processes.items[recording->lead_process]))
		recording->lead_process = index;
}

void gp_processes_cut(struct gp_recording *recording)
{
	const struct gp_profile *profile = recording->profile;
	bool has_cuda_processes = false;

	recording->lead_process = GP_NONE;
	for (uint32_t i = recording->first_process; i < profile->processes.count; i++) {
		has_cuda_processes |= profile->processes.items[i].used_cuda;
		if (profile->processes.items[i].did_work ||
		    (profile->processes.items[i].used_cuda && profile->processes.items[i].rank != GP_NONE))
			find_launchers(recording, i);
	}
	for (uint32_t i = recording->first_process; i < profile->processes.count; i++)
		cut_process(recording, i, has_cuda_processes);
	/* Other programs and the driver's threads have no phases of their own. */
	for (uint32_t i = recording->first_process; i < profile->processes.count; i++)
		if (recording->lead_process != GP_NONE && !gp_process_is_ours(&profile->processes.items[i]))
			gp_recording_timing(recording, i)->cuts =
				gp_recording_timing(recording, recording->lead_process)->cuts;
}
