/* Each thread's timer, and the samples that it takes. */
#include <time.h>

#include "core/stack_copy.h"
#include "gp_clock.h"
#include "gp_format.h"
#include "python/python.h"
#include "timer/timer.h"

#define SAMPLE_BYTES (sizeof(struct gp_message) + sizeof(struct gp_timer_sample))
#define LARGEST_COPY_BYTES (384U << 10)
#define SMALLEST_COPY_BYTES (8U << 10)
#define REST_FACTOR 3
/* Only a thread can set its timer, so during a pause it looks this often whether that has ended. */
#define PAUSED_PERIOD_NS (20 * GP_MS)

/* glibc's sigevent hides the thread's id before version 2.35. */
struct kernel_sigevent {
	void *value;
	int signal;
	int notify;
	int tid;
	int padding[11];
};

struct thread_timer {
	uint64_t sampled_cpu_ns;
	uint64_t resting_until_cpu_ns;
	uint64_t set_ns; /* in a pause */
	int id;
	bool exists;
	bool is_paused;
	uint8_t obstacles;
	uint8_t misses;
};

pid_t gp_timer_pid;
static uint64_t period_ns;
static uint64_t tick_ns; /* the kernel's, at which it looks at CPU timers */
static __thread struct thread_timer own;

bool gp_timer_sent(const siginfo_t *info)
{
	return info->si_signo == GP_TIMER_SIGNAL && info->si_code == SI_TIMER &&
	       info->si_value.sival_ptr == &gp_timer_pid;
}

bool gp_timer_exists(void)
{
	return own.exists;
}

bool gp_timer_is_running(void)
{
	return own.exists && !own.obstacles;
}

/* The system call itself: a sanitizer's clock_gettime does not expect to be inside a signal handler. */
static uint64_t thread_cpu_ns(void)
{
	struct timespec used = { 0 };

	syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * GP_SECOND + (uint64_t)used.tv_nsec;
}

static struct timespec timespec_of(uint64_t length_ns)
{
	return (struct timespec){ (time_t)(length_ns / GP_SECOND), (long)(length_ns % GP_SECOND) };
}

/* The first sample comes at any one of a period's ticks, so that each moment of a thread has the same chance,
 * however short the thread is. */
static uint64_t first_wait_ns(void)
{
	uint64_t chance = gp_now_ns() * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	return chance % ((period_ns + tick_ns - 1) / tick_ns) * tick_ns + 1;
}

static bool should_pause(void)
{
	return gp_host_process() && gp_host_process()->is_paused;
}

/* The CPU time that the thread is likely to use in that much wall time. */
static uint64_t paused_wait_ns(void)
{
	uint64_t used_ns = thread_cpu_ns() - own.sampled_cpu_ns, passed_ns = gp_now_ns() - own.set_ns;

	own.set_ns += passed_ns;
	return used_ns < passed_ns ? 1 + (uint64_t)((double)used_ns / (double)passed_ns * PAUSED_PERIOD_NS)
				   : PAUSED_PERIOD_NS;
}

static void set_timer(void)
{
	struct itimerspec setting = { 0 };

	if (!own.exists)
		return;
	own.is_paused = should_pause();
	if (!own.obstacles)
		setting = (struct itimerspec){ timespec_of(period_ns),
					       timespec_of(own.is_paused ? paused_wait_ns()
									 : first_wait_ns()) };
	own.sampled_cpu_ns = thread_cpu_ns();
	own.resting_until_cpu_ns = 0;
	syscall(SYS_timer_settime, own.id, 0, &setting, NULL);
}

static void report_obstacles(uint32_t obstacles)
{
	if (obstacles && gp_host_current)
		atomic_fetch_or_explicit(&gp_host_current->timer.obstacles, obstacles, memory_order_relaxed);
}

void gp_timer_set_obstacle(enum gp_timer_obstacle obstacle, bool is_present)
{
	uint8_t obstacles = is_present ? own.obstacles | obstacle : own.obstacles & ~obstacle;
	int saved_errno = errno;

	if (obstacles == own.obstacles)
		return;
	own.obstacles = obstacles;
	if (own.exists)
		report_obstacles(obstacles);
	set_timer();
	errno = saved_errno;
}

/* With a shorter copy, the collector finds the outer frames in the live process. */
static struct gp_message *reserve_sample(size_t *stack_bytes)
{
	for (;; *stack_bytes = *stack_bytes / 4 & ~(size_t)7) {
		struct gp_message *message =
			gp_host_reserve(GP_MESSAGE_TIMER_SAMPLE, SAMPLE_BYTES + *stack_bytes, false);

		if (message || *stack_bytes <= SMALLEST_COPY_BYTES)
			return message;
	}
}

