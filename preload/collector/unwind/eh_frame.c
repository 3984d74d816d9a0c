#include "unwind/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "unwind/processor.h"

#define MOST_ENTRY_BYTES (1U << 20)
#define MOST_REMEMBERED 64
#define OPERAND_BITS 0x3f
#define LEB_CONTINUES 0x80
#define LONGEST_LEB_BYTES 10

// clang-format off
/* Each instruction's operands: a register, a LEB128 number, a block, or so many bytes. DW_CFA_val_offset is
 * left out, since libunwind 1.6 takes its operands for instructions. */
static const char *const operands[UINT8_MAX + 1] = {
	[DW_CFA_advance_loc] = "", [DW_CFA_advance_loc1] = "1", [DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4", [DW_CFA_remember_state] = "", [DW_CFA_restore_state] = "",
	[DW_CFA_offset] = "n", [DW_CFA_offset_extended] = "rn", [DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_restore] = "", [DW_CFA_restore_extended] = "r", [DW_CFA_undefined] = "r",
	[DW_CFA_register] = "rr", [DW_CFA_expression] = "rb", [DW_CFA_val_expression] = "rb",
	[DW_CFA_same_value] = "r", [DW_CFA_def_cfa] = "rn", [DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset] = "n", [DW_CFA_def_cfa_offset_sf] = "n", [DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_expression] = "b", [DW_CFA_GNU_args_size] = "n", [DW_CFA_nop] = "",
};
// clang-format on

/* Returns where they end, or NULL if they overrun or are too long. Only a number may take several bytes. */
static const uint8_t *skip(const char *kinds, const uint8_t *at, const uint8_t *end)
{
	for (; kinds && *kinds; kinds++) {
		for (int i = 1; *kinds == 'n' && i < LONGEST_LEB_BYTES && at < end && *at & LEB_CONTINUES;
		     i++)
			at++;
		if (at >= end || (*kinds > '9' && *at & LEB_CONTINUES))
			return NULL;
		at += *kinds <= '9' ? *kinds - '0' : *kinds == 'b' ? 1 + *at : 1;
	}
	return kinds && at <= end ? at : NULL;
}

/* libdw allocates for each register up to the highest that is named, and again for each remembered state.
 * Every return address loses its signature, so the notes of which are signed go: libunwind 1.6 refuses them.
 */
static bool are_sound(uint8_t *at, const uint8_t *end)
{
	for (int remembered = 0; at && at < end;) {
		if (*at == DW_CFA_AARCH64_negate_ra_state)
			*at = DW_CFA_nop;
		remembered += (*at == DW_CFA_remember_state) - (*at == DW_CFA_restore_state);
		if (remembered > MOST_REMEMBERED)
			return false;
		at = (uint8_t *)skip(operands[*at > OPERAND_BITS ? *at & ~OPERAND_BITS : *at], at + 1, end);
	}
	return at != NULL;
}

static struct gp_excerpt *make_excerpt(const Dwarf_CIE *cie, struct gp_image code, uint64_t range,
				       size_t *size_bytes)
{
	size_t initial_bytes = (size_t)(cie->initial_instructions_end - cie->initial_instructions);
	struct gp_excerpt *copy = NULL;

	*size_bytes = sizeof(*copy) + (code.size_bytes + 7) / 8 * 8;
	if (initial_bytes > sizeof(copy->cie.instructions) || code.size_bytes > MOST_ENTRY_BYTES ||
	    cie->return_address_register >= GP_REGISTER_COUNT || !(copy = calloc(1, *size_bytes)))
		return NULL;
	*copy = (struct gp_excerpt){
		.file = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			  .e_machine = gp_processor_elf_machine,
			  .e_phoff = sizeof(copy->file),
			  .e_phentsize = sizeof(copy->segment),
			  .e_phnum = 1 },
		.segment = { PT_GNU_EH_FRAME, .p_offset = offsetof(struct gp_excerpt, header),
			     .p_filesz = sizeof(copy->header) },
		.header = { { 1, DW_EH_PE_udata4, DW_EH_PE_omit, DW_EH_PE_omit }, sizeof(copy->header) },
		.cie = { sizeof(copy->cie) - 4, .version = 1,
			 .code_factor = cie->code_alignment_factor % LEB_CONTINUES,
			 .data_factor = (uint64_t)cie->data_alignment_factor % LEB_CONTINUES,
			 .return_column = (uint8_t)cie->return_address_register },
		.fde = { (uint32_t)(*size_bytes - offsetof(struct gp_excerpt, fde.to_cie)),
			 sizeof(copy->cie) + 4, (uintptr_t)copy, range },
	};
	memcpy(copy->cie.instructions, cie->initial_instructions, initial_bytes);
	memcpy(copy->instructions, code.bytes, code.size_bytes);
	if (are_sound(copy->cie.instructions, copy->cie.instructions + initial_bytes) &&
	    are_sound(copy->instructions, copy->instructions + code.size_bytes))
		return copy;
	free(copy);
	return NULL;
}

