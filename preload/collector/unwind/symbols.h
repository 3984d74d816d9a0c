/* The names that a file gives its code. All addresses are as linked. */
#ifndef GP_SYMBOLS_H
#define GP_SYMBOLS_H
#include "gp_format.h"
#include "unwind/binary.h"

struct gp_symbols {
	const Elf64_Sym *table; /* borrowed from the binary, as names is */
	struct gp_image names;
	uint64_t base;		/* of the addresses in order */
	GP_VEC(uint64_t) order; /* each function's address, above its index in the table */
};

struct gp_symbol {
	uint64_t address;
	uint64_t size_bytes;		  /* 0 if not known */
	char name[GP_MAX_NAME_BYTES + 1]; /* mangled, and without a version */
};

/* Sets table and names alone, and returns the number of symbols. */
size_t gp_symbols_find_table(struct gp_symbols *symbols, const struct gp_binary *binary, uint32_t type);

/* Indexes the table of a type, SHT_SYMTAB or SHT_DYNSYM, in linear time. False if it has no function. */
bool gp_symbols_open(struct gp_symbols *symbols, const struct gp_binary *binary, uint32_t type);
void gp_symbols_close(struct gp_symbols *symbols);

/* The last function to start at or before an address, under the best of its names. */
bool gp_symbols_find(const struct gp_symbols *symbols, uint64_t address, struct gp_symbol *symbol);

/* The linker's stub that holds an address, under the name of the function that it jumps to. */
bool gp_symbols_find_stub(const struct gp_binary *binary, uint64_t address, struct gp_symbol *symbol);

#endif
