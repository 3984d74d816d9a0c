#include <poll.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "cases.h"

static volatile sig_atomic_t arrivals[NSIG];

static void count_arrival(int number)
{
	arrivals[number]++;
}

static bool can_be_caught(int number)
{
	return number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN);
}

static void handles_every_signal(void)
{
	use_cuda();
	for (int number = 1; number < NSIG; number++)
		EXPECT(!can_be_caught(number) || signal(number, count_arrival) != SIG_ERR);
	work();
	for (int number = 1; number < NSIG; number++)
		EXPECT(!can_be_caught(number) ||
		       (!arrivals[number] && !raise(number) && arrivals[number] == 1));
}

static void finds_signals_untouched(void)
{
	struct itimerval timer;
	sigset_t blocked;
	stack_t stack;

	work();
	EXPECT(!sigprocmask(SIG_BLOCK, NULL, &blocked) && !sigaltstack(NULL, &stack) &&
	       stack.ss_flags == SS_DISABLE);
	for (int number = 1; number < 32; number++) {
		struct sigaction action;

		EXPECT(!sigaction(number, NULL, &action) && !sigismember(&blocked, number));
		EXPECT(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
	}
	EXPECT(!getitimer(ITIMER_PROF, &timer) && !timer.it_value.tv_usec && !timer.it_value.tv_sec);
	use_cuda();
}

static sigjmp_buf recovery;
static char own_stack[64 << 10];

static void recover(int number)
{
	char here;

	EXPECT(&here > own_stack && &here < own_stack + sizeof(own_stack));
	work();
	siglongjmp(recovery, number);
}

static void recovers_on_its_own_stack(void)
{
	volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT(!sigaltstack(&(stack_t){ .ss_sp = own_stack, .ss_size = sizeof(own_stack) }, NULL));
	EXPECT(!sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = recover, .sa_flags = SA_ONSTACK },
			  NULL));
	use_cuda();
	if (!sigsetjmp(recovery, 1)) {
		*forbidden = 1;
		EXPECT(!"the fault was lost");
	}
	work();
}

static void is_never_interrupted(void)
{
	use_cuda();
	for (int i = 0; i < 400; i++) {
		spin_us(50);
		EXPECT(!nanosleep(&(struct timespec){ .tv_nsec = 500 }, NULL));
		for (int j = 0; j < 40; j++)
			EXPECT(poll(NULL, 0, 0) == 0);
	}
}

static void waits_for_any_signal(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	use_cuda();
	work();
	EXPECT(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) == -1 && errno == EAGAIN);
}

static int (*driver_version)(int *);

static void call_from_handler(int number)
{
	int saved_errno = errno;
	int version;

	arrivals[number]++;
	ioctl(-1, FIONREAD, NULL);
	if (driver_version)
		driver_version(&version);
	errno = saved_errno;
}

static void calls_from_a_handler(void)
{
	struct itimerval often = { { 0, 100 }, { 0, 100 } };
	int version;

	use_cuda();
	driver_version = (int (*)(int *))driver_function("cuDriverGetVersion");
	/* The stand-in reads its settings at the first call, in which a handler would wait for ever. */
	if (driver_version)
		driver_version(&version);
	signal(SIGALRM, call_from_handler);
	EXPECT(!setitimer(ITIMER_REAL, &often, NULL));
	while (arrivals[SIGALRM] < 200)
		if (driver_version)
			driver_version(&version);
	EXPECT(!setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}

static void may_write_no_file(void)
{
	limit(RLIMIT_FSIZE, 0);
	use_cuda();

	pid_t child = fork();

	if (!child) {
		work();
		execlp("true", "true", NULL);
	}
	EXPECT(status_of(child) == 0);
}

static void *work_in_thread(void *argument)
{
	work();
	return argument;
}

static void has_little_address_space(void)
{
	pthread_t thread;

	use_cuda();
	/* Less than it has already: only what is mapped can be used. */
	EXPECT(!pthread_create(&thread, NULL, work_in_thread, NULL) && !pthread_join(thread, NULL));
	limit(RLIMIT_AS, 1 << 20);
	EXPECT(!pthread_create(&thread, NULL, work_in_thread, NULL) && !pthread_join(thread, NULL));

	pid_t child = fork();

	if (!child) {
		work();
		_exit(4);
	}
	EXPECT(status_of(child) == 4);
}

static void *meet_twice(void *barrier)
{
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return NULL;
}

static void budgets_its_address_space(void)
{
	pthread_t threads[64];
	pthread_barrier_t barrier;
	pthread_attr_t small;
	char pages[32] = "";

	use_cuda();
	EXPECT(read(open("/proc/self/statm", O_RDONLY), pages, sizeof(pages) - 1) > 0);
	limit(RLIMIT_AS, (rlim_t)atol(pages) * getpagesize() + (256 << 20));
	pthread_barrier_init(&barrier, NULL, LENGTH(threads) + 1);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN + (48 << 10));
	for (size_t i = 0; i < LENGTH(threads); i++)
		EXPECT(!pthread_create(&threads[i], &small, meet_twice, &barrier));
	pthread_barrier_wait(&barrier);

	void *volatile data = malloc(180 << 20);

	EXPECT(data);
	free(data);
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < LENGTH(threads); i++)
		EXPECT(!pthread_join(threads[i], NULL));
}

int main(int argc, char **argv)
{
	static const struct guest_case cases[] = {
		CASE(handles_every_signal), CASE(finds_signals_untouched),  CASE(recovers_on_its_own_stack),
		CASE(is_never_interrupted), CASE(waits_for_any_signal),	    CASE(calls_from_a_handler),
		CASE(may_write_no_file),    CASE(has_little_address_space), CASE(budgets_its_address_space),
	};

	return run_case(argc, argv, cases, LENGTH(cases));
}
