#include <signal.h>
#include <sys/wait.h>

#include "daemon/daemon.h"
#include "output/messages.h"
#include "sys/procfs.h"
#include "sys/seccomp.h"

/* The files are written at once for a process that has lived this long. A shell's many small commands
 * wait for the next regular flush instead. */
#define NOTEWORTHY_NS (100 * GP_MS)

/* Whether the kernel reports every fork, mapping and end. */
static bool is_followed(const struct gp_collector *collector)
{
	return collector->run->level > GP_LEVEL_TIMER && collector->options.frequency_hz &&
	       collector->options.mode != GP_MODE_ONE;
}

/* A time from a host, or 0 if it cannot be true. */
static uint64_t checked_time(const struct gp_process *process, uint64_t time_ns)
{
	return time_ns >= process->rec.entity.record.time_ns && time_ns <= gp_now_ns() ? time_ns : 0;
}

static uint64_t checked_length(const struct gp_process *process, uint64_t length_ns)
{
	return length_ns <= gp_now_ns() - process->rec.entity.record.time_ns ? length_ns : 0;
}

static void note_cpu(struct gp_collector *collector, struct gp_thread *thread, uint32_t cpu)
{
	if (cpu >= collector->cpu_count)
		return;
	thread->last_cpu = (uint16_t)cpu;
	gp_writer_touch(collector->writer, cpu);
}

/* Signal 0 only asks whether its target exists. */
static bool is_thread_of(const struct gp_process *process, pid_t tid)
{
	return !syscall(SYS_tgkill, process->rec.pid, tid, 0) || errno != ESRCH;
}

/* A host cannot speak for another's thread, nor twice for its own. */
static bool may_speak_for(struct gp_collector *collector, const struct gp_process *process, pid_t tid)
{
	const struct gp_thread *holder = gp_thread_find(collector, tid);

	if (holder && (holder->shared || holder->process == process))
		return !holder->shared;
	return is_thread_of(process, tid) || (kill(tid, 0) && errno == ESRCH);
}

static void seat_thread(struct gp_daemon *daemon, struct gp_daemon_process *host, uint32_t index)
{
	struct gp_channel_slot *slot = &host->channel.slots.items[index];
	struct gp_process *process = &host->process;
	pid_t tid = gp_channel_owner(&host->channel, index);

	if (!tid)
		return;
	if (host->own_pid != (pid_t)process->rec.pid)
		tid = tid == host->own_pid ? (pid_t)process->rec.pid
					   : gp_procfs_translate_tid((pid_t)process->rec.pid, tid);
	/* Its calls still count, under an id that no thread has. */
	if (tid <= 0 || !may_speak_for(&daemon->collector, process, tid))
		tid = (pid_t)(GP_MOST_PIDS + ++daemon->nameless_threads % GP_MOST_PIDS);

	uint64_t start_ns = checked_time(process, atomic_load(&slot->shared->start_ns));

	slot->thread = gp_thread_get(&daemon->collector, process, tid, start_ns ? start_ns : gp_now_ns());
	if (slot->thread) {
		slot->thread->shared = &slot->shared->shared;
		note_cpu(&daemon->collector, slot->thread, atomic_load(&slot->shared->cpu));
	}
}

static void read_ring(struct gp_collector *collector, struct gp_channel_slot *slot)
{
	static uint64_t room[GP_MAX_MESSAGE_BYTES / sizeof(uint64_t)];
	struct gp_message *message = (struct gp_message *)room;
	uint64_t limit = gp_ring_limit(&slot->ring);
	int result = 0;

	while (!slot->is_damaged && (result = gp_ring_take(&slot->ring, limit, message)) > 0) {
		if (message->cpu >= collector->cpu_count)
			message->cpu = GP_CPU_UNKNOWN;
		else
			slot->thread->last_cpu = message->cpu;
		GP_TELL_SOURCES(message, collector, slot->thread, message);
	}
	if (result >= 0)
		return;
	slot->is_damaged = true;
	collector->run->entity.record.flags |= GP_RUN_CUT_SHORT;
	gp_collector_warn(collector, "ring-damaged",
			  "process %u overwrote gpuprof's memory, so later details of a thread are missing; "
			  "look for a stray write in the program",
			  slot->thread->process->rec.pid);
}

static void unseat_thread(struct gp_collector *collector, struct gp_channel_slot *slot)
{
	struct gp_thread *thread = slot->thread;
	uint64_t end_ns = checked_time(thread->process, atomic_load(&slot->shared->end_ns));
	char name[GP_THREAD_NAME_BYTES + 1] = "";

	GP_TELL_SOURCES(thread_leaving, collector, thread);
	thread->shared = NULL;
	slot->thread = NULL;
	if (!end_ns)
		return;
	memcpy(name, slot->shared->name, GP_THREAD_NAME_BYTES);
	gp_thread_set_name(collector, thread, name);
	note_cpu(collector, thread, atomic_load(&slot->shared->cpu));
	gp_thread_end(thread, end_ns);
}

