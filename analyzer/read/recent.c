#include "read/recent.h"

#include "base/message.h"
#include "base/numbers.h"
#include "gp_records.h"

#define PRUNE_FROM_COUNT 1024U

static int keep_copy(struct gp_record **place, const struct gp_record *record)
{
	struct gp_record *copy = realloc(*place, record->size_bytes);

	if (!copy)
		return gp_fail_memory();
	*place = memcpy(copy, record, record->size_bytes);
	return 0;
}

static void drop(struct gp_record **place)
{
	free(*place);
	*place = NULL;
}

static void free_lasting(struct gp_lasting_entity *lasting)
{
	free(lasting->record);
	free(lasting->open_wait);
	free(lasting->last_steps);
}

/* A thread's process, or NULL. */
static struct gp_lasting_entity *owner_of(const struct gp_recent *recent,
					  const struct gp_lasting_entity *thread)
{
	struct gp_lasting_entity *owner =
		thread && thread->record->type == GP_REC_THREAD
			? gp_table_find(&recent->lasting,
					&((const struct gp_rec_thread *)thread->record)->process)
			: NULL;

	return owner && owner->record->type == GP_REC_PROCESS ? owner : NULL;
}

/* 0 while it goes on. */
static uint64_t end_of(const struct gp_recent *recent, const struct gp_lasting_entity *lasting)
{
	const struct gp_lasting_entity *owner = owner_of(recent, lasting);
	const void *record = lasting->record;

	switch (lasting->record->type) {
	case GP_REC_PROCESS:
		return ((const struct gp_rec_process *)record)->end_ns;
	case GP_REC_PAUSE:
		return ((const struct gp_rec_pause *)record)->end_ns;
	case GP_REC_THREAD:
		if (!owner)
			return 1;
		return ((const struct gp_rec_thread *)record)->end_ns
			       ?: ((const struct gp_rec_process *)owner->record)->end_ns;
	default:
		return 0;
	}
}

struct last_of_rank {
	uint32_t key;
	const struct gp_rec_process *process;
};

/* Forgets what ended before the window, but for the last process of each rank, which tells how that ended. */
static int prune(struct gp_recent *recent)
{
	GP_TABLE(struct last_of_rank) ranks = { 0 };

	gp_each(lasting, &recent->lasting) {
		const struct gp_rec_process *process = (const void *)lasting->record;

		if (lasting->record->type != GP_REC_PROCESS || !process->first_call_ns)
			continue;

		struct last_of_rank *last =
			gp_table_get(&ranks, &(uint32_t){ gp_process_record_rank(process) });

		if (!last) {
			gp_table_free(&ranks);
			return gp_fail_memory();
		}
		if (!last->process || (process->end_ns ?: UINT64_MAX) > (last->process->end_ns ?: UINT64_MAX))
			last->process = process;
	}
	for (size_t i = recent->lasting.count; i--;) {
		struct gp_lasting_entity lasting = recent->lasting.items[i];
		const struct gp_rec_process *process = (const void *)lasting.record;
		uint64_t end_ns = end_of(recent, &lasting);
		const struct last_of_rank *last =
			lasting.record->type == GP_REC_PROCESS
				? gp_table_find(&ranks, &(uint32_t){ gp_process_record_rank(process) })
				: NULL;

		if (!end_ns || end_ns >= gp_recent_start_ns(recent) || (last && last->process == process))
			continue;
		gp_table_remove(&recent->lasting, &lasting.key);
		free_lasting(&lasting);
	}
	gp_table_free(&ranks);
	recent->pruned_count = recent->lasting.count;
	return 0;
}

