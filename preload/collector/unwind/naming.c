/* Gives an instruction its function: by a symbol, or else by where .eh_frame says the function starts. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "gp_debug_files.h"
#include "gp_demangle.h"
#include "unwind/module.h"

/* Where nothing tells the bounds of functions, code is named in blocks. */
#define BLOCK_BYTES 256U

static bool take_debug_file(void *context, const char *path)
{
	struct gp_module *module = context;
	struct gp_binary debug;

	if (!gp_image_open(&module->debug_image, path))
		return false;
	gp_binary_open(&debug, &module->debug_image);

	bool usable = !strcmp(debug.build_id.text, module->binary.build_id.text) &&
		      gp_symbols_open(&module->symbols, &debug, SHT_SYMTAB);

	gp_binary_close(&debug);
	if (!usable)
		gp_image_close(&module->debug_image);
	return usable;
}

/* NULL without one. */
static const char *debug_link(const struct gp_binary *binary)
{
	GElf_Shdr section;

	if (!gp_binary_section(binary, SHT_PROGBITS, ".gnu_debuglink", &section))
		return NULL;

	const uint8_t *bytes = gp_image_at(&binary->image, section.sh_offset, section.sh_size);

	return bytes && memchr(bytes, '\0', section.sh_size) ? (const char *)bytes : NULL;
}

bool gp_module_find_debug_file(struct gp_module *module, bool (*take)(void *module, const char *path))
{
	struct gp_debug_search search = {
		module->path, module->binary.build_id.text, debug_link(&module->binary), NULL, take, module
	};

	return *search.build_id && gp_debug_file_find(&search);
}

static bool find_symbol(struct gp_module *module, uint64_t address, const struct gp_cfi_answer *frame,
			struct gp_symbol *symbol)
{
	if (!module->has_symbols_read) {
		module->has_symbols_read = true;
		if (!gp_symbols_open(&module->symbols, &module->binary, SHT_SYMTAB) &&
		    !gp_module_find_debug_file(module, take_debug_file))
			gp_symbols_open(&module->symbols, &module->binary, SHT_DYNSYM);
	}
	if (!gp_symbols_find(&module->symbols, address, symbol))
		return false;
	/* In a stripped file, the nearest symbol is usually some other function's. */
	return symbol->size_bytes ? address - symbol->address < symbol->size_bytes
				  : symbol->address >= frame->start;
}

static gp_id module_id(const struct gp_stack_sink *sink, struct gp_module *module)
{
	if (!module->id)
		module->id = sink->module(sink->context, module->path, module->binary.build_id.text,
					  module->is_main ? GP_MODULE_MAIN : 0);
	return module->id;
}

/* symbol is NULL for a function without one. */
static gp_id function_id(const struct gp_stack_sink *sink, struct gp_module *module, uint64_t start,
			 const char *symbol, const char *suffix)
{
	struct gp_named_function *known = gp_table_get(&module->functions, &start);
	char demangled[GP_MAX_NAME_BYTES + 1], name[GP_MAX_NAME_BYTES + 16];

	if (known && known->id)
		return known->id;
	if (symbol)
		snprintf(name, sizeof(name), "%s%s", gp_demangle(symbol, demangled, sizeof(demangled)),
			 suffix);
	else
		snprintf(name, sizeof(name), "%s+0x%" PRIx64, basename(module->path), start);

	gp_id id = sink->function(sink->context, name, module_id(sink, module), start,
				  symbol ? 0 : GP_FUNCTION_UNNAMED);

	if (known)
		known->id = id;
	return id;
}

static uint32_t stem_of(const char *name)
{
	size_t leading = strspn(name, "_");

	return (uint32_t)gp_hash(name, leading + strcspn(name + leading, "_")) | 1;
}

/* The call's time is the driver's, so it is in no module rather than in ours. */
static void name_hook(const struct gp_stack_sink *sink, struct gp_code_site *site, uint64_t address,
		      const char *symbol, const struct gp_hook_names *hooks)
{
	const char *call = hooks->namer ? hooks->namer(hooks->context, address, symbol) : NULL;

	if (!call)
		return;
	site->is_call = true;
	site->stem = stem_of(call);
	site->function = sink->function(sink->context, call, 0, 0, GP_FUNCTION_CALL);
}

/* Where goroutines and Go's threads begin. */
static bool is_go_entry(const char *symbol)
{
	return !fnmatch("runtime.@(goexit|mstart|rt0_go)?(.abi0)", symbol, FNM_EXTMATCH);
}

bool gp_module_name(const struct gp_stack_sink *sink, struct gp_code_site *site, uint64_t address,
		    const struct gp_cfi_answer *frame, const struct gp_hook_names *hooks)
{
	struct gp_module *module = site->module;
	struct gp_symbol symbol;

	if (!module->binary.elf) {
		site->function = sink->function(sink->context, module->is_anonymous ? "[jit]" : "[unknown]",
						module_id(sink, module), 0, GP_FUNCTION_LABEL);
		return false;
	}

	bool has_symbol = find_symbol(module, address, frame, &symbol);

	if (module->is_hooks) {
		name_hook(sink, site, address, has_symbol ? symbol.name : NULL, hooks);
		return false;
	}

	uint64_t start = frame->start ? frame->start : address - address % BLOCK_BYTES;
	struct gp_symbol stub;

	if (!(has_symbol && symbol.size_bytes) && gp_symbols_find_stub(&module->binary, address, &stub))
		site->function = function_id(sink, module, start = stub.address, stub.name, "@plt");
	else if (has_symbol)
		site->function = function_id(sink, module, start = symbol.address, symbol.name, "");
	else
		site->function = function_id(sink, module, start, NULL, "");
	site->offset = (uint32_t)(address - start);
	site->stem = has_symbol ? stem_of(symbol.name) : 0;
	if (has_symbol && frame->rule.kind == GP_RULE_NONE && is_go_entry(symbol.name))
		site->rule.kind = GP_RULE_OUTERMOST;
	return has_symbol && start == symbol.address;
}
