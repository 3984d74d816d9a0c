#include "run/installation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "gp_session.h"

int gp_installation_find(const char *relative, char path[PATH_MAX])
{
	char wanted[PATH_MAX + 64] = "";
	char *slash = readlink("/proc/self/exe", wanted, PATH_MAX - 1) > 0 ? strrchr(wanted, '/') : NULL;

	if (!slash)
		return gp_fail("cannot find gpuprof's own folder; mount /proc");
	strcpy(slash + 1, relative);
	if (!realpath(wanted, path))
		return gp_fail("cannot find %s: %s; build or install gpuprof again", wanted, strerror(errno));
	return 0;
}

int gp_installation_find_library(char path[PATH_MAX])
{
	return gp_installation_find("../lib/" GP_LIBRARY_NAME, path);
}

int gp_installation_find_collector(char path[PATH_MAX])
{
	return gp_installation_find(GP_COLLECTOR_PATH, path);
}

void gp_become_collector(char **arguments)
{
	static char path[PATH_MAX];

	if (gp_installation_find_collector(path))
		return;
	arguments[0] = path;
	fflush(NULL);
	execv(path, arguments);
	gp_say("cannot run %s: %s; build or install gpuprof again", path, strerror(errno));
}