static int add_lasting(struct gp_recent *recent, const struct gp_entity *entity)
{
	struct gp_lasting_entity *lasting = gp_table_get(&recent->lasting, &entity->id);

	if (!lasting)
		return gp_fail_memory();
	if (lasting->record && ((const struct gp_entity *)lasting->record)->revision >= entity->revision)
		return 0;

	int err = keep_copy(&lasting->record, &entity->record);

	if (!lasting->record)
		gp_table_remove(&recent->lasting, &entity->id);
	if (err || entity->record.type != GP_REC_RUN)
		return err;
	recent->now_ns = gp_max(recent->now_ns, entity->record.time_ns);
	/* A run's record ends each flush, so every thread has its process by now. */
	return recent->lasting.count > 2 * recent->pruned_count + PRUNE_FROM_COUNT ? prune(recent) : 0;
}

static const struct gp_rec_function *function_of(const struct gp_recent *recent,
						 const struct gp_record *frame)
{
	const struct gp_recent_entity *name =
		frame && frame->type == GP_REC_FRAME
			? gp_table_find(&recent->names, &((const struct gp_rec_frame *)frame)->function)
			: NULL;

	return name && name->record && name->record->type == GP_REC_FUNCTION ? (const void *)name->record
									     : NULL;
}

/* Such a frame tells the reader which module is the interpreter, in a window without Python's frames too. */
static bool enters_python(const struct gp_recent *recent, const struct gp_record *frame)
{
	const struct gp_rec_function *function = function_of(recent, frame);

	if (!function || !(function->entity.record.flags & GP_FUNCTION_PYTHON))
		return false;

	const struct gp_recent_entity *caller =
		gp_table_find(&recent->names, &((const struct gp_rec_frame *)frame)->caller);

	function = function_of(recent, caller ? caller->record : NULL);
	return function && function->module;
}

static int add_name(struct gp_recent *recent, const struct gp_entity *entity)
{
	struct gp_recent_entity *name = gp_table_get(&recent->names, &entity->id);

	if (!name)
		return gp_fail_memory();
	name->stretch = recent->stretch;
	if (!recent->python_entry && enters_python(recent, &entity->record))
		recent->python_entry = entity->id;
	return name->record ? 0 : keep_copy(&name->record, &entity->record);
}

static int add_observation(struct gp_recent *recent, const struct gp_record *record, uint64_t until_ns)
{
	if (until_ns < gp_recent_start_ns(recent))
		return 0;

	uint64_t *room = gp_vec_extend(&recent->observations, 1 + record->size_bytes / 8);

	if (!room)
		return gp_fail_memory();
	room[0] = until_ns;
	memcpy(room + 1, record, record->size_bytes);
	return 0;
}

static int add_wait(struct gp_recent *recent, const struct gp_rec_wait *wait)
{
	struct gp_lasting_entity *thread = gp_table_find(&recent->lasting, &wait->thread);

	if (wait->record.flags & GP_WAIT_OPEN)
		return thread && wait->end_ns >= thread->woke_ns
			       ? keep_copy(&thread->open_wait, &wait->record)
			       : 0;
	if (thread && wait->reason != GP_WAIT_PREEMPTED)
		thread->woke_ns = gp_max(thread->woke_ns, wait->end_ns);
	if (thread && thread->open_wait && thread->open_wait->time_ns < thread->woke_ns)
		drop(&thread->open_wait);
	return add_observation(recent, &wait->record, wait->end_ns);
}

static int add_steps(struct gp_recent *recent, const struct gp_rec_steps *steps)
{
	struct gp_lasting_entity *process = owner_of(recent, gp_table_find(&recent->lasting, &steps->thread));

	/* It matters for as long as any of the steps that it takes back. */
	if (steps->record.flags & GP_STEPS_WITHDRAWN)
		return add_observation(recent, &steps->record, recent->now_ns);
	return (process ? keep_copy(&process->last_steps, &steps->record) : 0)
		       ?: add_observation(recent, &steps->record, steps->end_ns);
}

