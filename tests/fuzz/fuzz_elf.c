/* Any bytes as a program's file: its segments, symbols, stubs, unwind tables and debug information. */
#include <sys/mman.h>

#include "unwind/cfi.h"
#include "unwind/debug_info.h"
#include "unwind/processor.h"
#include "unwind/symbols.h"

#define PROBES 48

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static bool read_stack(void *context, uint64_t address, uint64_t *value)
{
	(void)context;
	*value = address * 3;
	return address % 5;
}

static void probe(const struct gp_binary *binary, struct gp_cfi *cfi, const struct gp_symbols *symbols,
		  uint64_t address)
{
	struct gp_cfi_answer answer = gp_cfi_find(cfi, address);
	struct gp_registers registers = { .value = {
						  [GP_REGISTER_SP] = 1U << 30, [GP_REGISTER_IP] = address } };
	struct gp_symbol symbol;
	uint64_t target;

	if (answer.rule.kind == GP_RULE_EXPRESSION || answer.rule.kind == GP_RULE_SIGNAL)
		gp_cfi_apply(cfi, &answer.rule, &registers, read_stack, NULL);
	if (answer.rule.cfa_register >= GP_REGISTER_COUNT ||
	    answer.rule.saved_count > GP_MOST_SAVED_REGISTERS)
		abort();
	if (gp_symbols_find(symbols, address, &symbol) && (symbol.address > address || !symbol.name[0]))
		abort();
	gp_symbols_find_stub(binary, address, &symbol);
	gp_processor_follows_call(binary, address, &target);
	if (gp_processor_prologue_rule(gp_binary_from(binary, address)).saved_count >
		    GP_MOST_SAVED_REGISTERS ||
	    gp_processor_epilogue_rule(gp_binary_from(binary, address)).cfa_offset <
		    gp_processor_entry_rule.cfa_offset)
		abort();
}

/* Debug information is read from a private mapping. */
static void probe_sources(const uint8_t *data, size_t size_bytes)
{
	void *copy = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct gp_source_frame frames[GP_MOST_SOURCE_FRAMES];
	struct gp_binary binary;
	uint64_t room_bytes = size_bytes;
	bool is_skipped = false;

	if (copy == MAP_FAILED)
		return;
	gp_binary_open(&binary, &(struct gp_image){ memcpy(copy, data, size_bytes), size_bytes });

	struct gp_debug_info *info = gp_debug_info_open(&binary, "", &is_skipped);

	for (uint64_t i = 0; info && i < PROBES; i++)
		for (size_t count =
			     gp_debug_info_find(info, binary.entry + 4 * i, &room_bytes, &is_skipped, frames);
		     count-- > 1;)
			if (strlen(frames[count].name) > size_bytes << 10)
				abort();
	gp_debug_info_close(info);
	gp_binary_close(&binary);
	munmap(copy, size_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct gp_binary binary;
	struct gp_symbols symbols = { 0 };

	gp_binary_open(&binary, &(struct gp_image){ data, size_bytes });

	struct gp_cfi *cfi = gp_cfi_open(&binary);

	if (!gp_symbols_open(&symbols, &binary, SHT_SYMTAB))
		gp_symbols_open(&symbols, &binary, SHT_DYNSYM);
	for (uint64_t i = 0; i < PROBES; i++)
		probe(&binary, cfi, &symbols, gp_binary_address(&binary, size_bytes * i / PROBES));
	for (size_t i = 0; i < PROBES; i++)
		probe(&binary, cfi, &symbols, binary.entry + 8 * i - 64);
	gp_symbols_close(&symbols);
	gp_cfi_close(cfi);
	gp_binary_close(&binary);
	probe_sources(data, size_bytes);
	return 0;
}
