/* A stand-in for NVML. Its gauges are made up, and differ from device to device. With STANDIN_BUSY, a file of
 * the times at which a real GPU began and ceased to be busy, it plays that GPU's utilisation back. */
#include "../behaviour.h"
#include "../standin.h"
#include <inttypes.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENTER()                                                           \
	do {                                                              \
		static struct behaviour behaviour = { .name = __func__ }; \
		int failure = behaviour_apply(&behaviour);                \
		if (failure || !opened_ns)                                \
			return failure ?: NVML_ERROR_UNINITIALIZED;       \
	} while (0)
/* Only a whole GPU has such a gauge. */
#define GAUGE(place, value)                                                      \
	do {                                                                     \
		ENTER();                                                         \
		*(place) = value;                                                \
		return device->is_mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS; \
	} while (0)

static struct nvmlDevice_st {
	unsigned index;
	bool is_mig;
} devices[2][MAX_DEVICES];
static uint64_t opened_ns, asked_ns;

static void log_event(const char *event)
{
	FILE *log = getenv("STANDIN_NVML_LOG") ? fopen(getenv("STANDIN_NVML_LOG"), "a") : NULL;

	if (log) {
		fprintf(log, "%s %" PRIu64 "\n", event, standin_now_ns());
		fclose(log);
	}
}

nvmlReturn_t nvmlInit_v2(void)
{
	asked_ns = opened_ns = standin_now_ns();
	ENTER();
	log_event("open");
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
	ENTER();
	log_event("close");
	opened_ns = 0;
	return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
	return result == NVML_ERROR_NOT_FOUND ? "Not Found" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
	bool is_mig = setting("STANDIN_MIG", 0);

	ENTER();
	for (unsigned i = 0; i < MAX_DEVICES; i++) {
		char own[48];

		snprintf(own, sizeof(own), "%s-%02x010203-0405-0607-0809-0a0b0c0d0e0f",
			 is_mig ? "MIG" : "GPU", STANDIN_UUID_START + i);
		devices[0][i] = (struct nvmlDevice_st){ i, false };
		devices[1][i] = (struct nvmlDevice_st){ i, true };
		*device = &devices[is_mig][i];
		if (strcmp(uuid, own) == 0)
			return NVML_SUCCESS;
	}
	return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t device, nvmlDevice_t *card)
{
	*card = &devices[0][device->index];
	return device->is_mig ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size_bytes)
{
	snprintf(name, size_bytes, "stand-in driver (not a GPU)");
	return NVML_SUCCESS;
}

/* Since the last question, with the file's times counted from nvmlInit. */
static unsigned played_percent(FILE *file)
{
	uint64_t from_ns = asked_ns - opened_ns, to_ns = (asked_ns = standin_now_ns()) - opened_ns,
		 busy_ns = 0;

	for (uint64_t start_ns, end_ns; fscanf(file, "%" SCNu64 "%" SCNu64, &start_ns, &end_ns) == 2;)
		if (end_ns > from_ns && start_ns < to_ns)
			busy_ns +=
				(end_ns < to_ns ? end_ns : to_ns) - (start_ns > from_ns ? start_ns : from_ns);
	fclose(file);
	return (unsigned)(100.0 * (double)busy_ns / (double)(to_ns - from_ns + 1) + 0.5);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
	FILE *file = getenv("STANDIN_BUSY") ? fopen(getenv("STANDIN_BUSY"), "r") : NULL;
	nvmlUtilization_t now = { file ? played_percent(file) : 80 + device->index, 30 };

	GAUGE(rates, now);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
	ENTER();
	if (memory->version != nvmlMemory_v2)
		return NVML_ERROR_INVALID_ARGUMENT;
	memory->total = (device->is_mig ? 10ULL : 40ULL) << 30;
	memory->used = (1ULL + device->index) << 30;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
	GAUGE(memory, ((nvmlMemory_t){ .total = 40ULL << 30, .used = (3ULL + 2ULL * device->index) << 29 }));
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
	GAUGE(index, device->index);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
	GAUGE(milliwatts, 250500 + 1000 * device->index);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
	GAUGE(milliwatts, 400000);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz)
{
	GAUGE(megahertz, type == NVML_CLOCK_SM ? 1410 : type == NVML_CLOCK_MEM ? 1215 : 1);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius)
{
	GAUGE(celsius, 60);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *reasons)
{
	GAUGE(reasons,
	      setting("STANDIN_THROTTLED", 0)
		      ? nvmlClocksThrottleReasonSwPowerCap | nvmlClocksThrottleReasonSwThermalSlowdown
		      : nvmlClocksThrottleReasonGpuIdle | nvmlClocksThrottleReasonApplicationsClocksSetting);
}
