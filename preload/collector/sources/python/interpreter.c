#include "sources/python/interpreter.h"

#include <stdio.h>

#define FINAL_RELEASE 0xf
#define TABLE_COOKIE "xdebugpy"

static const struct known_version {
	struct gp_python_layout layout;
	/* From 3.13, _PyRuntime begins with a table of offsets, which overrules ours. These say where in it.
	 */
	struct gp_python_layout entries;
	uint16_t free_threaded_entry;
} known_versions[] = {
#include "sources/python/layouts.inc"
};

enum name {
	RUNTIME,
	EVALUATOR,
	VERSION,
	CODE_TYPE,
	TEXT_TYPE,
	BYTES_TYPE,
	SINCE_3_10,
	DEBUG_ONLY,
	NAME_COUNT
};

static const char *const names[NAME_COUNT] = {
	[RUNTIME] = "_PyRuntime",     [EVALUATOR] = "_PyEval_EvalFrameDefault", [VERSION] = "Py_Version",
	[CODE_TYPE] = "PyCode_Type",  [TEXT_TYPE] = "PyUnicode_Type",		[BYTES_TYPE] = "PyBytes_Type",
	[SINCE_3_10] = "PyIter_Send", [DEBUG_ONLY] = "_Py_NegativeRefcount",
};

struct file {
	const struct gp_region *region;
	uint64_t bias;
	GElf_Sym symbols[NAME_COUNT]; /* zeroed where it defines none */
};

static void read_symbols(struct file *file, uint32_t type)
{
	const struct gp_binary *binary = &file->region->module->binary;
	struct gp_symbols table = { 0 };
	size_t count = gp_symbols_find_table(&table, binary, type);

	for (const Elf64_Sym *symbol = table.table; count--; symbol++) {
		if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table.names.size_bytes)
			continue;

		const char *name = (const char *)table.names.bytes + symbol->st_name;
		size_t left_bytes = table.names.size_bytes - symbol->st_name;

		for (size_t i = 0; i < NAME_COUNT && (*name == '_' || *name == 'P'); i++)
			if (strlen(names[i]) < left_bytes && !strcmp(name, names[i]))
				file->symbols[i] = *symbol;
	}
}

static struct file file_at(const struct gp_region *region)
{
	return (struct file){ region, region->start - gp_region_linked(region, region->start), { { 0 } } };
}

/* A program that embeds Python need not export it. Every version from 3.10 has this section. */
static bool holds_interpreter(struct file *file)
{
	const struct gp_module *module = file->region->module;
	GElf_Shdr section;
	bool has_runtime = gp_binary_section(&module->binary, SHT_NULL, ".PyRuntime", &section);

	if (has_runtime || strstr(basename(module->path), "python"))
		read_symbols(file, SHT_DYNSYM);
	if (has_runtime && !file->symbols[EVALUATOR].st_value)
		read_symbols(file, SHT_SYMTAB);
	return has_runtime || file->symbols[EVALUATOR].st_value;
}

/* A word of a variable as the file has it; 0 if it has none. */
static uint64_t initial_word(const struct file *file, enum name name, size_t offset)
{
	uint64_t address = file->symbols[name].st_value, word = 0;
	struct gp_image bytes = gp_binary_from(&file->region->module->binary, address + offset);

	if (address && bytes.size_bytes >= sizeof(word))
		memcpy(&word, bytes.bytes, sizeof(word));
	return word;
}

static bool follow_table(const struct file *file, const struct known_version *known,
			 struct gp_python_layout *layout)
{
	uint16_t entries[sizeof(*layout) / sizeof(uint16_t)], offsets[GP_COUNT(entries)];
	uint64_t cookie = initial_word(file, RUNTIME, 0);

