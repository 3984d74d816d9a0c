#include "run/target.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As the kernel's own limits. */
#define MOST_INTERPRETERS 4
#define SCRIPT_LINE_BYTES 256

static const char *privilege_obstacle(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (stat(path, &status) || (!statvfs(path, &mount) && mount.f_flag & ST_NOSUID) ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "setuid, so the loader ignores LD_PRELOAD; record a plain copy, or run as its owner";
	if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
		return "setgid, so the loader ignores LD_PRELOAD; record a plain copy, or run in its group";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "given file capabilities, so the loader ignores LD_PRELOAD; record a plain copy";
	return NULL;
}

/* The loader itself names no interpreter either, and can be run as a program. */
static bool is_static(Elf *elf, const char *path)
{
	size_t count = 0;
	GElf_Phdr segment;

	elf_getphdrnum(elf, &count);
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return false;
	return count && strncmp(basename(path), "ld-", 3) != 0 && strcmp(basename(path), "ld.so") != 0;
}

static const char *format_obstacle(int fd, const char *path)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const char *obstacle = NULL;

	if (elf && gelf_getclass(elf) == ELFCLASS32)
		obstacle = "a 32-bit program, and the library is 64-bit; 'uprofile' can sample it";
	else if (elf && elf_kind(elf) == ELF_K_ELF && is_static(elf, path))
		obstacle =
			"statically linked, so it loads no library; link it dynamically, or sample it with "
			"'uprofile'";
	elf_end(elf);
	return obstacle;
}

static const char *obstacle_within(const char *path, int depth)
{
	char line[SCRIPT_LINE_BYTES + 1] = "";
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool is_script = fd >= 0 && pread(fd, line, SCRIPT_LINE_BYTES, 0) > 2 && !strncmp(line, "#!", 2);
	const char *obstacle = fd < 0 || is_script ? NULL : format_obstacle(fd, path);

	if (fd >= 0)
		close(fd);
	if (!is_script)
		return obstacle ? obstacle : privilege_obstacle(path);
	char *interpreter = line + 2 + strspn(line + 2, " \t");

	interpreter[strcspn(interpreter, " \t\n")] = '\0';
	return depth < MOST_INTERPRETERS ? obstacle_within(interpreter, depth + 1) : NULL;
}

const char *gp_target_obstacle(const char *path)
{
	return obstacle_within(path, 0);
}
