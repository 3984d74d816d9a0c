/* Which of a run's processes stands for it. */
#ifndef GP_STANDING_H
#define GP_STANDING_H
#include "model/profile.h"

/* Worst first. */
enum gp_standing {
	GP_STANDING_NO_CUDA,
	GP_STANDING_LAUNCHER,
	GP_STANDING_NO_WORK,
	GP_STANDING_WORKER,
};

static inline enum gp_standing gp_process_standing(const struct gp_profile_process *process)
{
	return !process->used_cuda    ? GP_STANDING_NO_CUDA
	       : process->is_launcher ? GP_STANDING_LAUNCHER
	       : process->did_work    ? GP_STANDING_WORKER
				      : GP_STANDING_NO_WORK;
}

/* Ranks processes by their standing, then by the length of their lives. Never 0. */
static inline uint64_t gp_process_weight(const struct gp_profile_process *process)
{
	uint64_t life_ns = process->phases[GP_PHASE_EXIT].end_ns - process->phases[GP_PHASE_STARTUP].start_ns;

	return (uint64_t)gp_process_standing(process) << 62 | life_ns >> 2 | 1;
}

#endif
