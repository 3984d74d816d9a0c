#include "unwind/symbols.h"

#include "unwind/processor.h"

#define INDEX_BITS 24
#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)
/* Folding identical code can give one address thousands of names. */
#define MOST_ALIASES 64
#define STUB_BYTES 16

static struct gp_image contents(const struct gp_binary *binary, const GElf_Shdr *header)
{
	const uint8_t *bytes = gp_image_at(&binary->image, header->sh_offset, header->sh_size);

	if (!bytes || header->sh_type == SHT_NOBITS || header->sh_flags & SHF_COMPRESSED)
		return (struct gp_image){ 0 };
	return (struct gp_image){ bytes, header->sh_size };
}

size_t gp_symbols_find_table(struct gp_symbols *symbols, const struct gp_binary *binary, uint32_t type)
{
	GElf_Shdr table, names;

	if (!gp_binary_section(binary, type, NULL, &table) || table.sh_offset % 8 ||
	    !gelf_getshdr(elf_getscn(binary->elf, table.sh_link), &names))
		return 0;
	symbols->table = (const Elf64_Sym *)contents(binary, &table).bytes;
	symbols->names = contents(binary, &names);
	return symbols->table ? table.sh_size / sizeof(Elf64_Sym) : 0;
}

/* Addresses are kept as distances from here: gVisor's vDSO is linked at the top of memory. */
static uint64_t base_of(const struct gp_binary *binary)
{
	return binary->segments.count ? binary->segments.items[0].address : 0;
}

static bool is_function(const struct gp_binary *binary, const Elf64_Sym *symbol)
{
	int type = ELF64_ST_TYPE(symbol->st_info);

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF ||
	    (symbol->st_value - base_of(binary)) >> (64 - INDEX_BITS))
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC;
	/* Assembly code often leaves its type out. Its local labels are not functions. */
	gp_each(segment, &binary->segments)
		if (segment->is_code && symbol->st_value - segment->address < segment->size_bytes)
			return ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
	return false;
}

/* A radix sort, since the collector takes no samples meanwhile. */
static bool sort_by_address(uint64_t *keys, size_t count, uint64_t bits_used)
{
	uint64_t *spare = malloc(count * sizeof(*spare));

	for (unsigned shift = INDEX_BITS; spare && shift < 64 && bits_used >> shift; shift += DIGIT_BITS) {
		uint32_t place[DIGIT_MASK + 2] = { 0 };

		for (size_t i = 0; i < count; i++)
			place[(keys[i] >> shift & DIGIT_MASK) + 1]++;
		for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
			place[digit] += place[digit - 1];
		for (size_t i = 0; i < count; i++)
			spare[place[keys[i] >> shift & DIGIT_MASK]++] = keys[i];
		memcpy(keys, spare, count * sizeof(*keys));
	}

	bool sorted = spare != NULL;

	free(spare);
	return sorted;
}

bool gp_symbols_open(struct gp_symbols *symbols, const struct gp_binary *binary, uint32_t type)
{
	size_t count = gp_symbols_find_table(symbols, binary, type);
	uint64_t bits_used = 0;

	symbols->base = base_of(binary);
	for (size_t i = 0; i < count && i <= INDEX_MASK; i++) {
		uint64_t *key = is_function(binary, &symbols->table[i]) ? gp_vec_push(&symbols->order) : NULL;

		if (key)
			bits_used |= *key = (symbols->table[i].st_value - symbols->base) << INDEX_BITS | i;
	}
	if (symbols->order.count && sort_by_address(symbols->order.items, symbols->order.count, bits_used))
		return true;
	gp_symbols_close(symbols);
	return false;
}

void gp_symbols_close(struct gp_symbols *symbols)
{
	gp_vec_free(&symbols->order);
	*symbols = (struct gp_symbols){ 0 };
}

