/* A program that is linked to no CUDA library, and comes to them through the loader. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenes.h"

extern int cuInit(unsigned flags) __attribute__((weak));

static void *load(const char *path, int flags)
{
	void *library = dlopen(path, flags);

	if (!library)
		fail(dlerror(), __LINE__);
	return library;
}

static int call(void *library, const char *name)
{
	int (*function)(unsigned) = (int (*)(unsigned))dlsym(library, name);

	CHECK(function);
	return function(0);
}

static void show_lookup(void *handle, const char *name)
{
	void *address = dlsym(handle, name);
	const char *error = dlerror();

	printf("%s: %s, %s\n", name, address ? "found" : "absent", error ? error : "no error");
}

static void probe(char **arguments)
{
	void *libm = load("libm.so.6", RTLD_NOW);

	(void)arguments;
	for (int round = 0; round < 3; round++) {
		show_lookup(libm, "cuInit");
		show_lookup(RTLD_DEFAULT, "cuInit");
		show_lookup(RTLD_DEFAULT, "cuNoSuchThing");
		show_lookup(RTLD_DEFAULT, "cudaSetDevice");
		show_lookup(RTLD_DEFAULT, "no_such_thing");
		CHECK(!dlvsym(RTLD_DEFAULT, "cudaMalloc", "libcudart.so.12") && dlerror());
		CHECK(round == 2 ? dlsym(RTLD_NEXT, "cuInit") && !dlerror()
				 : !dlsym(RTLD_NEXT, "cuInit") && dlerror());
		load("libcuda.so.1", RTLD_NOW | (round ? RTLD_GLOBAL : RTLD_LOCAL));
	}
	CHECK(call(RTLD_DEFAULT, "cuInit") == 0 && call(RTLD_NEXT, "cuInit") == 0);
}

static void weak(char **arguments)
{
	(void)arguments;
	puts(cuInit && cuInit(0) == 0 ? "GPU" : "CPU");
}

static void by_handle(char **arguments)
{
	void *driver = load("libcuda.so.1", RTLD_NOW);
	void *runtime = load("libcudart.so.12", RTLD_NOW);
	Dl_info place;

	(void)arguments;
	errno = EDOM;
	CHECK(dlsym(driver, "cuInit") == dlsym(driver, "cuInit") && errno == EDOM && !dlerror());
	CHECK(dladdr(dlsym(driver, "cuInit"), &place));
	printf("%s %s\n", strrchr(place.dli_fname, '/'), place.dli_sname);
	CHECK(call(driver, "cuInit") == 0 && call(runtime, "cudaSetDevice") == 0);
}

/* Opens each plugin privately, and then runs each twice. */
static void plugins(char **arguments)
{
	void *opened[8];
	size_t count = 0;

	for (; arguments[count]; count++) {
		opened[count] = load(arguments[count], RTLD_NOW | RTLD_LOCAL);
		printf("%d\n", call(opened[count], "plugin_run"));
	}
	for (size_t i = 0; i < count; i++)
		printf("%d\n", call(opened[i], "plugin_run"));
}

/* Each plugin's libraries go with it, and the next one's take their place. */
static void reload(char **arguments)
{
	for (; *arguments; arguments++) {
		void *plugin = load(*arguments, RTLD_NOW | RTLD_LOCAL);

		printf("%d\n", call(plugin, "plugin_run"));
		CHECK(!dlclose(plugin) && !dlopen(*arguments, RTLD_NOW | RTLD_NOLOAD));
	}
}

/* The first plugin's runtime comes before the second's own. */
static void global_first(char **arguments)
{
	load(arguments[0], RTLD_NOW | RTLD_LOCAL);
	load(arguments[1], RTLD_NOW | RTLD_GLOBAL);
	plugins(arguments + 2);
}

static int hold_list(struct dl_phdr_info *info, size_t size_bytes, void *steps)
{
	(void)info, (void)size_bytes;
	pthread_barrier_wait(steps);
	pthread_barrier_wait(steps);
	return 1;
}

