/* The latest record of each entity, by id. A zeroed store is empty. */
#ifndef GP_STORE_H
#define GP_STORE_H
#include "gp_containers.h"
#include "gp_format.h"

struct gp_stored {
	gp_id key;
	uint32_t place; /* in words */
};

struct gp_store {
	GP_VEC(uint64_t) words;
	GP_TABLE(struct gp_stored) places;
	size_t removed_words;
};

static inline struct gp_entity *gp_store_at(const struct gp_store *store, const struct gp_stored *stored)
{
	return (struct gp_entity *)&store->words.items[stored->place];
}

/* NULL if it has none. The record moves when another is added or removed. */
static inline struct gp_entity *gp_store_find(const struct gp_store *store, gp_id id)
{
	const struct gp_stored *stored = gp_table_find(&store->places, &id);

	return stored ? gp_store_at(store, stored) : NULL;
}

/* NULL unless it is of this type. */
static inline const void *gp_store_find_typed(const struct gp_store *store, gp_id id, uint16_t type)
{
	const struct gp_entity *entity = gp_store_find(store, id);

	return entity && entity->record.type == type ? entity : NULL;
}

/* Adds or replaces the record of an id, and returns the copy; NULL when memory has run out. */
struct gp_entity *gp_store_put(struct gp_store *store, gp_id id, const struct gp_entity *entity);
void gp_store_remove(struct gp_store *store, gp_id id);
void gp_store_free(struct gp_store *store);

#endif
