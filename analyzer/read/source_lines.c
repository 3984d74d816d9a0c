#include "read/source_lines.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/executable.h"
#include "base/message.h"
#include "base/numbers.h"
#include "gp_debug_files.h"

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
	bool needs_checksum; /* that of its .gnu_debuglink, which stands in for a missing build ID */
	GElf_Word checksum;
	Elf *elf;
	Dwarf *dwarf;
	GP_VEC(struct unit_range) ranges; /* by start; clang writes no .debug_aranges for libdw to use */
};

static bool is_same_build(const struct gp_debug_module *module, Elf *elf)
{
	return elf && !strcmp(gp_build_id_of(elf).text, module->key.build_id);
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

static bool take_file(void *context, const char *path)
{
	struct gp_debug_module *module = context;

	module->elf = gp_elf_open(path);
	if (is_same_build(module, module->elf) &&
	    (!module->needs_checksum || has_checksum(module->elf, module->checksum)))
		module->dwarf = dwarf_begin_elf(module->elf, DWARF_C_READ, NULL);
	if (module->dwarf)
		index_units(module);
	if (!module->ranges.count)
		close_module(module);
	return module->ranges.count;
}

static void open_module(struct gp_debug_module *module, const char *folder)
{
	const char *path = module->key.path;

	if (take_file(module, path))
		return;

	Elf *stripped = gp_elf_open(path);
	bool is_current = is_same_build(module, stripped);
	const char *link = is_current ? dwelf_elf_gnu_debuglink(stripped, &module->checksum) : NULL;
	struct gp_debug_search search = { path, module->key.build_id, link, folder, take_file, module };

	module->needs_checksum = !*module->key.build_id;
	if (!gp_debug_file_find(&search) && !is_current && path[0] == '/')
		gp_warn("%s has %s since the recording, so it gives no lines; name a folder with a copy, "
			"or with its debug file, in --debug-dir",
			path, stripped ? "been rebuilt" : "gone");
	elf_end(stripped);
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
