/* shapes SHAPE MILLISECONDS [ARGUMENT...]: spends its time under a stack of a known, awkward shape. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#define FRAME_BYTES 1024
#define BUFFER_BYTES (128 << 10)

static double duration_ms;
static char **arguments;

KEPT static void leaf(void)
{
	burn_ms(duration_ms);
}

KEPT static void descend(long levels, void (*bottom)(void))
{
	volatile char room[FRAME_BYTES];

	room[0] = 1;
	if (levels > 1)
		descend(levels - 1, bottom);
	else
		bottom();
	room[1] = room[0];
}

/* ARGUMENT is the depth in KiB. */
KEPT static void deep(void)
{
	descend(atol(arguments[0]), leaf);
	STAY();
}

static void *deep_body(void *unused)
{
	deep();
	return unused;
}

KEPT static void deep_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, deep_body, NULL) && !pthread_join(thread, NULL));
}

/* The kernel's copy of a stack ends at the first page that was never touched. */
KEPT static void untouched(void)
{
	char unused[BUFFER_BYTES];

	__asm__ volatile("" : : "r"(unused) : "memory");
	leaf();
	STAY();
}

KEPT static void left_leaf(void)
{
	spin(300000);
}

KEPT static void right_leaf(void)
{
	spin(300001);
}

KEPT static void left_bottom(void)
{
	left_leaf();
	STAY();
}

KEPT static void right_bottom(void)
{
	right_leaf();
	STAY();
}

/* Straight through one pointer, the two sides have the same return addresses but for the outermost. */
static void (*sides[2])(void) = { left_bottom, right_bottom };

KEPT static void left(void)
{
	descend(256, sides[0]);
	STAY();
}

KEPT static void right(void)
{
	descend(256, sides[1]);
	STAY();
}

/* Two callers take turns above one deep stack, each for ARGUMENT milliseconds. */
KEPT static void rivals(void)
{
	double turn_ms = atof(arguments[0]);

	for (double end = cpu_ms() + duration_ms; cpu_ms() < end;) {
		for (double turn_end = cpu_ms() + turn_ms; cpu_ms() < turn_end;)
			left();
		for (double turn_end = cpu_ms() + turn_ms; cpu_ms() < turn_end;)
			right();
	}
}

KEPT static void twins(void)
{
	sides[0] = left_leaf;
	sides[1] = right_leaf;
	rivals();
}

KEPT static void handler(int number)
{
	(void)number;
	leaf();
	STAY();
}

KEPT static void in_handler(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	STAY();
}

KEPT static void in_vdso(void)
{
	struct timespec now;

	for (double end = cpu_ms() + duration_ms; cpu_ms() < end;)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT static void coroutine_body(void)
{
	leaf();
	STAY();
}

KEPT static void in_coroutine(void)
{
	static char stack[16 << 10];
	ucontext_t outside, inside;

	CHECK(!getcontext(&inside));
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, coroutine_body, 0);
	CHECK(!swapcontext(&outside, &inside));
}

/* ARGUMENT says whether the generated code keeps a frame pointer. */
KEPT static void in_generated_code(void)
{
#ifdef __aarch64__
	/* stp x29, x30, [sp, -16]!; mov x29, sp (or mov x29, 0); blr x0; b .+4; ldp x29, x30, [sp], 16; ret
	 */
	unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0x14000001, 0xa8c17bfd, 0xd65f03c0 };

	if (strcmp(arguments[0], "framed") != 0)
		code[1] = 0xd280001d;
#else
	/* push %rbp; mov %rsp, %rbp (or xor %rbp, %rbp); call *%rdi; nop; pop %rbp; ret */
	unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x90, 0x5d, 0xc3 };

	if (strcmp(arguments[0], "framed") != 0)
		memcpy(code + 2, (unsigned char[]){ 0x31, 0xed }, 2);
#endif
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	CHECK(!mprotect(page, sizeof(code), PROT_READ | PROT_EXEC));
	((void (*)(void (*)(void)))page)(leaf);
	STAY();
}

static void run_plugin(const char *path, int delete_it)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*run)(double) = plugin ? (void (*)(double))dlsym(plugin, "run_plugin") : NULL;

	CHECK(run && !(delete_it && unlink(path)));
	run(duration_ms);
	dlclose(plugin);
}

/* Each ARGUMENT is a library, which is likely to take the place of the one before. */
KEPT static void in_plugins(void)
{
	for (char **path = arguments; *path; path++)
		run_plugin(*path, 0);
}

KEPT static void in_deleted_plugin(void)
{
	run_plugin(arguments[0], 1);
	STAY();
}

int main(int count, char **words)
{
#define SHAPE(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		SHAPE(deep),	   SHAPE(deep_thread),	     SHAPE(untouched),	      SHAPE(rivals),
		SHAPE(twins),	   SHAPE(in_handler),	     SHAPE(in_vdso),	      SHAPE(in_coroutine),
		SHAPE(in_plugins), SHAPE(in_deleted_plugin), SHAPE(in_generated_code)
	};

	CHECK(count > 2);
	duration_ms = duration_from(words[2]);
	arguments = words + 3;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (!strcmp(words[1], shapes[i].name)) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