static bool has_left(const struct gp_channel_slot *slot)
{
	const struct gp_thread *thread = slot->thread;

	return (atomic_load(&slot->shared->end_ns) || thread->rec.end_ns) &&
	       !is_thread_of(thread->process, (pid_t)thread->rec.tid);
}

void gp_host_read_rings(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	struct gp_channel *channel = &host->channel;
	bool may_lose_mappings =
		host->asked != host->answered && !host->is_gone && !is_followed(&daemon->collector);

	if (!channel->control)
		return;
	gp_channel_grow(channel);
	/* All of them first, since one thread's messages may name another. */
	for (uint32_t index = 0; index < channel->slots.count; index++)
		if (!channel->slots.items[index].thread)
			seat_thread(daemon, host, index);
	for (uint32_t index = 0; index < channel->slots.count; index++) {
		struct gp_channel_slot *slot = &channel->slots.items[index];

		if (!slot->thread)
			continue;
		bool is_last = has_left(slot);

		if (may_lose_mappings && gp_ring_limit(&slot->ring) > slot->ring.position) {
			gp_space_rescan(host->process.space);
			may_lose_mappings = false;
		}
		read_ring(&daemon->collector, slot);
		if (is_last) {
			unseat_thread(&daemon->collector, slot);
			gp_channel_free_slot(channel, index);
		}
	}
}

static void read_counts(struct gp_daemon *daemon, struct gp_channel *channel)
{
	uint32_t forks = atomic_load(&channel->control->forks);
	uint64_t unplaced = atomic_load(&channel->control->unplaced);

	if (forks != channel->forks_seen) {
		daemon->server.forks_awaited += (uint32_t)(forks - channel->forks_seen);
		daemon->server.last_fork_ns = gp_now_ns();
		channel->forks_seen = forks;
	}
	if (unplaced > channel->unplaced_seen) {
		daemon->collector.run->lost_calls += unplaced - channel->unplaced_seen;
		channel->unplaced_seen = unplaced;
		gp_collector_warn(
			&daemon->collector, "threads-unrecorded",
			"some threads' calls were not recorded: a process had more than %u threads at once, "
			"or no address space for their buffers",
			channel->slot_count);
	}
}

static void read_last_code(struct gp_daemon_process *host)
{
	struct gp_rec_process *rec = &host->process.rec;
	const struct gp_control *control = host->channel.control;

	if (!rec->last_code_ns)
		rec->last_code_ns = checked_time(&host->process, atomic_load(&control->last_code_ns));
	if (!rec->last_code_ns)
		return;
	uint32_t status = atomic_load(&control->exit_status);

	gp_space_end(host->process.space);
	rec->end_wait_ns = checked_length(&host->process, atomic_load(&control->end_wait_ns));
	if (status <= UINT8_MAX && !(rec->entity.record.flags & GP_PROCESS_STATUS)) {
		rec->wait_status = W_EXITCODE(status, 0);
		rec->entity.record.flags |= GP_PROCESS_STATUS;
	}
}

void gp_host_read_marks(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	struct gp_rec_process *rec = &host->process.rec;
	const struct gp_control *control = host->channel.control;

	if (!control)
		return;
	/* Before the rest, so that the answer covers all that the process did before it asked. */
	host->asked = atomic_load(&control->asked);
	host->process.awaits_answer = host->asked != host->answered;
	read_counts(daemon, &host->channel);
	read_last_code(host);
	if (host->waits_at_start)
		rec->start_wait_ns = host->earlier_start_wait_ns +
				     checked_length(&host->process, atomic_load(&control->start_wait_ns));
	if (atomic_load(&control->gave_up) == GP_COLLECTOR_STOPPED) {
		gp_daemon_note_stall(daemon);
		/* We were not there to see the end. */
		rec->end_ns = 0;
	}
}

void gp_host_begin_exit(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	struct gp_process *process = &host->process;

	if (host->is_exiting || host->is_gone || !process->rec.last_code_ns)
		return;
	host->is_exiting = true;
	gp_process_refresh_names(daemon, process);
	if (!is_followed(&daemon->collector))
		gp_process_adopt_children(daemon, process);
	GP_TELL_SOURCES(exiting, &daemon->collector, process);

	bool is_noteworthy = process->rec.first_call_ns ||
			     process->rec.last_code_ns - process->rec.entity.record.time_ns > NOTEWORTHY_NS;

	daemon->wants_flush |= is_noteworthy || host == daemon->first;
	daemon->wants_names |= is_noteworthy;
}

