/* Known costs, failures and hangs, read from lists such as STANDIN_COST=cuInit=30ms,cuMemFree=5us. */
#include "behaviour.h"
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	UNREAD,
	READING,
	READY
};

unsigned long setting(const char *variable, unsigned long fallback)
{
	const char *text = getenv(variable);

	return text && *text ? strtoul(text, NULL, 0) : fallback;
}

/* Returns what follows "name=" in the variable's list, "" for a bare name, or NULL. */
static const char *list_value(const char *variable, const char *name)
{
	size_t length = strlen(name);

	for (const char *item = getenv(variable); item && *item; item += *item == ',') {
		if (strcspn(item, "=,") == length && strncmp(item, name, length) == 0)
			return item[length] == '=' ? item + length + 1 : "";
		item += strcspn(item, ",");
	}
	return NULL;
}

static uint64_t list_duration_ns(const char *variable, const char *name)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const char *text = list_value(variable, name);
	char *unit;

	if (!text)
		return 0;
	uint64_t value = strtoull(text, &unit, 10);
	for (size_t i = 0; i < COUNT(units); i++, value *= 1000)
		if (strncmp(unit, units[i], strlen(units[i])) == 0)
			return value;
	fprintf(stderr, "stand-in: %s: %s needs a whole number with ns, us, ms or s\n", variable, name);
	abort();
}

static void read_variables(struct behaviour *behaviour)
{
	const char *failure = list_value("STANDIN_FAIL", behaviour->name);
	int saved_errno = errno;

	behaviour->cost_ns = list_duration_ns("STANDIN_COST", behaviour->name);
	behaviour->sleep_ns = list_duration_ns("STANDIN_SLEEP", behaviour->name);
	behaviour->hangs = list_value("STANDIN_HANG", behaviour->name) != NULL;
	if (failure) {
		char *end;

		behaviour->failure = (int)strtol(failure, &end, 0);
		behaviour->failure_period = *end == '@' ? strtoul(end + 1, NULL, 10) : 1;
	}
	behaviour->plain =
		!tally_open() && !behaviour->cost_ns && !behaviour->sleep_ns && !behaviour->hangs && !failure;
	errno = saved_errno;
}

static uint64_t thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Counts CPU time, so that the cost is the same on a loaded machine. */
static __attribute__((noinline)) void spend(uint64_t cost_ns)
{
	uint64_t end_ns = thread_cpu_ns() + cost_ns;

	for (uint64_t now_ns; (now_ns = thread_cpu_ns()) < end_ns;) {
		uint64_t left_ns = end_ns - now_ns;

		/* Reading that clock is a system call; stay mostly in user code. */
		for (volatile uint64_t turns = left_ns > 80000 ? 10000 : left_ns / 8; turns; turns--)
			continue;
	}
}

static void sleep_for(uint64_t sleep_ns)
{
	struct timespec left = { .tv_sec = sleep_ns / 1000000000, .tv_nsec = sleep_ns % 1000000000 };

	while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
		continue;
}

int behaviour_apply(struct behaviour *behaviour)
{
	while (atomic_load(&behaviour->state) != READY) {
		int expected = UNREAD;

		if (atomic_compare_exchange_strong(&behaviour->state, &expected, READING)) {
			read_variables(behaviour);
			atomic_store(&behaviour->state, READY);
		} else {
			sched_yield();
		}
	}
	if (behaviour->plain)
		return 0;
	tally_count(behaviour);
	if (behaviour->cost_ns)
		spend(behaviour->cost_ns);
	if (behaviour->sleep_ns)
		sleep_for(behaviour->sleep_ns);
	if (behaviour->hangs) {
		dprintf(STDERR_FILENO, "stand-in: hanging in %s\n", behaviour->name);
		for (;;)
			pause();
	}
	if (behaviour->failure_period && ++behaviour->calls % behaviour->failure_period == 0)
		return behaviour->failure;
	return 0;
}
