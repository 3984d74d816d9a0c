/* Forks three workers, as a data loader does. Worker N launches N hundred kernels, sends ten requests to
 * /dev/nvidiactl, works for three parts in heavy() and one in light(), and reads the clock. The last is
 * killed. */
#include <cuda.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unwind/work.h"

#define WORKERS 3

KEPT static void heavy(void)
{
	burn_ms(150);
}

KEPT static void light(void)
{
	burn_ms(50);
}

KEPT static void read_clock(void)
{
	struct timespec now;

	for (double end = cpu_ms() + 100; cpu_ms() < end;)
		for (int i = 0; i < 50000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

static void launch(int count)
{
	while (count--)
		CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

KEPT static void work(int number)
{
	int device = open("/dev/nvidiactl", O_RDWR);
	char argument[32] = "";

	CHECK(device >= 0 && !cuInit(0));
	launch(number * 100 - 1);
	for (int i = 0; i < 10; i++)
		ioctl(device, _IOWR('F', 0x2a, argument), argument);
	heavy();
	light();
	read_clock();
	launch(1);
	printf("%d %f\n", getpid(), cpu_ms());
	fflush(stdout);
	if (number == WORKERS)
		raise(SIGKILL);
	exit(number);
}

int main(void)
{
	for (int number = 1; number <= WORKERS; number++)
		if (!fork())
			work(number);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
