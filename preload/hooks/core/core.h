/* What the files of the library's core share. They reach the kernel through syscall() where libc's
 * function is a cancellation point, or one that other preloads commonly wrap; see own_libc.c. */
#ifndef GP_HOST_CORE_H
#define GP_HOST_CORE_H
#include <signal.h>
#include <sys/types.h>

#include "core/host.h"
#include "gp_clock.h"
#include "gp_session.h"

/* This process's link to its collector. */
struct gp_link {
	struct gp_control *control;	  /* NULL when nothing is being recorded */
	struct gp_shared_process *shared; /* in it, or in the private memory that has replaced it */
	struct gp_bell *bell;
	uint64_t start_ns;
	pid_t pid; /* the child of a vfork shares this memory, and must leave it alone */
	pid_t collector_pid;
	uint32_t slot_count;
	uint32_t ring_bytes;
	volatile char *witness; /* reads 0 in the child of any fork, even one that ran no fork handler */
	bool lacks_witness;	/* gVisor, and Linux before 4.14, cannot wipe it */
	struct gp_session session;
};

extern struct gp_link gp_link;

static inline bool gp_link_is_ours(void)
{
	return gp_link.control && syscall(SYS_getpid) == gp_link.pid;
}

#define GP_HOST_PART_ADDRESS(name) &gp_host_part_##name,

#define GP_TELL_PARTS(event)                                                                        \
	do {                                                                                        \
		const struct gp_host_part *const parts[] = { GP_HOST_PARTS(GP_HOST_PART_ADDRESS) }; \
		for (size_t part = 0; part < sizeof(parts) / sizeof(parts[0]); part++)              \
			if (parts[part]->event)                                                     \
				parts[part]->event();                                               \
	} while (0)

/* Whether libc was loaded before us, as when NVTX opens the library with dlopen. No hook would run. */
bool gp_library_came_late(void);
/* As the loader found it. */
const char *gp_library_name(void);

const struct link_map *gp_own_object(void);
const struct link_map *gp_libc_object(void);

typedef long gp_system_call(long number, long a0, long a1, long a2, long a3, long a4, long a5);

/* limits.c. Whether the program has shown that it may install a seccomp filter. */
extern _Atomic bool gp_may_have_own_filter;

/* start.c. Starts or joins a recording, if that is still to be done. */
void gp_start(void);

/* environment.c */
void gp_environment_capture(char **arguments, char **environment);
char **gp_environment(void);
char **gp_arguments(void);
void gp_environment_set(const char *name, const char *value);
void gp_environment_anchor_preload(void);
void gp_environment_publish(void);

/* spawn.c. Returns a socket to a new collector, or a negative errno. */
int gp_spawn_collector(const char *path);

/* link.c. Each returns 0 or a negative errno. */
int gp_link_greet(int socket, const struct gp_hello *hello, uint64_t patience_ns);
int gp_link_join(const struct gp_hello *hello);
void gp_link_forget(void);
void gp_link_ring_bell(void);
/* Waits, for a bounded time, until the collector has seen everything up to now. */
int gp_link_wait_for_collector(void);

/* Opens /proc/PID/FILE, or returns -1. */
long gp_open_about(pid_t pid, const char *file);

/* parent.c. False unless the parent is being recorded. */
bool gp_parent_session(struct gp_session *session);

/* threads.c */
void gp_threads_prepare(void);
void gp_threads_forget(void);
bool gp_threads_have_unread_messages(void);
/* Whether there has only ever been one thread; and then, whether it has sent any message. */
bool gp_threads_are_one(void);
bool gp_threads_first_has_written(void);
struct gp_shared_thread *gp_thread_claim(void);

/* ending.c */
void gp_ending_prepare(void);
/* Prints the lines that came with an answer, or why there was none. */
void gp_ending_tell_user(int wait_result);

/* say.c. Writes its pieces, which end with NULL, to stderr if that is still the file it was. */
void gp_say_remember_stderr(void);
void gp_say(const char *first, ...) __attribute__((sentinel));

static inline uint64_t gp_signals_block(uint64_t signals)
{
	uint64_t before = 0;

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &before, sizeof(signals));
	return before;
}

static inline void gp_signals_restore(uint64_t signals)
{
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof(signals));
}

#define GP_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Returns NULL on failure. */
static inline void *gp_map(void *address, size_t size_bytes, int flags, int fd)
{
	long start = syscall(SYS_mmap, address, size_bytes, PROT_READ | PROT_WRITE, flags, fd, 0L);

	return start == -1 ? NULL : (void *)start;
}

#endif
