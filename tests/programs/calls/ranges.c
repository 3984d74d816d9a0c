/* NVTX ranges of every form, through NVIDIA's own headers. */
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "scenes.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

static void launch(int times)
{
	while (times--)
		cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static nvtxEventAttributes_t described(int type, nvtxMessageValue_t message)
{
	return (nvtxEventAttributes_t){ .version = NVTX_VERSION,
					.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
					.messageType = type,
					.message = message };
}

static void *end_range(void *id)
{
	nvtxRangeEnd(*(nvtxRangeId_t *)id);
	nvtxRangePushA("left open");
	return NULL;
}

static void forms(char **arguments)
{
	nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
	nvtxEventAttributes_t plain =
		described(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "plain" });
	nvtxEventAttributes_t registered =
		described(NVTX_MESSAGE_TYPE_REGISTERED,
			  (nvtxMessageValue_t){ .registered = nvtxDomainRegisterStringA(domain, "sweep") });
	nvtxRangeId_t id = nvtxRangeStartA("handed over");
	pthread_t other;

	(void)arguments;
	printf("%d\n", nvtxRangePop());
	printf("%d\n", nvtxRangePushW(L"gr\u00f6\u00dfe \u20ac \U0001f600"));
	nvtxDomainRangePushEx(domain, &registered);
	printf("%d\n", nvtxRangePop());
	pause_ms(30);
	nvtxDomainRangePop(domain);
	CHECK(!pthread_create(&other, NULL, end_range, &id) && !pthread_join(other, NULL));
	nvtxRangeEnd(id);
	nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &plain));
	nvtxRangeEnd(nvtxRangeStartEx(&plain));
	nvtxRangePushEx(&plain);
	nvtxRangePop();
	nvtxRangePushA(NULL);
	nvtxRangePop();
	nvtxMarkA("no range");
}

static void training(char **arguments)
{
	cuInit(0);
	launch(5);
	nvtxRangePushA("train");
	for (int step = 0; step < 20000; step++) {
		nvtxRangePushA("step");
		launch(2);
		nvtxRangePop();
	}
	if (*arguments)
		raise(SIGKILL);
	nvtxRangePop();
	launch(7);
}

static void mark(const char *name)
{
	nvtxRangePushA(name);
	nvtxRangePop();
}

static void excess(char **arguments)
{
	(void)arguments;
	for (int depth = 0; depth < 100; depth++)
		nvtxRangePushA("nested");
	for (int depth = 0; depth < 100; depth++)
		nvtxRangePop();
}

/* Each name is the argument, with a number in place of N, one in hexadecimal for H, and letters for W. */
static void flood(char **arguments)
{
	mark("before");
	for (unsigned i = 0; i < 20000; i++) {
		char name[256], *end = name;

		for (const char *at = *arguments; *at; at++) {
			if (*at == 'N' || *at == 'H')
				end += sprintf(end, *at == 'N' ? "%u" : "%#x",
					       *at == 'N' ? i : 0xabc00000 + i);
			for (unsigned rest = i, left = 6; *at == 'W' && left--; rest /= 20)
				*end++ = (char)('g' + rest % 20);
			if (!strchr("NHW", *at))
				*end++ = *at;
		}
		*end = '\0';
		mark(name);
	}
	for (int i = 0; i < 30; i++)
		mark("step");
	mark("before");
	cuInit(0);
}

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints what the range took at least and at most. */
static void take(const char *phase, long long length_ns)
{
	long long before_ns = now_ns();

	nvtxRangePushA("work");

	long long start_ns = now_ns(), end_ns;

	while ((end_ns = now_ns()) < start_ns + length_ns)
		continue;
	nvtxRangePop();
	printf("%s %lld %lld\n", phase, end_ns - start_ns, now_ns() - before_ns);
}

static void timed(char **arguments)
{
	(void)arguments;
	cuInit(0);
	for (int i = 0; i < 1500; i++)
		take("init", 2000);
	for (int i = 0; i < 4000; i++) {
		launch(1);
		take("steady", i % 50 ? 5000 + i % 97 * 300 : 150000 + i * 20);
		cuCtxSynchronize();
	}
	for (int i = 0; i < 300; i++)
		take("teardown", 60000);
}

static sem_t asked, answered;

static void *differentiate(void *unused)
{
	while (!sem_wait(&asked)) {
		launch(5);
		sem_post(&answered);
	}
	return unused;
}

/* As in PyTorch, another thread does the work of backward. */
static void passes(char **arguments)
{
	pthread_t other;

	cuInit(0);
	CHECK(!sem_init(&asked, 0, 0) && !sem_init(&answered, 0, 0) &&
	      !pthread_create(&other, NULL, differentiate, NULL));
	launch(1);
	for (long step = strtol(*arguments, NULL, 10); step > 0; step--) {
		nvtxRangePushA("step");
		nvtxRangePushA("forward");
		launch(3);
		nvtxRangePop();
		nvtxRangePushA("backward");
		CHECK(!sem_post(&asked) && !sem_wait(&answered));
		nvtxRangePop();
		cuCtxSynchronize();
		nvtxRangePop();
		launch(2);
	}
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(forms), SCENE(training), SCENE(excess),
					       SCENE(flood), SCENE(timed),    SCENE(passes) };

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
#endif
