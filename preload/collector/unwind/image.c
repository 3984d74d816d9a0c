#include "unwind/image.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "gp_containers.h"
#include "sys/seccomp.h"

#define MOST_HEADERS 32
#define LARGEST_REBUILT_BYTES (256U << 20)

static GP_VEC(struct gp_image) mapped_files;
static uintptr_t page_bytes;

/* `cp new.so old.so` truncates a file under us, and a network file system can lose one. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	uintptr_t address = (uintptr_t)info->si_addr;

	(void)context;
	gp_each(file, &mapped_files)
		if (info->si_code > 0 && address - (uintptr_t)file->bytes < file->size_bytes &&
		    mmap((void *)(address & -page_bytes), page_bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
			return;
	signal(number, SIG_DFL);
	raise(number);
}

static bool guard(const struct gp_image *image)
{
	struct gp_image *slot = gp_vec_push(&mapped_files);
	sigset_t set;

	if (!slot)
		return false;
	*slot = *image;
	page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
	sigemptyset(&set);
	sigaddset(&set, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	return !sigaction(SIGBUS,
			  &(struct sigaction){ .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO },
			  NULL);
}

bool gp_image_open(struct gp_image *image, const char *path)
{
	struct stat status;
	void *bytes = MAP_FAILED;

	/* Opening a device can have effects, so look first. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return false;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes == MAP_FAILED)
		return false;
	*image = (struct gp_image){ bytes, (size_t)status.st_size };
	if (!guard(image))
		gp_image_close(image);
	return image->bytes != NULL;
}

void gp_image_close(struct gp_image *image)
{
	for (size_t i = mapped_files.count; i--;)
		if (mapped_files.items[i].bytes == image->bytes)
			mapped_files.items[i] = mapped_files.items[--mapped_files.count];
	if (image->bytes)
		munmap((void *)image->bytes, image->size_bytes);
	*image = (struct gp_image){ 0 };
}

bool gp_process_memory_read(pid_t tid, uint64_t address, void *to, size_t size_bytes)
{
	struct iovec local = { to, size_bytes };
	struct iovec remote = { (void *)(uintptr_t)address, size_bytes };
	ssize_t got = gp_seccomp_read_process(tid, &local, &remote, 1);

	/* Some sandboxes refuse the call, yet allow the file. */
	if (got < 0 && (errno == ENOSYS || errno == EPERM) && address <= INT64_MAX) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d/mem", tid);

		int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return false;
		got = pread(fd, to, size_bytes, (off_t)address);
		close(fd);
	}
	return got == (ssize_t)size_bytes;
}

struct elf_start {
	Elf64_Ehdr file;
	Elf64_Phdr program[MOST_HEADERS];
};

/* The end in the file of the segment that holds the unwind tables, or 0. */
static uint64_t end_of_tables(const struct elf_start *start)
{
	const Elf64_Phdr *end = start->program + start->file.e_phnum;

	for (const Elf64_Phdr *table = start->program; table < end; table++)
		for (const Elf64_Phdr *load = start->program; load < end; load++)
			if (table->p_type == PT_GNU_EH_FRAME && load->p_type == PT_LOAD &&
			    table->p_vaddr - load->p_vaddr < load->p_filesz)
				return load->p_offset + load->p_filesz;
	return 0;
}

bool gp_image_from_process(struct gp_image *image, pid_t tid, uint64_t base)
{
	struct elf_start start;

	if (!gp_process_memory_read(tid, base, &start, sizeof(start)) ||
	    memcmp(start.file.e_ident, ELFMAG, SELFMAG) != 0 || start.file.e_phoff != sizeof(start.file) ||
	    start.file.e_phnum > MOST_HEADERS)
		return false;

	uint64_t size_bytes = end_of_tables(&start);

	if (size_bytes < sizeof(start.file) || size_bytes > LARGEST_REBUILT_BYTES)
		return false;

	uint8_t *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t bias = base;

	if (bytes == MAP_FAILED)
		return false;
	for (const Elf64_Phdr *load = start.program; load < start.program + start.file.e_phnum; load++) {
		if (load->p_type != PT_LOAD || load->p_offset > size_bytes ||
		    load->p_filesz > size_bytes - load->p_offset)
			continue;
		if (!load->p_offset)
			bias = base - load->p_vaddr;
		gp_process_memory_read(tid, bias + load->p_vaddr, bytes + load->p_offset, load->p_filesz);
	}
	/* Sections are not loaded. */
	start.file.e_shoff = start.file.e_shnum = start.file.e_shstrndx = 0;
	memcpy(bytes, &start.file, sizeof(start.file));
	*image = (struct gp_image){ bytes, size_bytes };
	return true;
}
