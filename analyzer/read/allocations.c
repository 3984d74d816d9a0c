/* Sums what befell allocations, by their size and site. */
#include "read/observations.h"

/* One action or several; all gives their kind. */
static void apply_actions(struct gp_allocation_row *row, const struct gp_rec_memories *memories)
{
	const struct gp_rec_memory *memory = &memories->all;

	switch (memory->action) {
	case GP_MEMORY_ALLOCATE:
		row->count += memories->count;
		row->peak_bytes = gp_max(row->peak_bytes, memories->peak_bytes);
		break;
	case GP_MEMORY_FREE:
		row->freed += memories->count;
		row->lifetime_ns += memories->lifetime_ns;
		break;
	case GP_MEMORY_LEAK:
		row->held += memories->count;
		row->lifetime_ns += memories->lifetime_ns;
		break;
	case GP_MEMORY_PREFETCH:
		row->prefetches += memories->count;
		row->prefetched_bytes += memory->amount;
		break;
	case GP_MEMORY_ADVISE:
		row->advises += memories->count;
		break;
	case GP_MEMORY_FAULTS:
		row->faults += memory->amount;
		break;
	}
}

static void add_growth(struct gp_recording *recording, struct gp_allocation_row *row,
		       const struct gp_rec_memory *memory, uint64_t host_ns, uint64_t count)
{
	const uint64_t *starts_ns = gp_recording_timing(recording, row->key.process)->cuts.starts_ns;
	uint64_t end_ns = gp_min(starts_ns[GP_PHASE_TEARDOWN], recording->end_ns);
	uint64_t middle_ns = starts_ns[GP_PHASE_STEADY] / 2 + end_ns / 2;
	uint64_t time_ns = gp_recording_time(recording, host_ns);

	if (memory->action <= GP_MEMORY_FREE && middle_ns <= time_ns && time_ns < end_ns)
		row->late_growth[gp_share(GP_LATE_PARTS, time_ns - middle_ns, end_ns - middle_ns) %
				 GP_LATE_PARTS] +=
			memory->action == GP_MEMORY_ALLOCATE ? (int64_t)count : -(int64_t)count;
}

static struct gp_allocation_row *row_of(struct gp_recording *recording, uint32_t thread,
					const struct gp_rec_memory *memory)
{
	GP_KEY(&recording->profile->allocations)
	key = { memory->size_bytes,
		gp_entity_text(recording, memory->call),
		recording->profile->threads.items[thread].process,
		gp_observed_site(recording, memory->site),
		memory->kind,
		memory->allocation_flags };

	return gp_recording_need(recording, gp_table_get(&recording->profile->allocations, &key));
}

void gp_observe_memory(struct gp_recording *recording, const struct gp_rec_memory *memory)
{
	uint32_t thread = gp_observed_thread(recording, memory->thread, memory->cpu);
	/* An allocation's end goes with its start, so that a phase shows the leaks that it caused. */
	uint64_t time_ns = memory->action <= GP_MEMORY_LEAK ? memory->allocated_ns : memory->record.time_ns;
	struct gp_allocation_row *row;

	if (thread == GP_NONE || memory->kind >= GP_MEMORY_KINDS ||
	    !gp_observed_from(recording, thread, time_ns).end_ns)
		return;
	if (memory->action >= GP_MEMORY_GPU_FAULTS) {
		gp_observe_paging(recording, memory, thread,
				  gp_observed_from(recording, thread, time_ns).phase);
		return;
	}
	if (!(row = row_of(recording, thread, memory)))
		return;
	apply_actions(row, &(struct gp_rec_memories){ .count = 1,
						      .lifetime_ns = gp_max(memory->record.time_ns, time_ns) -
								     time_ns,
						      .peak_bytes = memory->amount,
						      .all = *memory });
	add_growth(recording, row, memory, memory->record.time_ns, 1);
}

void gp_observe_memories(struct gp_recording *recording, const struct gp_rec_memories *memories)
{
	uint32_t thread = gp_observed_thread(recording, memories->all.thread, memories->all.cpu);

	if (thread == GP_NONE || memories->all.kind >= GP_MEMORY_KINDS)
		return;

	struct gp_pieces pieces =
		gp_observed_pieces(recording, thread, memories->record.time_ns, memories->end_ns);

	gp_each(piece, &pieces) {
		struct gp_rec_memories part = *memories;
		struct gp_allocation_row *row;

		part.count = gp_piece_part(&pieces, piece, memories->count);
		part.lifetime_ns = gp_piece_part(&pieces, piece, memories->lifetime_ns);
		part.all.amount = gp_piece_part(&pieces, piece, memories->all.amount);
		if (part.all.action >= GP_MEMORY_GPU_FAULTS)
			gp_observe_paging(recording, &part.all, thread, piece->phase);
		if (part.all.action >= GP_MEMORY_GPU_FAULTS || !part.count ||
		    !(row = row_of(recording, thread, &part.all)))
			continue;
		apply_actions(row, &part);
		add_growth(recording, row, &part.all,
			   part.record.time_ns / 2 + part.end_ns / 2 + part.lifetime_ns / part.count,
			   part.count);
	}
}
