#include "calls/objects.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "calls/object_list.h"
#include "core/host.h"

#define MOST_NEEDED 192U
#define RUNTIME_VERSION_PREFIX "libcu" /* or CUPTI's */

struct search {
	void (*run)(struct search *search);
	const char *symbol;
	const char *version;
	const void *address;
	/* The results. */
	const struct link_map *holder; /* of address */
	void *found;
	unsigned definitions;
	bool is_certain;
};

static const ElfW(Dyn) * next_entry(const ElfW(Dyn) * entry, ElfW(Sxword) tag)
{
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry;
	return NULL;
}

const char *gp_object_table(const struct link_map *object, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = next_entry(object->l_ld, tag);

	return entry ? gp_host_dynamic_pointer(object, entry->d_un.d_ptr) : NULL;
}

uint64_t gp_object_value(const struct link_map *object, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = next_entry(object->l_ld, tag);

	return entry ? entry->d_un.d_val : 0;
}

const char *gp_object_needed_version(const struct link_map *object, size_t symbol_index)
{
	const ElfW(Half) *versions = (const void *)gp_object_table(object, DT_VERSYM);

	for (const char *at = versions ? gp_object_table(object, DT_VERNEED) : NULL; at;) {
		const ElfW(Verneed) *file = (const void *)at;
		const ElfW(Vernaux) *version = (const void *)(at + file->vn_aux);

		for (size_t i = 0; i < file->vn_cnt; i++) {
			if (version->vna_other == versions[symbol_index])
				return gp_object_table(object, DT_STRTAB) + version->vna_name;
			version = (const void *)((const char *)version + version->vna_next);
		}
		at = file->vn_next ? at + file->vn_next : NULL;
	}
	return "";
}

static bool is_called(const struct link_map *object, const char *name)
{
	const ElfW(Dyn) *soname = gp_object_is_mapped(object) ? next_entry(object->l_ld, DT_SONAME) : NULL;

	return (soname && !strcmp(gp_object_table(object, DT_STRTAB) + soname->d_un.d_val, name)) ||
	       !strcmp(basename(object->l_name), name) || !strcmp(object->l_name, name);
}

/* An object that has no runtime's version, such as another preload, serves them all. */
static bool serves_version(const struct link_map *object, const char *version)
{
	bool is_runtime = false;

	for (const char *at = *version ? gp_object_table(object, DT_VERDEF) : NULL; at;) {
		const ElfW(Verdef) *definition = (const void *)at;
		const ElfW(Verdaux) *first_name = (const void *)(at + definition->vd_aux);
		const char *name = gp_object_table(object, DT_STRTAB) + first_name->vda_name;

		if (!strcmp(name, version))
			return true;
		is_runtime |= !strncmp(name, RUNTIME_VERSION_PREFIX, strlen(RUNTIME_VERSION_PREFIX));
		at = definition->vd_next ? at + definition->vd_next : NULL;
	}
	return !is_runtime;
}

static void *definition_in(const struct link_map *object, const struct search *search)
{
	void *address = gp_object_is_mapped(object) ? gp_host_find(object, search->symbol) : NULL;

	return address && serves_version(object, search->version) ? address : NULL;
}

static void run_search(void *context)
{
	struct search *search = context;

	if (search->address)
		search->holder = gp_object_holding(search->address);
	search->run(search);
}

static struct search search_objects(void (*run)(struct search *), const char *symbol, const char *version,
				    const void *address)
{
	struct search search = { .run = run, .symbol = symbol, .version = version, .address = address };

	gp_object_list_read(run_search, &search);
	return search;
}

static void search_beside(struct search *search)
{
	search->found = search->holder ? definition_in(search->holder, search) : NULL;
}

/* Breadth first, as the loader does. */
static void search_below(struct search *search)
{
	const struct link_map *queue[MOST_NEEDED] = { search->holder };
	size_t count = search->holder ? 1 : 0;

	for (size_t at = 0; at < count && !(search->found = definition_in(queue[at], search)); at++) {
		for (const ElfW(Dyn) *needed = next_entry(queue[at]->l_ld, DT_NEEDED);
		     needed && count < MOST_NEEDED; needed = next_entry(needed + 1, DT_NEEDED)) {
			const char *name = gp_object_table(queue[at], DT_STRTAB) + needed->d_un.d_val;
			const struct link_map *object = _r_debug.r_map;
			size_t place = 0;

			while (object && !is_called(object, name))
				object = object->l_next;
			while (place < count && queue[place] != object)
				place++;
			if (object && place == count && gp_object_is_mapped(object))
				queue[count++] = object;
		}
	}
}

static void search_after_us(struct search *search)
{
	bool is_after_us = false;
	bool is_initial = gp_last_initial_object();

	for (const struct link_map *object = _r_debug.r_map; object && !search->is_certain;
	     object = object->l_next) {
		void *address = is_after_us ? definition_in(object, search) : NULL;

		if (address && !search->definitions++) {
			search->found = address;
			search->is_certain = is_initial;
		}
		is_after_us |= object->l_ld == _DYNAMIC;
		is_initial &= object != gp_last_initial_object();
	}
}

/* Only the loader knows which objects were opened RTLD_GLOBAL. */
static void *ask_loader(const char *symbol, const char *version)
{
	void *(*find)(void *handle, const char *symbol, const char *version) =
		gp_host_next(*version ? "dlvsym" : "dlsym");
	void *address = find(RTLD_NEXT, symbol, version);

	(void)dlerror();
	return address;
}

struct gp_definition gp_objects_bind(const char *symbol, const char *version, const void *caller)
{
	struct search search = search_objects(search_after_us, symbol, version, NULL);

	if (search.definitions < 2)
		return (struct gp_definition){ search.found, search.is_certain };
	void *address = ask_loader(symbol, version);

	if (!address)
		address = search_objects(search_below, symbol, version, caller).found;
	return (struct gp_definition){ address ? address : search.found, false };
}

void *gp_objects_find_beside(const void *address, const char *symbol)
{
	return search_objects(search_beside, symbol, "", address).found;
}

void *gp_objects_find_below(const void *address, const char *symbol)
{
	return search_objects(search_below, symbol, "", address).found;
}

void *gp_objects_find_deep(const struct link_map *root, const char *symbol, const char *version)
{
	struct search search = { .run = search_below, .symbol = symbol, .version = version, .holder = root };

	gp_object_list_read(run_search, &search);
	return search.found;
}

static void search_up_to_us(struct search *search)
{
	const struct link_map *object = search->holder ? search->holder->l_next : NULL;

	while (object && object->l_ld != _DYNAMIC && !definition_in(object, search))
		object = object->l_next;
	search->is_certain = object && object->l_ld == _DYNAMIC;
}

bool gp_objects_lead_here(const void *caller, const char *symbol)
{
	return search_objects(search_up_to_us, symbol, "", caller).is_certain;
}
