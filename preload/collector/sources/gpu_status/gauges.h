/* NVIDIA's management library, opened at run time. One thread at a time may use it. */
#ifndef GP_GPU_STATUS_GAUGES_H
#define GP_GPU_STATUS_GAUGES_H
#include <stdbool.h>

#include "gp_channel_gpu.h"

struct gp_nvml_device {
	void *handle;
	void *card; /* the same, or the GPU that a MIG instance is part of */
	uint32_t index;
	char uuid[48];
	char model[96];
};

/* Each of these two says why it returned false. */
bool gp_nvml_open(char problem[GP_PROBLEM_BYTES]);
bool gp_nvml_find(struct gp_nvml_device *device, const uint8_t uuid[GP_UUID_BYTES],
		  char problem[GP_PROBLEM_BYTES]);

/* Fills in the gauges, and which of them are known. */
void gp_nvml_read(const struct gp_nvml_device *device, struct gp_rec_gpu_status *status);

/* Lets go of the driver. */
void gp_nvml_close(void);

#endif
