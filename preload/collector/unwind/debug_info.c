#include "unwind/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* libdw unpacks every section when it opens a file. */
#define MOST_UNPACKED_BYTES (64U << 20)
#define LARGEST_UNIT_BYTES (32U << 20)
#define DEEPEST_SCOPE 128U

struct range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die die;
};

typedef GP_VEC(struct range) range_list;

struct unit {
	uint64_t key; /* its offset */
	range_list functions;
};

struct gp_debug_info {
	Dwarf *dwarf;
	range_list unit_ranges; /* clang writes no .debug_aranges for libdw to use */
	GP_TABLE(struct unit) units;
	/* What dwz has moved to a file that several share. */
	struct gp_image shared_image;
	struct gp_binary shared_binary;
	Dwarf *shared;
};

static void add_ranges(range_list *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* The linker moves the code that it drops to address 0. */
		struct range *range = start && start < end ? gp_vec_push(ranges) : NULL;

		if (range)
			*range = (struct range){ start, end, *die };
	}
}

static int by_start(const void *a, const void *b)
{
	const struct range *one = a, *other = b;

	return (one->start > other->start) - (one->start < other->start);
}

static int holds_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct range *range = item;

	return (address >= range->end) - (address < range->start);
}

static struct range *find_range(const range_list *ranges, uint64_t address)
{
	return ranges->count
		       ? bsearch(&address, ranges->items, ranges->count, sizeof(struct range), holds_address)
		       : NULL;
}

static Dwarf *begin_dwarf(const struct gp_binary *binary, bool *is_skipped)
{
	uint64_t unpacked_bytes = 0;
	size_t names;
	GElf_Shdr header;
	GElf_Chdr packed;

	if (!gp_binary_section(binary, SHT_NULL, NULL, &header) || elf_getshdrstrndx(binary->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(binary->elf, names, header.sh_name)
					   : NULL;

		/* The old form of compression tells its sizes to libdw alone. */
		if (name && !strncmp(name, ".zdebug", 7))
			return NULL;
		if (gelf_getchdr(section, &packed))
			unpacked_bytes += packed.ch_size < UINT32_MAX ? packed.ch_size : UINT32_MAX;
	}
	if (unpacked_bytes > MOST_UNPACKED_BYTES) {
		*is_skipped = true;
		return NULL;
	}
	/* libelf rewrites the header of a section that it unpacks. */
	if (unpacked_bytes &&
	    mprotect((void *)binary->image.bytes, binary->image.size_bytes, PROT_READ | PROT_WRITE))
		return NULL;
	return dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open whatever the link names, at any size. */
static bool open_shared(struct gp_debug_info *info, const char *path, bool *is_skipped)
{
	const char *link;
	const void *wanted, *found;
	ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &wanted);
	char shared_path[PATH_MAX];

	if (id_bytes <= 0)
		return true;
	snprintf(shared_path, sizeof(shared_path), "%.*s%s", *link == '/' ? 0 : (int)(basename(path) - path),
		 path, link);
	if (!gp_image_open(&info->shared_image, shared_path))
		return false;
	gp_binary_open(&info->shared_binary, &info->shared_image);
	if (dwelf_elf_gnu_build_id(info->shared_binary.elf, &found) != id_bytes ||
	    memcmp(found, wanted, (size_t)id_bytes) != 0)
		return false;
	info->shared = begin_dwarf(&info->shared_binary, is_skipped);
	dwarf_setalt(info->dwarf, info->shared);
	return info->shared;
}

struct gp_debug_info *gp_debug_info_open(const struct gp_binary *binary, const char *path, bool *is_skipped)
{
	GElf_Shdr header;
	struct gp_debug_info *info = gp_binary_section(binary, SHT_PROGBITS, ".debug_info", &header)
					     ? calloc(1, sizeof(*info))
					     : NULL;
	Dwarf_Die unit;

	if (!info)
		return NULL;
	info->dwarf = begin_dwarf(binary, is_skipped);
	if (info->dwarf && open_shared(info, path, is_skipped))
		for (Dwarf_CU *at = NULL; !dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL);)
			if (unit.addr)
				add_ranges(&info->unit_ranges, &unit);
	gp_vec_sort(&info->unit_ranges, by_start);
	if (info->unit_ranges.count)
		return info;
	gp_debug_info_close(info);
	return NULL;
}

