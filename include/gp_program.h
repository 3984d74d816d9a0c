/* Finds the file that a command's name stands for. */
#ifndef GP_PROGRAM_H
#define GP_PROGRAM_H
#include <limits.h>

/* Searches PATH as execvp does. Returns 0 with a path that holds a slash, or a negative errno. */
int gp_program_find(const char *name, char path[PATH_MAX]);

#endif
