/* Growable arrays and hash tables for the collector and the analyzer. They allocate, so the host
 * never uses them. A zeroed container is empty. Growth moves the items: keep indexes, not pointers. */
#ifndef GP_CONTAINERS_H
#define GP_CONTAINERS_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Only where it is inlined is a key's size known, which makes hashing and comparing a few instructions. */
#define GP_KEYED __attribute__((always_inline)) static inline

struct gp_vec {
	void *items;
	size_t count;
	size_t capacity;
};

#define GP_VEC(type)                  \
	union {                       \
		struct {              \
			type *items;  \
			size_t count; \
		};                    \
		struct gp_vec vec;    \
	}

/* Makes room for count more items. */
bool gp_vec_reserve(struct gp_vec *vec, size_t item_bytes, size_t count);

/* Appends count zeroed items and returns the first, or NULL when memory has run out. */
static inline void *gp_vec_grow(struct gp_vec *vec, size_t item_bytes, size_t count)
{
	if ((!vec->items || count > vec->capacity - vec->count) && !gp_vec_reserve(vec, item_bytes, count))
		return NULL;

	void *first = (char *)vec->items + vec->count * item_bytes;

	vec->count += count;
	return memset(first, 0, count * item_bytes);
}

void gp_vec_release(struct gp_vec *vec);
void gp_vec_order(struct gp_vec *vec, size_t item_bytes, int (*order)(const void *, const void *));

#define gp_vec_extend(v, n) ((__typeof__((v)->items))gp_vec_grow(&(v)->vec, sizeof(*(v)->items), (n)))
#define gp_vec_push(v) gp_vec_extend(v, 1)
#define gp_vec_sort(v, order) gp_vec_order(&(v)->vec, sizeof(*(v)->items), (order))
#define gp_vec_free(v) gp_vec_release(&(v)->vec)

/* Visits each item of an array or table, which must not grow meanwhile. */
#define gp_each(item, v) \
	for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)

/* Of count items, those for which a condition on index holds come first. Returns how many they are. */
#define gp_bisect(index, count, condition)                              \
	({                                                              \
		size_t gp_low = 0;                                      \
		for (size_t gp_high = (count); gp_low < gp_high;) {     \
			size_t index = gp_low + (gp_high - gp_low) / 2; \
			if (condition)                                  \
				gp_low = index + 1;                     \
			else                                            \
				gp_high = index;                        \
		}                                                       \
		gp_low;                                                 \
	})

GP_KEYED uint64_t gp_hash(const void *data, size_t size_bytes)
{
	uint64_t hash = size_bytes;

	for (size_t at = 0; at < size_bytes; at += 8) {
		uint64_t word = 0;

		if (size_bytes - at >= 8)
			memcpy(&word, (const char *)data + at, 8);
		else
			memcpy(&word, (const char *)data + at, size_bytes - at);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
		hash ^= hash >> 32;
	}
	return hash * 0xd6e8feb86659fd93U >> 29;
}

/* An array in insertion order, indexed by each item's first member, which is named key and has no
 * padding. After sorting one, use it only as an array. */
struct gp_table {
	struct gp_vec vec;
	uint32_t *slots; /* item index + 1, or 0 */
	size_t slot_count;
};

#define GP_TABLE(type)                 \
	union {                        \
		struct {               \
			type *items;   \
			size_t count;  \
		};                     \
		struct gp_vec vec;     \
		struct gp_table table; \
	}

static inline void *gp_table_item(const struct gp_table *table, size_t item_bytes, uint32_t slot)
{
	return (char *)table->vec.items + (slot - 1) * item_bytes;
}

GP_KEYED uint32_t *gp_table_slot(const struct gp_table *table, size_t item_bytes, const void *key,
				 size_t key_bytes)
{
	for (size_t at = gp_hash(key, key_bytes);; at++) {
		uint32_t *slot = &table->slots[at & (table->slot_count - 1)];

		if (!*slot || !memcmp(gp_table_item(table, item_bytes, *slot), key, key_bytes))
			return slot;
	}
}

GP_KEYED void *gp_table_lookup(const struct gp_table *table, size_t item_bytes, const void *key,
			       size_t key_bytes)
{
	uint32_t slot = table->slots ? *gp_table_slot(table, item_bytes, key, key_bytes) : 0;

	return slot ? gp_table_item(table, item_bytes, slot) : NULL;
}

/* Doubles the slots, and leaves them empty. */
bool gp_table_widen(struct gp_table *table);

GP_KEYED bool gp_table_reindex(struct gp_table *table, size_t item_bytes, size_t key_bytes)
{
	if (!gp_table_widen(table))
		return false;
	for (uint32_t i = 1; i <= table->vec.count; i++) {
		size_t at = gp_hash(gp_table_item(table, item_bytes, i), key_bytes);

		while (table->slots[at & (table->slot_count - 1)])
			at++;
		table->slots[at & (table->slot_count - 1)] = i;
	}
	return true;
}

GP_KEYED void *gp_table_upsert(struct gp_table *table, size_t item_bytes, const void *key, size_t key_bytes)
{
	if ((!table->slots || table->vec.count * 2 >= table->slot_count) &&
	    !gp_table_reindex(table, item_bytes, key_bytes))
		return NULL;
	uint32_t *slot = gp_table_slot(table, item_bytes, key, key_bytes);

	if (*slot)
		return gp_table_item(table, item_bytes, *slot);
	void *item = gp_vec_grow(&table->vec, item_bytes, 1);

	if (!item)
		return NULL;
	*slot = (uint32_t)table->vec.count;
	return memcpy(item, key, key_bytes);
}

void gp_table_erase(struct gp_table *table, size_t item_bytes, const void *key, size_t key_bytes);
void gp_table_release(struct gp_table *table);

/* The type of a table's key, for compound literals. */
#define GP_KEY(t) __typeof__((t)->items->key)
#define GP_TABLE_CALL(function, t, ...) \
	function(&(t)->table, sizeof(*(t)->items), 1 ? (__VA_ARGS__) : &(t)->items->key, sizeof(GP_KEY(t)))

/* Each takes a pointer to a key. find gives NULL for an absent one; get adds a zeroed item for it, and
 * gives NULL only when memory has run out; remove moves the last item into the gap. */
#define gp_table_find(t, ...) ((__typeof__((t)->items))GP_TABLE_CALL(gp_table_lookup, t, __VA_ARGS__))
#define gp_table_get(t, ...) ((__typeof__((t)->items))GP_TABLE_CALL(gp_table_upsert, t, __VA_ARGS__))
#define gp_table_remove(t, ...) GP_TABLE_CALL(gp_table_erase, t, __VA_ARGS__)
#define gp_table_free(t) gp_table_release(&(t)->table)

#endif
