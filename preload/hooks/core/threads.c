/* Gives each thread a slot of the shared memory, with its ring. A slot stays a thread's own until the
 * collector has seen it gone, so hooks work even in the last of its destructors. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/core.h"
#include "core/stack_place.h"

/* The collector is woken each time that a thread has written this much, or this many slots were new. */
#define WAKE_BYTES (64U << 10)
#define WAKE_SLOTS 32U
/* After a failed claim, this many hooks pass before the next try. */
#define CLAIM_PAUSE 4096U
#define MOST_STARTING 1024U
/* The slots take no more than this part of a limited address space. */
#define SPACE_SHARE 16U

struct own_thread {
	struct gp_slot *slot;
	struct gp_ring_end ring;
	struct gp_message *reserved;
	uint32_t bytes_until_wake;
	uint16_t claim_pause;
	volatile uintptr_t
		busy; /* the frame that is claiming or writing; a signal handler must not do so too */
};

struct starting_thread {
	_Atomic bool taken;
	void *(*body)(void *);
	void *argument;
};

__thread struct gp_shared_thread *gp_host_current;
static __thread struct own_thread own;
static struct gp_slot *slots[GP_MAX_SLOTS];
static _Atomic uint32_t slots_mapped; /* no slot from here on is */
static struct starting_thread starting[MOST_STARTING];
static pthread_key_t ending_key;
static bool has_ending_key;
static _Atomic bool has_made_thread;

/* The child of a fork that ran no handler must not become a second writer of its parent's ring. */
static bool slot_is_own(void)
{
	return gp_link.lacks_witness ? gp_link_is_ours() : *gp_link.witness;
}

static void raise_to(_Atomic uint32_t *count, uint32_t least)
{
	for (uint32_t seen = atomic_load(count); seen < least;)
		if (atomic_compare_exchange_weak(count, &seen, least))
			return;
}

/* The program may have set its limit since the size of the rings was chosen. */
static struct gp_slot *map_slot(struct gp_control *control, uint32_t index)
{
	struct rlimit space = { RLIM_INFINITY, RLIM_INFINITY };

	if (index)
		syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
	if (gp_slot_offset(index, gp_link.ring_bytes) > space.rlim_cur / SPACE_SHARE)
		return NULL;
	return gp_slot_map(control, index, gp_link.ring_bytes);
}

static struct gp_slot *take_slot(struct gp_control *control)
{
	for (uint32_t index = 0; index < gp_link.slot_count; index++) {
		uint32_t nobody = 0;

		if (atomic_load_explicit(&control->owners[index], memory_order_relaxed) ||
		    !atomic_compare_exchange_strong(&control->owners[index], &nobody, GP_SLOT_CLAIMING))
			continue;
		bool is_new = !slots[index];

		if (is_new && !(slots[index] = map_slot(control, index))) {
			atomic_store(&control->owners[index], 0);
			return NULL;
		}
		raise_to(&slots_mapped, index + 1);
		raise_to(&control->slots_used, index + 1);
		atomic_store(&slots[index]->start_ns, gp_now_ns());
		atomic_store(&slots[index]->cpu, (uint32_t)sched_getcpu());
		/* Pairs with the load in the collector's gp_channel_owner. */
		atomic_store(&control->owners[index], (uint32_t)syscall(SYS_gettid));
		if (control->in_namespace)
			gp_link_wait_for_collector();
		else if (is_new && index % WAKE_SLOTS == WAKE_SLOTS - 1)
			gp_link_ring_bell();
		return slots[index];
	}
	return NULL;
}

/* The value counts the rounds of destructors, so that ours comes after the program's. */
static void end_thread(void *round)
{
	int saved_errno = errno;

	if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
		pthread_setspecific(ending_key, (char *)round + 1);
	} else if (own.slot && slot_is_own()) {
		GP_TELL_PARTS(thread_ending);
		syscall(SYS_prctl, PR_GET_NAME, own.slot->name, 0L, 0L, 0L);
		atomic_store(&own.slot->cpu, (uint32_t)sched_getcpu());
		atomic_store(&own.slot->end_ns, gp_now_ns());
	}
	errno = saved_errno;
}

struct gp_shared_thread *gp_thread_claim(void)
{
	if (gp_host_current || own.busy || !gp_link_is_ours())
		return gp_host_current;
	own.busy = GP_OWN_FRAME();
	own.slot = take_slot(gp_link.control);
	/* Threads that have just ended may be holding slots. */
	if (!own.slot && !gp_link_wait_for_collector())
		own.slot = take_slot(gp_link.control);
	if (own.slot) {
		own.ring = gp_slot_ring(own.slot, gp_link.ring_bytes);
		atomic_signal_fence(memory_order_seq_cst);
		gp_host_current = &own.slot->shared;
		if (has_ending_key)
			pthread_setspecific(ending_key, (void *)1);
	} else {
		own.claim_pause = CLAIM_PAUSE;
	}
	own.busy = 0;
	if (own.slot)
		GP_TELL_PARTS(thread_started);
	return gp_host_current;
}

struct gp_shared_thread *gp_host_claim_thread(void)
{
	int saved_errno = errno;

	gp_start();
	if (own.claim_pause)
		own.claim_pause--;
	else
		gp_thread_claim();
	if (own.claim_pause && gp_link.control)
		atomic_fetch_add_explicit(&gp_link.control->unplaced, 1, memory_order_relaxed);
	errno = saved_errno;
	return gp_host_current;
}

