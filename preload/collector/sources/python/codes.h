/* The code objects of one process: their names, files and lines. */
#ifndef GP_PYTHON_CODES_H
#define GP_PYTHON_CODES_H
#include <sys/types.h>

#include "gp_channel.h"
#include "gp_containers.h"
#include "output/writer.h"

struct gp_known_code {
	uint64_t key;
	struct gp_python_code *code; /* a checked copy */
	uint64_t alive_ns;	     /* when it was last found in the process */
	bool is_gone;
};

struct gp_code_place {
	struct {
		uint32_t code;
		uint32_t offset;
	} key;
	gp_id function;
};

/* Zeroed but for the first three, it is empty. A code's number is its index + 1. */
struct gp_codes {
	struct gp_writer *writer;
	const struct gp_python_layout *layout;
	pid_t pid;
	size_t size_bytes;
	GP_TABLE(struct gp_known_code) known;
	GP_TABLE(struct gp_code_place) places;
};

#define GP_NO_OFFSET UINT32_MAX

void gp_codes_close(struct gp_codes *codes);

/* Takes the body of a message, which is untrusted. */
void gp_codes_add(struct gp_codes *codes, const struct gp_python_code *code, size_t size_bytes);

/* The number of a frame's code; 0 if that is not known, or does not hold the frame's instruction. */
uint32_t gp_codes_find(const struct gp_codes *codes, const struct gp_python_frame *frame);

static inline const struct gp_python_code *gp_codes_at(const struct gp_codes *codes, uint32_t number)
{
	return codes->known.items[number - 1].code;
}

/* Whether code that was seen before a time has been found in the process since. */
bool gp_codes_outlived(struct gp_codes *codes, uint32_t number, uint64_t time_ns);

/* The function in the recording, at the line of an offset in its bytecode; at line 0 for GP_NO_OFFSET. */
gp_id gp_codes_function(struct gp_codes *codes, uint32_t number, uint32_t offset);

#endif
