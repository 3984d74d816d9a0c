// Leaves calls without a return. The stand-in runs cuLaunchHostFunc's function inside the call.
#include <csetjmp>
#include <csignal>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <initializer_list>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenes.h"

static const size_t STACK_BYTES = 32 << 10;
static sigjmp_buf escape;
static ucontext_t outside, inside;

// The tests make this call fail.
static void query(void * = nullptr)
{
	cuEventQuery(nullptr);
}

// From below a frame that overwrites nothing of what a call has left on the stack.
static APART void query_deeper()
{
	volatile char room[8192];

	room[0] = 0;
	for (int i = 0; i < 10; i++)
		query();
	room[1] = room[0];
}

static APART void compute_after()
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		for (volatile int i = 0; i < 100000; i = i + 1)
			continue;
}

static void go_on(void * = nullptr)
{
	query_deeper();
	compute_after();
	query();
}

static void call_back(CUhostFn function)
{
	cuLaunchHostFunc(nullptr, function, nullptr);
}

static void jump(int)
{
	siglongjmp(escape, 1);
}

static void alarm_in_us(long microseconds)
{
	itimerval timer = { {}, { 0, microseconds } };

	setitimer(ITIMER_REAL, &timer, nullptr);
}

static void handle(int number, void (*handler)(int), int flags = 0)
{
	struct sigaction action = {};

	action.sa_handler = handler;
	action.sa_flags = flags;
	sigaction(number, &action, nullptr);
}

// Above the caller's frames, where a handler looks as if it had left them.
#define USE_HIGH_ALTERNATE_STACK()                     \
	char room[4 * STACK_BYTES];                    \
	stack_t alternate = { room, 0, sizeof(room) }; \
	CHECK(!sigaltstack(&alternate, nullptr))

static void make_coroutine(ucontext_t *context, void (*body)(), char *stack, ucontext_t *after)
{
	getcontext(context);
	context->uc_stack = { stack, 0, STACK_BYTES };
	context->uc_link = after;
	makecontext(context, body, 0);
}

static void by_exception(char **)
{
	try {
		call_back([](void *) { throw 1; });
	} catch (int) {
		go_on();
	}
}

static void by_longjmp(char **)
{
	static jmp_buf back;

	if (!setjmp(back))
		call_back([](void *) { longjmp(back, 1); });
	go_on();
}

static void by_signal(char **)
{
	USE_HIGH_ALTERNATE_STACK();
	handle(SIGUSR1, jump, SA_ONSTACK);
	if (!sigsetjmp(escape, 1))
		call_back([](void *) { raise(SIGUSR1); });
	go_on();
	_exit(0);
}

static void by_setcontext(char **)
{
	static volatile bool has_called;

	getcontext(&outside);
	if (!has_called) {
		has_called = true;
		call_back([](void *) { setcontext(&outside); });
	}
	go_on();
}

// To the stack just below the call's own.
static void by_swapcontext(char **)
{
	static char stacks[2][STACK_BYTES];
	static ucontext_t other;

	make_coroutine(
		&other, [] { go_on(); }, stacks[0], &outside);
	make_coroutine(
		&inside, [] { call_back([](void *) { swapcontext(&inside, &other); }); }, stacks[1], nullptr);
	swapcontext(&outside, &inside);
}

static void *be_cancelled(void *)
{
	struct cleanup {
		~cleanup()
		{
			go_on();
		}
	} cleanup;

	call_back([](void *) {
		pthread_cancel(pthread_self());
		pthread_testcancel();
	});
	return nullptr;
}

static void by_cancellation(char **)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, nullptr, be_cancelled, nullptr) && !pthread_join(thread, nullptr));
}

// No library sees this jump, so only a call from no deeper a frame shows it.
static void by_builtin(char **)
{
	static void *back[5];

	if (!__builtin_setjmp(back))
		call_back([](void *) { __builtin_longjmp(back, 1); });
	call_back([](void *) {});
	go_on();
}

// A runtime call and the driver's beneath it, which the test makes hang.
static void hung(char **)
{
	handle(SIGALRM, jump);
	cudaFree(nullptr);
	cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
	if (!sigsetjmp(escape, 1)) {
		alarm_in_us(200000);
		cudaDeviceSynchronize();
	}
	go_on();
}

static void hung_allocation(char **)
{
	CUdeviceptr address;

	handle(SIGALRM, jump);
	if (!sigsetjmp(escape, 1)) {
		alarm_in_us(200000);
		cuMemAlloc(&address, 4096);
	}
}

// The request itself sends the signal, to the terminal's process.
static void in_ioctl(char **)
{
	int terminal = posix_openpt(O_RDWR | O_NOCTTY);
	winsize size = { 10, 10, 0, 0 };

	handle(SIGWINCH, jump);
	CHECK(terminal >= 0 && !unlockpt(terminal));
	if (fork()) {
		CHECK(wait(nullptr) > 0);
		return;
	}
	CHECK(setsid() > 0 && open(ptsname(terminal), O_RDWR) >= 0);
	if (!sigsetjmp(escape, 1)) {
		ioctl(terminal, TIOCSWINSZ, &size);
		CHECK(!"the signal comes");
	}
	go_on();
}