void gp_host_mend_ring(uintptr_t place)
{
	if (!own.busy || !gp_stack_has_left(own.busy, place))
		return;
	if (gp_host_current)
		gp_ring_withdraw(&own.ring);
	own.reserved = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	own.busy = 0;
}

bool gp_host_is_writing(void)
{
	return own.busy;
}

struct gp_message *gp_host_reserve(uint16_t type, size_t size_bytes, bool vital)
{
	if (own.busy)
		gp_host_mend_ring(GP_OWN_FRAME());
	if (!gp_host_current || own.busy || !slot_is_own())
		return NULL;
	int saved_errno = errno;
	/* In a sandbox this is a system call, at whose end a timer's signal would find the ring busy. */
	uint16_t cpu = (uint16_t)sched_getcpu();

	own.busy = GP_OWN_FRAME();
	atomic_signal_fence(memory_order_seq_cst);

	struct gp_message *message = gp_ring_reserve(&own.ring, size_bytes, vital);

	if (message) {
		message->type = type;
		message->cpu = cpu;
		own.reserved = message;
	} else {
		gp_link_ring_bell();
		atomic_signal_fence(memory_order_seq_cst);
		own.busy = 0;
	}
	errno = saved_errno;
	return message;
}

bool gp_host_ring_is_quiet(void)
{
	return gp_host_current && slot_is_own() && gp_ring_used_bytes(&own.ring) < own.ring.size_bytes / 4;
}

bool gp_host_ring_is_filling(void)
{
	return gp_host_current && slot_is_own() &&
	       gp_ring_used_bytes(&own.ring) > own.ring.size_bytes / 8 * 5;
}

void gp_host_commit(struct gp_message *message)
{
	/* A signal handler may have forked since the reservation. */
	if (message != own.reserved || !*gp_link.witness)
		return;
	gp_ring_commit(&own.ring, message);
	if (message->size_bytes < own.bytes_until_wake) {
		own.bytes_until_wake -= message->size_bytes;
	} else {
		int saved_errno = errno;

		own.bytes_until_wake = WAKE_BYTES;
		gp_link_ring_bell();
		errno = saved_errno;
	}
	own.reserved = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	own.busy = 0;
}

bool gp_threads_have_unread_messages(void)
{
	for (uint32_t index = 0; index < atomic_load(&slots_mapped); index++)
		if (slots[index] &&
		    atomic_load(&slots[index]->ring.written) > atomic_load(&slots[index]->ring.read))
			return true;
	return false;
}

bool gp_threads_are_one(void)
{
	return !has_made_thread && atomic_load(&slots_mapped) == 1;
}

bool gp_threads_first_has_written(void)
{
	return atomic_load(&slots[0]->ring.written);
}

void gp_threads_prepare(void)
{
	has_ending_key = !pthread_key_create(&ending_key, end_thread);
}

/* In the child of a fork. A hook in progress may hold this thread's slot, so private memory replaces it. */
void gp_threads_forget(void)
{
	size_t size_bytes = GP_SLOT_HEAD_BYTES + gp_link.ring_bytes;
	size_t held_bytes = own.reserved ? size_bytes : GP_SLOT_HEAD_BYTES;

	for (uint32_t index = atomic_exchange(&slots_mapped, 0); index--;) {
		size_t kept_bytes = slots[index] == own.slot ? held_bytes : 0;

		if (slots[index] && kept_bytes)
			gp_map(own.slot, kept_bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE,
			       -1);
		if (slots[index] && kept_bytes < size_bytes)
			syscall(SYS_munmap, (char *)slots[index] + kept_bytes, size_bytes - kept_bytes);
		slots[index] = NULL;
	}
	for (size_t i = 0; has_made_thread && i < MOST_STARTING; i++)
		if (starting[i].taken)
			starting[i].taken = false;
	has_made_thread = false;
	gp_host_current = NULL;
	own = (struct own_thread){ 0 };
}

static void *begin_thread(void *context)
{
	struct starting_thread *thread = context;
	void *(*body)(void *) = thread->body;
	void *argument = thread->argument;
	int saved_errno = errno;

	atomic_store_explicit(&thread->taken, false, memory_order_release);
	gp_thread_claim();
	errno = saved_errno;
	return body(argument);
}

/* Not malloc: the free in the new thread would make it an arena. */
static struct starting_thread *take_starting_entry(void)
{
	for (size_t i = 0; i < MOST_STARTING; i++)
		if (!starting[i].taken && !atomic_exchange(&starting[i].taken, true))
			return &starting[i];
	return NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
GP_EXPORT int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
			     void *(*body)(void *), void *restrict argument)
{
	GP_NEXT(pthread_create);
	int saved_errno = errno;

	gp_start();
	has_made_thread = true;
	errno = saved_errno;

	struct starting_thread *entry = gp_link.control ? take_starting_entry() : NULL;

	/* Without an entry, the thread claims its slot at its first hook. */
	if (!entry)
		return next(thread, attributes, body, argument);
	entry->body = body;
	entry->argument = argument;

	int result = next(thread, attributes, begin_thread, entry);

	if (result)
		atomic_store(&entry->taken, false);
	return result;
}
