#include "calls/work_table.h"

#include <errno.h>
#include <string.h>

#include "calls/names.h"
#include "calls/objects.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* Eager loading looks up every kernel of a library. The last quarter is kept for those that are launched. */
#define EARLY_PART(limit) ((limit) / 4 * 3)
#define MOST_SHAPES 256U
#define MOST_GRAPHS 256U

_Static_assert(2 * GP_KERNEL_HANDLE_LIMIT == 1U << 17, "gp_handle_hash gives a slot");
_Static_assert(offsetof(struct gp_work, kind) == 18 && offsetof(struct gp_work, name) == 20,
	       "gp_launch_of builds it with shifts");

static struct gp_kernel_name *name_at(struct gp_shared_work *table, uint32_t name)
{
	return (struct gp_kernel_name *)(table->text + name % GP_KERNEL_TEXT_BYTES);
}

static uint32_t add_name(struct gp_shared_work *table, const char *text, size_t length, bool is_launched)
{
	uint32_t size_bytes = (uint32_t)(sizeof(struct gp_kernel_name) + length + 4) & ~3U;
	uint32_t most_names = is_launched ? GP_KERNEL_HANDLE_LIMIT : EARLY_PART(GP_KERNEL_HANDLE_LIMIT);
	uint32_t most_bytes = is_launched ? GP_KERNEL_TEXT_BYTES - 8 : EARLY_PART(GP_KERNEL_TEXT_BYTES);
	uint32_t end = gp_take(&table->name_count, 1, most_names)
			       ? gp_take(&table->text_bytes, size_bytes, most_bytes)
			       : 0;

	if (!end)
		return 0;
	uint32_t name = end - size_bytes + sizeof(struct gp_kernel_name);

	memcpy(name_at(table, name)->text, text, length);
	return name;
}

static uint32_t name_of(struct gp_shared_work *table, const char *text, bool is_launched)
{
	size_t length = strnlen(text, GP_MAX_KERNEL_NAME_BYTES);
	uint32_t added = 0;

	for (uint32_t at = gp_name_hash(text, length);; at++) {
		_Atomic uint32_t *slot = &table->name_slots[at % COUNT(table->name_slots)];
		uint32_t name = atomic_load(slot);

		if (!name && !added && !(added = add_name(table, text, length, is_launched)))
			return 0;
		if (!name && atomic_compare_exchange_strong(slot, &name, added))
			return added;
		if (!strncmp(name_at(table, name)->text, text, GP_MAX_KERNEL_NAME_BYTES))
			return name;
	}
}

/* NULL for a new handle once there are that many. */
static struct gp_kernel_handle *entry_of(struct gp_shared_work *table, uint64_t handle, uint32_t limit)
{
	uint16_t added = 0;

	for (uint32_t at = gp_handle_hash(handle);; at++) {
		_Atomic uint16_t *slot = &table->handle_slots[at % COUNT(table->handle_slots)];
		uint16_t index = atomic_load(slot);

		if (!index && !added) {
			if (!(added = (uint16_t)gp_take(&table->handle_count, 1, limit)))
				return NULL;
			table->handles[added].handle = handle;
		}
		if (!index && atomic_compare_exchange_strong(slot, &index, added))
			return &table->handles[added];
		if (table->handles[index].handle == handle)
			return &table->handles[index];
	}
}

static bool same_work(const struct gp_work *a, const struct gp_work *b)
{
	return !memcmp(a->words, b->words, sizeof(a->words)) && a->direction == b->direction &&
	       a->pinning == b->pinning && a->size_bits == b->size_bits;
}

static uint32_t find_work(struct gp_shared_work *table, const struct gp_work *work, uint32_t limit)
{
	uint16_t added = 0;

	for (uint32_t at = gp_name_hash((const char *)work, sizeof(*work));; at++) {
		_Atomic uint16_t *slot = &table->work_slots[at % COUNT(table->work_slots)];
		uint16_t index = atomic_load(slot);

		if (!index && !added) {
			if (!(added = (uint16_t)gp_take(&table->work_count, 1, limit)))
				return 0;
			table->works[added] = *work;
			if (work->name)
				atomic_fetch_add(&name_at(table, work->name)->shape_count, 1);
		}
		if (!index && atomic_compare_exchange_strong(slot, &index, added))
			return added;
		if (same_work(&table->works[index % GP_WORK_LIMIT], work))
			return index % GP_WORK_LIMIT;
	}
}

