/* tableless SHAPE MILLISECONDS: spends its time in code that no unwind table covers. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define SLICE_TURNS 300000
#define FUNCTION(name, code)                                                                         \
	void name(long turns);                                                                       \
	__asm__(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name ": " code \
		"; .size " #name ", . - " #name "; .popsection")

#if defined(__x86_64__)
#include "tableless_x86_64.h"
#elif defined(__aarch64__)
#include "tableless_aarch64.h"
#endif

static double duration_ms;

/* Its own frame can be left only by a frame pointer, which its callees have to give back. */
KEPT static void repeat(void (*function)(long))
{
	volatile char room[(long)duration_ms % 2 + 1];

	for (clock_t end = clock() + (clock_t)(duration_ms * 1000); clock() < end;)
		function(SLICE_TURNS);
	room[0] = 0;
}

KEPT static void deep(int kib)
{
	volatile char room[1024];

	room[0] = 1;
	if (kib)
		deep(kib - 1);
	else
		repeat(pushes);
	room[1] = room[0];
}

/* Runs one piece of code under two names. The second is written in two parts, among lines of no use. */
KEPT static void generated(const char *flaw)
{
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	CHECK(page != MAP_FAILED && (strcmp(flaw, "link") != 0 || !symlink(getenv("LINK_TARGET"), path)));

	FILE *map = fopen(path, "w");

	CHECK(map && (strcmp(flaw, "foreign") != 0 || !fchown(fileno(map), 65534, 65534)));
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, (char *)page + sizeof(code));
	setbuf(map, NULL);
	fprintf(map, "%lx %zx first one\n%p 0x%zx sec", (unsigned long)page, sizeof(code), page,
		sizeof(code));
	repeat((void (*)(long))page);
	fprintf(map, "ond\r\nnonsense\n%p ffffffffffffffff wraps\n%p 1000\n1 1 %0100000d\n", page, page, 0);
	repeat((void (*)(long))page);
	CHECK(!unlink(path));
}

int main(int count, char **words)
{
	CHECK(count > 2);
	duration_ms = duration_from(words[2]);
	if (!strcmp(words[1], "generated"))
		generated(count > 3 ? words[3] : "");
	else if (!strcmp(words[1], "deep"))
		deep(128);
	else
		repeat(!strcmp(words[1], "pushes")     ? pushes
		       : !strcmp(words[1], "realigns") ? realigns
						       : misleads);
	STAY();
	return 0;
}
