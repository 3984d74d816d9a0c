/* The stand-in's own count of its calls, in a file that all processes share, so that it survives any exit. */
#include "behaviour.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* tests/e2e/cuda.py reads these. A process may have several rows for one name. */
struct tally_row {
	_Atomic uint64_t count;
	_Atomic int32_t pid; /* 0 while the row is free */
	char name[116];
};

#define ROW_COUNT 8192

static struct tally_row *rows;
static pid_t own_pid;

static void note_pid(void)
{
	own_pid = getpid();
}

static void map_rows(void)
{
	const char *path = getenv("STANDIN_TALLY");

	if (!path)
		return;
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 || ftruncate(fd, ROW_COUNT * sizeof(*rows)) != 0 ||
	    (rows = mmap(NULL, ROW_COUNT * sizeof(*rows), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
		    MAP_FAILED) {
		fprintf(stderr, "stand-in: STANDIN_TALLY: %s: %m\n", path);
		abort();
	}
	close(fd);
	note_pid();
	pthread_atfork(NULL, NULL, note_pid);
}

bool tally_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, map_rows);
	return rows;
}

static struct tally_row *claim_row(const char *name)
{
	for (struct tally_row *row = rows; row < rows + ROW_COUNT; row++) {
		int32_t nobody = 0;

		if (atomic_compare_exchange_strong(&row->pid, &nobody, own_pid)) {
			strncpy(row->name, name, sizeof(row->name) - 1);
			return row;
		}
	}
	fputs("stand-in: STANDIN_TALLY: the file is full\n", stderr);
	abort();
}

void tally_count(struct behaviour *behaviour)
{
	struct tally_row *row = behaviour->row;

	if (!rows)
		return;
	if (!row || row->pid != own_pid)
		behaviour->row = row = claim_row(behaviour->name);
	row->count++;
}
