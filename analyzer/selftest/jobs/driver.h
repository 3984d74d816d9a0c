/* The CUDA driver, loaded at run time, with the workload's own account of each call that it makes. */
#ifndef GP_SELFTEST_DRIVER_H
#define GP_SELFTEST_DRIVER_H
#include <cuda.h>
#include <stdint.h>

/* The first form, which every driver since 11.3 exports and newer headers no longer declare. */
#undef cuGetProcAddress
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);

/* clang-format off */
#define DRIVER_CALLS(X) \
	X(cuDriverGetVersion, ) X(cuInit, ) X(cuGetProcAddress, ) X(cuDeviceGet, ) X(cuDeviceGetName, ) \
	X(cuDevicePrimaryCtxRetain, ) X(cuDevicePrimaryCtxRelease, _v2) \
	X(cuCtxSetCurrent, ) X(cuCtxGetCurrent, ) X(cuCtxGetDevice, ) X(cuCtxSynchronize, ) \
	X(cuModuleLoadData, ) X(cuModuleGetFunction, ) X(cuModuleUnload, ) X(cuLaunchKernel, ) \
	X(cuMemAlloc, _v2) X(cuMemAllocHost, _v2) X(cuMemAllocManaged, ) X(cuMemFree, _v2) X(cuMemFreeHost, ) \
	X(cuMemsetD8, _v2) X(cuMemcpyHtoD, _v2) X(cuMemcpyDtoH, _v2) X(cuPointerGetAttribute, )
/* clang-format on */

#define AS_CALL_ID(name, suffix) CALL_##name,
enum call {
	DRIVER_CALLS(AS_CALL_ID) CALL_COUNT
};

#define AS_FUNCTION(name, suffix) __typeof__(&name##suffix) name##_function;
extern struct driver {
	DRIVER_CALLS(AS_FUNCTION)
} driver;

enum phase {
	PHASE_STARTUP,
	PHASE_INIT,
	PHASE_STEADY,
	PHASE_TEARDOWN,
	PHASE_EXIT,
	PHASE_COUNT
};

extern const char *const phase_names[PHASE_COUNT];

/* Calls are entered under this phase. */
extern enum phase current_phase;

/* The exit status that says that there is no GPU. */
#define NO_GPU 2

/* Exits with NO_GPU if the driver is absent. */
void driver_load(void);

struct moment {
	uint64_t time_ns;
	uint64_t ioctl_count; /* of this thread */
};

struct moment moment_now(void);

/* Enters calls that this thread has made since a moment, and that had this result. */
CUresult account_add(enum call call, uint64_t count, struct moment since, CUresult result);

/* Exits with this status, after a message, unless the call succeeded. */
void require(enum call call, CUresult result, int status);

/* Prints the rows of a JSON array, one for each call and phase. */
void account_print(void);

#define COUNTED(call, expression)                        \
	({                                               \
		struct moment since = moment_now();      \
		account_add(call, 1, since, expression); \
	})

/* Each makes a call. ASK returns its result; after a failure, FIND exits with NO_GPU, and CALL with 1. */
#define ASK(name, ...) COUNTED(CALL_##name, driver.name##_function(__VA_ARGS__))
#define FIND(name, ...) \
	require(CALL_##name, COUNTED(CALL_##name, driver.name##_function(__VA_ARGS__)), NO_GPU)
#define CALL(name, ...) require(CALL_##name, COUNTED(CALL_##name, driver.name##_function(__VA_ARGS__)), 1)

#endif
