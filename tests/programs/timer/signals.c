/* signals CASE: uses signals as a program may, and fails unless they behave as with no profiler. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unwind/work.h"

/* Several ticks, even of a 100 Hz kernel. */
#define BURST_MS 40

static volatile sig_atomic_t arrivals;
static siginfo_t last_info;
static sigset_t everything, urgent;
static char *handler_stack_pointer;
static char *program;

KEPT static void burst(void)
{
	burn_ms(BURST_MS);
}

/* Each case ends with this, which must have samples. */
KEPT static void last_burst(void)
{
	burn_ms(BURST_MS);
}

static bool is_blocked(int number)
{
	sigset_t mask;

	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask));
	return sigismember(&mask, number);
}

static bool is_pending(int number)
{
	sigset_t pending;

	CHECK(!sigpending(&pending));
	return sigismember(&pending, number);
}

static void count(int number)
{
	(void)number;
	arrivals++;
}

static void keep_info(int number, siginfo_t *info, void *context)
{
	CHECK(context && is_blocked(number) && is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
	last_info = *info;
	arrivals++;
}

static void own_handler(void)
{
	struct sigaction action = { .sa_sigaction = keep_info, .sa_flags = SA_SIGINFO | SA_RESETHAND }, old;

	CHECK(signal(SIGURG, count) == SIG_DFL);
	burst();
	CHECK(!arrivals && !raise(SIGURG) && arrivals == 1);
	sigaddset(&action.sa_mask, SIGUSR1);
	CHECK(!sigaction(SIGURG, &action, &old) && old.sa_handler == count && old.sa_flags & SA_RESTART);
	burst();
	CHECK(!sigqueue(getpid(), SIGURG, (union sigval){ .sival_int = 7 }));
	CHECK(arrivals == 2 && last_info.si_value.sival_int == 7);
	CHECK(!raise(SIGURG) && arrivals == 2 && signal(SIGURG, SIG_IGN) == SIG_DFL);
}

static void own_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
	timer_t timer;

	signal(SIGURG, count);
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
	while (!arrivals)
		burst();
	burst();
	CHECK(arrivals == 1);
}

static void *blocked_worker(void *unused)
{
	CHECK(is_blocked(SIGURG) && is_blocked(SIGTERM));
	last_burst();
	CHECK(!is_pending(SIGURG));
	return unused;
}

static void thread_blocks_all(void)
{
	sigset_t before;
	pthread_t thread;

	CHECK(!pthread_sigmask(SIG_SETMASK, &everything, &before) && !sigismember(&before, SIGURG));
	CHECK(!pthread_create(&thread, NULL, blocked_worker, NULL));
	CHECK(!pthread_sigmask(SIG_SETMASK, &before, NULL) && !is_blocked(SIGURG));
	CHECK(!pthread_join(thread, NULL));
	exit(0);
}

static void held_while_blocked(void)
{
	const sigset_t *masks[] = { &everything, &urgent };

	signal(SIGURG, count);
	for (int i = 0; i < 2; i++) {
		CHECK(!sigprocmask(SIG_BLOCK, masks[i], NULL));
		burst();
		CHECK(!is_pending(SIGURG) && !raise(SIGURG));
		burst();
		CHECK(is_pending(SIGURG) && arrivals == i);
		CHECK(!sigprocmask(SIG_UNBLOCK, masks[i], NULL) && arrivals == i + 1);
	}
}

/* Some of these meet the timer's own signal in the kernel. */
static void held_many_times(void)
{
	signal(SIGURG, count);
	for (int i = 0; i < 20000; i++) {
		CHECK(!sigprocmask(SIG_BLOCK, &everything, NULL) && !raise(SIGURG));
		CHECK(!sigprocmask(SIG_UNBLOCK, &everything, NULL) && arrivals == i + 1);
	}
}

