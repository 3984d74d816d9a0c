#include "gp_demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* libiberty's own limit, which keeps its stack small, is 1,024. Kernels' names pass that. */
#define LONGEST_NAME_BYTES 4096U

struct demangling {
	char *end;
	size_t room_bytes;
	jmp_buf full;
};

/* A short name can expand without end. libiberty's callback forms keep their state on the stack, so such a
 * name can be abandoned. */
static void append(const char *text, size_t size_bytes, void *context)
{
	struct demangling *output = context;
	size_t taken = size_bytes < output->room_bytes ? size_bytes : output->room_bytes;

	if (!size_bytes)
		return;
	memcpy(output->end, text, taken);
	output->end += taken;
	output->room_bytes -= taken;
	*output->end = '\0';
	if (taken < size_bytes)
		longjmp(output->full, 1);
}

/* After FG, Rust gives a count of lifetimes in base 62. libiberty 20230104 counts up to it even where it
 * prints nothing, and so could not be stopped. */
static bool may_count_for_ever(const char *name)
{
	for (const char *at = name; (at = strstr(at, "FG")); at++) {
		size_t digits =
			strspn(at + 2, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

		if (digits > 3 && at[2 + digits] == '_')
			return true;
	}
	return false;
}

const char *gp_demangle(const char *name, char *buffer, size_t buffer_bytes)
{
	struct demangling output = { .end = buffer, .room_bytes = buffer_bytes - 1 };

	if (!buffer_bytes || name[0] != '_' || (name[1] == 'R' && may_count_for_ever(name)))
		return name;
	if (setjmp(output.full))
		return buffer;
	/* Rust comes first, since its older names are also valid C++ names. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, &output))
		return output.end > buffer ? buffer : name;
	if (name[1] == 'Z' && strlen(name) <= LONGEST_NAME_BYTES &&
	    cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, append, &output))
		return buffer;
	return name;
}
