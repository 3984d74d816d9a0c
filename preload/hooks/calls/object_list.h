/* Keeps the loader's list of objects still while it is read.
 *
 * dl_iterate_phdr's lock does that, but fork does not reset it: a child hangs on it if any thread held it.
 * So fork waits for our readers, and a child reads without the lock, making dlclose wait instead. */
#ifndef GP_HOST_OBJECT_LIST_H
#define GP_HOST_OBJECT_LIST_H
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Calls read, which may follow _r_debug.r_map and must not block. */
void gp_object_list_read(void (*read)(void *context), void *context);

/* False for an object that another thread was unloading when this process was forked. */
bool gp_object_is_mapped(const struct link_map *object);

/* The last of the objects that were loaded with the program, or NULL before our constructor. */
const struct link_map *gp_last_initial_object(void);

/* From within read: the object that holds the code at address, else one beside it, or NULL. */
const struct link_map *gp_object_holding(const void *address);

/* These bracket dlclose. The counts are equal while none is in progress. */
void gp_unload_begin(void);
void gp_unload_end(void);
uint32_t gp_unloads_begun(void);
uint32_t gp_unloads_ended(void);

#endif
