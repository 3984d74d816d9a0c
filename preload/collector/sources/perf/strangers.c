#include "sources/perf/strangers.h"

#include <stdio.h>

#include "sys/procfs.h"

/* Thread ids are used again, and workers change their names. */
#define VERDICT_LIFE_NS (2 * GP_SECOND)
#define NAME_BYTES 64

enum verdict {
	NOT_DRIVER,
	DRIVER_BY_STACK, /* a kernel thread, or one that we cannot see: its stack decides */
	DRIVER_BY_NAME,
};

struct known_thread {
	uint32_t key;
	enum verdict verdict;
};

struct known_address {
	uint64_t key;
	bool is_driver;
};

/* A worker can serve the driver at one moment, and something else at the next. */
struct identity {
	uint32_t id;
	uint32_t is_driver;
};

struct stranger_process {
	struct identity key;
	struct gp_rec_process rec; /* stored at its first sample */
	struct gp_space *space;
	char name[16];
};

struct stranger_thread {
	struct identity key;
	gp_id id;
};

struct gp_strangers {
	struct gp_collector *collector;
	const struct gp_rules *rules;
	uint64_t verdicts_ns;
	GP_TABLE(struct known_thread) verdicts;
	GP_TABLE(struct known_address) addresses;
	GP_TABLE(struct stranger_process) processes;
	GP_TABLE(struct stranger_thread) threads;
};

struct gp_strangers *gp_strangers_open(struct gp_collector *collector, const struct gp_rules *rules)
{
	struct gp_strangers *strangers = calloc(1, sizeof(*strangers));

	if (strangers) {
		strangers->collector = collector;
		strangers->rules = rules;
	}
	return strangers;
}

static void close_space(struct stranger_process *process)
{
	if (process->space)
		gp_space_close(process->space);
	process->space = NULL;
}

void gp_strangers_close(struct gp_strangers *strangers)
{
	gp_each(process, &strangers->processes)
		close_space(process);
	gp_table_free(&strangers->verdicts);
	gp_table_free(&strangers->addresses);
	gp_table_free(&strangers->processes);
	gp_table_free(&strangers->threads);
	free(strangers);
}

static bool read_name(char name[NAME_BYTES], uint32_t tid)
{
	bool found = gp_kernel_read(name, NAME_BYTES, "/proc/%u/comm", tid);

	name[strcspn(name, "\n")] = '\0';
	return found;
}

static enum verdict judge_thread(const struct gp_strangers *strangers, uint32_t tid)
{
	struct gp_procfs_stat stat;
	char name[NAME_BYTES];

	if (!gp_procfs_stat((pid_t)tid, &stat))
		return DRIVER_BY_STACK;
	if (!stat.is_kernel_thread)
		return NOT_DRIVER;
	return read_name(name, tid) && gp_rules_driver_thread(strangers->rules, name) ? DRIVER_BY_NAME
										      : DRIVER_BY_STACK;
}

static enum verdict thread_verdict(struct gp_strangers *strangers, const struct gp_perf_record *record)
{
	if (record->time_ns > strangers->verdicts_ns + VERDICT_LIFE_NS) {
		gp_table_free(&strangers->verdicts);
		strangers->verdicts_ns = record->time_ns;
	}

	struct known_thread *known = gp_table_find(&strangers->verdicts, &record->tid);

	if (!known && (known = gp_table_get(&strangers->verdicts, &record->tid)))
		known->verdict = judge_thread(strangers, record->tid);
	return known ? known->verdict : NOT_DRIVER;
}

static bool is_driver_code(struct gp_strangers *strangers, uint64_t address)
{
	struct known_address *known = gp_table_find(&strangers->addresses, &address);

	if (!known && (known = gp_table_get(&strangers->addresses, &address))) {
		const char *name = gp_unwinder_kernel_name(strangers->collector->unwinder, address);

		known->is_driver = name && gp_rules_driver_thread(strangers->rules, name);
	}
	return known && known->is_driver;
}

static bool is_driver_sample(struct gp_strangers *strangers, const struct gp_tap *tap,
			     const struct gp_perf_record *record)
{
	const uint64_t *addresses;
	size_t count = gp_sample_kernel_frames(tap, record, &addresses);
	enum verdict verdict = count ? thread_verdict(strangers, record) : NOT_DRIVER;

	/* All but the innermost are return addresses. */
	for (size_t i = 0; i < count && verdict == DRIVER_BY_STACK; i++)
		if (is_driver_code(strangers, addresses[i] - (i > 0)))
			return true;
	return verdict == DRIVER_BY_NAME;
}

/* The kernel gives the id 0 to the idle task and to threads outside our PID namespace, and -1 to a thread
 * at the very end of its exit. */
static const char *name_without_id(uint32_t id, bool is_driver)
{
	if (id)
		return id == UINT32_MAX ? "[exiting]" : "[unknown]";
	if (is_driver)
		return "[kernel threads]";
	return gp_procfs_is_in_pid_namespace() ? "[idle or outside the container]" : "[idle]";
}

static gp_id name_id(const struct gp_strangers *strangers, struct identity identity, const char *known)
{
	char name[NAME_BYTES];

	if (read_name(name, identity.id))
		known = name;
	return gp_writer_string(strangers->collector->writer,
				*known ? known : name_without_id(identity.id, identity.is_driver));
}