void gp_debug_info_close(struct gp_debug_info *info)
{
	if (!info)
		return;
	gp_each(unit, &info->units)
		gp_vec_free(&unit->functions);
	gp_table_free(&info->units);
	gp_vec_free(&info->unit_ranges);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	gp_binary_close(&info->shared_binary);
	gp_image_close(&info->shared_image);
	free(info);
}

/* dwarf_getscopes would go through the unit for every address. A function may lie in a namespace, a class or
 * another function. */
static void index_functions(range_list *functions, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	for (int done = depth == DEEPEST_SCOPE || dwarf_child(parent, &die); !done;
	     done = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_ranges(functions, &die);
		if (tag != DW_TAG_inlined_subroutine)
			index_functions(functions, &die, depth + 1);
	}
}

static const struct unit *unit_of(struct gp_debug_info *info, Dwarf_Die *die, uint64_t *room_bytes)
{
	uint64_t offset = dwarf_dieoffset(die) - dwarf_cuoffset(die);
	struct unit *unit = gp_table_find(&info->units, &offset);
	Dwarf_Off end;

	if (unit)
		return unit;
	if (dwarf_nextcu(info->dwarf, offset, &end, NULL, NULL, NULL, NULL) ||
	    end - offset > LARGEST_UNIT_BYTES || end - offset > *room_bytes ||
	    !(unit = gp_table_get(&info->units, &offset)))
		return NULL;
	*room_bytes -= end - offset;
	index_functions(&unit->functions, die, 0);
	gp_vec_sort(&unit->functions, by_start);
	return unit;
}

/* Moves to the block or inlined call within a scope that holds an address. */
static bool enter(Dwarf_Die *scope, uint64_t address)
{
	for (int done = dwarf_child(scope, scope); !done; done = dwarf_siblingof(scope, scope))
		if (dwarf_tag(scope) != DW_TAG_subprogram && dwarf_haspc(scope, address) > 0)
			return true;
	return false;
}

static const char *name_of(Dwarf_Die *die)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	const char *name = NULL;
	Dwarf_Attribute attribute;

	for (size_t i = 0; !name && i < GP_COUNT(names); i++)
		name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
	return name;
}

static void place_at_call(struct gp_source_frame *caller, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	caller->file = dwarf_filesrc(files, file, NULL, NULL);
	caller->line = (uint32_t)line;
}

size_t gp_debug_info_find(struct gp_debug_info *info, uint64_t address, uint64_t *room_bytes,
			  bool *is_skipped, struct gp_source_frame frames[GP_MOST_SOURCE_FRAMES])
{
	struct range *range = find_range(&info->unit_ranges, address);
	const struct unit *unit = range ? unit_of(info, &range->die, room_bytes) : NULL;

	*is_skipped |= range && !unit;
	if (!unit)
		return 0;

	const struct range *function = find_range(&unit->functions, address);
	Dwarf_Die scope = function ? function->die : range->die;
	size_t count = 1;

	frames[0] = (struct gp_source_frame){ 0 };
	for (unsigned depth = 0; function && depth < DEEPEST_SCOPE && enter(&scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;

		const char *name = name_of(&scope);

		place_at_call(&frames[count - 1], &range->die, &scope);
		if (!name || count == GP_MOST_SOURCE_FRAMES)
			return count;
		frames[count++] = (struct gp_source_frame){ .name = name };
	}

	Dwarf_Line *line = dwarf_getsrc_die(&range->die, address);
	int number;

	if (line && !dwarf_lineno(line, &number)) {
		frames[count - 1].file = dwarf_linesrc(line, NULL, NULL);
		frames[count - 1].line = (uint32_t)number;
	}
	return count;
}