static size_t copy_name(const struct gp_symbols *symbols, const Elf64_Sym *entry, struct gp_symbol *symbol)
{
	size_t length = 0;

	for (size_t at = entry->st_name; at < symbols->names.size_bytes && length < GP_MAX_NAME_BYTES; at++) {
		char letter = (char)symbols->names.bytes[at];

		if (!letter || letter == '@')
			break;
		symbol->name[length++] = letter;
	}
	symbol->name[length] = '\0';
	return length;
}

/* Higher for the name that a programmer would have written: free, rather than cfree or __libc_free. */
static int64_t merit(const Elf64_Sym *entry, const char *name, size_t length)
{
	bool exported = ELF64_ST_BIND(entry->st_info) != STB_LOCAL;
	/* The vDSO's plain names are those of the libc functions that call it. */
	int64_t underscores = strncmp(name, "__vdso_", strlen("__vdso_")) ? (int64_t)strspn(name, "_") : -1;

	return (int64_t)(entry->st_size != 0) * (1L << 40) + exported * (1L << 32) -
	       underscores * (1L << 16) + (exported ? -(int64_t)length : (int64_t)length);
}

bool gp_symbols_find(const struct gp_symbols *symbols, uint64_t address, struct gp_symbol *symbol)
{
	const uint64_t *order = symbols->order.items;
	const Elf64_Sym *best = NULL;
	int64_t best_merit = INT64_MIN;
	size_t end = gp_bisect(i, symbols->order.count, symbols->base + (order[i] >> INDEX_BITS) <= address);

	for (size_t i = end; i && end - i < MOST_ALIASES && !((order[i - 1] ^ order[end - 1]) >> INDEX_BITS);
	     i--) {
		const Elf64_Sym *entry = &symbols->table[order[i - 1] & INDEX_MASK];
		size_t length = copy_name(symbols, entry, symbol);

		if (length && merit(entry, symbol->name, length) >= best_merit) {
			best_merit = merit(entry, symbol->name, length);
			best = entry;
		}
	}
	if (!best)
		return false;
	symbol->address = symbols->base + (order[end - 1] >> INDEX_BITS);
	symbol->size_bytes = best->st_size;
	return copy_name(symbols, best, symbol);
}

/* The index of the dynamic symbol whose address the loader stores at pointer, or 0. */
static size_t relocated_to(const struct gp_binary *binary, const char *section, uint64_t pointer)
{
	GElf_Shdr header;

	if (!gp_binary_section(binary, SHT_RELA, section, &header) || header.sh_offset % 8)
		return 0;

	struct gp_image image = contents(binary, &header);
	const Elf64_Rela *relocations = (const Elf64_Rela *)image.bytes;

	/* Those that name a symbol come last. */
	for (size_t i = image.size_bytes / sizeof(*relocations); i--;)
		if (relocations[i].r_offset == pointer)
			return ELF64_R_SYM(relocations[i].r_info);
	return 0;
}

bool gp_symbols_find_stub(const struct gp_binary *binary, uint64_t address, struct gp_symbol *symbol)
{
	static const char *const sections[][2] = { { ".plt", ".rela.plt" },
						   { ".plt.sec", ".rela.plt" },
						   { ".plt.got", ".rela.dyn" } };

	for (size_t i = 0; i < GP_COUNT(sections); i++) {
		GElf_Shdr stubs;
		struct gp_symbols imports = { 0 };

		if (!gp_binary_section(binary, SHT_PROGBITS, sections[i][0], &stubs) ||
		    address - stubs.sh_addr >= stubs.sh_size)
			continue;
		symbol->size_bytes = stubs.sh_entsize == STUB_BYTES / 2 ? STUB_BYTES / 2 : STUB_BYTES;
		symbol->address = address - (address - stubs.sh_addr) % symbol->size_bytes;

		size_t index = relocated_to(binary, sections[i][1],
					    gp_processor_stub_pointer(binary, symbol->address));

		return index && index < gp_symbols_find_table(&imports, binary, SHT_DYNSYM) &&
		       copy_name(&imports, &imports.table[index], symbol);
	}
	return false;
}
