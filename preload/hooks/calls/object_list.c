#include "calls/object_list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/stack_copy.h"
#include "gp_clock.h"

/* No wait here is for long, unless a signal handler has interrupted the one that is waited for. */
#define PATIENCE_NS (200 * GP_MS)

struct reading {
	void (*read)(void *context);
	void *context;
};

static const struct link_map *last_initial_object;
static _Atomic uint32_t locked_readers, bare_readers, forks_in_progress;
static _Atomic uint32_t unloads_begun, unloads_ended;
static __thread uint32_t own_unloads;
static bool is_forked, was_forked_in_unload;

static void wait_until_zero(const _Atomic uint32_t *count)
{
	uint64_t deadline_ns = atomic_load(count) ? gp_now_ns() + PATIENCE_NS : 0;

	while (deadline_ns && atomic_load(count) && gp_now_ns() < deadline_ns)
		syscall(SYS_sched_yield);
}

static void before_fork(void)
{
	atomic_fetch_add(&forks_in_progress, 1);
	wait_until_zero(&locked_readers);
}

static void in_parent(void)
{
	atomic_fetch_sub(&forks_in_progress, 1);
}

static void in_child(void)
{
	is_forked = true;
	was_forked_in_unload |= unloads_begun != unloads_ended;
	unloads_ended = unloads_begun - own_unloads;
	forks_in_progress = locked_readers = bare_readers = 0;
}

__attribute__((constructor)) static void prepare(void)
{
	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
		last_initial_object = object;
	pthread_atfork(before_fork, in_parent, in_child);
}

const struct link_map *gp_last_initial_object(void)
{
	return last_initial_object;
}

static int read_once(struct dl_phdr_info *info, size_t size_bytes, void *context)
{
	const struct reading *reading = context;

	(void)info, (void)size_bytes;
	reading->read(reading->context);
	return 1;
}

static bool read_bare(const struct reading *reading)
{
	atomic_fetch_add(&bare_readers, 1);

	uint32_t ended = gp_unloads_ended();
	bool is_still = gp_unloads_begun() - ended == own_unloads;

	if (is_still)
		reading->read(reading->context);
	atomic_fetch_sub(&bare_readers, 1);
	return is_still;
}

void gp_object_list_read(void (*read)(void *context), void *context)
{
	struct reading reading = { read, context };

	if (is_forked && read_bare(&reading))
		return;
	atomic_fetch_add(&locked_readers, 1);
	if (atomic_load(&forks_in_progress)) {
		atomic_fetch_sub(&locked_readers, 1);
		wait_until_zero(&forks_in_progress);
		atomic_fetch_add(&locked_readers, 1);
	}
	dl_iterate_phdr(read_once, &reading);
	atomic_fetch_sub(&locked_readers, 1);
}

bool gp_object_is_mapped(const struct link_map *object)
{
	uint64_t word;

	return !was_forked_in_unload || gp_stack_copy(&word, (uintptr_t)object->l_ld, sizeof(word));
}

/* l_addr is an object's base only if it was linked at 0, but l_ld is always in it, and usually after its
 * code. */
const struct link_map *gp_object_holding(const void *address)
{
	const struct link_map *above = NULL, *below = NULL;
	uintptr_t code = (uintptr_t)address;

	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
		uintptr_t section = (uintptr_t)object->l_ld;

		if (section > code && (!above || section < (uintptr_t)above->l_ld))
			above = object;
		else if (section <= code && (!below || section > (uintptr_t)below->l_ld))
			below = object;
	}
	bool starts_later = !above || (above->l_addr > code && above->l_addr <= (uintptr_t)above->l_ld);
	const struct link_map *holder = starts_later ? below : above;

	return holder && gp_object_is_mapped(holder) ? holder : NULL;
}

void gp_unload_begin(void)
{
	own_unloads++;
	atomic_fetch_add(&unloads_begun, 1);
	wait_until_zero(&bare_readers);
}

void gp_unload_end(void)
{
	atomic_fetch_add(&unloads_ended, 1);
	own_unloads--;
}

uint32_t gp_unloads_begun(void)
{
	return atomic_load(&unloads_begun);
}

uint32_t gp_unloads_ended(void)
{
	return atomic_load(&unloads_ended);
}
