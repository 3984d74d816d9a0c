/* Findings on memory. */
#include "model/caveats.h"
#include "model/finders.h"

#define MANY_FAULTS 256
#define FAULT_SERVICE_PERCENT 5
#define GROWING_PARTS 3
#define GROWTH_PERCENT 10
#define GROWTH_BYTES (16 << 20)

static uint64_t faults_after_startup(const struct gp_summary *summary)
{
	gp_each(counter, &summary->counters)
		if (!strcmp(counter->event->key.name, "page-faults"))
			return (uint64_t)(counter->phases[GP_PHASE_INIT].value +
					  counter->phases[GP_PHASE_STEADY].value +
					  counter->phases[GP_PHASE_TEARDOWN].value);
	return 0;
}

struct gp_sentence gp_find_managed_faults(const struct gp_summary *summary)
{
	static const char remedy[] =
		"Move it with cudaMemPrefetchAsync before it is used, or use device memory and explicit copies.";
	double service_percent = gp_activity_percent(summary, GP_ACTIVITY_FAULT_SERVICE, GP_ALL_PHASES);
	uint64_t bytes = 0, faults = 0;

	if (!gp_measured(summary->profile, GP_HAS_TIMES) && service_percent >= FAULT_SERVICE_PERCENT)
		return gp_sentence("Serving faults on managed memory holds %.1f%% of the samples. %s",
				   service_percent, remedy);
	/* A prefetch in a part that was left out would go unseen. */
	if (!summary->profile->is_whole_run)
		return GP_NO_FINDING;
	gp_each(row, &summary->profile->allocations) {
		if (row->key.kind != GP_MEMORY_MANAGED || row->prefetches ||
		    (gp_measured(summary->profile, GP_HAS_FAULTS) && !row->faults))
			continue;
		bytes += row->count * row->key.size_bytes;
		faults += row->faults;
	}
	if (faults >= MANY_FAULTS)
		return gp_sentence("%s of managed memory took %s CPU page faults, with no prefetch. %s",
				   BYTES(bytes), COUNT(faults), remedy);
	if (gp_measured(summary->profile, GP_HAS_FAULTS) || bytes < MANY_FAULTS * 4096 ||
	    faults_after_startup(summary) < MANY_FAULTS)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s of managed memory was never prefetched, and the program took %s page faults (on which memory was not measured). %s",
		BYTES(bytes), COUNT(faults_after_startup(summary)), remedy);
}

struct gp_sentence gp_find_leaks(const struct gp_summary *summary)
{
	const struct gp_allocation_row *worst = NULL;
	uint64_t bytes = 0, count = 0, worst_bytes = 0;

	gp_each(row, &summary->profile->allocations) {
		uint64_t leaked = gp_allocation_leaked(summary, row);

		bytes += leaked * row->key.size_bytes;
		count += leaked;
		if (leaked && (!worst || leaked * row->key.size_bytes > worst_bytes)) {
			worst = row;
			worst_bytes = leaked * row->key.size_bytes;
		}
	}
	if (!worst || !gp_measured(summary->profile, GP_HAS_PEAKS))
		return GP_NO_FINDING;
	return gp_sentence("%s in %s allocation%s never freed; %s of it came from %s%s. %s", BYTES(bytes),
			   COUNT(count), count == 1 ? " was" : "s were", BYTES(worst_bytes),
			   NAME(worst->key.call), gp_caller_at(summary->profile, worst->key.site).text,
			   gp_run_is_partial(summary)
				   ? "The run was cut short, so it may have been still in use."
				   : "Free it once it has served, or the driver must at exit.");
}

/* A healthy pool grows while the job warms up, and once or twice later, as for a validation pass. */
static struct gp_sentence find_growth(const struct gp_summary *summary, enum gp_memory_kind kind)
{
	double growth_bytes[GP_LATE_PARTS] = { 0 }, total_bytes = 0, pool_bytes = 0;
	unsigned growing_parts = 0;

	gp_each(row, &summary->profile->allocations) {
		if (row->key.kind != kind || !gp_allocation_is_cache(summary, row))
			continue;
		pool_bytes += (double)(row->count - row->freed) * (double)row->key.size_bytes;
		for (size_t part = 0; part < GP_LATE_PARTS; part++)
			growth_bytes[part] += (double)row->late_growth[part] * (double)row->key.size_bytes;
	}
	for (size_t part = 0; part < GP_LATE_PARTS; part++) {
		growing_parts += growth_bytes[part] > 0;
		total_bytes += growth_bytes[part];
	}
	if (growing_parts < GROWING_PARTS || total_bytes < GROWTH_BYTES ||
	    total_bytes <= pool_bytes * GROWTH_PERCENT / 100)
		return GP_NO_FINDING;
	return gp_sentence(
		"A caching allocator's %s memory kept growing, by %s in the second half of steady. Look for results that are kept from step to step, or for shapes that keep changing.",
		gp_memory_kind_name(kind), BYTES(total_bytes));
}

struct gp_sentence gp_find_growing_pool(const struct gp_summary *summary)
{
	struct gp_sentence found = GP_NO_FINDING;

	if (!gp_measured(summary->profile, GP_HAS_PEAKS) || !summary->profile->is_whole_run)
		return found;
	for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS && !*found.text; kind++)
		found = find_growth(summary, kind);
	return found;
}
