#include "core/stack_copy.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "core/core.h"

#define SMALLEST_PAGE_BYTES 4096U
#define FOREIGN_STACK_BYTES (32U << 10)

/* glibc keeps a thread's static TLS just above its stack. */
static __thread char above_thread_stack;
static _Atomic bool is_refused;

uintptr_t gp_stack_top(bool is_first)
{
	int saved_errno = errno;
	/* The kernel puts these random bytes above the first thread's frames, and below the environment. */
	uintptr_t top = is_first ? getauxval(AT_RANDOM) : (uintptr_t)&above_thread_stack;

	errno = saved_errno;
	return top;
}

size_t gp_stack_extent(uint64_t stack_pointer, size_t limit_bytes)
{
	uint64_t to_first_top = gp_stack_top(true) - stack_pointer;
	uint64_t to_thread_top = gp_stack_top(false) - stack_pointer;
	uint64_t extent = to_first_top < to_thread_top ? to_first_top : to_thread_top;

	if (extent > GP_DEEPEST_STACK_BYTES)
		extent = FOREIGN_STACK_BYTES;
	return (extent < limit_bytes ? extent : limit_bytes) & ~(size_t)7;
}

/* The kernel reads the new mask before it finds the operation invalid. */
static bool is_readable(uint64_t address)
{
	return syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) < 0 && errno == EINVAL;
}

/* For where process_vm_readv is not to be had. Not memcpy, which sanitizers check against red zones. */
static size_t copy_probed_pages(uint64_t *to, uint64_t from, size_t size_bytes)
{
	size_t done = 0;

	for (; done < size_bytes; done += sizeof(*to)) {
		uint64_t address = from + done;

		if ((!done || address % SMALLEST_PAGE_BYTES == 0) && !is_readable(address))
			break;
		*to++ = *(const volatile uint64_t *)(uintptr_t)address;
	}
	return done;
}

/* A seccomp filter may kill for the call, unless it is one that the collector has tried. */
bool gp_own_memory_may_read(void)
{
	const struct gp_shared_process *process = gp_host_process();

	if (!is_refused && (gp_may_have_own_filter || (!(process && process->has_harmless_filter) &&
						       syscall(SYS_prctl, PR_GET_SECCOMP) > 0)))
		is_refused = true;
	return !is_refused;
}

long gp_own_memory_read(long tid, const struct iovec *to, const struct iovec *from, size_t count)
{
	long copied = syscall(SYS_process_vm_readv, tid, to, count, from, count, 0UL);

	if (copied < 0 && (errno == ENOSYS || errno == EPERM))
		is_refused = true;
	return copied < 0 && errno == EFAULT ? 0 : copied;
}

size_t gp_stack_copy(void *to, uint64_t stack_pointer, size_t size_bytes)
{
	int saved_errno = errno;
	struct iovec local = { to, size_bytes & ~(size_t)7 };
	struct iovec remote = { (void *)(uintptr_t)stack_pointer, local.iov_len };
	/* The thread's id, since the process's names no memory once the first thread has left. */
	long copied =
		gp_own_memory_may_read() ? gp_own_memory_read(syscall(SYS_gettid), &local, &remote, 1) : -1;

	if (copied <= 0)
		copied = stack_pointer % 8 ? 0 : (long)copy_probed_pages(to, stack_pointer, local.iov_len);
	errno = saved_errno;
	return (size_t)copied & ~(size_t)7;
}
