#include "output/store.h"

struct gp_entity *gp_store_put(struct gp_store *store, gp_id id, const struct gp_entity *entity)
{
	struct gp_entity *copy = gp_store_find(store, id);
	size_t at = store->words.count;

	if (!copy || copy->record.size_bytes != entity->record.size_bytes) {
		if (at >= UINT32_MAX ||
		    (id >= store->places.count &&
		     !gp_vec_extend(&store->places, (size_t)id + 1 - store->places.count)) ||
		    !(copy = (void *)gp_vec_extend(&store->words, entity->record.size_bytes / 8)))
			return NULL;
		store->places.items[id] = (uint32_t)at + 1;
	}
	memcpy(copy, entity, entity->record.size_bytes);
	copy->id = id;
	return copy;
}

void gp_store_free(struct gp_store *store)
{
	gp_vec_free(&store->words);
	gp_vec_free(&store->places);
}
