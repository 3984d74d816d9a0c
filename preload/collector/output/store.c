#include "output/store.h"

struct gp_entity *gp_store_put(struct gp_store *store, gp_id id, const struct gp_entity *entity)
{
	struct gp_entity *copy = gp_store_find(store, id);
	size_t at = store->words.count;

	if (!copy || copy->record.size_bytes != entity->record.size_bytes) {
		struct gp_stored *stored;

		if (at >= UINT32_MAX ||
		    !(copy = (void *)gp_vec_extend(&store->words, entity->record.size_bytes / 8)) ||
		    !(stored = gp_table_get(&store->places, &id)))
			return NULL;
		stored->place = (uint32_t)at;
	}
	memcpy(copy, entity, entity->record.size_bytes);
	copy->id = id;
	return copy;
}

/* Closes the gaps, once they are half of all. */
void gp_store_remove(struct gp_store *store, gp_id id)
{
	const struct gp_entity *removed = gp_store_find(store, id);
	size_t count = 0;

	if (!removed)
		return;
	store->removed_words += removed->record.size_bytes / 8;
	gp_table_remove(&store->places, &id);
	if (store->removed_words < store->words.count / 2)
		return;
	for (size_t at = 0, words; at < store->words.count; at += words) {
		const struct gp_entity *entity = (const void *)&store->words.items[at];
		struct gp_stored *stored = gp_table_find(&store->places, &entity->id);

		words = entity->record.size_bytes / 8;
		if (!stored || stored->place != at)
			continue;
		memmove(&store->words.items[count], entity, words * 8);
		stored->place = (uint32_t)count;
		count += words;
	}
	store->words.count = count;
	store->removed_words = 0;
}

void gp_store_free(struct gp_store *store)
{
	gp_vec_free(&store->words);
	gp_table_free(&store->places);
	store->removed_words = 0;
}
