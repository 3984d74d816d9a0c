/* Spends CPU time under stacks of known shapes. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "bench.h"

/* With _start, two frames of libc's, main, the shape and the leaf, these make 30. */
#define LOOP_LEVELS 24
#define DEEP_LEVELS 64
#define TREE_LEVELS 24
#define TREE_PATHS 2000U
#define SLEEPERS 32
#define IDLERS 200
/* A turn of the loop that takes longer than this was interrupted. */
#define INTERRUPTION_NS 500U

static const char usage[] = "Usage: stacks loop|tree|sleepers|idlers MILLISECONDS\n"
			    "       stacks deep|untouched|swapping MILLISECONDS KIB\n"
			    "       stacks libraries MILLISECONDS LIBRARY...\n";

static uint64_t budget_ns;
static char **options;
static uint64_t useful_ns;
static double ns_per_cycle;

static void time_cycles(void)
{
	uint64_t start_ns = gp_now_ns();
	uint64_t start = gp_cycles();

	usleep(5000);
	ns_per_cycle = (double)(gp_now_ns() - start_ns) / (double)(gp_cycles() - start);
}

/* Counts only the time in which it was not interrupted. Whatever CPU time the run takes beyond that is
 * therefore overhead, however the processor's speed varies. */
__attribute__((always_inline)) static inline void work(uint64_t span_ns)
{
	uint64_t longest = (uint64_t)(INTERRUPTION_NS / ns_per_cycle);
	uint64_t wanted = (uint64_t)((double)span_ns / ns_per_cycle);
	uint64_t done = 0;

	for (uint64_t before = gp_cycles(), now; done < wanted; before = now) {
		now = gp_cycles();
		done += now - before < longest ? now - before : 0;
	}
	useful_ns += (uint64_t)((double)done * ns_per_cycle) + 1;
}

typedef void leaf_function(uint64_t span_ns);

KEPT static void left_leaf(uint64_t span_ns)
{
	work(span_ns);
}

KEPT static void right_leaf(uint64_t span_ns)
{
	work(span_ns + 1);
}

#define KEEP(room) __asm__ volatile("" : : "r"(room) : "memory")

#define LEVEL(name, size_bytes)                                                  \
	KEPT static void name(int levels, leaf_function *leaf, uint64_t span_ns) \
	{                                                                        \
		char room[size_bytes];                                           \
                                                                                 \
		KEEP(room);                                                      \
		if (levels > 1)                                                  \
			name(levels - 1, leaf, span_ns);                         \
		else                                                             \
			leaf(span_ns);                                           \
		KEEP(room);                                                      \
	}

/* Each frame is smaller than a page, so its return address touches every page. */
LEVEL(small_level, 64)
LEVEL(level_48, (48 << 10) / DEEP_LEVELS)
LEVEL(level_256, (256 << 10) / DEEP_LEVELS - 16)

KEPT static void loop(void)
{
	visit_kernel();
	small_level(LOOP_LEVELS, left_leaf, budget_ns);
	STAY();
}

static __typeof__(level_48) *deep_level;

/* The two lay out the same stack, so only the leaf tells which of them is the true caller. */
#define CALLER(name, leaf)                              \
	KEPT static void name(uint64_t span_ns)         \
	{                                               \
		deep_level(DEEP_LEVELS, leaf, span_ns); \
		STAY();                                 \
	}

CALLER(left_caller, left_leaf)
CALLER(right_caller, right_leaf)

static void choose_depth(void)
{
	if (!*options || (strcmp(*options, "48") != 0 && strcmp(*options, "256") != 0))
		refuse(usage);
	deep_level = strcmp(*options, "48") ? level_256 : level_48;
}

/* Returns to the top after each millisecond, as a program's main loop does. */
KEPT static void deep(void)
{
	choose_depth();
	while (useful_ns < budget_ns)
		left_caller(GP_MS);
}

/* Keeps clear of the pages that the loader and libc's start have used. */
KEPT static void untouched(void)
{
	char room[128 << 10];

	KEEP(room);
	deep();
	KEEP(room);
}

KEPT static void swapping(void)
{
	choose_depth();
	while (useful_ns < budget_ns) {
		left_caller(230 * GP_MS);
		right_caller(170 * GP_MS);
	}
}

typedef void branch_function(int levels, uint64_t path);
static branch_function *const branches[64];

#define BRANCH(number)                                                                          \
	KEPT static void branch_##number(int levels, uint64_t path)                             \
	{                                                                                       \
		if (levels > 1)                                                                 \
			branches[path >> 58](levels - 1, path * 0x5851f42d4c957f2d + (number)); \
		else                                                                            \
			work(20 * GP_US);                                                       \
		STAY();                                                                         \
	}
#define BRANCH_NAME(number) branch_##number,
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define ALL(X) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7) EIGHT(X, 8)

ALL(BRANCH)
static branch_function *const branches[64] = { ALL(BRANCH_NAME) };

KEPT static void tree(void)
{
	for (uint64_t turn = 0; useful_ns < budget_ns; turn++)
		branch_10(TREE_LEVELS + 1, turn % TREE_PATHS * UINT64_C(0x9e3779b97f4a7c15));
}

static void *doze(void *unused)
{
	for (uint64_t end_ns = gp_now_ns() + budget_ns; gp_now_ns() < end_ns;)
		usleep(5000);
	return unused;
}

KEPT static void sleepers(void)
{
	pthread_t threads[SLEEPERS];

	for (size_t i = 0; i < COUNT(threads); i++)
		require(!pthread_create(&threads[i], NULL, doze, NULL), "pthread_create");
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

/* Runs code in each library as soon as it is loaded, so that the profiler must read every one of them. */
KEPT static void libraries(void)
{
	static const char *const cheap[] = { "cudnnGetVersion", "cublasLtGetVersion",
					     "cublasGetCudartVersion" };

	for (; *options; options++) {
		void *library = dlopen(*options, RTLD_LAZY | RTLD_GLOBAL);
		size_t (*function)(void) = NULL;

		if (!library)
			refuse(dlerror());
		for (size_t i = 0; i < COUNT(cheap) && !function; i++)
			function = dlsym(library, cheap[i]);
		for (uint64_t end_ns = gp_now_ns() + budget_ns; function && gp_now_ns() < end_ns;)
			for (int i = 0; i < 1000; i++)
				function();
	}
}

#define SHAPE(name)         \
	{                   \
#name, name \
	}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void idlers(void)
{
	pthread_t thread;

	for (int i = 0; i < IDLERS; i++)
		if (pthread_create(&thread, NULL, idle, NULL))
			refuse("cannot start a thread\n");
	usleep((useconds_t)(budget_ns / GP_US));
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = { SHAPE(loop), SHAPE(deep),     SHAPE(untouched), SHAPE(swapping),
		       SHAPE(tree), SHAPE(sleepers), SHAPE(libraries), SHAPE(idlers) };

	for (size_t i = 0; count > 2 && i < COUNT(shapes); i++) {
		if (strcmp(arguments[1], shapes[i].name) != 0)
			continue;
		budget_ns = strtoull(arguments[2], NULL, 10) * GP_MS;
		options = arguments + 3;
		time_cycles();
		shapes[i].run();
		printf("{\"useful_ns\": %ju}\n", (uintmax_t)useful_ns);
		return 0;
	}
	refuse(usage);
}
