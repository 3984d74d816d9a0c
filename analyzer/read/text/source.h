/* Gives the text that an input stands for: itself, its content if it is compressed, or what perf script
 * prints for perf's own data. */
#ifndef GP_TEXT_SOURCE_H
#define GP_TEXT_SOURCE_H
#include <stdio.h>

/* These return NULL after a message. A read that fails has given its message too. Close the result before
 * file. */
FILE *gp_text_open(FILE *file, const char *name);
FILE *gp_text_open_perf_data(const char *path, const char *name);

#endif
