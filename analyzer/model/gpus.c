/* Names and findings for the GPU's side. */
#include "model/finders.h"

#define THROTTLED_PERCENT 10
#define MANY_GPU_FAULTS 100

static const struct {
	uint64_t bits; /* NVML's nvmlClocksThrottleReason */
	const char *name;
} throttles[] = {
	{ 0x04, "power cap" },	       { 0x60, "heat" },       { 0x80, "power brake" },
	{ 0x08, "hardware slowdown" }, { 0x10, "sync boost" },
};

void gp_gpu_side_free(struct gp_gpu_side *side)
{
	gp_table_free(&side->gpus);
	gp_table_free(&side->status);
	gp_table_free(&side->streams);
	gp_table_free(&side->migrations);
}

uint64_t gp_throttling_in(uint64_t reasons)
{
	uint64_t found = 0;

	for (size_t i = 0; i < GP_COUNT(throttles); i++)
		found |= reasons & throttles[i].bits;
	return found;
}

struct gp_sentence gp_throttle_text(uint64_t reasons)
{
	struct gp_sentence text = { "" };

	for (size_t i = 0; i < GP_COUNT(throttles); i++)
		if (reasons & throttles[i].bits)
			text = gp_sentence("%s%s%s", text.text, *text.text ? ", " : "", throttles[i].name);
	return text;
}

struct gp_sentence gp_migration_name(const struct gp_profile *profile, const struct gp_migration_row *row)
{
	return row->key.size_bytes ? gp_sentence("%s%s", BYTES(row->key.size_bytes),
						 gp_caller_at(profile, row->key.site).text)
				   : gp_sentence("other managed memory");
}

const char *gp_gpu_side_lack(const struct gp_profile *profile, unsigned measured)
{
	bool is_status = measured & GP_HAS_GPU_STATUS;
	const struct gp_note *note = is_status ? gp_profile_find_note(profile, "gpu-status-unavailable")
					       : gp_profile_find_note(profile, "gpu-trace-unavailable")
							 ?: gp_profile_find_note(profile, "gpu-trace-incomplete")
							 ?: gp_profile_find_note(profile, "gpu-paging-unavailable");

	/* One rank may lack what the others have. */
	if (gp_measured(profile, measured) && !(is_status && note))
		return NULL;
	return note ? note->key.message : is_status ? "record with --gpu status" : "record with --gpu trace";
}

struct gp_sentence gp_find_throttling(const struct gp_summary *summary)
{
	const struct gp_gpu_side *side = &summary->profile->gpu;
	const struct gp_status_row *worst = NULL;

	gp_each(row, &side->status)
		if (row->key.phase == GP_PHASE_STEADY && (!worst || row->throttled_ns > worst->throttled_ns))
			worst = row;
	if (!worst || gp_percent((double)worst->throttled_ns, (double)worst->wall_ns) < THROTTLED_PERCENT)
		return GP_NO_FINDING;

	const struct gp_gpu *gpu = &side->gpus.items[worst->key.gpu];

	return gp_sentence(
		"%s on %s was throttled for %s of steady (%.0f%%), by %s. Check its cooling and its power limit with 'nvidia-smi -q', and compare only runs at equal clocks.",
		gpu->name, NAME(summary->profile->runs.items[gpu->run].host), TIME(worst->throttled_ns),
		gp_percent((double)worst->throttled_ns, (double)worst->wall_ns),
		gp_throttle_text(worst->throttle_reasons).text);
}

struct gp_sentence gp_find_gpu_faults(const struct gp_summary *summary)
{
	const struct gp_migration_row *worst = NULL;
	struct gp_migration_row all = { 0 };

	gp_each(row, &summary->profile->gpu.migrations) {
		for (size_t i = 0; i < GP_PAGING_ACTIONS; i++)
			all.amounts[i] += row->amounts[i];
		if (!worst || GP_PAGING(row, GPU_FAULTS) > GP_PAGING(worst, GPU_FAULTS))
			worst = row;
	}
	if (!worst || !gp_measured(summary->profile, GP_HAS_GPU_PAGING) ||
	    (GP_PAGING(&all, GPU_FAULTS) < MANY_GPU_FAULTS && !GP_PAGING(&all, THRASHING)))
		return GP_NO_FINDING;
	return gp_sentence(
		"Kernels stalled on %s groups of page faults, most of them on %s; %s migrated to the GPU and %s back. %s",
		COUNT(GP_PAGING(&all, GPU_FAULTS)), gp_migration_name(summary->profile, worst).text,
		BYTES(GP_PAGING(&all, TO_GPU)), BYTES(GP_PAGING(&all, TO_HOST)),
		GP_PAGING(&all, THRASHING)
			? "Pages thrash between processors: keep the CPU off them between kernels, or give them a home with cudaMemAdvise."
			: "Move it with cudaMemPrefetchAsync before the kernels, or use device memory.");
}
