/* Sums the GPU's faults and migrations by allocation. They arrive late, often after it has been freed. */
#include "sources/gpu_trace/trace.h"

#define MOST_WAITING (1U << 18)
#define REMEMBERED_NS (10 * GP_SECOND)
#define ACTIONS (GP_MEMORY_ACTIONS - GP_MEMORY_GPU_FAULTS)
/* Those of gp_traced_marks_passed, and one for what follows the latest work. */
#define STRETCHES 5
/* A fault has its page's address, and a small allocation shares its page with others. */
#define PAGE_BYTES 4096U

typedef struct gp_paging paging_sums[STRETCHES][ACTIONS];

void gp_paging_add(struct gp_traced *traced, const struct gp_paging *pagings, size_t count)
{
	for (const struct gp_paging *paging = pagings; paging < pagings + count; paging++) {
		struct gp_paging *place = paging->action - GP_MEMORY_GPU_FAULTS < ACTIONS
						  ? gp_vec_push(&traced->pagings)
						  : NULL;

		if (place)
			*place = *paging;
		traced->has_lost |= !place;
	}
	if (traced->pagings.count >= MOST_WAITING)
		gp_paging_settle(traced, UINT64_MAX);
}

void gp_paging_follow(struct gp_traced *traced, uint64_t address, const struct gp_rec_memory *rec)
{
	if (rec->action == GP_MEMORY_ALLOCATE) {
		struct gp_managed_life *life = gp_vec_push(&traced->lives);

		if (life)
			*life = (struct gp_managed_life){ address, 0, *rec };
		return;
	}
	for (size_t i = traced->lives.count; i--;) {
		if (traced->lives.items[i].address == address) {
			traced->lives.items[i].freed_ns = rec->record.time_ns;
			return;
		}
	}
}

/* A paging that has been summed keeps no amount. */
static void take(const struct gp_traced *traced, paging_sums sums, struct gp_paging *paging)
{
	uint32_t stretch = paging->time_ns > traced->process->rec.last_work_ns
				   ? STRETCHES - 1
				   : gp_traced_marks_passed(traced, paging->time_ns);
	struct gp_paging *sum = &sums[stretch][paging->action - GP_MEMORY_GPU_FAULTS];

	if (!paging->amount)
		return;
	sum->time_ns = sum->amount && sum->time_ns < paging->time_ns ? sum->time_ns : paging->time_ns;
	sum->amount += paging->amount;
	paging->amount = 0;
}

static void put_sums(const struct gp_traced *traced, paging_sums sums, struct gp_rec_memory rec)
{
	for (size_t stretch = 0; stretch < STRETCHES; stretch++) {
		for (size_t i = 0; i < ACTIONS; i++) {
			rec.record.time_ns = sums[stretch][i].time_ns;
			rec.amount = sums[stretch][i].amount;
			rec.action = (uint16_t)(GP_MEMORY_GPU_FAULTS + i);
			if (rec.amount)
				gp_writer_put(traced->collector->writer, rec.cpu, &rec.record);
		}
	}
}

static int lowest_first(const void *left, const void *right)
{
	const struct gp_paging *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static size_t first_from(const struct gp_traced *traced, uint64_t address)
{
	return gp_bisect(i, traced->pagings.count, traced->pagings.items[i].address < address);
}

static void settle_life(struct gp_traced *traced, const struct gp_managed_life *life, uint64_t before_ns)
{
	size_t end = first_from(traced, life->address + life->rec.size_bytes);
	paging_sums sums = { 0 };

	for (size_t i = first_from(traced, life->address - life->address % PAGE_BYTES); i < end; i++) {
		struct gp_paging *paging = &traced->pagings.items[i];

		if (paging->time_ns >= life->rec.allocated_ns && paging->time_ns < before_ns)
			take(traced, sums, paging);
	}
	put_sums(traced, sums, life->rec);
}

void gp_paging_settle(struct gp_traced *traced, uint64_t before_ns)
{
	paging_sums strays = { 0 };
	size_t kept = 0;

	gp_vec_sort(&traced->pagings, lowest_first);
	/* The newest first, so each takes only what came before its address was used again. A free waits for
	 * the GPU, so its start is no bound. */
	for (size_t i = traced->lives.count; traced->pagings.count && i--;)
		settle_life(traced, &traced->lives.items[i], before_ns);
	gp_each(paging, &traced->pagings) {
		if (paging->time_ns < before_ns)
			take(traced, strays, paging);
		else
			traced->pagings.items[kept++] = *paging;
	}
	traced->pagings.count = kept;
	put_sums(traced, strays,
		 (struct gp_rec_memory){ GP_RECORD(memory, MEMORY), .thread = traced->first_thread,
					 .kind = GP_MEMORY_MANAGED, .cpu = GP_CPU_UNKNOWN });
	kept = 0;
	gp_each(life, &traced->lives)
		if (!life->freed_ns || life->freed_ns + REMEMBERED_NS > traced->polls_ns[0])
			traced->lives.items[kept++] = *life;
	traced->lives.count = kept;
}
