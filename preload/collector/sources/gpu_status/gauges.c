#include "sources/gpu_status/gauges.h"

#include <stdio.h>

#ifdef GP_HAS_NVML_HEADER
#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include "gp_config.h"

/* Two of these have successors, which only recent drivers have. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* clang-format off */
#define FUNCTIONS(X) \
	X(Init_v2) X(Shutdown) X(ErrorString) X(DeviceGetHandleByUUID) X(DeviceGetDeviceHandleFromMigDeviceHandle) \
	X(DeviceGetIndex) X(DeviceGetName) X(DeviceGetUtilizationRates) X(DeviceGetMemoryInfo) \
	X(DeviceGetMemoryInfo_v2) X(DeviceGetPowerUsage) X(DeviceGetEnforcedPowerLimit) X(DeviceGetClockInfo) \
	X(DeviceGetTemperature) X(DeviceGetCurrentClocksThrottleReasons)
/* clang-format on */

#define AS_FIELD(name) __typeof__(&nvml##name) name;
static struct {
	FUNCTIONS(AS_FIELD)
} nvml;

/* An older driver lacks some functions. */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

static const char *text_of(nvmlReturn_t result)
{
	return nvml.ErrorString ? nvml.ErrorString(result) : "it is not NVML";
}

bool gp_nvml_open(char problem[GP_PROBLEM_BYTES])
{
	const char *name = gp_config_value(environ, "GPUPROF_NVML") ?: "libnvidia-ml.so.1";
	void *library = dlopen(name, RTLD_NOW);

	if (!library) {
		snprintf(problem, GP_PROBLEM_BYTES,
			 "%.160s. NVML comes with the driver; a container needs 'utility' in "
			 "NVIDIA_DRIVER_CAPABILITIES",
			 dlerror());
		return false;
	}
#define FIND(name) nvml.name = dlsym(library, "nvml" #name);
	FUNCTIONS(FIND)

	nvmlReturn_t result = NVML(Init_v2, );

	if (result)
		snprintf(problem, GP_PROBLEM_BYTES,
			 "%.160s did not start: %.80s; see whether nvidia-smi works", name, text_of(result));
	return !result;
}

static nvmlReturn_t find_as(struct gp_nvml_device *device, const char *kind, const uint8_t *uuid,
			    nvmlDevice_t *handle)
{
	char *end = stpcpy(device->uuid, kind);

	for (unsigned i = 0; i < GP_UUID_BYTES; i++)
		end += sprintf(end, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
			       uuid[i]);
	return NVML(DeviceGetHandleByUUID, device->uuid, handle);
}

bool gp_nvml_find(struct gp_nvml_device *device, const uint8_t uuid[GP_UUID_BYTES],
		  char problem[GP_PROBLEM_BYTES])
{
	nvmlDevice_t handle = NULL, card = NULL;
	nvmlReturn_t result = find_as(device, "GPU", uuid, &handle);

	if (result && find_as(device, "MIG", uuid, &handle)) {
		snprintf(problem, GP_PROBLEM_BYTES, "NVML has no GPU%s: %.80s; see 'nvidia-smi -L'",
			 device->uuid + 3, text_of(result));
		return false;
	}
	if (!result || NVML(DeviceGetDeviceHandleFromMigDeviceHandle, handle, &card))
		card = handle;
	device->handle = handle;
	device->card = card;
	(void)NVML(DeviceGetIndex, card, &device->index);
	(void)NVML(DeviceGetName, handle, device->model, sizeof(device->model));
	return true;
}

static void set(struct gp_rec_gpu_status *status, enum gp_gpu_gauge gauge, uint64_t value)
{
	status->gauges[gauge] = value;
	status->known |= 1U << gauge;
}

/* Only the second version leaves out what the driver reserves, as nvidia-smi does. */
static void read_memory(nvmlDevice_t handle, struct gp_rec_gpu_status *status)
{
	nvmlMemory_v2_t memory = { .version = nvmlMemory_v2 };
	nvmlMemory_t older;

	if (NVML(DeviceGetMemoryInfo_v2, handle, &memory)) {
		if (NVML(DeviceGetMemoryInfo, handle, &older))
			return;
		memory = (nvmlMemory_v2_t){ .total = older.total, .used = older.used };
	}
	set(status, GP_GAUGE_MEMORY_BYTES, memory.used);
	set(status, GP_GAUGE_MEMORY_TOTAL_BYTES, memory.total);
}

void gp_nvml_read(const struct gp_nvml_device *device, struct gp_rec_gpu_status *status)
{
	nvmlUtilization_t rates;
	unsigned long long reasons;
	unsigned value;

	read_memory(device->handle, status);
	if (!NVML(DeviceGetUtilizationRates, device->handle, &rates)) {
		set(status, GP_GAUGE_UTILIZATION, rates.gpu);
		set(status, GP_GAUGE_MEMORY_UTILIZATION, rates.memory);
	}
	if (!NVML(DeviceGetPowerUsage, device->card, &value))
		set(status, GP_GAUGE_POWER_MILLIWATTS, value);
	if (!NVML(DeviceGetEnforcedPowerLimit, device->card, &value))
		set(status, GP_GAUGE_POWER_LIMIT_MILLIWATTS, value);
	if (!NVML(DeviceGetClockInfo, device->card, NVML_CLOCK_SM, &value))
		set(status, GP_GAUGE_SM_CLOCK_MHZ, value);
	if (!NVML(DeviceGetClockInfo, device->card, NVML_CLOCK_MEM, &value))
		set(status, GP_GAUGE_MEMORY_CLOCK_MHZ, value);
	if (!NVML(DeviceGetTemperature, device->card, NVML_TEMPERATURE_GPU, &value))
		set(status, GP_GAUGE_CELSIUS, value);
	if (!NVML(DeviceGetCurrentClocksThrottleReasons, device->card, &reasons))
		set(status, GP_GAUGE_THROTTLE_REASONS, reasons);
}

void gp_nvml_close(void)
{
	(void)NVML(Shutdown, );
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool gp_nvml_open(char problem[GP_PROBLEM_BYTES])
{
	snprintf(problem, GP_PROBLEM_BYTES,
		 "gpuprof was built without nvml.h; run 'scripts/bootstrap build'");
	return false;
}

bool gp_nvml_find(struct gp_nvml_device *device, const uint8_t uuid[GP_UUID_BYTES],
		  char problem[GP_PROBLEM_BYTES])
{
	return false;
}

void gp_nvml_read(const struct gp_nvml_device *device, struct gp_rec_gpu_status *status)
{
}

void gp_nvml_close(void)
{
}

#endif
