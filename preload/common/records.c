#include "gp_records.h"

#include <string.h>

#define AT(name, field) offsetof(struct gp_rec_##name, field)
#define LAYOUT(name, first_size_bytes, ...)                                        \
	{                                                                          \
		sizeof(struct gp_rec_##name), first_size_bytes, (const uint16_t[]) \
		{                                                                  \
			__VA_ARGS__, 0                                             \
		}                                                                  \
	}
const struct gp_record_layout gp_record_layouts[GP_REC_TYPE_LIMIT] = {
	[GP_REC_STRING] = LAYOUT(string, 24, 0),
	[GP_REC_MODULE] = LAYOUT(module, 32, AT(module, path), AT(module, build_id)),
	[GP_REC_FUNCTION] =
		LAYOUT(function, 40, AT(function, name), AT(function, module), AT(function, file)),
	[GP_REC_FRAME] = LAYOUT(frame, 32, AT(frame, caller), AT(frame, function)),
	[GP_REC_EVENT] = LAYOUT(event, 56, AT(event, name), AT(event, instance), AT(event, unit)),
	[GP_REC_RUN] =
		LAYOUT(run, 112, AT(run, host), AT(run, kernel_version), AT(run, driver_version),
		       AT(run, writer_version), AT(run, level_reason), AT(run, chosen_ranks), AT(run, job)),
	[GP_REC_PROCESS] = LAYOUT(process, 136, AT(process, command)),
	[GP_REC_THREAD] = LAYOUT(thread, 80, AT(thread, process), AT(thread, name), AT(thread, call),
				 AT(thread, outer_call)),
	[GP_REC_NOTE] = LAYOUT(note, 32, AT(note, code), AT(note, message)),
	[GP_REC_PAUSE] = LAYOUT(pause, 32, 0),
	[GP_REC_SAMPLES] =
		LAYOUT(samples, 80, AT(samples, all.thread), AT(samples, all.event), AT(samples, all.stack)),
	[GP_REC_MEMORIES] = LAYOUT(memories, 112, AT(memories, all.thread), AT(memories, all.site),
				   AT(memories, all.call)),
	[GP_REC_WORK] =
		LAYOUT(work, 72, AT(work, name[0]), AT(work, name[1]), AT(work, name[2]), AT(work, name[3])),
	[GP_REC_SAMPLE] = LAYOUT(sample, 48, AT(sample, thread), AT(sample, event), AT(sample, stack)),
	[GP_REC_CALL] = LAYOUT(call, 80, AT(call, thread), AT(call, name), AT(call, outer_call),
			       AT(call, site), AT(call, work)),
	[GP_REC_IOCTL] = LAYOUT(ioctl, 96, AT(ioctl, thread), AT(ioctl, call), AT(ioctl, outer_call)),
	[GP_REC_COUNTER] = LAYOUT(counter, 40, AT(counter, owner), AT(counter, event)),
	[GP_REC_MEMORY] = LAYOUT(memory, 64, AT(memory, thread), AT(memory, site), AT(memory, call)),
	[GP_REC_WAIT] = LAYOUT(wait, 48, AT(wait, thread), AT(wait, stack)),
	[GP_REC_IDLE] = LAYOUT(idle, 40, AT(idle, thread)),
	[GP_REC_STEPS] = LAYOUT(steps, 88, AT(steps, thread)),
	[GP_REC_GPU_STATUS] = LAYOUT(gpu_status, 120, AT(gpu_status, uuid), AT(gpu_status, model)),
	[GP_REC_GPU_STATUSES] =
		LAYOUT(gpu_statuses, 232, AT(gpu_statuses, highest.uuid), AT(gpu_statuses, highest.model)),
	[GP_REC_GPU_WORK] =
		LAYOUT(gpu_work, 88, AT(gpu_work, work), AT(gpu_work, thread), AT(gpu_work, call)),
	[GP_REC_HISTOGRAM] =
		LAYOUT(histogram, 40, AT(histogram, thread), AT(histogram, event), AT(histogram, stack)),
	[GP_REC_DURATIONS] = LAYOUT(durations, 40, AT(durations, thread), AT(durations, name)),
};

const char *gp_level_name(enum gp_level level)
{
	static const char *const names[] = { "none", "timer", "user", "kernel", "system" };

	return level <= GP_LEVEL_SYSTEM ? names[level] : "unknown";
}

bool gp_call_waits_for_gpu(const char *name)
{
	const char *wait = strstr(name, "Synchronize");

	return (wait && !strcmp(wait, "Synchronize")) || (strstr(name, "Memcpy") && !strstr(name, "Async"));
}
