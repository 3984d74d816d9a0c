/* Demangles C++ and Rust names, in bounded time and memory.  */
#ifndef GP_DEMANGLE_H
#define GP_DEMANGLE_H
#include <stddef.h>

/* Returns buffer, holding as much of the demangled name as fits; or name, if that is not mangled. C++
 * names of more than 4,096 bytes stay mangled. */
const char *gp_demangle(const char *name, char *buffer, size_t buffer_bytes);

#endif
