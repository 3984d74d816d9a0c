#include "python/python.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/host.h"
#include "core/stack_copy.h"
#include "gp_python.h"

struct own_memory {
	struct gp_python_thread thread;
	struct gp_python_reader reader;
	bool may_ask_kernel;
};

static bool links_python;
static __thread struct own_memory *own;
static __thread volatile sig_atomic_t is_reading;
static __thread bool has_ended;

static bool read_own(void *context, const struct iovec *to, const struct iovec *from, size_t count)
{
	const struct gp_python_thread *thread = context;
	long copied = own->may_ask_kernel ? gp_own_memory_read((long)thread->tid, to, from, count) : -1;
	size_t size_bytes = 0;

	for (size_t i = 0; i < count; i++)
		size_bytes += to[i].iov_len;
	if (copied >= 0)
		return (size_t)copied == size_bytes;
	own->may_ask_kernel = false;
	for (size_t i = 0; i < count; i++)
		if (gp_stack_copy(to[i].iov_base, (uintptr_t)from[i].iov_base, to[i].iov_len) !=
		    to[i].iov_len)
			return false;
	return true;
}

static bool send_message(void *context, enum gp_python_message type, const void *body, size_t size_bytes)
{
	struct gp_message *message = gp_host_reserve(type, sizeof(*message) + size_bytes, false);
	volatile uint64_t *to = message ? (uint64_t *)(message + 1) : NULL;

	(void)context;
	if (!message)
		return false;
	/* Not memcpy: a sanitizer's does not expect to be inside a signal handler. */
	for (size_t i = 0; i < size_bytes / sizeof(*to); i++)
		to[i] = ((const uint64_t *)body)[i];
	gp_host_commit(message);
	return true;
}

/* Address space, of which a usual stack touches some 80 KiB. */
static bool map_memory(void)
{
	void *memory = (void *)syscall(SYS_mmap, NULL, sizeof(*own), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0UL);

	if (memory == MAP_FAILED)
		return false;
	own = memory;
	own->thread.pthread = (uint64_t)pthread_self();
	own->thread.tid = (uint64_t)syscall(SYS_gettid);
	return true;
}

static void unmap_memory(void)
{
	struct own_memory *memory = own;
	int saved_errno = errno;

	own = NULL;
	if (memory)
		syscall(SYS_munmap, memory, sizeof(*memory));
	errno = saved_errno;
}

bool gp_python_send(uint64_t stack_pointer)
{
	const struct gp_shared_process *process = gp_host_process();

	/* Pairs with the collector's store in publish. */
	if (!process || !atomic_load_explicit(&process->python.has_target, memory_order_acquire) ||
	    is_reading || has_ended)
		return false;

	int saved_errno = errno;

	is_reading = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (own || map_memory()) {
		struct gp_python_port port = { &own->thread, read_own, send_message, false };

		own->may_ask_kernel = gp_own_memory_may_read();
		own->thread.stack_pointer = stack_pointer;
		gp_python_read(&own->reader, &process->python.target, &port, &own->thread);
	}
	atomic_signal_fence(memory_order_seq_cst);
	is_reading = false;
	errno = saved_errno;
	return true;
}

static void look_for_python(void)
{
	links_python = gp_host_next("_PyRuntime");
}

/* The collector would find the interpreter by itself, but perhaps only after the first call. */
static void start_process(void)
{
	struct gp_shared_process_python *shared = &gp_host_process()->python;

	/* The child of a fork has another id, and has sent no code yet. */
	if (!is_reading)
		unmap_memory();
	if (!links_python || !shared->is_wanted || shared->has_target)
		return;
	shared->is_present = true;
	gp_host_wait_for_collector();
}

static void end_thread(void)
{
	has_ended = true;
	atomic_signal_fence(memory_order_seq_cst);
	unmap_memory();
}

const struct gp_host_part gp_host_part_python = {
	.configure = look_for_python,
	.process_started = start_process,
	.thread_ending = end_thread,
};
