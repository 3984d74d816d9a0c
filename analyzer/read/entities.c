/* Keeps a recording's entities by id, and turns those that are used into the profile's names. */
#include "read/recording.h"

#include "base/message.h"
#include "gp_records.h"

#define MAX_STORE_BYTES (UINT64_C(2) << 30)
/* Ids are given in order, so an array finds them without a hash table's cache misses. A few records must not
 * be able to ask for gigabytes of it. */
#define NEAR_IDS (1U << 20)

static uint32_t *number_slot(struct gp_recording *recording, gp_id id)
{
	size_t count = recording->near_numbers.count;

	if (id >= NEAR_IDS) {
		struct gp_far_number *far = gp_table_get(&recording->far_numbers, &id);

		return far ? &far->number : NULL;
	}
	if (id >= count && !gp_vec_extend(&recording->near_numbers, id + 1 - count))
		return NULL;
	return &recording->near_numbers.items[id];
}

static struct gp_known_entity *find_or_add(struct gp_recording *recording, gp_id id)
{
	uint32_t *number = number_slot(recording, id);

	if (number && !*number && gp_vec_push(&recording->entities)) {
		*number = (uint32_t)recording->entities.count;
		recording->entities.items[*number - 1].key = id;
	}
	return number && *number ? &recording->entities.items[*number - 1] : NULL;
}

int gp_entities_keep(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;
	const struct gp_entity *entity = (const struct gp_entity *)record;
	size_t known_count = recording->entities.count;
	size_t size_bytes = record->type == GP_REC_STRING ? record->size_bytes
							  : gp_record_layout(record->type)->size_bytes;
	struct gp_known_entity *known = find_or_add(recording, entity->id);

	if (!known)
		return gp_fail_memory();
	if (recording->entities.count > known_count) {
		if (recording->store.count * 8 + size_bytes > MAX_STORE_BYTES)
			return gp_fail(
				"%s: its names and stacks are past the limit of 2 GiB; read fewer files at once",
				recording->file->path);
		known->place = (uint32_t)recording->store.count;
		if (!gp_vec_extend(&recording->store, size_bytes / 8))
			return gp_fail_memory();
		known->type = record->type;
	} else {
		const struct gp_entity *latest = gp_entity_record(recording, known);

		if (latest->record.type != record->type || record->type == GP_REC_STRING ||
		    latest->revision >= entity->revision)
			return 0;
	}
	memcpy(&recording->store.items[known->place], record, size_bytes);
	return 0;
}

void gp_entities_free(struct gp_recording *recording)
{
	gp_vec_free(&recording->entities);
	gp_vec_free(&recording->near_numbers);
	gp_table_free(&recording->far_numbers);
	gp_vec_free(&recording->store);
}

struct gp_known_entity *gp_entity_find(const struct gp_recording *recording, gp_id id, uint16_t type)
{
	const struct gp_far_number *far = id >= NEAR_IDS ? gp_table_find(&recording->far_numbers, &id) : NULL;
	uint32_t number = id < recording->near_numbers.count ? recording->near_numbers.items[id]
			  : far				     ? far->number
							     : 0;
	struct gp_known_entity *known = id && number ? &recording->entities.items[number - 1] : NULL;

	return known && known->type == type ? known : NULL;
}

uint32_t gp_entity_index(const struct gp_recording *recording, gp_id id, uint16_t type)
{
	const struct gp_known_entity *known = gp_entity_find(recording, id, type);

	return known ? known->index - 1 : GP_NONE;
}

const char *gp_entity_string(struct gp_recording *recording, gp_id id)
{
	struct gp_known_entity *known = gp_entity_find(recording, id, GP_REC_STRING);

	if (known && !known->text) {
		const struct gp_rec_string *string = gp_entity_record(recording, known);

		known->text = gp_strings_add(&recording->profile->strings, string->text);
		gp_recording_need(recording, (void *)known->text);
	}
	return known ? known->text : NULL;
}

const char *gp_entity_text(struct gp_recording *recording, gp_id id)
{
	const char *text = gp_entity_string(recording, id);

	text = text ? text : gp_strings_add(&recording->profile->strings, "");
	return gp_recording_need(recording, (void *)text) ? text : "";
}
