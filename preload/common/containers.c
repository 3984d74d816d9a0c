#include "gp_containers.h"

bool gp_vec_reserve(struct gp_vec *vec, size_t item_bytes, size_t count)
{
	if (count > SIZE_MAX / 4 / item_bytes - vec->count)
		return false;

	size_t capacity = vec->count + count + vec->count / 2 + 8;
	void *items = realloc(vec->items, capacity * item_bytes);

	if (!items)
		return false;
	vec->items = items;
	vec->capacity = capacity;
	return true;
}

void gp_vec_release(struct gp_vec *vec)
{
	free(vec->items);
	*vec = (struct gp_vec){ 0 };
}

void gp_vec_order(struct gp_vec *vec, size_t item_bytes, int (*order)(const void *, const void *))
{
	if (vec->count > 1)
		qsort(vec->items, vec->count, item_bytes, order);
}

bool gp_table_widen(struct gp_table *table)
{
	size_t slot_count = table->slot_count ? table->slot_count * 2 : 16;
	uint32_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	return true;
}

void gp_table_erase(struct gp_table *table, size_t item_bytes, const void *key, size_t key_bytes)
{
	uint32_t *slot = table->slots ? gp_table_slot(table, item_bytes, key, key_bytes) : NULL;

	if (!slot || !*slot)
		return;
	uint32_t erased = *slot;
	size_t mask = table->slot_count - 1;

	/* The items that had probed past this slot must be found without it. */
	*slot = 0;
	for (size_t at = (size_t)(slot - table->slots + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
		uint32_t moved = table->slots[at];

		table->slots[at] = 0;
		*gp_table_slot(table, item_bytes, gp_table_item(table, item_bytes, moved), key_bytes) = moved;
	}
	if (erased != table->vec.count) {
		void *last = gp_table_item(table, item_bytes, (uint32_t)table->vec.count);

		*gp_table_slot(table, item_bytes, last, key_bytes) = erased;
		memcpy(gp_table_item(table, item_bytes, erased), last, item_bytes);
	}
	table->vec.count--;
}

void gp_table_release(struct gp_table *table)
{
	free(table->vec.items);
	free(table->slots);
	*table = (struct gp_table){ 0 };
}
