#include <sys/mman.h>
#include <threads.h>
#include <ucontext.h>

#include "cases.h"

static void *in_thread(void *(*body)(void *), size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *result;

	pthread_attr_init(&attributes);
	EXPECT(!stack_bytes || !pthread_attr_setstacksize(&attributes, stack_bytes));
	EXPECT(!pthread_create(&thread, &attributes, body, &attributes) && !pthread_join(thread, &result));
	pthread_attr_destroy(&attributes);
	return result;
}

static int (*driver_version)(int *);

static void *call_once_and_end(void *argument)
{
	int version;

	EXPECT(errno == 0);
	if (driver_version)
		driver_version(&version);
	return argument;
}

/* The test counts these calls. */
static void thousands_come_and_go(void)
{
	use_cuda();
	driver_version = (int (*)(int *))driver_function("cuDriverGetVersion");
	for (int round = 0; round < 60; round++) {
		pthread_t threads[50];
		void *result;

		for (size_t i = 0; i < LENGTH(threads); i++)
			EXPECT(!pthread_create(&threads[i], NULL, call_once_and_end, &threads[i]));
		for (size_t i = 0; i < LENGTH(threads); i++)
			EXPECT(!pthread_join(threads[i], &result) && result == &threads[i]);
	}
}

static void *fill_most_of_the_stack(void *argument)
{
	volatile char used[6000];

	for (size_t i = 0; i < sizeof(used); i += 100)
		used[i] = 1;
	work();
	return used[0] ? argument : NULL;
}

static void *start_cuda(void *argument)
{
	use_cuda();
	return argument;
}

static void *exit_from_here(void *argument)
{
	fill_most_of_the_stack(argument);
	report_success();
	exit(0);
}

static void stacks_are_tiny(void)
{
	EXPECT(in_thread(fill_most_of_the_stack, PTHREAD_STACK_MIN));
	EXPECT(in_thread(start_cuda, PTHREAD_STACK_MIN + (48 << 10)));
	in_thread(exit_from_here, PTHREAD_STACK_MIN);
}

static volatile bool got_to_the_end;
static volatile bool was_cleaned_up;

static void note_clean_up(void *unused)
{
	(void)unused;
	was_cleaned_up = true;
}

static void *work_while_cancelled(void *unused)
{
	int version;

	pthread_cleanup_push(note_clean_up, NULL);
	pthread_cancel(pthread_self());
	/* None of this is a cancellation point. */
	work();
	if (driver_version)
		driver_version(&version);
	got_to_the_end = true;
	pthread_testcancel();
	pthread_cleanup_pop(0);
	return unused;
}

static void one_is_cancelled(void)
{
	use_cuda();
	driver_version = (int (*)(int *))driver_function("cuDriverGetVersion");
	EXPECT(in_thread(work_while_cancelled, 0) == PTHREAD_CANCELED && got_to_the_end && was_cleaned_up);
}

static ucontext_t scheduler;
static ucontext_t coroutine;

static void run_coroutine(void)
{
	use_cuda();
	for (;;) {
		work();
		swapcontext(&coroutine, &scheduler);
	}
}

static void *resume_coroutine(void *argument)
{
	EXPECT(!swapcontext(&scheduler, &coroutine));
	return argument;
}

/* Its stack ends at memory that cannot be read, and it moves from one thread to another. */
static void coroutines_run(void)
{
	size_t size_bytes = 256 << 10;
	char *stack = mmap(NULL, 2 * size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT(stack != MAP_FAILED && !mprotect(stack, size_bytes, PROT_READ | PROT_WRITE) &&
	       !getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size_bytes };
	makecontext(&coroutine, run_coroutine, 0);
	resume_coroutine(NULL);
	EXPECT(in_thread(resume_coroutine, 0));
}

static void *outlive_main(void *main_thread)
{
	EXPECT(!pthread_join(*(pthread_t *)main_thread, NULL));
	use_cuda();
	work();
	report_success();
	return NULL;
}

static void main_leaves_first(void)
{
	static pthread_t main_thread;
	pthread_t other;

	main_thread = pthread_self();
	EXPECT(!pthread_create(&other, NULL, outlive_main, &main_thread));
	pthread_exit(NULL);
}

static pthread_key_t late_key;

static void use_cuda_in_last_round(void *round)
{
	if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(late_key, (char *)round + 1);
		return;
	}
	usleep(40000);
	use_cuda();
}

static void *set_late_key(void *argument)
{
	pthread_setspecific(late_key, (void *)1);
	return argument;
}

static void calls_from_a_last_destructor(void)
{
	EXPECT(!pthread_key_create(&late_key, use_cuda_in_last_round) && in_thread(set_late_key, 0));
}

static int start_cuda_in_c11(void *unused)
{
	(void)unused;
	use_cuda();
	return 17;
}

static void libc_makes_the_thread(void)
{
	thrd_t thread;
	int result;

	EXPECT(thrd_create(&thread, start_cuda_in_c11, NULL) == thrd_success);
	EXPECT(thrd_join(thread, &result) == thrd_success && result == 17);
}

int main(int argc, char **argv)
{
	static const struct guest_case cases[] = {
		CASE(thousands_come_and_go), CASE(stacks_are_tiny),   CASE(one_is_cancelled),
		CASE(coroutines_run),	     CASE(main_leaves_first), CASE(calls_from_a_last_destructor),
		CASE(libc_makes_the_thread),
	};

	return run_case(argc, argv, cases, LENGTH(cases));
}