int gp_recent_add(struct gp_recent *recent, const struct gp_record *record)
{
	recent->excerpt.records.count = 0;
	if (gp_record_is_entity(record->type) && !((const struct gp_entity *)record)->id)
		return 0;
	switch (record->type) {
	case GP_REC_WAIT:
		return add_wait(recent, (const void *)record);
	case GP_REC_STEPS:
		return add_steps(recent, (const void *)record);
	case GP_REC_SAMPLE:
		return add_observation(recent, record, record->time_ns);
	case GP_REC_SAMPLES:
	case GP_REC_CALL:
	case GP_REC_COUNTER:
	case GP_REC_IDLE:
	case GP_REC_GPU_WORK:
		return add_observation(recent, record, *gp_record_end((struct gp_record *)record));
	default:
		return gp_record_lasts(record->type)	   ? add_lasting(recent, (const void *)record)
		       : gp_record_is_entity(record->type) ? add_name(recent, (const void *)record)
							   : 0;
	}
}

/* There is room for it. */
static void excerpt(struct gp_recent *recent, const struct gp_record *record)
{
	if (record)
		recent->excerpt.records.items[recent->excerpt.records.count++] = record;
}

static void excerpt_observations(struct gp_recent *recent)
{
	uint64_t *words = recent->observations.items;
	size_t kept = 0;

	for (size_t at = 0, length; at < recent->observations.count; at += length) {
		length = 1 + ((const struct gp_record *)&words[at + 1])->size_bytes / 8;
		if (words[at] < gp_recent_start_ns(recent))
			continue;
		memmove(&words[kept], &words[at], length * 8);
		excerpt(recent, (const struct gp_record *)&words[kept + 1]);
		kept += length;
	}
	recent->observations.count = kept;
}

static void excerpt_name(struct gp_recent *recent, gp_id id)
{
	struct gp_recent_entity *name = gp_table_find(&recent->names, &id);

	if (!name || name->round == recent->round)
		return;
	name->round = recent->round;
	excerpt(recent, name->record);
}

/* The list grows as it is walked, and so comes to hold each stack's callers. */
static void excerpt_names(struct gp_recent *recent)
{
	recent->round++;
	excerpt_name(recent, recent->python_entry);
	for (size_t i = 0; i < recent->excerpt.records.count; i++) {
		const struct gp_record *record = recent->excerpt.records.items[i];

		for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++)
			excerpt_name(recent, *(const gp_id *)((const char *)record + *offset));
	}
}

/* Each stretch defines anew what it uses. Files are not read at one instant, so two more are kept. */
static void sweep_names(struct gp_recent *recent)
{
	for (size_t i = recent->names.count; recent->swept_stretch != recent->stretch && i--;) {
		struct gp_recent_entity name = recent->names.items[i];

		if (name.round == recent->round || name.stretch + 2 >= recent->stretch)
			continue;
		gp_table_remove(&recent->names, &name.key);
		free(name.record);
	}
	recent->swept_stretch = recent->stretch;
}

int gp_recent_settle(struct gp_recent *recent)
{
	int err = prune(recent);
	size_t most_count = recent->names.count + 3 * recent->lasting.count +
			    recent->observations.count / (1 + sizeof(struct gp_record) / 8);

	recent->excerpt.records.count = 0;
	if (err || !gp_vec_reserve(&recent->excerpt.records.vec, sizeof(void *), most_count + 1))
		return err ?: gp_fail_memory();
	gp_each(lasting, &recent->lasting) {
		excerpt(recent, lasting->record);
		excerpt(recent, lasting->open_wait);
		if (lasting->last_steps && *gp_record_end(lasting->last_steps) < gp_recent_start_ns(recent))
			excerpt(recent, lasting->last_steps);
	}
	excerpt_observations(recent);
	excerpt_names(recent);
	sweep_names(recent);
	return 0;
}

void gp_recent_clear(struct gp_recent *recent)
{
	gp_each(name, &recent->names)
		free(name->record);
	gp_each(lasting, &recent->lasting)
		free_lasting(lasting);
	gp_table_free(&recent->names);
	gp_table_free(&recent->lasting);
	gp_vec_free(&recent->observations);
	gp_vec_free(&recent->excerpt.records);
	*recent = (struct gp_recent){ .window_ns = recent->window_ns };
}
