#include "calls/names.h"

#include <string.h>

#define SLOT_COUNT (2 * GP_CALL_NAME_LIMIT)
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Private, so that the child of a fork has it too. */
static struct gp_name_table table;
static _Atomic uint16_t slots[SLOT_COUNT];
static _Atomic uint32_t name_count;
static _Atomic uint32_t text_bytes;

const char *gp_name_text(uintptr_t name)
{
	uint32_t end = name < GP_CALL_NAME_LIMIT ? atomic_load(&table.ends[name]) : 0;

	return end ? table.text + end - 1 - table.lengths[name] : "";
}

static void store(struct gp_name_table *to, uint32_t name, uint32_t end, const char *text, size_t length)
{
	memcpy(to->text + end - 1 - length, text, length);
	to->lengths[name] = (uint8_t)length;
	/* Pairs with the load in the collector's copy_name. */
	atomic_store(&to->ends[name], end);
}

void gp_names_publish(struct gp_name_table *shared)
{
	for (uint32_t name = 1; name <= atomic_load(&name_count); name++) {
		uint32_t end = atomic_load(&table.ends[name]);

		if (end)
			store(shared, name, end, gp_name_text(name), table.lengths[name]);
	}
}

uint32_t gp_take(_Atomic uint32_t *used, uint32_t amount, uint32_t limit)
{
	for (uint32_t before = atomic_load(used); before + amount < limit;)
		if (atomic_compare_exchange_weak(used, &before, before + amount))
			return before + amount;
	return 0;
}

static uint16_t add(const char *text, size_t length, unsigned percent)
{
	uint32_t byte_limit = GP_CALL_TEXT_BYTES / 100 * percent;
	/* Otherwise each text that is refused for its size would use up an index. */
	bool fits = atomic_load(&text_bytes) + length + 1 < byte_limit;
	uint32_t name = fits ? gp_take(&name_count, 1, GP_CALL_NAME_LIMIT * percent / 100) : 0;
	uint32_t end = name ? gp_take(&text_bytes, (uint32_t)length + 1, byte_limit) : 0;

	if (!end)
		return 0;
	store(&table, name, end, text, length);

	struct gp_shared_process_calls *shared = gp_calls_shared();

	if (shared)
		store(&shared->names, name, end, text, length);
	return (uint16_t)name;
}

uint32_t gp_name_hash(const char *text, size_t length)
{
	uint64_t hash = 0, word;

	for (; length >= sizeof(word); text += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = (hash ^ word) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	while (length--)
		hash = hash * 131 + (unsigned char)*text++;
	return hash * GOLDEN_RATIO >> 40;
}

uint16_t gp_name_add(const char *text, size_t length, unsigned percent)
{
	length = length < GP_CALL_NAME_BYTES ? length : GP_CALL_NAME_BYTES - 1;
	for (uint32_t at = gp_name_hash(text, length);; at++) {
		_Atomic uint16_t *slot = &slots[at % SLOT_COUNT];
		uint16_t name = atomic_load(slot);

		if (!name) {
			uint16_t added = percent ? add(text, length, percent) : 0;

			if (added)
				atomic_compare_exchange_strong(slot, &name, added);
			return added;
		}
		if (table.lengths[name] == length && !memcmp(gp_name_text(name), text, length))
			return name;
	}
}

uint16_t gp_name_of_call(const char *text, size_t length)
{
	return gp_name_add(text, length, 100);
}

uint16_t gp_name_find(const char *text, size_t length)
{
	return gp_name_add(text, length, 0);
}
