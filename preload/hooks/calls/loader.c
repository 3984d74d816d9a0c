/* The wrappers of the loader's functions. Those whose meaning depends on their caller are routed. */
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "calls/deep_binding.h"
#include "calls/entries.h"
#include "calls/gpu.h"
#include "calls/object_list.h"
#include "calls/objects.h"
#include "core/core.h"

typedef void *dlsym_function(void *handle, const char *symbol);

/* The plain name may be bound to another preload's. */
extern GP_HIDDEN dlsym_function gp_own_dlsym;

struct gp_route gp_dlsym_route(void *handle, const char *symbol, const void *unused, const void *caller);
struct gp_route gp_dlvsym_route(void *handle, const char *symbol, const char *version, const void *caller);
struct gp_route gp_dlopen_route(const char *file, int flags);
struct gp_route gp_dlmopen_route(Lmid_t space, const char *file, int flags);

/* Calls nothing, since sanitizers look their own strncmp up through here. */
static bool looks_like_cuda(const char *symbol)
{
	if (!symbol || symbol[0] != 'c' || symbol[1] != 'u')
		return false;
	char first = symbol[symbol[2] == 'd' && symbol[3] == 'a' ? 4 : 2];

	return first >= 'A' && first <= 'Z';
}

static bool looks_like_cupti(const char *symbol)
{
	return symbol && symbol[0] == 'c' && symbol[1] == 'u' && symbol[2] == 'p' && symbol[3] == 't';
}

/* Other libraries have names such as cuFileRead, and loaders keep pointers in variables called cuInit. */
static void *wrap_if_cuda(void *address, const char *symbol)
{
	int saved_errno = errno;
	const ElfW(Sym) *definition = NULL;
	Dl_info place;

	if (address && dladdr1(address, &place, (void **)&definition, RTLD_DL_SYMENT) &&
	    (!definition || ELF64_ST_TYPE(definition->st_info) != STT_OBJECT) &&
	    (gp_is_exported(symbol) || !strncmp(basename(place.dli_fname), "libcuda", strlen("libcuda"))))
		address = gp_entry_wrap(address, symbol, true);
	errno = saved_errno;
	return address;
}

/* The real dlsym takes the meaning of RTLD_DEFAULT and RTLD_NEXT from its return address. This gives the
 * same answer from here, or NULL where it cannot, and then the real one has the last word. */
static void *find_for_caller(dlsym_function *next, void *handle, const char *symbol, const void *caller)
{
	if (handle == RTLD_NEXT && !gp_objects_lead_here(caller, symbol))
		return NULL;
	void *address = next(handle, symbol);

	if (!address && handle == RTLD_DEFAULT && (address = gp_objects_find_below(caller, symbol)))
		(void)dlerror();
	return address;
}

struct gp_route gp_dlsym_route(void *handle, const char *symbol, const void *unused, const void *caller)
{
	GP_NEXT(dlsym);

	(void)unused;
	gp_deep_binding_settle();
	if (looks_like_cupti(symbol))
		gp_gpu_note_lookup(symbol, next, handle);
	if (!looks_like_cuda(symbol) || gp_gpu_is_starting)
		return (struct gp_route){ .jump_to = next };
	bool is_relative = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
	void *address = is_relative ? find_for_caller(next, handle, symbol, caller) : next(handle, symbol);

	if (address || !is_relative)
		return (struct gp_route){ .answer = wrap_if_cuda(address, symbol) };
	/* Before glibc 2.36, RTLD_NEXT finds hidden versions, and so would find our own export. */
	bool would_find_ours = handle == RTLD_NEXT && strverscmp(gnu_get_libc_version(), "2.36") < 0 &&
			       gp_objects_lead_here(caller, symbol);

	return (struct gp_route){ .jump_to = would_find_ours ? NULL : next };
}

static bool is_dlsym(const volatile char *symbol)
{
	for (const char *wanted = "dlsym"; symbol && *symbol == *wanted; symbol++, wanted++)
		if (!*wanted)
			return true;
	return false;
}

/* A preload ahead of this one asks for dlsym by version, since it cannot use dlsym for that. Ours has no
 * version, so the loader would pass it over, and no lookup of the driver's functions would be seen. */
struct gp_route gp_dlvsym_route(void *handle, const char *symbol, const char *version, const void *caller)
{
	GP_NEXT(dlvsym);

	if (handle == RTLD_NEXT && is_dlsym(symbol) && gp_objects_lead_here(caller, symbol))
		return (struct gp_route){ .answer = next(handle, symbol, version) ? gp_own_dlsym : NULL };
	if (!looks_like_cuda(symbol))
		return (struct gp_route){ .jump_to = next };
	if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
		return (struct gp_route){ .answer = wrap_if_cuda(next(handle, symbol, version), symbol) };
	/* A probe for a runtime that is absent must not find our export. */
	if (!gp_objects_bind(symbol, version, caller).address && gp_is_exported(symbol))
		return (struct gp_route){ .answer = next(RTLD_NEXT, symbol, version) };
	return (struct gp_route){ .jump_to = next };
}

static void before_load(Lmid_t space, const char *file, int flags)
{
	int saved_errno = errno;

	gp_deep_binding_settle();
	/* Another namespace has its own libc and its own driver, and no preload. */
	if (file && !(flags & RTLD_NOLOAD) && space != LM_ID_BASE)
		gp_calls_note_bypass();
	else if (file && flags & RTLD_DEEPBIND)
		gp_deep_binding_expect(file);
	errno = saved_errno;
}

struct gp_route gp_dlopen_route(const char *file, int flags)
{
	GP_NEXT(dlopen);

	before_load(LM_ID_BASE, file, flags);
	return (struct gp_route){ .jump_to = next };
}

struct gp_route gp_dlmopen_route(Lmid_t space, const char *file, int flags)
{
	GP_NEXT(dlmopen);

	before_load(space, file, flags);
	return (struct gp_route){ .jump_to = next };
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

GP_EXPORT int dlclose(void *handle)
{
	GP_NEXT(dlclose);

	gp_deep_binding_settle();
	gp_unload_begin();
	gp_entries_forget_bindings();

	int result = next(handle);

	gp_unload_end();
	return result;
}

/* Programs find the folder of a CUDA library from the address of one of its functions. */
GP_EXPORT int dladdr(const void *address, Dl_info *info)
{
	GP_NEXT(dladdr);
	size_t stub = gp_stub_at(address);
	const void *real = stub ? gp_entry_bind(stub, __builtin_return_address(0)) : NULL;

	return next(real ? real : address, info);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