static APART void query_far_down(void *)
{
	volatile char room[200000];

	room[0] = 0;
	query();
	room[1] = room[0];
}

static void nest(void *depth)
{
	if (depth)
		cuLaunchHostFunc(nullptr, nest, static_cast<char *>(depth) - 1);
	else
		query();
}

// Each of these queries runs inside a call that goes on.
static void nested(char **)
{
	USE_HIGH_ALTERNATE_STACK();
	call_back(query);
	call_back(query_far_down);
	nest(reinterpret_cast<void *>(20));
	call_back([](void *) {
		try {
			throw 1;
		} catch (int) {
			query();
		}
	});
	for (int flags : { 0, SA_ONSTACK }) {
		handle(
			SIGUSR1,
			[](int) {
				if (!sigsetjmp(escape, 0))
					jump(0);
				query();
			},
			flags);
		call_back([](void *) {
			raise(SIGUSR1);
			query();
		});
	}
	_exit(0);
}

// The call comes back. It is around three of the seven queries.
static void resumed(char **)
{
	static char stack[STACK_BYTES];

	make_coroutine(
		&inside,
		[] {
			call_back([](void *) {
				for (int i = 0; i < 3; i++) {
					swapcontext(&inside, &outside);
					query();
				}
			});
		},
		stack, &outside);
	for (int i = 0; i < 4; i++) {
		swapcontext(&outside, &inside);
		query();
	}
}

static void take_long(void *)
{
	timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 110000);
}

// More kinds than a thread has folds, so that each closes one.
static void send_requests()
{
	for (int number = 0; number < 150; number++)
		ioctl(-1, 0x7700000 + number, nullptr);
}

static APART void after_the_jumps()
{
	CUdeviceptr address;

	for (int i = 0; i < 100; i++) {
		query();
		for (int number = 0; number < 150; number++)
			ioctl(-2, 0x5413, nullptr);
		send_requests();
	}
	CHECK(!cuMemAlloc(&address, 4096));
}

static volatile long begun, returned;

static void count_call(CUhostFn function)
{
	begun = begun + 1;
	call_back(function);
	returned = returned + 1;
}

// Jumps out of a loop that spends its time in hooks, from wherever a signal finds it.
static void storm(char **arguments)
{
	static volatile long jumps;

	call_back([](void *) {});
	handle(SIGALRM, [](int) {
		if (jumps % 2)
			ioctl(-1, FIONREAD, nullptr);
		jump(0);
	});
	sigsetjmp(escape, 1);
	jumps = jumps + 1;
	if (jumps <= atol(arguments[0])) {
		alarm_in_us(10 + rand() % (jumps % 8 ? 50 : 200));
		for (;;) {
			count_call(jumps % 8 ? [](void *) {} : take_long);
			if (jumps % 3 == 0)
				send_requests();
		}
	}
	after_the_jumps();
	printf("%ld %ld\n", returned, begun);
}

#if defined(__x86_64__)
static volatile long steps_left;

static void start_stepping(void *)
{
	asm volatile("pushf; orq $0x100, (%%rsp); popf" ::: "memory");
}

// Jumps out after each number of instructions in turn, from a call's return to the end of its hook.
static void steps(char **arguments)
{
	static volatile long limit;
	bool closes_fold = !strcmp(arguments[0], "closing"), is_slow = !strcmp(arguments[0], "slow");

	call_back([](void *) {});
	handle(SIGTRAP, [](int) {
		steps_left = steps_left - 1;
		if (steps_left <= 0 || returned)
			jump(0);
	});
	sigsetjmp(escape, 1);
	if (!returned) {
		steps_left = limit = limit + atol(arguments[1]);
		if (closes_fold)
			send_requests();
		count_call(is_slow ? [](void *) { take_long(nullptr), start_stepping(nullptr); }
				   : start_stepping);
	}
	after_the_jumps();
	printf("%ld %ld\n", returned, begun);
}
#endif

int main(int, char **arguments)
{
	static const scene scenes[] = {
		SCENE(by_exception),
		SCENE(by_longjmp),
		SCENE(by_signal),
		SCENE(by_setcontext),
		SCENE(by_swapcontext),
		SCENE(by_cancellation),
		SCENE(by_builtin),
		SCENE(hung),
		SCENE(hung_allocation),
		SCENE(in_ioctl),
		SCENE(nested),
		SCENE(resumed),
		SCENE(storm),
#if defined(__x86_64__)
		SCENE(steps),
#endif
	};

	return play_scene(scenes, COUNT(scenes), arguments);
}
