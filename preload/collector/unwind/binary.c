#include "unwind/binary.h"

#include "unwind/processor.h"

#define MOST_SEGMENTS 256

static void read_segments(struct gp_binary *binary, size_t count)
{
	for (size_t i = 0; i < count && i < MOST_SEGMENTS; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(binary->elf, (int)i, &header))
			return;
		if (header.p_type == PT_GNU_EH_FRAME)
			binary->eh_frame_hdr = header.p_vaddr;

		struct gp_segment *segment = header.p_type == PT_LOAD ? gp_vec_push(&binary->segments) : NULL;

		if (segment)
			*segment = (struct gp_segment){ header.p_vaddr, header.p_offset, header.p_filesz,
							header.p_flags & PF_X };
	}
}

void gp_binary_open(struct gp_binary *binary, const struct gp_image *image)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)gp_image_at(image, 0, sizeof(*header));

	*binary = (struct gp_binary){ .image = *image };
	/* libelf would convert a foreign or misaligned file in place, and the image is read-only. */
	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != gp_processor_elf_machine || header->e_phoff % 8 || header->e_shoff % 8)
		return;
	elf_version(EV_CURRENT);
	binary->elf = elf_memory((char *)image->bytes, image->size_bytes);
	if (!binary->elf)
		return;
	binary->entry = header->e_entry;
	read_segments(binary, header->e_phnum);
	binary->build_id = gp_build_id_of(binary->elf);
}

void gp_binary_close(struct gp_binary *binary)
{
	elf_end(binary->elf);
	gp_vec_free(&binary->segments);
	*binary = (struct gp_binary){ 0 };
}

struct gp_image gp_binary_from(const struct gp_binary *binary, uint64_t address)
{
	gp_each(segment, &binary->segments) {
		uint64_t into = address - segment->address;
		const uint8_t *bytes = gp_image_at(&binary->image, segment->file_offset, segment->size_bytes);

		if (bytes && into < segment->size_bytes)
			return (struct gp_image){ bytes + into, segment->size_bytes - into };
	}
	return (struct gp_image){ 0 };
}

uint64_t gp_binary_address(const struct gp_binary *binary, uint64_t file_offset)
{
	gp_each(segment, &binary->segments)
		if (file_offset - segment->file_offset < segment->size_bytes)
			return segment->address + (file_offset - segment->file_offset);
	return file_offset;
}

Elf_Scn *gp_binary_section(const struct gp_binary *binary, uint32_t type, const char *name, GElf_Shdr *header)
{
	size_t names = 0;
	GElf_Shdr names_header;

	if (!binary->elf || elf_getshdrstrndx(binary->elf, &names) ||
	    !gelf_getshdr(elf_getscn(binary->elf, names), &names_header) ||
	    names_header.sh_flags & SHF_COMPRESSED)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!gelf_getshdr(section, header) || (type != SHT_NULL && header->sh_type != type))
			continue;

		const char *found = name ? elf_strptr(binary->elf, names, header->sh_name) : NULL;

		if (!name || (found && !strcmp(found, name)))
			return section;
	}
	return NULL;
}
