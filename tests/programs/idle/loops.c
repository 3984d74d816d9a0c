/* Loops that starve their GPU, and some that do not. Each prints the time that it left the GPU without work.
 */
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../calls/scenes.h"
#include "standin.h"

#define MS 1000000
#define THREADS 3

static uint64_t planted_ns;

static void open_device(void)
{
	CUcontext context;

	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}

static void launch(CUstream stream)
{
	CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

__attribute__((always_inline)) static inline uint64_t spin(uint64_t length_ns)
{
	uint64_t start_ns = standin_now_ns(), now_ns;

	while ((now_ns = standin_now_ns()) < start_ns + length_ns)
		for (volatile int i = 0; i < 100; i++)
			continue;
	return now_ns - start_ns;
}

static APART void prepare_batch(uint64_t length_ns)
{
	planted_ns += spin(length_ns);
}

static APART void read_batch(uint64_t length_ns)
{
	uint64_t start_ns = standin_now_ns();

	usleep(length_ns / 1000);
	planted_ns += standin_now_ns() - start_ns;
}

static APART void beside_the_gpu(uint64_t length_ns)
{
	spin(length_ns);
	pause_ms((long)length_ns / MS / 2);
}

/* Arguments: work or sleep, the steps, and the microseconds after each synchronisation and before it. */
static void starved(char **arguments)
{
	open_device();
	for (long step = atol(arguments[1]); step--;) {
		launch(NULL);
		if (atol(arguments[3]))
			beside_the_gpu(atol(arguments[3]) * 1000);
		CHECK(!cuStreamSynchronize(NULL));
		if (atol(arguments[2]))
			(!strcmp(arguments[0], "work") ? prepare_batch
						       : read_batch)(atol(arguments[2]) * 1000);
	}
	launch(NULL);
	printf("%lu\n", planted_ns);
}

/* Another process keeps the GPU busy meanwhile. */
static void shared(char **arguments)
{
	int ready[2], over[2];
	char byte;

	CHECK(!pipe(ready) && !pipe(over));
	if (!fork()) {
		open_device();
		launch(NULL);
		CHECK(write(ready[1], "", 1) == 1 && read(over[0], &byte, 1) == 1 && !cuCtxSynchronize());
		exit(0);
	}
	CHECK(read(ready[0], &byte, 1) == 1);
	starved(arguments);
	CHECK(write(over[1], "", 1) == 1 && wait(NULL) > 0);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned busy_count;
static uint64_t idle_since_ns;

/* Work is taken to run from just after its launch to just before the wait for it. */
static void count_busy(int change)
{
	pthread_mutex_lock(&lock);
	if (!busy_count && idle_since_ns)
		planted_ns += standin_now_ns() - idle_since_ns;
	busy_count += change;
	idle_since_ns = standin_now_ns();
	pthread_mutex_unlock(&lock);
}

static void *race(void *stream)
{
	open_device();
	for (unsigned step = 0, seed = (uintptr_t)stream; step < 3000; step++) {
		launch(stream);
		count_busy(1);
		spin(rand_r(&seed) % 30000);
		count_busy(-1);
		CHECK(!cuStreamSynchronize(stream));
		spin(rand_r(&seed) % 30000);
	}
	return NULL;
}

static void racing(char **arguments)
{
	pthread_t threads[THREADS];

	(void)arguments;
	open_device();
	for (unsigned i = 0; i < THREADS; i++) {
		CUstream stream = CU_STREAM_PER_THREAD;

		CHECK((i || !cuStreamCreate(&stream, 0)) && !pthread_create(&threads[i], NULL, race, stream));
	}
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	launch(NULL);
	count_busy(1);
	printf("%lu\n", planted_ns);
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(starved), SCENE(shared), SCENE(racing) };

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
