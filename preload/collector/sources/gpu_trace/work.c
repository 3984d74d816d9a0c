/* Writes the GPU's work: singly for the timeline while an allowance lasts, and otherwise summed. */
#include "gp_demangle.h"
#include "sources/gpu_trace/trace.h"
#include "sys/procfs.h"

/* The allowance comes in bursts, since a few whole steps tell more than some kernels of each. */
#define FIRST_ALLOWANCE 65536U
#define LATER_ALLOWANCE 16384U
#define ALLOWANCE_PERIOD_NS (30 * GP_SECOND)
/* Work that takes this long is rare enough by itself. */
#define LONG_WORK_NS (10 * GP_MS)
#define MOST_SHAPES 8192U
#define MOST_WORKS 12288U
#define MOST_FOLDS 8192U

struct known_text {
	uint32_t key; /* its offset */
	gp_id call;
	uint64_t hash;
};

struct batch {
	const char *text;
	size_t text_bytes;
	GP_TABLE(struct known_text) texts;
};

static const char *text_at(const struct batch *batch, uint32_t offset)
{
	return offset < batch->text_bytes ? batch->text + offset : "";
}

/* cudaLaunchKernel_ptsz_v7000 is cudaLaunchKernel. */
static gp_id call_of(struct gp_traced *traced, struct batch *batch, uint32_t offset)
{
	struct known_text *known = gp_table_get(&batch->texts, &offset);
	const char *text = text_at(batch, offset);
	size_t length = strspn(text, "_");
	char name[GP_CALL_NAME_BYTES] = "";

	if (!known || known->call)
		return known ? known->call : 0;
	length += strcspn(text + length, "_");
	memcpy(name, text, length < sizeof(name) ? length : 0);
	return known->call = gp_writer_string(traced->collector->writer, name);
}

static gp_id work_of(struct gp_traced *traced, struct batch *batch, const struct gp_traced_work *work)
{
	static char demangled[GP_MAX_KERNEL_NAME_BYTES + 1];
	struct known_text *text = gp_table_get(&batch->texts, &work->name);
	const char *name = text_at(batch, work->name);

	if (!text)
		return 0;
	text->hash = text->hash ?: gp_hash(name, strlen(name));

	GP_KEY(&traced->works)
	key = { text->hash, .kind = work->kind, .direction = work->direction, .pinning = work->pinning,
		.size_bits = work->bytes ? 64 - __builtin_clzll(work->bytes) : 0 };

	memcpy(key.grid, work->grid, sizeof(key.grid));
	memcpy(key.block, work->block, sizeof(key.block));
	if (traced->works.count >= MOST_SHAPES && !gp_table_find(&traced->works, &key)) {
		memset(key.grid, 0, sizeof(key.grid));
		memset(key.block, 0, sizeof(key.block));
	}
	if (*name && traced->works.count >= MOST_WORKS && !gp_table_find(&traced->works, &key)) {
		name = "[further kernels]";
		key.name_hash = gp_hash(name, strlen(name));
		if (!gp_table_find(&traced->works, &key))
			gp_collector_note(
				traced->collector, "kernels-incomplete",
				"there were too many different kernels; the GPU's time of later ones is "
				"summed as [further kernels]");
	}
	struct gp_known_work *known = gp_table_get(&traced->works, &key);

	if (!known || known->id)
		return known ? known->id : 0;
	struct gp_rec_work rec = { GP_ENTITY(work, WORK), .kind = work->kind, .direction = work->direction,
				   .pinning = work->pinning, .size_bits = (uint8_t)key.size_bits };

	memcpy(rec.grid, key.grid, sizeof(rec.grid));
	memcpy(rec.block, key.block, sizeof(rec.block));
	return known->id = gp_writer_work(traced->collector->writer, &rec,
					  gp_demangle(name, demangled, sizeof(demangled)));
}

/* The first thread stands in for one that is not known. */
static gp_id thread_of(struct gp_traced *traced, uint32_t tid)
{
	const struct gp_process *process = traced->process;
	struct gp_known_tid *known = gp_table_get(&traced->tids, &tid);

	if (!known || known->thread)
		return known ? known->thread : traced->first_thread;
	const struct gp_thread *thread = gp_thread_find(
		traced->collector, process->shared->gpu.own_pid == process->rec.pid
					   ? (pid_t)tid
					   : gp_procfs_translate_tid((pid_t)process->rec.pid, (pid_t)tid));

	return known->thread =
		       thread && thread->process == process ? thread->rec.entity.id : traced->first_thread;
}