static void waits(void)
{
	struct signalfd_siginfo read_info;
	siginfo_t info;
	int number;

	CHECK(!sigprocmask(SIG_BLOCK, &everything, NULL));

	int fd = signalfd(-1, &everything, SFD_NONBLOCK);

	burst();
	CHECK(sigtimedwait(&everything, &info, &(struct timespec){ 0, 0 }) == -1 && errno == EAGAIN);
	CHECK(read(fd, &read_info, sizeof(read_info)) == -1 && errno == EAGAIN);
	CHECK(!kill(getpid(), SIGURG));
	burst();
	CHECK(read(fd, &read_info, sizeof(read_info)) > 0 && read_info.ssi_code == SI_USER);
	CHECK(read(fd, &read_info, sizeof(read_info)) == -1);
	CHECK(!kill(getpid(), SIGURG) && sigwaitinfo(&everything, &info) == SIGURG &&
	      info.si_pid == getpid());
	CHECK(!raise(SIGURG) && !sigwait(&everything, &number) && number == SIGURG);
}

static bool is_asleep(pid_t pid)
{
	char path[32], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);

	FILE *file = fopen(path, "r");

	CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
	fclose(file);
	return state == 'S';
}

/* Sends a signal to this process once it waits. */
static void signal_soon(int number)
{
	pid_t parent = getpid();

	if (!fork()) {
		do
			usleep(20000);
		while (!is_asleep(parent));
		/* Its SIGCHLD would be another reason for an EINTR, so it stays. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		kill(parent, number);
		while (getppid() == parent)
			sleep(1);
		_exit(0);
	}
}

static void suspends(void)
{
	sigset_t open = everything;

	sigdelset(&open, SIGURG);
	signal(SIGURG, count);
	CHECK(!sigprocmask(SIG_BLOCK, &everything, NULL));
	signal_soon(SIGURG);
	CHECK(sigsuspend(&open) == -1 && errno == EINTR && arrivals == 1 && is_blocked(SIGURG));
	CHECK(!sigprocmask(SIG_SETMASK, &open, NULL) && !is_blocked(SIGURG));
	CHECK(!raise(SIGURG) && arrivals == 2);
}

static void ignored_signal_wakes_nobody(void)
{
	signal(SIGINT, count);
	signal_soon(SIGURG);
	CHECK(poll(NULL, 0, 150) == 0);
	signal_soon(SIGURG);
	CHECK(nanosleep(&(struct timespec){ 0, 150000000 }, NULL) == 0);
}

static void slow_handler(int number)
{
	burst();
	count(number);
}

/* A timer's signal waits behind the handler's mask, and comes just as the interrupted call returns. */
static void own_signal_interrupts(void)
{
	static const int numbers[] = { SIGALRM, SIGALRM, SIGURG };

	for (int i = 0; i < 3; i++) {
		struct sigaction action = { .sa_handler = slow_handler,
					    .sa_mask = everything,
					    .sa_flags = i == 1 ? SA_ONSTACK : 0 };

		CHECK(!sigaction(numbers[i], &action, NULL));
		signal_soon(numbers[i]);
		CHECK(poll(NULL, 0, 5000) == -1 && errno == EINTR && arrivals == i + 1);
		signal(numbers[i], SIG_DFL);
	}
}

static void jumps_out_of_a_mask(void)
{
	static sigjmp_buf back;

	signal(SIGURG, count);
	if (!sigsetjmp(back, 1)) {
		CHECK(!sigprocmask(SIG_BLOCK, &everything, NULL));
		siglongjmp(back, 1);
	}
	CHECK(!is_blocked(SIGURG) && !raise(SIGURG) && arrivals == 1);
}

static void fill_stack(int number)
{
	handler_stack_pointer = __builtin_frame_address(0);
	CHECK(!sigprocmask(SIG_UNBLOCK, &(sigset_t){ 0 }, NULL));
	burst();
	count(number);
}

/* The stack has room for one signal's frame, and not for two. */
static void own_alternate_stack(void)
{
	size_t page_bytes = (size_t)getpagesize(), size_bytes = 16 * page_bytes;
	char *room = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct sigaction action = { .sa_handler = fill_stack, .sa_flags = SA_ONSTACK };
	stack_t old;

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = size_bytes }, &old));
	CHECK(old.ss_flags == SS_DISABLE && !old.ss_sp && !sigaction(SIGUSR1, &action, NULL));
	CHECK(!sigaction(SIGUSR1, NULL, &action) && !sigismember(&action.sa_mask, SIGURG));
	CHECK(!raise(SIGUSR1) && handler_stack_pointer > room && handler_stack_pointer < room + size_bytes);

	size_t needed_bytes = ((size_t)(room + size_bytes - handler_stack_pointer) + 1536) & ~(size_t)63;

	CHECK(!mprotect(room, page_bytes, PROT_NONE));
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = room + page_bytes, .ss_size = needed_bytes }, &old));
	CHECK(old.ss_sp == room && !raise(SIGUSR1) && arrivals == 2);
	burst();
	CHECK(!sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) && !munmap(room, size_bytes));
	CHECK(!sigaltstack(NULL, &old) && old.ss_flags == SS_DISABLE);
}

