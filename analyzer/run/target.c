#include "run/target.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/executable.h"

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

static const char *format_obstacle(const char *path)
{
	/* The loader itself names no interpreter either, and can be run as a program. */
	bool is_loader = !strncmp(basename(path), "ld-", 3) || !strcmp(basename(path), "ld.so");
	struct gp_executable executable;

	if (!gp_executable_describe(path, &executable))
		return NULL;
	if (executable.is_32_bit)
		return "a 32-bit program, and the library is 64-bit; 'uprofile' can sample it";
	if (executable.is_static && executable.code_end && !is_loader)
		return "statically linked, so it loads no library; link it dynamically, or sample it with 'uprofile'";
	return NULL;
}

static const char *obstacle_within(const char *path, int depth)
{
	char line[SCRIPT_LINE_BYTES + 1] = "";
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool is_script = fd >= 0 && pread(fd, line, SCRIPT_LINE_BYTES, 0) > 2 && !strncmp(line, "#!", 2);
	const char *obstacle = format_obstacle(path);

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