static bool may_stand_alone(struct gp_traced *traced, const struct gp_rec_gpu_work *rec)
{
	if (!traced->allowance && traced->polls_ns[0] >= traced->refill_ns)
		traced->allowance = traced->refill_ns ? LATER_ALLOWANCE : FIRST_ALLOWANCE;
	if (!traced->allowance)
		return rec->gpu_ns >= LONG_WORK_NS;
	traced->allowance--;
	traced->refill_ns = traced->polls_ns[0] + ALLOWANCE_PERIOD_NS;
	return true;
}

static void merge(struct gp_rec_gpu_work *sum, const struct gp_rec_gpu_work *one)
{
	uint64_t first_ns = gp_gpu_work_submitted_ns(sum), last_ns = first_ns + sum->submitting_ns;
	uint64_t submitted_ns = gp_gpu_work_submitted_ns(one);

	first_ns = submitted_ns < first_ns ? submitted_ns : first_ns;
	sum->submitting_ns = (submitted_ns > last_ns ? submitted_ns : last_ns) - first_ns;
	if (one->record.time_ns < sum->record.time_ns)
		sum->record.time_ns = one->record.time_ns;
	if (one->end_ns > sum->end_ns)
		sum->end_ns = one->end_ns;
	sum->queued_ns = (int64_t)(sum->record.time_ns - first_ns);
	sum->count++;
	sum->gpu_ns += one->gpu_ns;
	sum->bytes += one->bytes;
}

static void put_or_fold(struct gp_traced *traced, const struct gp_rec_gpu_work *rec)
{
	GP_KEY(&traced->folds)
	key = { rec->work,   rec->thread, rec->call,
		rec->device, rec->stream, gp_traced_marks_passed(traced, gp_gpu_work_submitted_ns(rec)) };
	struct gp_work_fold *fold = may_stand_alone(traced, rec) ? NULL : gp_table_get(&traced->folds, &key);

	if (!fold)
		gp_writer_put(traced->collector->writer, GP_CPU_UNKNOWN, &rec->record);
	else if (fold->rec.count)
		merge(&fold->rec, rec);
	else
		fold->rec = *rec;
	if (traced->folds.count >= MOST_FOLDS)
		gp_traced_put_folds(traced);
}

static void add_work(struct gp_traced *traced, struct batch *batch, const struct gp_traced_work *work)
{
	uint64_t submitted_ns = work->submitted_ns ?: work->start_ns;

	/* The runtime sets itself up inside its first launch, and steady begins after that. */
	if (submitted_ns < traced->process->rec.first_work_ns)
		submitted_ns = traced->process->rec.first_work_ns;

	struct gp_rec_gpu_work rec = { GP_RECORD(gpu_work, GPU_WORK),
				       .record.time_ns = work->start_ns,
				       .end_ns = work->end_ns,
				       .queued_ns = (int64_t)(work->start_ns - submitted_ns),
				       .count = 1,
				       .gpu_ns = work->end_ns - work->start_ns,
				       .bytes = work->bytes,
				       .work = work_of(traced, batch, work),
				       .thread = thread_of(traced, work->tid),
				       .call = call_of(traced, batch, work->call),
				       .device = work->device,
				       .stream = work->stream };

	if (!rec.work || work->end_ns < work->start_ns) {
		traced->has_lost = true;
		return;
	}
	put_or_fold(traced, &rec);
	gp_gaps_add_busy(traced, (struct gp_busy_time){ work->start_ns, work->end_ns, rec.thread });
}

void gp_traced_add_batch(struct gp_traced *traced, const struct gp_work_batch *message, size_t size_bytes)
{
	if (size_bytes < sizeof(*message) ||
	    message->count > (size_bytes - sizeof(*message)) / sizeof(*message->work)) {
		traced->has_lost = true;
		return;
	}
	struct batch batch = { .text = (const char *)&message->work[message->count] };
	const char *last_end =
		memrchr(batch.text, '\0', (size_t)((const char *)message + size_bytes - batch.text));

	batch.text_bytes = last_end ? (size_t)(last_end - batch.text) : 0;
	for (uint64_t i = 0; i < message->count; i++)
		add_work(traced, &batch, &message->work[i]);
	gp_table_free(&batch.texts);
}

void gp_traced_put_folds(struct gp_traced *traced)
{
	gp_each(fold, &traced->folds)
		gp_writer_put(traced->collector->writer, GP_CPU_UNKNOWN, &fold->rec.record);
	gp_table_free(&traced->folds);
}