	memcpy(entries, &known->entries, sizeof(entries));
	memcpy(offsets, layout, sizeof(offsets));
	for (size_t i = 0; i < GP_COUNT(entries); i++) {
		uint64_t offset = entries[i] ? initial_word(file, RUNTIME, entries[i]) : offsets[i];

		if (offset > UINT16_MAX)
			return false;
		offsets[i] = (uint16_t)offset;
	}
	memcpy(layout, offsets, sizeof(offsets));
	/* Fields that the table lacks are where we think only if their neighbours are. */
	return !memcmp(&cookie, TABLE_COOKIE, sizeof(cookie)) &&
	       layout->code_bytecode == known->layout.code_bytecode &&
	       layout->text_ascii_data == known->layout.text_ascii_data;
}

/* Returns what kind of build it is if its layout is not known, else NULL. */
static const char *choose_layout(const struct file *file, uint64_t version, struct gp_python_layout *layout)
{
	const struct known_version *known = known_versions;

	while (known < known_versions + GP_COUNT(known_versions) &&
	       (0x300U | known->layout.minor) != version >> 16)
		known++;
	if (known == known_versions + GP_COUNT(known_versions))
		return "";
	*layout = known->layout;
	if ((version >> 4 & 0xf) != FINAL_RELEASE)
		return " (a pre-release)";
	if (known->free_threaded_entry && initial_word(file, RUNTIME, known->free_threaded_entry))
		return " (free-threaded)";
	if (file->symbols[DEBUG_ONLY].st_value)
		return " (a debug build)";
	for (enum name name = 0; name <= BYTES_TYPE; name++)
		if (name != VERSION && !file->symbols[name].st_value)
			return " (without its symbols)";
	return !known->free_threaded_entry || follow_table(file, known, layout) ? NULL
										: " (an unusual build)";
}

/* The loader moves a library's variable into a program that refers to it directly. */
static uint64_t address_of(const struct file *library, const struct file *program, enum name name)
{
	const struct file *file = program->symbols[name].st_value ? program : library;

	return file->bias + file->symbols[name].st_value;
}

static void describe(struct gp_interpreter *interpreter, const struct file *file,
		     const struct gp_space *space)
{
	struct gp_python_target *target = &interpreter->target;
	struct file program = { 0 };
	uint64_t version = initial_word(file, VERSION, 0);

	if (!version && file->symbols[SINCE_3_10].st_value)
		version = 0x030a00f0;

	const char *kind = choose_layout(file, version, &target->layout);

	if (kind && version)
		snprintf(interpreter->unknown, sizeof(interpreter->unknown), "Python %u.%u%s",
			 (uint8_t)(version >> 24), (uint8_t)(version >> 16), kind);
	else if (kind)
		snprintf(interpreter->unknown, sizeof(interpreter->unknown), "%s",
			 file->symbols[EVALUATOR].st_value ? "a Python before 3.10"
							   : "a Python without its symbols");
	gp_each(region, &space->regions) {
		if (!program.region && region->module->is_main && region->module != file->region->module) {
			program = file_at(region);
			read_symbols(&program, SHT_DYNSYM);
		}
	}
	target->runtime = address_of(file, &program, RUNTIME);
	target->code_type = address_of(file, &program, CODE_TYPE);
	target->text_type = address_of(file, &program, TEXT_TYPE);
	target->bytes_type = address_of(file, &program, BYTES_TYPE);
	interpreter->evaluator_start = file->bias + file->symbols[EVALUATOR].st_value;
	interpreter->evaluator_end = interpreter->evaluator_start + file->symbols[EVALUATOR].st_size;
	interpreter->code_start = file->region->start;
	interpreter->code_end = file->region->end;
	gp_each(region, &space->regions)
		if (region->module == file->region->module && region->end > interpreter->code_end)
			interpreter->code_end = region->end;
}

bool gp_interpreter_find(struct gp_interpreter *interpreter, const struct gp_space *space)
{
	*interpreter = (struct gp_interpreter){ 0 };
	gp_each(region, &space->regions) {
		if (!region->module->is_main && !strstr(basename(region->module->path), "python"))
			continue;

		struct file file = file_at(region);

		if (holds_interpreter(&file)) {
			describe(interpreter, &file, space);
			return true;
		}
	}
	return false;
}
