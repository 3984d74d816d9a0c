/* Programs whose steady has known bounds, on timed_driver.c. They print the clock on both sides of each. */
#include <cuda.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenes.h"

#define STREAM(number) ((CUstream)(number))
#define FOR_EVER_MS 1000000
#define IDLE_MS 100
#define BEGINS(call) (print_time("before-steady"), call, print_time("after-steady"))
#define ENDS(call) (print_time("before-teardown"), call, print_time("after-teardown"))

static CUcontext context;

static void launch(unsigned duration_ms, uintptr_t stream)
{
	CHECK(!cuLaunchKernel(NULL, duration_ms, 1, 1, 1, 1, 1, 0, STREAM(stream), NULL, NULL));
}

static void set_up(void)
{
	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0));
}

static void start(unsigned duration_ms)
{
	set_up();
	BEGINS(launch(duration_ms, 0));
}

static pthread_t in_thread(void *(*run)(void *))
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run, NULL));
	return thread;
}

static void poll_until_done(uintptr_t stream)
{
	for (CUresult result = CUDA_ERROR_NOT_READY; result; pause_ms(1))
		ENDS(result = cuStreamQuery(STREAM(stream)));
}

static void *poll_first_stream(void *unused)
{
	poll_until_done(0);
	return unused;
}

static void polls(char **arguments)
{
	start(200);
	poll_until_done(0);
}

static void polls_once_late(char **arguments)
{
	start(1);
	pause_ms(IDLE_MS);
	poll_until_done(0);
}

static void polls_two_streams(char **arguments)
{
	start(20);
	launch(200, 1);
	poll_until_done(0);
	poll_until_done(1);
}

static void polls_on_a_thread(char **arguments)
{
	start(200);
	pthread_join(in_thread(poll_first_stream), NULL);
}

static void polls_on(char **arguments)
{
	start(20);
	poll_until_done(0);
	for (int i = 0; i < IDLE_MS; i++, pause_ms(1))
		cuStreamQuery(STREAM(0));
}

static void *watch(void *unused)
{
	for (;; pause_ms(3))
		cuEventQuery((CUevent)0);
	return unused;
}

static void *watch_own_event(void *unused)
{
	for (;;)
		for (cuEventRecord((CUevent)3, STREAM(3)); cuEventQuery((CUevent)3);)
			pause_ms(1);
	return unused;
}

static void watched(char **arguments)
{
	start(50);
	in_thread(watch);
	ENDS(cuCtxSynchronize());
	/* The watchdog may have seen the work end a moment after the wait did. */
	pause_ms(IDLE_MS);
	print_time("after-teardown");
	pause_ms(3 * IDLE_MS);
}

static void watched_with_events(char **arguments)
{
	in_thread(watch_own_event);
	watched(arguments);
}

static void waits_for_two_streams(char **arguments)
{
	start(1);
	launch(600, 1);
	cuStreamSynchronize(STREAM(0));
	pause_ms(IDLE_MS);
	ENDS(cuStreamSynchronize(STREAM(1)));
}

static void waits_again(char **arguments)
{
	start(20);
	ENDS(cuStreamSynchronize(STREAM(0)));
	pause_ms(3 * IDLE_MS);
	cuCtxSynchronize();
}

static void synchronise(void)
{
	cuCtxSynchronize();
}

static void flush_results(void)
{
	launch(0, 0);
	cuCtxSynchronize();
}

static void waits_at_exit(char **arguments)
{
	start(0);
	ENDS(launch(0, 0));
	atexit(synchronise);
	pause_ms(3 * IDLE_MS);
}

static void works_at_exit(char **arguments)
{
	atexit(flush_results);
	start(20);
	ENDS(cuCtxSynchronize());
	pause_ms(IDLE_MS);
	exit(0);
}

static void wait_for_real(void)
{
	ENDS(cuCtxSynchronize());
}

static void runs_into_exit(char **arguments)
{
	atexit(wait_for_real);
	start(400);
}

static void *end_capture(void *unused)
{
	CUgraph graph;

	cuStreamEndCapture(STREAM(1), &graph);
	return unused;
}

static void capture(void)
{
	cuStreamBeginCapture(STREAM(1), CU_STREAM_CAPTURE_MODE_RELAXED);
	for (int i = 0; i < 10; i++)
		launch(1, 1);
}

static void captures(char **arguments)
{
	CUgraphExec graph = NULL;

	set_up();
	capture();
	pthread_join(in_thread(end_capture), NULL);
	cuGraphInstantiateWithFlags(&graph, NULL, 0);
	BEGINS(cuGraphLaunch(graph, NULL));
	launch(1, 0);
	ENDS(cuCtxSynchronize());
	capture();
	end_capture(NULL);
}

static void writes_a_value(char **arguments)
{
	set_up();
	BEGINS(cuStreamWriteValue32_v2(NULL, 0, 0, 0));
	ENDS(cuCtxSynchronize());
}

static void *hang(void *unused)
{
	cuCtxSynchronize();
	return unused;
}

static void exit_in_order(int number)
{
	exit(0);
}

static void exit_at_once(int number)
{
	_exit(1);
}

static void release(void)
{
	cuDevicePrimaryCtxRelease(0);
}

static void *stop_later(void *number)
{
	pause_ms(4 * IDLE_MS);
	kill(getpid(), (int)(intptr_t)number);
	return NULL;
}

/* hangs WHERE HOW */
static void hangs(char **arguments)
{
	const char *where = arguments[0], *how = arguments[1];
	pthread_t stopper;

	signal(SIGTERM, !strcmp(how, "exit")	? exit_in_order
			: !strcmp(how, "_exit") ? exit_at_once
						: SIG_DFL);
	atexit(release);
	set_up();
	if (strcmp(where, "init") != 0)
		launch(strcmp(where, "teardown") ? FOR_EVER_MS : 0, 0);
	CHECK(!pthread_create(&stopper, NULL, stop_later,
			      (void *)(intptr_t)(strcmp(how, "kill") ? SIGTERM : SIGKILL)));
	if (!strcmp(where, "init"))
		cuModuleLoadData(&(CUmodule){ NULL }, NULL);
	if (!strcmp(where, "wait"))
		hang(NULL);
	if (!strcmp(where, "thread"))
		in_thread(hang);
	while (!strcmp(where, "poll") && cuStreamQuery(NULL))
		pause_ms(1);
	if (!strcmp(where, "teardown"))
		release();
	for (;;)
		pause();
}

static void launches_workers(char **arguments)
{
	cuInit(0);
	for (int rank = 0; rank < 2; rank++) {
		if (fork())
			continue;
		setenv("RANK", rank ? "1" : "0", 1);
		setenv("WORLD_SIZE", "2", 1);
		setenv("LOCAL_RANK", rank ? "1" : "0", 1);
		execl("/proc/self/exe", "phases", "polls", NULL);
	}
	while (wait(NULL) > 0)
		continue;
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = {
		SCENE(polls),
		SCENE(polls_once_late),
		SCENE(polls_two_streams),
		SCENE(polls_on_a_thread),
		SCENE(polls_on),
		SCENE(watched),
		SCENE(watched_with_events),
		SCENE(waits_for_two_streams),
		SCENE(waits_again),
		SCENE(waits_at_exit),
		SCENE(works_at_exit),
		SCENE(runs_into_exit),
		SCENE(captures),
		SCENE(writes_a_value),
		SCENE(hangs),
		SCENE(launches_workers),
	};

	return play_scene(scenes, COUNT(scenes), arguments);
}
