/* The library's core, as its hooks see it. Everything here preserves errno, takes no lock that a hook
 * could wait on for ever, and is no cancellation point. */
#ifndef GP_HOST_H
#define GP_HOST_H
#include <stdbool.h>
#include <stddef.h>

#include "gp_channel.h"

#define GP_EXPORT __attribute__((visibility("default")))

/* The calling thread's part of the shared memory, once claimed; cleared in the child of a fork. */
extern __thread struct gp_shared_thread *gp_host_current;

/* Starts or joins a recording if need be, and claims a part. NULL when nothing is being recorded. */
struct gp_shared_thread *gp_host_claim_thread(void);

static inline struct gp_shared_thread *gp_host_thread(void)
{
	return __builtin_expect(gp_host_current != NULL, 1) ? gp_host_current : gp_host_claim_thread();
}

/* May be called at any time. NULL until the first join; in a child that has not joined, private memory. */
struct gp_shared_process *gp_host_process(void);

/* Reserves a message in the thread's ring, with its header filled in. Returns NULL, and never waits, when
 * the ring is full or a signal has interrupted another reservation: the caller keeps the count. A vital
 * message may use the ring's last room. Safe in signal handlers. */
struct gp_message *gp_host_reserve(uint16_t type, size_t size_bytes, bool vital);

/* Publishes the message, whose size_bytes may have been lowered, and wakes the collector if the ring is
 * filling. */
void gp_host_commit(struct gp_message *message);

/* Takes back a reservation whose maker the code at place has left for good; see gp_stack_has_left. */
void gp_host_mend_ring(uintptr_t place);

/* Whether a reservation is open, so that a signal handler can make none. */
bool gp_host_is_writing(void);

/* Whether the thread's ring is less than a quarter full. */
bool gp_host_ring_is_quiet(void);

/* Whether it is over five eighths full, and so about to refuse messages that are not vital. */
bool gp_host_ring_is_filling(void);

/* Waits, for a bounded time, until the collector has read all that came before. */
void gp_host_wait_for_collector(void);

/* The next definition of a libc function that we wrap, or NULL. Works before any constructor, and
 * leaves dlerror as it was. */
void *gp_host_next(const char *name);

/* Likewise, the default definition in one loaded object. */
struct link_map;
void *gp_host_find(const struct link_map *object, const char *name);

/* What an entry of a loaded object's dynamic section points to. */
const void *gp_host_dynamic_pointer(const struct link_map *object, uintptr_t value);

/* Declares next, the function that a wrapper stands in front of. */
#define GP_NEXT(name)                       \
	static _Atomic(void *) next_##name; \
	__typeof__(name) *next = (__typeof__(name) *)gp_next_cached(&next_##name, #name)

static inline void *gp_next_cached(_Atomic(void *) *cache, const char *name)
{
	void *function = atomic_load_explicit(cache, memory_order_relaxed);

	if (__builtin_expect(!function, 0))
		atomic_store_explicit(cache, function = gp_host_next(name), memory_order_relaxed);
	return function;
}

/* Whether some thread has turned the cycle counter off, as the threads that it starts then have too. */
extern _Atomic bool gp_host_lacks_cycles;

/* A variable as it was at load time, or NULL. */
const char *gp_host_variable(const char *name);

/* Adds a variable to the host's environment, unless it is set. Only from gp_host_part.configure. */
void gp_host_offer_variable(const char *name, const char *value);

/* The absolute path of libgpuprof.so. */
const char *gp_host_library_path(void);

/* What the core tells the other parts. Every member may be NULL. */
struct gp_host_part {
	void (*configure)(void);       /* once, in the constructor, when this process is to be recorded */
	void (*process_started)(void); /* the process has joined, after a start, fork or exec */
	void (*thread_started)(void);  /* on each thread, the first included, before its own code */
	void (*thread_ending)(void);   /* however it ends, unless the whole process does */
	void (*process_ending)(void);  /* the program's last code has run, or it is about to call exec */
	void (*exec_failed)(void);     /* on the same thread: the process goes on after all */
	void (*losing_cycles)(void);   /* this thread is about to turn the cycle counter off */
};

#define GP_HOST_PARTS(X) X(calls) X(counters) X(python) X(timer)

#define GP_HOST_PART_DECLARE(name) extern const struct gp_host_part gp_host_part_##name;
GP_HOST_PARTS(GP_HOST_PART_DECLARE)
#undef GP_HOST_PART_DECLARE

/* Keeps and returns the least that some work has taken, since any one try may have been preempted. */
static inline uint64_t gp_learn_cost(_Atomic uint64_t *least, uint64_t cost)
{
	uint64_t cheapest = atomic_load_explicit(least, memory_order_relaxed);

	if (cheapest && cheapest <= cost)
		return cheapest;
	atomic_store_explicit(least, cost, memory_order_relaxed);
	return cost;
}

#endif
