#include "gp_program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_file(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

int gp_program_find(const char *name, char path[PATH_MAX])
{
	const char *folders = getenv("PATH");
	int err = -ENOENT;

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_file(path) : -ENAMETOOLONG;
	for (const char *at = folders ? folders : "/bin:/usr/bin"; *name; at++) {
		int length = (int)strcspn(at, ":");

		if (snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name) <
		    PATH_MAX) {
			int found = check_file(path);

			if (!found)
				return 0;
			if (found == -EACCES && !access(path, F_OK))
				err = found;
		}
		at += length;
		if (!*at)
			break;
	}
	return err;
}
