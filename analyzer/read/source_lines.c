#include "read/source_lines.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "base/executable.h"
#include "base/message.h"
#include "base/numbers.h"

#define BUILD_ID_TEXT_BYTES 129

struct unit_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die unit;
};

struct gp_debug_module {
	struct {
		const char *path;
		const char *build_id;
	} key;
	Elf *elf;
	Dwarf *dwarf;
	GP_VEC(struct unit_range) ranges; /* by start; clang writes no .debug_aranges for libdw to use */
};

static bool has_build_id(Elf *elf, const char *wanted)
{
	char text[BUILD_ID_TEXT_BYTES] = "";
	const void *bytes;
	ssize_t size_bytes = dwelf_elf_gnu_build_id(elf, &bytes);

	for (ssize_t i = 0; i < size_bytes && i < BUILD_ID_TEXT_BYTES / 2; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return !strcmp(text, wanted ? wanted : "");
}

static int by_start(const void *a, const void *b)
{
	const struct unit_range *one = a;
	const struct unit_range *other = b;

	return GP_ORDER(one->start, other->start);
}

static void index_units(struct gp_debug_module *module)
{
	Dwarf_CU *position = NULL;
	Dwarf_Die unit;

	while (!dwarf_get_units(module->dwarf, position, &position, NULL, NULL, &unit, NULL)) {
		Dwarf_Addr base;
		Dwarf_Addr start;
		Dwarf_Addr end;

		for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;) {
			/* The linker moves the code that it drops to address 0. */
			struct unit_range *range = start && start < end ? gp_vec_push(&module->ranges) : NULL;

			if (range)
				*range = (struct unit_range){ start, end, unit };
		}
	}
	gp_vec_sort(&module->ranges, by_start);
}

static void close_module(struct gp_debug_module *module)
{
	gp_vec_free(&module->ranges);
	dwarf_end(module->dwarf);
	elf_end(module->elf);
	module->dwarf = NULL;
	module->elf = NULL;
}

static bool has_checksum(Elf *elf, GElf_Word checksum)
{
	size_t size_bytes = 0;
	const char *bytes = elf_rawfile(elf, &size_bytes);

	return bytes && crc32_z(0, (const Bytef *)bytes, size_bytes) == checksum;
}

/* checksum, where not NULL, is that of a .gnu_debuglink, which stands in for a missing build ID. */
__attribute__((format(printf, 3, 4))) static bool try_file(struct gp_debug_module *module,
							   const GElf_Word *checksum, const char *format, ...)
{
	const char *build_id = module->key.build_id;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	module->elf = gp_elf_open(path);
	if (module->elf && has_build_id(module->elf, build_id) &&
	    (!checksum || (build_id && *build_id) || has_checksum(module->elf, *checksum)))
		module->dwarf = dwarf_begin_elf(module->elf, DWARF_C_READ, NULL);
	if (module->dwarf)
		index_units(module);
	if (!module->ranges.count)
		close_module(module);
	return module->ranges.count;
}

static bool try_by_build_id(struct gp_debug_module *module, const char *folder)
{
	const char *id = module->key.build_id;
	const char *cache = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");

	if (!id || strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
		return false;
	return (folder && try_file(module, NULL, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2)) ||
	       (folder && try_file(module, NULL, "%s/%s.debug", folder, basename(module->key.path))) ||
	       (folder && try_file(module, NULL, "%s/%s", folder, basename(module->key.path))) ||
	       try_file(module, NULL, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2) ||
	       (cache && try_file(module, NULL, "%s/debuginfod_client/%s/debuginfo", cache, id)) ||
	       (home && try_file(module, NULL, "%s/.cache/debuginfod_client/%s/debuginfo", home, id));
}

static bool try_debug_link(struct gp_debug_module *module, Elf *stripped)
{
	const char *path = module->key.path;
	int length = (int)(basename(path) - path);
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(stripped, &checksum);

	return name && (try_file(module, &checksum, "%.*s%s", length, path, name) ||
			try_file(module, &checksum, "%.*s.debug/%s", length, path, name) ||
			try_file(module, &checksum, "/usr/lib/debug%.*s%s", length, path, name));
}

static void open_module(struct gp_debug_module *module, const char *folder)
{
	const char *path = module->key.path;

	if (try_file(module, NULL, "%s", path) || try_by_build_id(module, folder) || path[0] != '/')
		return;
	Elf *elf = gp_elf_open(path);

	if (!elf || !has_build_id(elf, module->key.build_id))
		gp_warn("%s has %s since the recording, so it gives no lines; name a folder with a copy, "
			"or with its debug file, in --debug-dir",
			path, elf ? "been rebuilt" : "gone");
	else
		try_debug_link(module, elf);
	elf_end(elf);
}

static int holds_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct unit_range *range = item;

	return (address >= range->end) - (address < range->start);
}

struct gp_source_line gp_source_lines_find(struct gp_source_lines *lines,
					   const struct gp_instruction_row *instruction)
{
	const struct gp_source_line unknown = { 0 };
	size_t known_count = lines->modules.count;

	if (!instruction->key.module_path || instruction->key.module_flags & GP_MODULE_KERNEL)
		return unknown;

	struct gp_debug_module *module =
		gp_table_get(&lines->modules, &(GP_KEY(&lines->modules)){ instruction->key.module_path,
									  instruction->key.build_id });

	if (module && lines->modules.count > known_count)
		open_module(module, lines->debug_folder);
	if (!module || !module->ranges.count)
		return unknown;

	struct unit_range *range = bsearch(&instruction->key.address, module->ranges.items,
					   module->ranges.count, sizeof(*range), holds_address);
	Dwarf_Line *line = range ? dwarf_getsrc_die(&range->unit, instruction->key.address) : NULL;
	struct gp_source_line found = { line ? dwarf_linesrc(line, NULL, NULL) : NULL, 0 };

	/* Line 0 is the compiler's own code. */
	return found.file && !dwarf_lineno(line, &found.line) && found.line ? found : unknown;
}

void gp_source_lines_free(struct gp_source_lines *lines)
{
	gp_each(module, &lines->modules)
		close_module(module);
	gp_table_free(&lines->modules);
}