static void *nearly_full(void *unused)
{
	pthread_attr_t attributes;
	void *lowest;
	size_t size_bytes;

	CHECK(!pthread_getattr_np(pthread_self(), &attributes));
	CHECK(!pthread_attr_getstack(&attributes, &lowest, &size_bytes));

	volatile char *rest =
		__builtin_alloca((size_t)((char *)__builtin_frame_address(0) - (char *)lowest) - 768);

	rest[0] = 1;
	last_burst();
	rest[1] = 1;
	return unused;
}

static void full_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(!pthread_attr_init(&attributes) &&
	      !pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN + (16 << 10)));
	CHECK(!pthread_create(&thread, &attributes, nearly_full, NULL) && !pthread_join(thread, NULL));
	exit(0);
}

static void forks(void)
{
	int status;

	signal(SIGURG, count);
	if (!fork()) {
		last_burst();
		CHECK(!arrivals && !raise(SIGURG) && arrivals == 1);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && !status);
	exit(0);
}

static void execs(void)
{
	signal(SIGURG, SIG_IGN);
	CHECK(!sigprocmask(SIG_BLOCK, &everything, NULL));
	CHECK(execl("/nonexistent", "none", NULL) == -1 && is_blocked(SIGURG));
	last_burst();
	unsetenv("LD_PRELOAD");
	execl(program, program, "after_exec", NULL);
	exit(1);
}

static void after_exec(void)
{
	CHECK(is_blocked(SIGURG) && !is_pending(SIGURG) && signal(SIGURG, SIG_DFL) == SIG_IGN);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static int lines_of(const char *path)
{
	FILE *file = fopen(path, "r");
	int lines = 0;

	for (int letter; file && (letter = getc(file)) != EOF;)
		lines += letter == '\n';
	if (file)
		fclose(file);
	return lines;
}

static void threads_leave_no_timer(void)
{
	int before = lines_of("/proc/self/timers");

	for (int i = 0; i < 200; i++) {
		pthread_t thread;

		CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
	}
	CHECK(lines_of("/proc/self/timers") == before);
}

int main(int word_count, char **words)
{
#define CASE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { CASE(own_handler),
		      CASE(own_timer),
		      CASE(thread_blocks_all),
		      CASE(held_while_blocked),
		      CASE(held_many_times),
		      CASE(waits),
		      CASE(suspends),
		      CASE(ignored_signal_wakes_nobody),
		      CASE(own_signal_interrupts),
		      CASE(jumps_out_of_a_mask),
		      CASE(own_alternate_stack),
		      CASE(full_stack),
		      CASE(forks),
		      CASE(execs),
		      CASE(after_exec),
		      CASE(threads_leave_no_timer) };

	program = words[0];
	sigfillset(&everything);
	sigaddset(&urgent, SIGURG);
	for (size_t i = 0; word_count == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (!strcmp(words[1], cases[i].name)) {
			cases[i].run();
			last_burst();
			return 0;
		}
	}
	return 2;
}
