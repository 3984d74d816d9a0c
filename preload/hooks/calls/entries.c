#include "calls/entries.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "calls/decoders.h"
#include "calls/names.h"
#include "calls/object_list.h"
#include "calls/objects.h"
#include "calls/stream_roles.h"
#include "calls/work.h"
#include "core/core.h"

/* Both APIs give these numbers the same meaning. */
#define CUDA_ERROR_NO_DEVICE 100
#define CUDA_ERROR_NOT_SUPPORTED 801

extern GP_HIDDEN const char __ehdr_start[];

struct gp_entry gp_entries[GP_STUB_LIMIT];
static _Atomic uint32_t pool_stubs_taken;
struct gp_binding gp_bindings[GP_BINDING_COUNT];
static _Atomic bool has_bindings;

static size_t pool_end(void)
{
	size_t end = GP_FIRST_POOL_STUB + atomic_load(&pool_stubs_taken);

	return end < GP_FIRST_EXPORT_STUB ? end : GP_FIRST_EXPORT_STUB;
}

size_t gp_stub_at(const void *address)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)gp_stubs;
	size_t stub = offset / GP_STUB_BYTES;

	return offset % GP_STUB_BYTES == 0 && stub < GP_FIRST_EXPORT_STUB + gp_export_count ? stub : 0;
}

static int order_exports(const void *symbol, const void *export)
{
	return strcmp(symbol, gp_export_text + ((const struct gp_export *)export)->symbol);
}

bool gp_is_exported(const char *symbol)
{
	return bsearch(symbol, gp_exports, gp_export_count, sizeof(gp_exports[0]), order_exports);
}

/* looked_up is the function that cuGetProcAddress gave for symbol, or NULL if that is its exported name. */
static void describe(size_t stub, uint16_t name, const char *symbol, const void *looked_up)
{
	struct gp_entry *entry = &gp_entries[stub];
	struct gp_call_nature nature = gp_call_nature(gp_name_text(name));

	nature.traits |= gp_is_exported(symbol) ? 0 : GP_TRAIT_WIDE;
	entry->nature = nature;
	entry->decoder = looked_up ? gp_decoder_of_function(looked_up, symbol) : gp_decoder_of_symbol(symbol);
	entry->work_decoder = gp_work_decoder_of(name, symbol, looked_up);
	gp_stream_roles[stub] =
		gp_stream_role_of(gp_name_text(name), nature, looked_up ? NULL : symbol, looked_up);
	atomic_store(&entry->name, name);

	struct gp_shared_process_calls *shared = gp_calls_shared();

	if (shared)
		shared->stub_names[stub] = name;
}

void *gp_entry_wrap(void *real, const char *symbol, bool is_exact)
{
	if (!real || gp_stub_at(real))
		return real;
	uint16_t name = gp_name_of_call(symbol, gp_length_without_version(symbol));

	for (size_t stub = GP_FIRST_POOL_STUB, end = pool_end(); stub < end; stub++)
		if (atomic_load(&gp_entries[stub].real) == real && gp_entries[stub].name == name)
			return (void *)gp_stubs[stub];

	size_t stub = GP_FIRST_POOL_STUB + atomic_fetch_add(&pool_stubs_taken, 1);

	if (!name || stub >= GP_FIRST_EXPORT_STUB) {
		gp_calls_note(GP_TROUBLE_STUBS);
		return real;
	}
	describe(stub, name, symbol, is_exact ? NULL : real);
	atomic_store(&gp_entries[stub].real, real);
	return (void *)gp_stubs[stub];
}

void gp_entries_forget_bindings(void)
{
	if (!atomic_load(&has_bindings))
		return;
	for (size_t i = 0; i < gp_export_count; i++)
		if (gp_entries[GP_FIRST_EXPORT_STUB + i].real)
			atomic_store(&gp_entries[GP_FIRST_EXPORT_STUB + i].real, NULL);
	for (struct gp_binding *binding = gp_bindings; binding < gp_bindings + GP_BINDING_COUNT; binding++)
		if (binding->real)
			atomic_store(&binding->real, 0);
}

static void keep_binding(uintptr_t key, void *real)
{
	unsigned probe = 0;

	while (probe < GP_BINDING_PROBES - 1 && gp_binding_at(key, probe)->real)
		probe++;
	atomic_store(&gp_binding_at(key, probe)->check, key ^ (uintptr_t)real);
	atomic_store(&gp_binding_at(key, probe)->real, (uintptr_t)real);
}

static void *bind_export(size_t stub, const void *caller)
{
	const struct gp_export *export = &gp_exports[stub - GP_FIRST_EXPORT_STUB];
	const char *symbol = gp_export_text + export->symbol;
	int saved_errno = errno;
	uint32_t ended = gp_unloads_ended();
	/* A handler that jumped out would leave the loader's lock held. */
	uint64_t signals = gp_signals_block(~GP_SIGNAL_BIT(SIGSYS));
	struct gp_definition found = gp_objects_bind(symbol, gp_export_text + export->version, caller);

	gp_signals_restore(signals);
	if (!atomic_load(&gp_entries[stub].name))
		describe(stub, gp_name_of_call(symbol, gp_length_without_version(symbol)), symbol, NULL);
	errno = saved_errno;
	/* What is found while an object is being unloaded serves this call alone. */
	if (!found.address || gp_unloads_begun() != ended)
		return found.address;
	atomic_store(&has_bindings, true);
	if (found.for_every_caller)
		atomic_store(&gp_entries[stub].real, found.address);
	else
		keep_binding(gp_binding_key(stub, caller), found.address);
	if (gp_unloads_begun() != ended)
		gp_entries_forget_bindings();
	return found.address;
}

void *gp_entry_bind(size_t stub, const void *caller)
{
	void *real = gp_entry_function(stub, caller);

	return real || stub < GP_FIRST_EXPORT_STUB ? real : bind_export(stub, caller);
}

uint64_t gp_absent_call_result(void)
{
	return gp_objects_bind("cuInit", "", NULL).address ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_NO_DEVICE;
}

void gp_entries_publish(struct gp_shared_process_calls *shared)
{
	shared->stubs_address = (uintptr_t)gp_stubs - (uintptr_t)__ehdr_start;
	/* A program that has not touched CUDA need not page the entries in. */
	if (!*gp_name_text(1))
		return;
	for (size_t stub = 0; stub < GP_FIRST_EXPORT_STUB + gp_export_count; stub++)
		if (gp_entries[stub].name)
			shared->stub_names[stub] = gp_entries[stub].name;
}
