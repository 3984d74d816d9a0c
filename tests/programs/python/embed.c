/* embed LIBPYTHON ARGUMENT...: loads an interpreter late, as a program with plug-ins does, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*run)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "Py_BytesMain") : NULL;

	if (!run) {
		fprintf(stderr, "embed: %s\n", dlerror());
		return 1;
	}
	argv[1] = argv[0];
	return run(argc - 1, argv + 1);
}