void gp_host_answer(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	struct gp_control *control = host->channel.control;

	if (!control || host->asked == host->answered)
		return;
	/* Another process's stderr may be part of the program's output. */
	if (host == daemon->first && (host->is_exiting || atomic_exchange(&control->closes_stderr, 0))) {
		if (!gp_messages_have_observer())
			gp_daemon_say_closing_line(daemon);
		gp_messages_deliver(control->mailbox);
	}
	atomic_store(&control->answered, host->answered = host->asked);
	gp_futex_wake(&control->answered);
}

void gp_host_detach(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	if (!host->channel.control)
		return;
	gp_host_read_marks(daemon, host);
	gp_host_read_rings(daemon, host);
	/* It could not map its memory, or went on to a program that may not have the library. */
	if ((!host->channel.slots.count || atomic_load(&host->channel.control->execs)) &&
	    !host->process.rec.first_call_ns)
		host->process.rec.entity.record.flags &= (uint16_t)~GP_PROCESS_HOOKED;
	gp_each(slot, &host->channel.slots)
		if (slot->thread)
			unseat_thread(&daemon->collector, slot);
	GP_TELL_SOURCES(leaving, &daemon->collector, &host->process);
	host->process.shared = NULL;
	gp_channel_close(&host->channel);
}

static void leave_program(struct gp_daemon *daemon, struct gp_daemon_process *host)
{
	struct gp_process *process = &host->process;

	gp_host_detach(daemon, host);
	gp_each(item, &process->threads) {
		struct gp_thread *thread = *item;

		if (thread->rec.tid == process->rec.pid)
			thread->rec.end_ns = 0;
		else if (!thread->rec.end_ns)
			gp_thread_end(thread, gp_now_ns());
	}
}

static void describe(struct gp_collector *collector, struct gp_process *process, const struct gp_hello *hello)
{
	struct gp_rec_process *rec = &process->rec;

	rec->command = gp_writer_string(collector->writer, hello->command);
	rec->entity.record.flags &= (uint16_t)~GP_PROCESS_STATUS;
	rec->entity.record.flags |= GP_PROCESS_HOOKED;
	rec->last_code_ns = rec->end_wait_ns = 0;
	gp_process_set_rank(collector, process, hello);
}

/* Joining costs a round trip, which is wasted on a child that calls exec at once. */
static void learn_parents_habit(struct gp_collector *collector, struct gp_daemon_process *host,
				const struct gp_hello *hello)
{
	const struct gp_rec_process *rec = &host->process.rec;
	struct gp_daemon_process *parent =
		gp_daemon_process_of(gp_process_find(collector, (pid_t)rec->parent_pid));
	bool is_forked = hello->flags & GP_HELLO_FORKED;
	bool is_brief = !rec->first_call_ns && gp_now_ns() - rec->entity.record.time_ns < GP_BRIEF_LIFE_NS;

	if (parent && parent->channel.control && is_followed(collector) &&
	    (is_forked || (host->was_forked && is_brief)))
		atomic_store(&parent->channel.control->forks_to_exec, !is_forked);
	host->was_forked = is_forked;
}

int gp_host_attach(struct gp_daemon *daemon, struct gp_daemon_process *host, const struct gp_hello *hello)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_process *process = &host->process;

	leave_program(daemon, host);
	learn_parents_habit(collector, host, hello);
	/* In GP_MODE_ONE, an exec on another CPU goes unreported. */
	if ((collector->run->level <= GP_LEVEL_TIMER || collector->options.mode == GP_MODE_ONE) &&
	    !host->was_forked)
		gp_space_exec(process->space);

	int err = gp_channel_open(&host->channel, hello->flags & GP_HELLO_SHORT_OF_SPACE);

	if (err)
		return err;
	struct gp_control *control = host->channel.control;

	describe(collector, process, hello);
	host->is_exiting = false;
	host->asked = host->answered = 0;
	host->waits_at_start = !process->rec.first_call_ns;
	host->earlier_start_wait_ns = process->rec.start_wait_ns;
	host->own_pid = (pid_t)hello->own_pid;
	control->in_namespace = hello->own_pid != process->rec.pid;
	control->is_first = host == daemon->first && !gp_messages_have_observer() && !daemon->is_parent;
	control->is_followed = is_followed(collector) && host != daemon->first;
	control->stub_pid = host == daemon->first ? (uint32_t)daemon->stub_pid : 0;
	control->stderr_device = daemon->stderr_device;
	control->stderr_inode = daemon->stderr_inode;
	control->shared.level = collector->run->level;
	control->shared.frequency_hz = collector->options.frequency_hz;
	control->shared.has_coarse_cpu_clock = collector->run->entity.record.flags & GP_RUN_COARSE_CPU_CLOCK;
	control->shared.has_harmless_filter = gp_seccomp_is_harmless_for((pid_t)process->rec.pid);
	process->shared = &control->shared;
	gp_thread_get(collector, process, (pid_t)process->rec.pid, process->rec.entity.record.time_ns);
	gp_process_watch(daemon, host);
	GP_TELL_SOURCES(joined, collector, process);
	return 0;
}