static void *read_list(void *steps)
{
	dl_iterate_phdr(hold_list, steps);
	return NULL;
}

/* The child inherits the lock on the list of objects from a thread that it does not have. */
static void fork_in_lock(char **arguments)
{
	void *plugin = load(arguments[0], RTLD_NOW);
	void *driver = load("libcuda.so.1", RTLD_NOW);
	pthread_barrier_t steps;
	pthread_t other;
	int status;

	pthread_barrier_init(&steps, NULL, 2);
	CHECK(!pthread_create(&other, NULL, read_list, &steps));
	pthread_barrier_wait(&steps);
	if (!fork()) {
		alarm(20);
		_exit(call(driver, "cuInit") + call(plugin, "plugin_run"));
	}
	pthread_barrier_wait(&steps);
	CHECK(!pthread_join(other, NULL) && wait(&status) > 0 && status == 0);
}

/* Calls whose arguments are read, but which the stand-in lacks. */
static void newer_driver(char **arguments)
{
	void *driver = load(arguments[0], RTLD_NOW);
	int (*create)(size_t *, size_t, const unsigned *) = dlsym(driver, "cuMemCreate");
	int (*release)(size_t) = dlsym(driver, "cuMemRelease");
	int (*managed)(size_t *, size_t, unsigned) = dlsym(driver, "cuMemAllocManaged");
	int (*pitched)(size_t *, size_t *, size_t, size_t) = dlsym(driver, "cuMemAllocPitch_v2");
	int (*batch)(const size_t *, const size_t *, size_t) = dlsym(driver, "cuMemPrefetchBatchAsync_ptsz");
	int (*unknown)(int) = dlsym(driver, "cuMemAlloc_v9");
	size_t handles[2], address, pitch;

	CHECK(!create(&handles[0], 1000, (unsigned[]){ 1, 0, 1 }) &&
	      !create(&handles[1], 200, (unsigned[]){ 1, 0, 3 }));
	CHECK(!release(handles[0]) && !pitched(&address, &pitch, 100, 10) && !managed(&address, 9000, 1));
	CHECK(!batch((size_t[]){ address, address + 4096 }, (size_t[]){ 10, 20 }, 2));
	if (arguments[1])
		CHECK(!unknown(1));
}

static void lookalikes(char **arguments)
{
	void *plugin = load(arguments[0], RTLD_NOW);
	const int *variable = dlsym(plugin, "cuMemAlloc");
	double (*function)(double) = (double (*)(double))dlsym(plugin, "cuCubeRoot");

	CHECK(variable && *variable == 42 && function && function(8) == 2);
}

/* Loads a plugin in the way named, twice, beside the program's own use of the driver. */
static void apart(char **arguments)
{
	const char *way = arguments[0];
	int flags = strstr(way, "lazy") ? RTLD_LAZY : RTLD_NOW;

	CHECK(call(load("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL), "cuInit") == 0);
	load(arguments[3] ? arguments[3] : "libm.so.6", RTLD_NOW | RTLD_GLOBAL);
	CHECK(!dlopen("absent.so", flags | RTLD_DEEPBIND) && dlerror());
	for (int round = 0; round < 2; round++) {
		void *plugin = strstr(way, "deep") ? dlopen(arguments[1], flags | RTLD_DEEPBIND)
						   : dlmopen(LM_ID_NEWLM, arguments[1], flags);

		CHECK(plugin && !dlerror());
		printf("%d\n", call(plugin, arguments[2]));
		CHECK(!dlclose(plugin));
	}
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(probe),	  SCENE(weak),	       SCENE(by_handle),
					       SCENE(plugins),	  SCENE(reload),       SCENE(global_first),
					       SCENE(lookalikes), SCENE(fork_in_lock), SCENE(newer_driver),
					       SCENE(apart) };

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
