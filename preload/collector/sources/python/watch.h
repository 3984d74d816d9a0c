/* Takes snapshots of other processes' Python frames, soon after each perf sample. The thread that empties
 * the perf rings does that, since the loop may be reading symbols. All of this is thread-safe. */
#ifndef GP_PYTHON_WATCH_H
#define GP_PYTHON_WATCH_H
#include <pthread.h>

#include "gp_containers.h"
#include "gp_python.h"
#include "sys/rings.h"

/* A message that gp_python_read has sent. */
struct gp_letter {
	uint64_t time_ns;
	pid_t tid;
	uint32_t type;
	uint64_t size_bytes;
	uint64_t body[];
};

typedef GP_VEC(uint64_t) gp_letters;

struct gp_watched {
	pid_t key;
	struct gp_watched_process *process;
};

struct gp_python_watch {
	pthread_mutex_t lock;
	GP_TABLE(struct gp_watched) processes;
};

void gp_python_watch_add(struct gp_python_watch *watch, pid_t pid, const struct gp_python_target *target);
void gp_python_watch_remove(struct gp_python_watch *watch, pid_t pid);
void gp_python_watch_forget_thread(struct gp_python_watch *watch, pid_t pid, pid_t tid);

/* A gp_perf_sample_watcher, whose context is the watch. False for a process that is not watched. */
bool gp_python_watch_look(void *context, const struct gp_sampled_thread *sampled);

/* Exchanges letters, which have been read, for the process's new ones. */
void gp_python_watch_collect(struct gp_python_watch *watch, pid_t pid, gp_letters *letters);

#endif
