/* Finds the next definition of a function by reading the loaded objects' symbol tables. dlsym would take
 * the loader's lock, clear dlerror, and may itself be wrapped. */
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "core/core.h"

#define VERSION_IS_HIDDEN 0x8000

struct symbol_table {
	const ElfW(Sym) * symbols;
	const char *names;
	const ElfW(Half) * versions;
	const uint32_t *gnu_hash;
	const uint32_t *old_hash;
};

static uint64_t distance(uintptr_t a, uintptr_t b)
{
	return a > b ? a - b : b - a;
}

/* The loader relocates some entries in place, unless the section is read-only. Of the two readings, the true
 * one lies in the object, and so nearer to that section, wherever the object was linked: gVisor's vDSO is
 * linked at the top of memory. Only a bias below an object's size could mislead, as under valgrind. */
const void *gp_host_dynamic_pointer(const struct link_map *object, uintptr_t value)
{
	uintptr_t section = (uintptr_t)object->l_ld;
	uintptr_t moved = value + object->l_addr;
	bool is_as_linked = object->l_addr <= UINT32_MAX
				    ? value < object->l_addr
				    : distance(moved, section) < distance(value, section);

	return (const void *)(is_as_linked ? moved : value);
}

static struct symbol_table table_of(const struct link_map *object)
{
	struct symbol_table table = { 0 };

	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		const void *at = gp_host_dynamic_pointer(object, entry->d_un.d_ptr);

		if (entry->d_tag == DT_SYMTAB)
			table.symbols = at;
		else if (entry->d_tag == DT_STRTAB)
			table.names = at;
		else if (entry->d_tag == DT_VERSYM)
			table.versions = at;
		else if (entry->d_tag == DT_GNU_HASH)
			table.gnu_hash = at;
		else if (entry->d_tag == DT_HASH)
			table.old_hash = at;
	}
	return table;
}

/* Not strcmp: a sanitizer's own start-up comes through here, before its strcmp works. */
static bool same_text(const volatile char *a, const char *b)
{
	for (; *a == *b; a++, b++)
		if (!*b)
			return true;
	return false;
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &table->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && same_text(table->names + symbol->st_name, name) &&
	       !(table->versions && table->versions[index] & VERSION_IS_HIDDEN);
}

static uint32_t find_by_gnu_hash(const struct symbol_table *table, const char *name)
{
	uint32_t bucket_count = table->gnu_hash[0];
	uint32_t first_hashed = table->gnu_hash[1];
	const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
	const uint32_t *hashes = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && index >= first_hashed;
	     index++) {
		if ((hashes[index - first_hashed] | 1) == (hash | 1) && defines(table, index, name))
			return index;
		if (hashes[index - first_hashed] & 1)
			break;
	}
	return 0;
}

static uint32_t find_by_scan(const struct symbol_table *table, const char *name)
{
	for (uint32_t index = 1; index < table->old_hash[1]; index++)
		if (defines(table, index, name))
			return index;
	return 0;
}

void *gp_host_find(const struct link_map *object, const char *name)
{
	struct symbol_table table = table_of(object);

	if (!table.symbols || !table.names || (!table.gnu_hash && !table.old_hash))
		return NULL;
	uint32_t index = table.gnu_hash ? find_by_gnu_hash(&table, name) : find_by_scan(&table, name);
	void *address = (void *)(object->l_addr + table.symbols[index].st_value);

	if (index && ELF64_ST_TYPE(table.symbols[index].st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return index ? address : NULL;
}

/* Objects loaded at start-up never go, so the list is safe to read without the lock as far as libc. */
const struct link_map *gp_own_object(void)
{
	const struct link_map *object = _r_debug.r_map;

	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

void *gp_host_next(const char *name)
{
	const struct link_map *own = gp_own_object();
	void *found = NULL;

	for (const struct link_map *object = own ? own->l_next : NULL; object && !found;
	     object = object->l_next)
		found = gp_host_find(object, name);
	/* See gp_library_came_late. */
	for (const struct link_map *object = own ? own->l_prev : NULL; object && !found;
	     object = object->l_prev)
		found = gp_host_find(object, name);
	return found;
}

const struct link_map *gp_libc_object(void)
{
	const struct link_map *object = _r_debug.r_map;

	while (!gp_host_find(object, "gnu_get_libc_release"))
		object = object->l_next;
	return object;
}

bool gp_library_came_late(void)
{
	const struct link_map *libc = gp_libc_object(), *object = gp_own_object();

	while (object && object != libc)
		object = object->l_next;
	return !object;
}

const char *gp_library_name(void)
{
	return gp_own_object()->l_name;
}

const char *gp_host_library_path(void)
{
	static char path[PATH_MAX];
	const struct link_map *own = path[0] ? NULL : gp_own_object();
	int saved_errno = errno;

	if (own && own->l_name[0] == '/')
		return own->l_name;
	if (own && !realpath(own->l_name, path))
		path[0] = '\0';
	errno = saved_errno;
	return path;
}