static void store_process(struct gp_strangers *strangers, struct stranger_process *process, uint64_t time_ns)
{
	process->rec = (struct gp_rec_process){ GP_ENTITY(process, PROCESS), .entity.record.time_ns = time_ns,
						.pid = process->key.id == UINT32_MAX ? 0 : process->key.id,
						.command = name_id(strangers, process->key, process->name) };
	process->rec.entity.record.flags = process->key.is_driver ? GP_PROCESS_DRIVER : GP_PROCESS_FOREIGN;
	gp_writer_update(strangers->collector->writer, &process->rec.entity);
}

static gp_id thread_id(struct gp_strangers *strangers, struct stranger_process *process,
		       const struct gp_perf_record *record)
{
	struct identity identity = { record->tid, process->key.is_driver };
	struct stranger_thread *thread = gp_table_get(&strangers->threads, &identity);

	if (!thread || thread->id)
		return thread ? thread->id : 0;
	if (!process->rec.entity.id)
		store_process(strangers, process, record->time_ns);

	struct gp_rec_thread rec = { GP_ENTITY(thread, THREAD), .entity.record.time_ns = record->time_ns,
				     .process = process->rec.entity.id,
				     .tid = record->tid == UINT32_MAX ? 0 : record->tid,
				     .name = name_id(strangers, identity, process->name) };

	gp_writer_update(strangers->collector->writer, &rec.entity);
	return thread->id = rec.entity.id;
}

static struct gp_space *space_of(struct gp_strangers *strangers, struct stranger_process *process)
{
	if (!process->space)
		process->space = gp_space_open(strangers->collector->unwinder, (pid_t)process->key.id, NULL);
	return process->space;
}

static void handle_sample(struct gp_strangers *strangers, const struct gp_tap *tap,
			  const struct gp_perf_record *record, bool wants_driver)
{
	struct identity identity = { record->pid, wants_driver && is_driver_sample(strangers, tap, record) };
	bool is_in_user_mode = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	if (!identity.is_driver && !strangers->collector->options.whole_machine)
		return;

	struct stranger_process *process = gp_table_get(&strangers->processes, &identity);
	gp_id thread = process ? thread_id(strangers, process, record) : 0;

	if (thread)
		gp_sample_put(strangers->collector, tap, record, thread,
			      is_in_user_mode ? space_of(strangers, process) : NULL);
	else
		strangers->collector->run->lost_samples++;
}

static void forget_process(struct gp_strangers *strangers, struct identity identity)
{
	struct stranger_process *process = gp_table_find(&strangers->processes, &identity);

	if (process)
		close_space(process);
	gp_table_remove(&strangers->processes, &identity);
}

static void handle_fork(struct gp_strangers *strangers, const struct gp_perf_task *task)
{
	struct identity identity = { task->tid, false };

	gp_table_remove(&strangers->threads, &identity);
	if (task->pid != task->tid || !task->pid)
		return;
	forget_process(strangers, identity);

	struct stranger_process *child = gp_table_get(&strangers->processes, &identity);
	const struct stranger_process *parent =
		gp_table_find(&strangers->processes, &(struct identity){ task->parent_pid, false });

	if (!child || !parent)
		return;
	memcpy(child->name, parent->name, sizeof(child->name));
	if (parent->space)
		child->space = gp_space_open(strangers->collector->unwinder, (pid_t)task->pid, parent->space);
}

static void handle_exit(struct gp_strangers *strangers, const struct gp_perf_record *record)
{
	struct identity identity = { record->pid, false };
	struct stranger_process *process =
		record->pid == record->tid ? gp_table_find(&strangers->processes, &identity) : NULL;

	/* A process with samples stays, for those of its exit. */
	if (process && process->rec.entity.id)
		close_space(process);
	else if (process)
		forget_process(strangers, identity);
}

static void handle_exec(struct gp_strangers *strangers, const struct gp_perf_record *record)
{
	struct identity identity = { record->pid, false };
	const char *name = gp_perf_record_text(record, 1);

	/* Its samples from now on are another program's. */
	forget_process(strangers, identity);
	gp_table_remove(&strangers->threads, &identity);

	struct stranger_process *process = name ? gp_table_get(&strangers->processes, &identity) : NULL;

	if (process)
		snprintf(process->name, sizeof(process->name), "%s", name);
}

void gp_strangers_handle(struct gp_strangers *strangers, const struct gp_tap *tap,
			 const struct gp_perf_record *record, bool wants_driver)
{
	struct stranger_process *process;

	if (record->type == PERF_RECORD_SAMPLE)
		handle_sample(strangers, tap, record, wants_driver);
	else if (!record->pid)
		return;
	else if (record->type == PERF_RECORD_FORK && record->word_count >= 2)
		handle_fork(strangers, (const void *)record->words);
	else if (record->type == PERF_RECORD_EXIT)
		handle_exit(strangers, record);
	else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		handle_exec(strangers, record);
	else if (record->type == PERF_RECORD_MMAP2 &&
		 (process = gp_table_get(&strangers->processes, &(struct identity){ record->pid, false })))
		gp_perf_record_map(record, space_of(strangers, process));
}
