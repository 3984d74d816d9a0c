/* Looks symbols up in the loaded objects, without the lock that dlopen holds while constructors run, and
 * without touching dlerror. */
#ifndef GP_HOST_OBJECTS_H
#define GP_HOST_OBJECTS_H
#include <link.h>
#include <stdbool.h>

struct gp_definition {
	void *address;
	bool for_every_caller; /* no object that is loaded later can make it wrong */
};

/* What a reference from the code at caller would have been bound to without this library. version is a
 * runtime's symbol version, or "". Only where several opened objects define the symbol is the loader asked.
 */
struct gp_definition gp_objects_bind(const char *symbol, const char *version, const void *caller);

/* A definition in the object that holds address, or in that object and those that it needs. */
void *gp_objects_find_beside(const void *address, const char *symbol);
void *gp_objects_find_below(const void *address, const char *symbol);
void *gp_objects_find_deep(const struct link_map *root, const char *symbol, const char *version);

/* Whether RTLD_NEXT leads from caller to this library with no definition of symbol on the way. */
bool gp_objects_lead_here(const void *caller, const char *symbol);

/* What an entry of an object's dynamic section points to, or holds. NULL or 0 if it has none. */
const char *gp_object_table(const struct link_map *object, ElfW(Sxword) tag);
uint64_t gp_object_value(const struct link_map *object, ElfW(Sxword) tag);

/* The version that an object asks for in one of its undefined symbols, or "". */
const char *gp_object_needed_version(const struct link_map *object, size_t symbol_index);

#endif
