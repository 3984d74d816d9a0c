/* Where a command's result goes. A file is replaced only once the whole result is written. */
#ifndef GP_OUTPUT_H
#define GP_OUTPUT_H
#include <stdbool.h>
#include <stdio.h>

struct gp_output {
	FILE *file;
	const char *path;
	char *final_path;
	char *partial_path;
};

/* path is borrowed; NULL or "-" is standard output. Returns 0, or a negative errno after a message. */
int gp_output_open(struct gp_output *output, const char *path);

/* Keeps the result if err is 0, and discards it otherwise. Returns err, or its own failure. */
int gp_output_close(struct gp_output *output, int err);

/* Whether both paths name one regular file. */
bool gp_is_same_file(const char *path, const char *other_path);

#endif
