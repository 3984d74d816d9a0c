/* Finds gpuprof's other parts, relative to this executable. */
#ifndef GP_INSTALLATION_H
#define GP_INSTALLATION_H
#include <limits.h>

#define GP_LIBRARY_NAME "libgpuprof.so"

/* Each returns 0, or a negative errno after a message. */
int gp_installation_find(const char *relative, char path[PATH_MAX]);
int gp_installation_find_library(char path[PATH_MAX]);
int gp_installation_find_collector(char path[PATH_MAX]);

/* Takes the collector's arguments, NULL-terminated, after one place that is left for its name. Returns only
 * on failure, after a message. */
void gp_become_collector(char **arguments);

#endif
