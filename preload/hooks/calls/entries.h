/* What each stub stands for. Everything here preserves errno, and is safe on any thread. */
#ifndef GP_HOST_ENTRIES_H
#define GP_HOST_ENTRIES_H
#include "calls/classes.h"
#include "calls/stubs.h"
#include "core/host.h"

struct gp_entry {
	_Atomic(void *)
		real; /* NULL for an export whose function depends on the caller, or is not yet known */
	_Atomic uint16_t name;
	_Atomic uint16_t answer; /* its latest result that was no failure, since a loop may poll for it */
	struct gp_call_nature nature;
	uint8_t decoder;      /* see decoders.h; 0 for none */
	uint8_t work_decoder; /* see work.h; likewise */
};

extern GP_HIDDEN struct gp_entry gp_entries[GP_STUB_LIMIT];

#define GP_BINDING_COUNT 8192U
#define GP_BINDING_PROBES 8U

/* An export's function for one call site, where a privately loaded library has it. check is the site's key
 * xor real, so a torn pair matches nothing. */
struct gp_binding {
	_Atomic uintptr_t check;
	_Atomic uintptr_t real;
};

extern GP_HIDDEN struct gp_binding gp_bindings[GP_BINDING_COUNT];

static inline uintptr_t gp_binding_key(size_t stub, const void *caller)
{
	return (uintptr_t)caller * GP_STUB_LIMIT + stub;
}

static inline struct gp_binding *gp_binding_at(uintptr_t key, unsigned probe)
{
	return &gp_bindings[((key * UINT64_C(0x9e3779b97f4a7c15) >> 40) + probe) % GP_BINDING_COUNT];
}

/* The function behind a stub, if it has been found before. */
__attribute__((always_inline)) static inline void *gp_entry_function(size_t stub, const void *caller)
{
	void *direct = atomic_load(&gp_entries[stub].real);

	if (__builtin_expect(direct != NULL, 1))
		return direct;
	uintptr_t key = gp_binding_key(stub, caller);

	for (unsigned probe = 0; probe < GP_BINDING_PROBES; probe++) {
		uintptr_t real = atomic_load(&gp_binding_at(key, probe)->real);

		if ((atomic_load(&gp_binding_at(key, probe)->check) ^ real) == key)
			return (void *)real;
	}
	return NULL;
}

/* The function behind a stub, whose entry is then filled in. NULL if no library has it. */
void *gp_entry_bind(size_t stub, const void *caller);

/* What a stub with no function behind it returns, as one reached through a weak reference may be. */
uint64_t gp_absent_call_result(void);

/* A stub that calls real, or real itself if there is none left. symbol is its exported name if is_exact is
 * set, and otherwise the name that cuGetProcAddress was given. */
void *gp_entry_wrap(void *real, const char *symbol, bool is_exact);

bool gp_is_exported(const char *symbol);

/* The number of the stub that begins at address, or 0. */
size_t gp_stub_at(const void *address);

/* Before dlclose, after which an export's function may be gone. */
void gp_entries_forget_bindings(void);

/* Copies the stubs' names to new shared memory. */
void gp_entries_publish(struct gp_shared_process_calls *shared);

#endif
