#include "calls/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "calls/names.h"
#include "calls/objects.h"
#include "core/core.h"
#include "gp_tracer.h"

#define CUPTI_ERROR_NOT_INITIALIZED 15

__thread bool gp_gpu_is_starting;
static const struct gp_tracer *_Atomic tracer;
static const void *_Atomic claimed_function; /* of CUPTI, by the program */
static _Atomic bool has_tried;

static bool send_message(uint16_t type, const void *body, size_t size_bytes)
{
	for (int tries = 0; gp_host_thread() && tries < 2; tries++) {
		struct gp_message *message = gp_host_reserve(type, sizeof(*message) + size_bytes, false);

		if (message) {
			memcpy(message + 1, body, size_bytes);
			gp_host_commit(message);
			return true;
		}
		gp_host_wait_for_collector();
	}
	return false;
}

/* The real function, whose calls are not counted; or NULL. */
static void *in_driver(const char *symbol)
{
	return gp_objects_bind(symbol, "", NULL).address;
}

static const struct gp_tracer *load_tracer(void)
{
	char path[PATH_MAX] = "";

	/* The library may have been reached through a link. */
	if (realpath(gp_host_library_path(), path))
		*basename(path) = '\0';
	gp_config_append(path, sizeof(path), GP_COLLECTOR_PATH);
	*basename(path) = '\0';
	gp_config_append(path, sizeof(path), GP_TRACER_NAME);

	void *library = dlopen(path, RTLD_NOW);

	return library ? dlsym(library, GP_TRACER_SYMBOL) : NULL;
}

static void start_tracer(struct gp_shared_process_gpu *shared)
{
	int (*get_version)(int *version) = in_driver("cuDriverGetVersion");
	struct gp_tracer_host host = { shared, send_message, gp_now_ns, INT_MAX };
	int cancel_state;

	if (claimed_function) {
		shared->trace_state = GP_TRACE_GAVE_WAY;
		return;
	}
	if (get_version)
		get_version(&host.driver_version);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	gp_gpu_is_starting = true;

	const struct gp_tracer *loaded = load_tracer();

	if (loaded) {
		loaded->start(host);
		tracer = loaded;
	} else {
		gp_config_append(shared->problem, sizeof(shared->problem), GP_TRACER_MISSING);
		shared->trace_state = GP_TRACE_FAILED;
	}
	/* By another thread, meanwhile. */
	if (loaded && claimed_function)
		loaded->give_way(claimed_function);
	(void)dlerror();
	gp_gpu_is_starting = false;
	pthread_setcancelstate(cancel_state, NULL);
}

/* Ordinals depend on CUDA_VISIBLE_DEVICES, and UUIDs do not. The second version tells MIG instances apart. */
static void tell_device(struct gp_shared_process_gpu *shared, int device)
{
	if ((unsigned)device >= GP_GPU_LIMIT || shared->used_devices >> device & 1)
		return;
	int (*get_uuid)(uint8_t * uuid, int device) =
		in_driver("cuDeviceGetUuid_v2") ?: in_driver("cuDeviceGetUuid");

	if (get_uuid && !get_uuid(shared->uuids[device], device))
		shared->used_devices |= UINT64_C(1) << device;
}

static int current_device(void)
{
	int (*get_device)(int *device) = in_driver("cuCtxGetDevice");
	int device;

	return get_device && !get_device(&device) ? device : -1;
}

void gp_gpu_follow(gp_thread_calls *calls, const struct gp_entry *entry, const uint64_t *arguments)
{
	struct gp_shared_process_gpu *shared = &gp_host_process()->gpu;
	/* A runtime may get its context through the driver's private tables, but it will allocate. */
	bool allocates = entry->nature.class == GP_CALL_ALLOCATION;

	if (!shared->sources || (entry->nature.class != GP_CALL_SETUP && !allocates))
		return;
	const char *name = gp_name_text(entry->name);
	uint64_t start = gp_tick(calls);
	int saved_errno = errno;

	if (shared->sources & GP_GPU_TRACE && !strcmp(name, "cuInit") && !atomic_exchange(&has_tried, true))
		start_tracer(shared);
	else if (shared->sources & GP_GPU_STATUS && !strcmp(name, "cuDevicePrimaryCtxRetain"))
		tell_device(shared, (int)arguments[1]);
	else if (shared->sources & GP_GPU_STATUS && (allocates || !strcmp(name, "cuCtxCreate")))
		tell_device(shared, current_device());
	gp_count_own_time(calls, gp_tick(calls) - start);
	errno = saved_errno;
}

void gp_gpu_end(void)
{
	if (tracer)
		tracer->end();
}

void gp_gpu_note_failed_exec(void)
{
	if (tracer)
		gp_host_process()->gpu.trace_state = GP_TRACE_RUNNING;
}

static void claim(const void *function)
{
	int saved_errno = errno;

	if (!function || gp_gpu_is_starting)
		return;
	claimed_function = function;
	if (tracer)
		tracer->give_way(function);
	errno = saved_errno;
}

/* What a client of CUPTI begins with. PyTorch's profiler does not subscribe, and sets its clock first. */
/* clang-format off */
#define CLAIMS(X) \
	X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) \
	X(cuptiActivityRegisterTimestampCallback) X(cuptiActivitySetAttribute) X(cuptiFinalize)
/* clang-format on */

void gp_gpu_note_lookup(const char *symbol, void *(*find)(void *handle, const char *symbol), void *handle)
{
#define CLAIM_IF_IT_IS(name)        \
	if (!strcmp(symbol, #name)) \
		claim(find(handle, symbol));
	CLAIMS(CLAIM_IF_IT_IS)
}

/* None of these functions has more than four arguments, all of them integers or pointers. */
#define CLAIM_PARAMETERS uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3

static int pass_on(CLAIM_PARAMETERS, const char *symbol, const char *version, const void *caller)
{
	int saved_errno = errno;
	int (*real)(CLAIM_PARAMETERS) = gp_objects_bind(symbol, version, caller).address;

	errno = saved_errno;
	claim(real);
	return real ? real(a0, a1, a2, a3) : CUPTI_ERROR_NOT_INITIALIZED;
}

/* The versions are hidden ones, as exports.map explains. */
#define WRAP_VERSION(name, tag, version)                                                     \
	GP_EXPORT int gp_wrap_##name##tag(CLAIM_PARAMETERS);                                 \
	int gp_wrap_##name##tag(CLAIM_PARAMETERS)                                            \
	{                                                                                    \
		return pass_on(a0, a1, a2, a3, #name, version, __builtin_return_address(0)); \
	}                                                                                    \
	__asm__(".symver gp_wrap_" #name #tag ", " #name "@" version);
#define WRAP(name)                                  \
	WRAP_VERSION(name, _11, "libcupti.so.11.8") \
	WRAP_VERSION(name, _12, "libcupti.so.12") WRAP_VERSION(name, _13, "libcupti.so.13")
CLAIMS(WRAP)
