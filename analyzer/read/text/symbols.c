#include "read/text/symbols.h"

#include <ctype.h>
#include <inttypes.h>

#include "gp_demangle.h"
#include "read/text/lines.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define INLINED " (inlined)"
/* No file is this large, and no library or PIE program is loaded this low. */
#define LARGEST_OFFSET (1ULL << 36)

bool gp_text_is_address(const char *name, uint64_t *address)
{
	const char *digits = gp_after_prefix(name, "0x");
	size_t length = strspn(digits ? digits : name, digits ? HEX_DIGITS : "0");

	if (!length || length > 16 || (digits ? digits : name)[length])
		return false;
	if (address)
		*address = strtoull(name, NULL, 16);
	return true;
}

char *gp_text_offset(const char *name)
{
	char *plus = strrchr(name, '+');

	return plus && plus > name && plus[1] == '0' && plus[2] == 'x' && gp_text_is_address(plus + 1, NULL)
		       ? plus
		       : NULL;
}

bool gp_text_is_inlined(const char *text)
{
	return strlen(text) > strlen(INLINED) && !strcmp(text + strlen(text) - strlen(INLINED), INLINED);
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (**prefixes == *name && gp_after_prefix(name, *prefixes))
			return true;
	return false;
}

bool gp_text_is_kernel_entry(const char *name)
{
	static const char *const prefixes[] = { "entry_SYSCALL",     "entry_SYSENTER",	     "asm_exc_",
						"asm_sysvec_",	     "asm_common_interrupt", "ret_from_fork",
						"common_startup_64", "secondary_startup_64", "el0t_64_",
						"el0_sync",	     "__secondary_switched", NULL };

	return starts_with_any(name, prefixes);
}

bool gp_text_is_user_root(const char *name)
{
	static const char *const names[] = { "_start", "main",	  "start_thread", "thread_start", "clone",
					     "clone3", "__clone", "__clone3",	  "_dl_start" };

	for (size_t i = 0; i < GP_COUNT(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return gp_after_prefix(name, "__libc_start_") && !gp_text_offset(name);
}

char *gp_text_next_frame(char **frames)
{
	char *frame = strsep(frames, ";");

	return frame ? gp_trim(frame) : NULL;
}

static bool is_cuda_call(const char *name)
{
	const char *rest = gp_after_prefix(name, "cuda");

	if (!rest)
		rest = gp_after_prefix(name, "cu");
	return rest && isupper((unsigned char)*rest);
}

/* Keeps a tag, as in [GPU_Kernel]_Z4gemmPf. */
static const char *demangle(const char *name, char *buffer, size_t buffer_bytes)
{
	const char *tag_end = *name == '[' ? strchr(name, ']') : NULL;
	size_t tag_bytes = tag_end && tag_end - name < 64 ? tag_end + 1 - name : 0;
	char *after_tag = mempcpy(buffer, name, tag_bytes);

	return gp_demangle(name + tag_bytes, after_tag, buffer_bytes - tag_bytes) == after_tag ? buffer
											       : name;
}

uint32_t gp_text_function(struct gp_profile *profile, const char *name, const char *module, bool is_kernel)
{
	char buffer[GP_MAX_NAME_BYTES + 1], outlined[GP_MAX_NAME_BYTES + 1];
	const char *slash = *module == '[' ? NULL : strrchr(module, '/');
	enum gp_code_kind kind = is_cuda_call(name) ? GP_CODE_DRIVER : GP_CODE_PROGRAM;
	uint64_t address;

	if (gp_text_is_inlined(name) && strlen(name) < sizeof(outlined)) {
		*(char *)mempcpy(outlined, name, strlen(name) - strlen(INLINED)) = '\0';
		name = outlined;
	}
	if (slash)
		module = slash + 1;
	if (!strcmp(module, "[unknown]"))
		module = "";
	if (gp_text_is_address(name, &address)) {
		if (*module && address < LARGEST_OFFSET)
			snprintf(buffer, sizeof(buffer), "%.255s+0x%" PRIx64, module, address);
		else
			snprintf(buffer, sizeof(buffer), "0x%" PRIx64, address);
		name = buffer;
	} else {
		name = demangle(*name ? name : "[unknown]", buffer, sizeof(buffer));
	}
	if (is_kernel)
		return gp_profile_function(profile, name, "[kernel]", GP_CODE_KERNEL);
	if (!*module && (!strcmp(name, "[unknown]") || gp_text_is_address(name, NULL)))
		kind = GP_CODE_LABEL;
	return gp_profile_function(profile, name, module, kind);
}