uint32_t gp_work_index(struct gp_shared_work *table, struct gp_work work)
{
	uint32_t index = 0;

	if (work.grid[0]) {
		bool has_room = name_at(table, work.name)->shape_count < MOST_SHAPES;

		index = find_work(table, &work, has_room ? GP_WORK_LIMIT / 2 : 0);
		memset(work.grid, 0, sizeof(work.grid));
		memset(work.block, 0, sizeof(work.block));
	}
	if (!index && !(index = find_work(table, &work, GP_WORK_LIMIT)))
		gp_calls_note(GP_TROUBLE_WORK);
	return index;
}

static void set_name(const struct gp_shared_work *table, struct gp_kernel_handle *entry, uint32_t name)
{
	if (!entry)
		return;
	atomic_store(&entry->name, name);
	atomic_store(&entry->epoch, table->epoch);
	if (!name)
		atomic_store(&entry->last_work, 0);
}

void gp_kernel_remember(struct gp_shared_work *table, uint64_t handle, const char *name)
{
	set_name(table, entry_of(table, handle, EARLY_PART(GP_KERNEL_HANDLE_LIMIT)),
		 name_of(table, name, false));
}

void gp_kernel_alias(struct gp_shared_work *table, uint64_t handle, uint64_t known)
{
	const struct gp_kernel_handle *original = entry_of(table, known, 0);

	set_name(table, entry_of(table, handle, EARLY_PART(GP_KERNEL_HANDLE_LIMIT)),
		 original ? original->name : 0);
}

void gp_kernel_forget(struct gp_shared_work *table, uint64_t handle)
{
	set_name(table, entry_of(table, handle, 0), 0);
}

/* Drivers have these from 12.3 on. Each refuses the other's kind of handle. */
static uint32_t ask_driver(struct gp_shared_work *table, uint64_t handle, const void *launcher)
{
	static const char symbols[][16] = { "cuFuncGetName", "cuKernelGetName" };
	int saved_errno = errno;
	uint32_t name = 0;

	for (size_t i = 0; handle && !name && i < COUNT(symbols); i++) {
		int (*get_name)(const char **, uint64_t) = gp_objects_find_beside(launcher, symbols[i]);
		const char *text = NULL;

		if (get_name && !get_name(&text, handle) && text)
			name = name_of(table, text, true);
	}
	errno = saved_errno;
	return name;
}

/* Graphs have no names, so they are numbered in the order of their first launches. */
static uint32_t name_graph(struct gp_shared_work *table)
{
	char text[16] = "[graph ", *at = text + strlen(text);
	uint32_t number = gp_take(&table->graph_count, 1, MOST_GRAPHS + 1);

	for (uint32_t power = 100; power; power /= 10)
		if (number >= power)
			*at++ = (char)('0' + number / power % 10);
	*at = ']';
	return name_of(table, number ? text : "[further graphs]", true);
}

uint32_t gp_launch_index(struct gp_shared_work *table, uint64_t handle, struct gp_work work,
			 const void *launcher)
{
	uint32_t index = gp_launch_index_quickly(table, handle, work);

	if (index)
		return index;

	struct gp_kernel_handle *entry = entry_of(table, handle, GP_KERNEL_HANDLE_LIMIT);
	bool is_settled = entry && entry->epoch == table->epoch && (entry->name || entry->last_work);

	work.name = entry ? entry->name : 0;
	if (!is_settled) {
		work.name = work.kind == GP_WORK_GRAPH ? work.name ?: name_graph(table)
						       : ask_driver(table, handle, launcher) ?: work.name;
		set_name(table, entry, work.name);
	}
	index = gp_work_index(table, work);
	if (entry)
		atomic_store_explicit(&entry->last_work, (uint16_t)index, memory_order_release);
	return index;
}