static bool read_entry(const struct gp_eh_frame *eh_frame, uint64_t offset, Dwarf_CFI_Entry *entry,
		       Dwarf_Off *next)
{
	static const unsigned char identity[EI_NIDENT] = { [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB };
	Elf_Data data = { .d_buf = (void *)eh_frame->frames.bytes, .d_size = eh_frame->frames.size_bytes };

	return offset < data.d_size && !dwarf_next_cfi(identity, &data, true, offset, next, entry);
}

/* Of an FDE's start and of its range. Their encoding, where a CIE states it, is the last of its data. */
static size_t address_bytes(const Dwarf_CIE *cie)
{
	bool is_stated = strchr(cie->augmentation, 'R') && cie->augmentation_data_size;

	return is_stated && (cie->augmentation_data[cie->augmentation_data_size - 1] & 7) == DW_EH_PE_udata4
		       ? 4
		       : 8;
}

struct gp_eh_function gp_eh_frame_find(const struct gp_eh_frame *eh_frame, uint64_t address)
{
	size_t low = gp_bisect(i, eh_frame->table_count,
			       eh_frame->table_base + eh_frame->table[i].start <= address);

	if (!low)
		return (struct gp_eh_function){ 0 };

	struct gp_eh_entry entry = eh_frame->table[low - 1];
	struct gp_eh_function function = { .start = eh_frame->table_base + entry.start };
	Dwarf_CFI_Entry fde, cie;
	Dwarf_Off next;
	uint32_t range;

	if (!read_entry(eh_frame, eh_frame->table_base + entry.fde - eh_frame->frames_address, &fde, &next) ||
	    dwarf_cfi_cie_p(&fde) || !read_entry(eh_frame, fde.fde.CIE_pointer, &cie, &next) ||
	    !dwarf_cfi_cie_p(&cie))
		return function;

	size_t width = address_bytes(&cie.cie);
	const uint8_t *code =
		skip(cie.cie.augmentation[0] == 'z' ? "b" : "", fde.fde.start + 2 * width, fde.fde.end);

	if (!code)
		return function;
	memcpy(&range, fde.fde.start + width, sizeof(range));
	function.is_signal_frame = strchr(cie.cie.augmentation, 'S') != NULL;
	if (address - function.start >= range)
		function.start += range;
	else
		function.excerpt =
			make_excerpt(&cie.cie, (struct gp_image){ code, (size_t)(fde.fde.end - code) }, range,
				     &function.excerpt_bytes);
	return function;
}

/* Every linker writes this one form. The table is searched in place, so its size costs nothing. */
static bool use_linker_table(struct gp_eh_frame *eh_frame, const struct gp_binary *binary)
{
	static const uint8_t form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct gp_image image = gp_binary_from(binary, binary->eh_frame_hdr);
	struct {
		uint8_t form[sizeof(form)];
		int32_t to_frames;
		uint32_t count;
	} header;

	if (!binary->eh_frame_hdr || image.size_bytes < sizeof(header) || (uintptr_t)image.bytes % 4)
		return false;
	memcpy(&header, image.bytes, sizeof(header));
	if (memcmp(header.form, form, sizeof(form)) != 0 ||
	    !gp_image_at(&image, sizeof(header), header.count * sizeof(*eh_frame->table)))
		return false;
	eh_frame->table = (const struct gp_eh_entry *)(image.bytes + sizeof(header));
	eh_frame->table_count = header.count;
	eh_frame->table_base = binary->eh_frame_hdr;
	eh_frame->frames_address = binary->eh_frame_hdr + sizeof(form) + header.to_frames;
	eh_frame->frames = gp_binary_from(binary, eh_frame->frames_address);
	return true;
}

static int by_start(const void *a, const void *b)
{
	int32_t first = ((const struct gp_eh_entry *)a)->start,
		second = ((const struct gp_eh_entry *)b)->start;

	return (first > second) - (first < second);
}

/* Static programs have no table. This assumes the usual encoding of a start. */
static void build_table(struct gp_eh_frame *eh_frame, const struct gp_binary *binary)
{
	GElf_Shdr section;
	Dwarf_CFI_Entry read;

	if (!gp_binary_section(binary, SHT_NULL, ".eh_frame", &section))
		return;
	eh_frame->table_base = eh_frame->frames_address = section.sh_addr;
	eh_frame->frames = gp_binary_from(binary, section.sh_addr);
	for (Dwarf_Off at = 0, next; at < section.sh_size && read_entry(eh_frame, at, &read, &next);
	     at = next) {
		uint32_t distance;

		if (dwarf_cfi_cie_p(&read) || read.fde.end - read.fde.start < (ptrdiff_t)sizeof(distance))
			continue;

		struct gp_eh_entry *entry = gp_vec_push(&eh_frame->built_table);

		if (!entry)
			break;
		memcpy(&distance, read.fde.start, sizeof(distance));
		*entry = (struct gp_eh_entry){ (int32_t)(read.fde.start - eh_frame->frames.bytes + distance),
					       (int32_t)at };
	}
	gp_vec_sort(&eh_frame->built_table, by_start);
	eh_frame->table = eh_frame->built_table.items;
	eh_frame->table_count = eh_frame->built_table.count;
}

bool gp_eh_frame_open(struct gp_eh_frame *eh_frame, const struct gp_binary *binary)
{
	if (!use_linker_table(eh_frame, binary))
		build_table(eh_frame, binary);
	return eh_frame->table_count && eh_frame->frames.bytes;
}
