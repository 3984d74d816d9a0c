#include "sources/python/watch.h"

#include "gp_clock.h"
#include "sys/procfs.h"
#include "sys/seccomp.h"
#include "unwind/image.h"

#define MOST_WAITING_WORDS ((16U << 20) / sizeof(uint64_t))

struct watched_thread {
	pid_t key;
	struct gp_python_thread thread;
};

struct gp_watched_process {
	struct gp_python_target target;
	GP_TABLE(struct watched_thread) threads;
	gp_letters letters;
	pid_t tid; /* that is being read */
	uint64_t time_ns;
	struct gp_python_reader reader;
};

void gp_python_watch_add(struct gp_python_watch *watch, pid_t pid, const struct gp_python_target *target)
{
	struct gp_watched_process *process = calloc(1, sizeof(*process));

	if (!process)
		return;
	process->target = *target;
	pthread_mutex_lock(&watch->lock);

	struct gp_watched *watched = gp_table_get(&watch->processes, &pid);

	if (watched)
		watched->process = process;
	else
		free(process);
	pthread_mutex_unlock(&watch->lock);
}

/* Takes the lock, also when it returns NULL. */
static struct gp_watched_process *lock_process(struct gp_python_watch *watch, pid_t pid)
{
	pthread_mutex_lock(&watch->lock);

	const struct gp_watched *watched = gp_table_find(&watch->processes, &pid);

	return watched ? watched->process : NULL;
}

void gp_python_watch_remove(struct gp_python_watch *watch, pid_t pid)
{
	struct gp_watched_process *process = lock_process(watch, pid);

	if (process) {
		gp_table_remove(&watch->processes, &pid);
		gp_table_free(&process->threads);
		gp_vec_free(&process->letters);
		free(process);
	}
	pthread_mutex_unlock(&watch->lock);
}

void gp_python_watch_forget_thread(struct gp_python_watch *watch, pid_t pid, pid_t tid)
{
	struct gp_watched_process *process = lock_process(watch, pid);

	if (process)
		gp_table_remove(&process->threads, &tid);
	pthread_mutex_unlock(&watch->lock);
}

static bool read_pieces(void *context, const struct iovec *to, const struct iovec *from, size_t count)
{
	const struct gp_watched_process *process = context;
	size_t size_bytes = 0;

	for (size_t i = 0; i < count; i++)
		size_bytes += to[i].iov_len;
	if (count > 1 && gp_seccomp_read_process(process->tid, to, from, count) == (ssize_t)size_bytes)
		return true;
	for (size_t i = 0; i < count; i++)
		if (!gp_process_memory_read(process->tid, (uintptr_t)from[i].iov_base, to[i].iov_base,
					    to[i].iov_len))
			return false;
	return true;
}

static bool post(void *context, enum gp_python_message type, const void *body, size_t size_bytes)
{
	struct gp_watched_process *process = context;
	struct gp_letter *letter =
		process->letters.count < MOST_WAITING_WORDS
			? (void *)gp_vec_extend(&process->letters,
						(sizeof(*letter) + size_bytes) / sizeof(uint64_t))
			: NULL;

	if (!letter)
		return false;
	*letter = (struct gp_letter){ process->time_ns, process->tid, type, size_bytes };
	memcpy(letter->body, body, size_bytes);
	return true;
}

bool gp_python_watch_look(void *context, const struct gp_sampled_thread *sampled)
{
	struct gp_python_watch *watch = context;
	struct gp_watched_process *process = lock_process(watch, sampled->pid);
	struct watched_thread *watched = process ? gp_table_get(&process->threads, &sampled->tid) : NULL;

	if (watched && !watched->thread.tid) {
		pid_t inner_tid = gp_procfs_inner_tid(sampled->pid, sampled->tid);

		watched->thread.tid = (uint64_t)(inner_tid ? inner_tid : sampled->tid);
	}
	if (watched) {
		process->tid = sampled->tid;
		process->time_ns = gp_now_ns();
		watched->thread.stack_pointer = sampled->stack_pointer;
		gp_python_read(&process->reader, &process->target,
			       &(struct gp_python_port){ process, read_pieces, post, true },
			       &watched->thread);
	}
	pthread_mutex_unlock(&watch->lock);
	return watched;
}

void gp_python_watch_collect(struct gp_python_watch *watch, pid_t pid, gp_letters *letters)
{
	struct gp_watched_process *process = lock_process(watch, pid);

	letters->count = 0;
	if (process) {
		gp_letters read = *letters;

		*letters = process->letters;
		process->letters = read;
	}
	pthread_mutex_unlock(&watch->lock);
}
