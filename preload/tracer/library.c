#include "library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

/* The records' layouts were read in the headers of CUDA 11.8 to 13. */
#define OLDEST_API_VERSION 18
#define FIRST_UNKNOWN_API_VERSION 140000

struct gp_cupti gp_cupti;

struct loaded {
	char cupti[PATH_MAX];
	char runtime_folder[PATH_MAX];
};

static int find_loaded(struct dl_phdr_info *object, size_t size_bytes, void *context)
{
	struct loaded *loaded = context;
	const char *name = basename(object->dlpi_name);

	(void)size_bytes;
	if (strstr(name, "libcupti") == name)
		snprintf(loaded->cupti, PATH_MAX, "%s", object->dlpi_name);
	if (strstr(name, "libcudart") == name)
		snprintf(loaded->runtime_folder, PATH_MAX, "%.*s", (int)(name - object->dlpi_name),
			 object->dlpi_name);
	return 0;
}

/* A CUPTI of a later major release than the driver does not work with it. */
static void *open_in(const char *root, const char *folder, int driver_version)
{
	static const char *const releases[] = { "13", "12", "11.8" };
	void *library = NULL;

	for (size_t i = 0; root && !library && i < sizeof(releases) / sizeof(*releases); i++) {
		char path[2 * PATH_MAX];

		snprintf(path, sizeof(path), "%s%slibcupti.so.%s", root, folder, releases[i]);
		if (strtol(releases[i], NULL, 10) * 1000 <= driver_version)
			library = dlopen(path, RTLD_NOW);
	}
	return library;
}

/* Those that belong with the program's runtime come first. */
static void *search(const char *runtime_folder, int driver_version)
{
	const char *beside = *runtime_folder ? runtime_folder : NULL, *home = getenv("CUDA_HOME");
	const char *const places[][2] = {
		{ beside, "" },
		{ beside, "../../cuda_cupti/lib/" }, /* pip's packages of CUDA 12 */
		{ "", "" },
		{ home, "/lib64/" },
		{ home, "/extras/CUPTI/lib64/" },
		{ "/usr/local/cuda", "/lib64/" },
		{ "/usr/local/cuda", "/extras/CUPTI/lib64/" },
	};
	void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), *library = NULL;

	/* CUPTI needs the driver's private tables. Without them, any call into 13.2 overflows the stack. */
	if (!driver || !dlsym(driver, "cuGetExportTable"))
		return NULL;
	for (size_t i = 0; !library && i < sizeof(places) / sizeof(*places); i++)
		library = open_in(places[i][0], places[i][1], driver_version);
	return library;
}

static void *open_library(int driver_version, char text[GP_PROBLEM_BYTES])
{
	const char *chosen = getenv("GPUPROF_CUPTI");
	struct loaded loaded = { "", "" };

	/* A process can have only one. */
	dl_iterate_phdr(find_loaded, &loaded);
	chosen = *loaded.cupti ? loaded.cupti : chosen && *chosen ? chosen : NULL;

	void *library = chosen ? dlopen(chosen, RTLD_NOW) : search(loaded.runtime_folder, driver_version);

	if (!library)
		snprintf(text, GP_PROBLEM_BYTES, "%.200s; name a libcupti.so in GPUPROF_CUPTI",
			 chosen ? dlerror() : "no CUPTI that suits the driver was found");
	return library;
}

bool gp_cupti_load(int driver_version, char text[GP_PROBLEM_BYTES])
{
	void *library = open_library(driver_version, text);
	struct link_map *object;
	bool is_whole = true;
	uint32_t version = 0;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &object))
		return false;
#define FIND(name) is_whole &= (gp_cupti.name = dlsym(library, "cupti" #name)) != NULL;
	GP_CUPTI_FUNCTIONS(FIND)
	if (gp_cupti.GetVersion)
		gp_cupti.GetVersion(&version);

	const char *flaw = !version				  ? "is not CUPTI; correct GPUPROF_CUPTI"
			   : version >= FIRST_UNKNOWN_API_VERSION ? "is too new; use a newer gpuprof"
			   : version < OLDEST_API_VERSION || !is_whole
				   ? "is too old; it takes that of CUDA 11.8 or later"
				   : NULL;

	snprintf(text, GP_PROBLEM_BYTES, "%.200s (API version %u)%s%s", object->l_name, version,
		 flaw ? " " : "", flaw ?: "");
	return !flaw;
}

bool gp_cupti_holds(const void *function)
{
	Dl_info theirs, ours;

	return dladdr(function, &theirs) && dladdr((void *)gp_cupti.GetVersion, &ours) &&
	       theirs.dli_fbase == ours.dli_fbase;
}

const char *gp_cupti_result_text(CUptiResult result)
{
	const char *text = NULL;

	gp_cupti.GetResultString(result, &text);
	return text ?: "an unknown error";
}
