/* Times every ioctl, and gives one on a GPU device its CPU time and its meaning. */
#include <stdarg.h>
#include <sys/ioctl.h>

#include "calls/devices.h"
#include "calls/nesting.h"
#include "calls/nvidia.h"
#include "calls/readable.h"
#include "core/core.h"

/* To leave the CPU and come back takes longer, so a thread ran for all of any shorter span. */
#define UNBROKEN_US 4U
#define DRIVERS_PAIR_BITS 9

typedef int ioctl_function(int fd, unsigned long request, ...);

GP_INLINE struct gp_call_key key_of(const struct gp_open_call *open, enum gp_device_family family,
				    uint32_t request)
{
	return (struct gp_call_key){
		.head = gp_key_head(gp_nesting_around(open), GP_KEY_IOCTL, (uint8_t)family),
		.tail = family == GP_DEVICE_NVIDIA_RM ? _IOC_NR(request) : request,
	};
}

/* Returns its start. */
GP_INLINE uint64_t begin(const gp_thread_calls *calls, struct gp_open_call *open, uintptr_t frame,
			 struct gp_call_key key)
{
	gp_nesting_claim(open, frame, gp_nesting_around(open));
	open->request = key;

	uint64_t start = gp_tick(calls);

	gp_nesting_begin(open, start);
	return start;
}

GP_INLINE void finish(struct gp_shared_thread *thread, struct gp_open_call *open, uintptr_t frame,
		      struct gp_finished_call call)
{
	if (gp_unlikely(!gp_nesting_is_kept(thread, open, call.start))) {
		gp_nesting_resume(thread, open, frame, call);
		return;
	}
	if (!gp_tally_quickly(&thread->calls, &call, open)) {
		struct gp_finished_call copy = call;

		gp_tally_carefully(&thread->calls, &copy);
	}
	open->request.head = 0;
	gp_nesting_end(open);
}

static uint64_t ns_of_ticks(const gp_thread_calls *calls, uint64_t ticks)
{
	return ticks * GP_MS / calls->process->ticks_per_ms;
}

/* The thread's CPU time now. The clock costs a system call, which a reading moments ago makes needless. */
static uint64_t cpu_clock_ns(gp_thread_calls *calls, uint64_t now)
{
	if (now - calls->cpu_clock_tick < gp_ticks_of_us(calls, UNBROKEN_US))
		return calls->cpu_clock_ns + ns_of_ticks(calls, now - calls->cpu_clock_tick);
	calls->cpu_clock_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	calls->cpu_clock_tick = gp_tick(calls);
	gp_count_own_time(calls, calls->cpu_clock_tick - now);
	return calls->cpu_clock_ns;
}

/* A bad pointer is the driver's to refuse, so only an argument just above our own frame is read early. */
static struct gp_call_key preview(struct gp_call_key key, uint32_t request, const void *argument)
{
	const void *frame = __builtin_frame_address(0);
	uintptr_t distance = (uintptr_t)argument - (uintptr_t)frame;

	if (key.family == GP_DEVICE_NVIDIA_RM &&
	    distance <= GP_SMALLEST_PAGE_BYTES - GP_NVIDIA_DETAIL_BYTES &&
	    gp_is_readable_above(frame, distance + GP_NVIDIA_DETAIL_BYTES))
		gp_nvidia_preview(&key, request, argument);
	return key;
}

__attribute__((noinline)) static int gpu_ioctl(ioctl_function *next, struct gp_shared_thread *thread,
					       struct gp_open_call *open, uintptr_t frame, int fd,
					       unsigned long request, void *argument)
{
	gp_thread_calls *calls = &thread->calls;
	struct gp_finished_call call = { .key = key_of(open, gp_family_of_request((uint32_t)request),
						       (uint32_t)request) };
	struct gp_call_key shown = preview(call.key, (uint32_t)request, argument);
	bool has_clock = !gp_link.shared->has_coarse_cpu_clock;
	uint64_t cpu_start_ns = has_clock ? cpu_clock_ns(calls, gp_tick(calls)) : 0;

	call.start = begin(calls, open, frame, shown);

	int result = next(fd, request, argument);

	call.end = gp_tick(calls);
	/* The child of a fork. */
	if (!calls->process)
		return result;
	if (call.end - call.start < gp_ticks_of_us(calls, UNBROKEN_US)) {
		call.cpu_ns = ns_of_ticks(calls, call.end - call.start);
	} else if (has_clock) {
		uint64_t cpu_end_ns = cpu_clock_ns(calls, call.end);

		call.cpu_ns = cpu_end_ns > cpu_start_ns ? cpu_end_ns - cpu_start_ns : 0;
	}
	call.key.record_flags = has_clock ? GP_IOCTL_CPU_TIME : 0;
	call.failed = result == -1;
	call.error_number = result == -1 ? (uint16_t)errno : 0;
	if (result != -1)
		gp_nvidia_decode(&call, (uint32_t)request, argument,
				 atomic_load(&calls->process->driver_release));
	finish(thread, open, frame, call);
	return result;
}

/* Asking the kernel costs as much as reading the CPU clock. The program may put another file in a
 * descriptor's place, but the driver does not send a GPU's request to one, so inside a CUDA call each pair is
 * checked once. */
__attribute__((noinline)) static bool is_on_device(union gp_inside around, int fd, uint32_t request)
{
	static _Atomic uint64_t drivers_pairs[1U << DRIVERS_PAIR_BITS];
	uint64_t pair = (uint64_t)(uint32_t)~fd << 32 | request;
	_Atomic uint64_t *slot =
		&drivers_pairs[pair * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DRIVERS_PAIR_BITS)];
	bool is_drivers = fd >= 0 && around.name;

	if (is_drivers && atomic_load_explicit(slot, memory_order_relaxed) == pair)
		return true;
	int saved_errno = errno;
	bool is_on = gp_family_of_descriptor(fd) == gp_family_of_request(request);

	if (is_drivers && is_on)
		atomic_store_explicit(slot, pair, memory_order_relaxed);
	errno = saved_errno;
	return is_on;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
GP_EXPORT int ioctl(int fd, unsigned long request, ...)
{
	GP_NEXT(ioctl);
	va_list rest;

	va_start(rest, request);

	void *argument = va_arg(rest, void *);

	va_end(rest);

	struct gp_shared_thread *thread = gp_calls_thread();
	enum gp_device_family family = gp_family_of_request((uint32_t)request);

	if (!thread)
		return next(fd, request, argument);
	gp_thread_calls *calls = &thread->calls;
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	struct gp_spare_call spare;
	struct gp_open_call *open = gp_nesting_find(calls, frame, &spare);

	if (family != GP_DEVICE_NONE && is_on_device(gp_nesting_around(open), fd, (uint32_t)request))
		return gpu_ioctl(next, thread, open, frame, fd, request, argument);
	struct gp_finished_call call = { .key = key_of(open, GP_DEVICE_NONE, (uint32_t)request) };

	call.start = begin(calls, open, frame, call.key);

	int result = next(fd, request, argument);

	call.end = gp_tick(calls);
	call.failed = result == -1;
	call.error_number = result == -1 ? (uint16_t)errno : 0;
	finish(thread, open, frame, call);
	return result;
}