/* One miss is usually a hook that was writing to the ring, and the next sample takes its time. */
static void count_miss(uint64_t cpu_ns)
{
	if (own.misses) {
		atomic_fetch_add_explicit(&gp_host_current->timer.lost_samples, own.misses == 1 ? 2 : 1,
					  memory_order_relaxed);
		own.sampled_cpu_ns = cpu_ns;
	}
	own.misses = own.misses ? 2 : 1;
}

/* In a sandbox, a sample can take longer than a period, and would leave the program no time at all. The next
 * sample stands for the time of the rest. */
static void rest_if_slow(uint64_t start_ns, uint64_t start_cpu_ns)
{
	uint64_t cpu_ns = (gp_now_ns() - start_ns) * REST_FACTOR > period_ns ? thread_cpu_ns() : start_cpu_ns;

	own.resting_until_cpu_ns = cpu_ns + REST_FACTOR * (cpu_ns - start_cpu_ns);
}

void gp_timer_take_sample(const ucontext_t *context)
{
	if (!gp_timer_is_running() || !gp_host_current)
		return;
	if (own.is_paused || should_pause()) {
		set_timer();
		return;
	}

	uint64_t cpu_ns = thread_cpu_ns(), start_ns = gp_now_ns();

	if (cpu_ns < own.resting_until_cpu_ns)
		return;

	uint64_t stack_pointer = gp_context_stack_pointer(context);
	size_t stack_bytes = gp_stack_extent(stack_pointer, LARGEST_COPY_BYTES);

	gp_python_send(stack_pointer);

	struct gp_message *message = reserve_sample(&stack_bytes);

	if (!message) {
		count_miss(cpu_ns);
		rest_if_slow(start_ns, cpu_ns);
		return;
	}

	struct gp_timer_sample *sample = (struct gp_timer_sample *)(message + 1);

	sample->time_ns = gp_now_ns();
	sample->cpu_ns = cpu_ns - own.sampled_cpu_ns;
	gp_registers_from_context(sample->registers.value, context);
	message->size_bytes =
		(uint32_t)(SAMPLE_BYTES + gp_stack_copy(sample->stack, stack_pointer, stack_bytes));
	gp_host_commit(message);
	own.sampled_cpu_ns = cpu_ns;
	own.misses = 0;
	rest_if_slow(start_ns, cpu_ns);
}

static void start_process(void)
{
	const struct gp_shared_process *process = gp_host_process();
	uint32_t frequency_hz = process->frequency_hz;
	bool is_forked = gp_timer_pid != 0;
	int saved_errno = errno;

	/* A fork keeps actions, masks and the alternate stack, but no timer. */
	own.exists = false;
	if (process->level == GP_LEVEL_TIMER && frequency_hz && gp_timer_install_handler()) {
		struct timespec tick = { 0 };

		syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
		tick_ns = tick.tv_nsec ? (uint64_t)tick.tv_nsec : 1;
		period_ns = GP_SECOND / frequency_hz;
		gp_timer_pid = (pid_t)syscall(SYS_getpid);
		if (!is_forked)
			gp_timer_adopt_mask(true);
	}
	errno = saved_errno;
}

static void start_thread(void)
{
	if (!gp_timer_is_ours() || own.exists)
		return;

	struct kernel_sigevent event = { .value = &gp_timer_pid,
					 .signal = GP_TIMER_SIGNAL,
					 .notify = SIGEV_THREAD_ID,
					 .tid = (int)syscall(SYS_gettid) };
	int saved_errno = errno;

	gp_timer_provide_stack();
	gp_timer_adopt_mask(false);
	own.exists = !syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &own.id);
	report_obstacles(own.exists ? own.obstacles : GP_TIMER_REFUSED);
	set_timer();
	errno = saved_errno;
}

static void delete_timer(void)
{
	if (gp_timer_is_running() && gp_host_current && !own.misses && !own.is_paused)
		atomic_store(&gp_host_current->timer.tail_ns, thread_cpu_ns() - own.sampled_cpu_ns);
	if (own.exists)
		syscall(SYS_timer_delete, own.id);
	own.exists = false;
}

static void end_thread(void)
{
	int saved_errno = errno;

	if (gp_timer_is_ours()) {
		delete_timer();
		gp_timer_withdraw_stack();
	}
	errno = saved_errno;
}

/* The next program inherits the mask, and an ignored signal. */
static void end_process(void)
{
	int saved_errno = errno;

	if (gp_timer_is_ours()) {
		delete_timer();
		gp_timer_hand_over_mask();
		gp_timer_hand_over_action();
	}
	errno = saved_errno;
}

static void go_on_after_exec(void)
{
	int saved_errno = errno;

	if (gp_timer_is_ours() && gp_timer_install_handler())
		start_thread();
	errno = saved_errno;
}

const struct gp_host_part gp_host_part_timer = {
	.process_started = start_process,
	.thread_started = start_thread,
	.thread_ending = end_thread,
	.process_ending = end_process,
	.exec_failed = go_on_after_exec,
};
