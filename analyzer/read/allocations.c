/* Sums what befell allocations, by their size and site. */
#include "read/observations.h"

static void apply_action(struct gp_allocation_row *row, const struct gp_rec_memory *memory)
{
	uint64_t lifetime_ns = memory->record.time_ns - gp_min(memory->allocated_ns, memory->record.time_ns);

	switch (memory->action) {
	case GP_MEMORY_ALLOCATE:
		row->count++;
		row->peak_bytes = gp_max(row->peak_bytes, memory->amount);
		break;
	case GP_MEMORY_FREE:
		row->freed++;
		row->lifetime_ns += lifetime_ns;
		break;
	case GP_MEMORY_LEAK:
		row->held++;
		row->lifetime_ns += lifetime_ns;
		break;
	case GP_MEMORY_PREFETCH:
		row->prefetches++;
		row->prefetched_bytes += memory->amount;
		break;
	case GP_MEMORY_ADVISE:
		row->advises++;
		break;
	case GP_MEMORY_FAULTS:
		row->faults += memory->amount;
		break;
	}
}

static void add_growth(struct gp_recording *recording, struct gp_allocation_row *row,
		       const struct gp_rec_memory *memory)
{
	const uint64_t *starts_ns = gp_recording_timing(recording, row->key.process)->cuts.starts_ns;
	uint64_t end_ns = gp_min(starts_ns[GP_PHASE_TEARDOWN], recording->end_ns);
	uint64_t middle_ns = starts_ns[GP_PHASE_STEADY] / 2 + end_ns / 2;
	uint64_t time_ns = gp_recording_time(recording, memory->record.time_ns);

	if (memory->action <= GP_MEMORY_FREE && middle_ns <= time_ns && time_ns < end_ns)
		row->late_growth[gp_share(GP_LATE_PARTS, time_ns - middle_ns, end_ns - middle_ns) %
				 GP_LATE_PARTS] += memory->action == GP_MEMORY_ALLOCATE ? 1 : -1;
}

void gp_observe_memory(struct gp_recording *recording, const struct gp_rec_memory *memory)
{
	uint32_t thread = gp_observed_thread(recording, memory->thread, memory->cpu);
	/* An allocation's end goes with its start, so that a phase shows the leaks that it caused. */
	uint64_t time_ns = memory->action <= GP_MEMORY_LEAK ? memory->allocated_ns : memory->record.time_ns;

	if (thread == GP_NONE || memory->kind >= GP_MEMORY_KINDS ||
	    !gp_observed_from(recording, thread, time_ns).end_ns)
		return;
	if (memory->action >= GP_MEMORY_GPU_FAULTS) {
		gp_observe_paging(recording, memory, thread,
				  gp_observed_from(recording, thread, time_ns).phase);
		return;
	}

	GP_KEY(&recording->profile->allocations)
	key = { memory->size_bytes,
		gp_entity_text(recording, memory->call),
		recording->profile->threads.items[thread].process,
		gp_observed_site(recording, memory->site),
		memory->kind,
		memory->allocation_flags };
	struct gp_allocation_row *row = gp_table_get(&recording->profile->allocations, &key);

	if (!gp_recording_need(recording, row))
		return;
	apply_action(row, memory);
	add_growth(recording, row, memory);
}
