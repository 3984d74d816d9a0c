/* A program of several scenes, of which its first argument chooses one. */
#ifndef SCENES_H
#define SCENES_H
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

struct scene {
	const char *name;
	void (*play)(char **arguments);
};

/* clang-format off */
#define SCENE(name) { #name, name }
/* clang-format on */

__attribute__((noreturn)) static inline void fail(const char *condition, int line)
{
	fprintf(stderr, "line %d: %s does not hold\n", line, condition);
	_Exit(1);
}

static inline void print_time(const char *label)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%s %lld\n", label, now.tv_sec * 1000000000LL + now.tv_nsec);
}

static inline void pause_ms(long milliseconds)
{
	struct timespec length = { milliseconds / 1000, milliseconds % 1000 * 1000000 };

	nanosleep(&length, NULL);
}

static inline int play_scene(const struct scene *scenes, size_t count, char **arguments)
{
	for (size_t i = 0; i < count && arguments[1]; i++) {
		if (!strcmp(scenes[i].name, arguments[1])) {
			scenes[i].play(arguments + 2);
			return 0;
		}
	}
	fail("the first argument names a scene", __LINE__);
}

#endif
