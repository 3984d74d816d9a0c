/* Turns the names in a text into the profile's functions. */
#ifndef GP_TEXT_SYMBOLS_H
#define GP_TEXT_SYMBOLS_H
#include "model/profile.h"

/* Returns GP_NONE when memory has run out. module is a path, a base name or "". It demangles the name,
 * and calls an address within a module MODULE+0xOFFSET, which is the same in every run. */
uint32_t gp_text_function(struct gp_profile *profile, const char *name, const char *module, bool is_kernel);

/* Whether a name is a bare address, such as 0x7f3717e112; address may be NULL. */
bool gp_text_is_address(const char *name, uint64_t *address);

/* Where a name's trailing +0x1f starts, or NULL. */
char *gp_text_offset(const char *name);

/* Whether it ends in perf's "(inlined)", which is no part of a name. */
bool gp_text_is_inlined(const char *text);

/* Whether the kernel's part of a stack starts with this function. */
bool gp_text_is_kernel_entry(const char *name);

/* Whether a program's or a thread's stack starts with this function. */
bool gp_text_is_user_root(const char *name);

/* Cuts a list of frames at its next semicolon, and returns the frame; NULL at the end. */
char *gp_text_next_frame(char **frames);

#endif
