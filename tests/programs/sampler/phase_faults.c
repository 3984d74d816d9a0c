/* phase_faults PHASE main|worker: touches 8,192 pages in one phase. The worker lives through all of them. */
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "work.h"

#define PAGES 8192

static sem_t go, done;

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	sem_post(&done);
	sem_wait(&go);
	touch_pages(map_small_pages(PAGES, 0), PAGES);
	sem_post(&done);
	sem_wait(&go);
	return unused;
}

static void pass(const char *phase, char **argv)
{
	if (strcmp(phase, argv[1]) != 0)
		return;
	if (!strcmp(argv[2], "main")) {
		touch_pages(map_small_pages(PAGES, 0), PAGES);
		return;
	}
	sem_post(&go);
	sem_wait(&done);
	/* Without switch records, another thread's counts are placed only to the nearest reading. */
	if (getenv("PAUSE_MS"))
		usleep((useconds_t)number(getenv("PAUSE_MS")) * 1000);
}

int main(int argc, char **argv)
{
	pthread_t worker;
	CUcontext context;

	if (argc != 3 || sem_init(&go, 0, 0) || sem_init(&done, 0, 0) ||
	    pthread_create(&worker, NULL, work, NULL))
		return 2;
	sem_wait(&done);
	pass("startup", argv);
	cuInit(0);
	cuDevicePrimaryCtxRetain(&context, 0);
	pass("init", argv);
	cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
	pass("steady", argv);
	/* These use up the thread's readings of its counters, but for those of a wait. */
	for (int i = 0; i < 10000; i++)
		cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
	cuCtxSynchronize();
	pass("teardown", argv);
	return 0;
}
