#include "base/executable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

Elf *gp_elf_open(const char *path)
{
	struct stat status;

	/* The path may come from a recording, and opening a device or a pipe has effects of its own. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);

	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

bool gp_executable_describe(const char *path, struct gp_executable *executable)
{
	Elf *elf = gp_elf_open(path);
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!elf || !gelf_getehdr(elf, &header)) {
		elf_end(elf);
		return false;
	}
	*executable = (struct gp_executable){ .is_32_bit = gelf_getclass(elf) == ELFCLASS32,
					      .is_static = true,
					      .is_position_independent = header.e_type == ET_DYN };
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		executable->is_static &= segment.p_type != PT_INTERP;
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		if (!executable->code_end)
			executable->code_start = segment.p_vaddr;
		executable->code_end = segment.p_vaddr + segment.p_memsz;
	}
	elf_end(elf);
	return true;
}
