#include "unwind/kernel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "gp_clock.h"
#include "unwind/kallsyms.h"

#define MODULE_CHECK_NS (100 * GP_MS)
#define CACHE_BITS 12

struct known_function {
	uint64_t key; /* address */
	gp_id id;
	char *name;
};

struct cached_site {
	uint64_t address;
	struct gp_kernel_site site;
};

struct gp_kernel {
	const struct gp_stack_sink *sink;
	struct gp_kallsyms kallsyms;
	bool has_read;
	bool is_reading;
	pthread_t reader;
	struct gp_kallsyms fresh; /* the reader's, until it has been joined */
	atomic_bool reader_is_done;
	uint64_t modules_hash;
	uint64_t modules_checked_ns;
	GP_TABLE(struct known_function) functions;
	GP_VEC(char *) names;
	struct cached_site cache[1U << CACHE_BITS];
};

struct gp_kernel *gp_kernel_open(const struct gp_stack_sink *sink)
{
	struct gp_kernel *kernel = calloc(1, sizeof(*kernel));

	if (kernel)
		kernel->sink = sink;
	return kernel;
}

static void *read_symbols(void *argument)
{
	struct gp_kernel *kernel = argument;

	gp_kallsyms_of_this_kernel(&kernel->fresh, kernel->modules_hash);
	/* Only a hint: pthread_join orders the rest. */
	atomic_store_explicit(&kernel->reader_is_done, true, memory_order_relaxed);
	return NULL;
}

static void adopt_symbols(struct gp_kernel *kernel)
{
	gp_kallsyms_free(&kernel->kallsyms);
	kernel->kallsyms = kernel->fresh;
	kernel->fresh = (struct gp_kallsyms){ 0 };
	gp_table_free(&kernel->functions);
	if (kernel->has_read)
		memset(kernel->cache, 0, sizeof(kernel->cache));
	kernel->has_read = true;
	kernel->is_reading = false;
}

static void start_reading(struct gp_kernel *kernel)
{
	sigset_t all, before;

	atomic_store(&kernel->reader_is_done, false);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	kernel->is_reading = !pthread_create(&kernel->reader, NULL, read_symbols, kernel);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!kernel->is_reading) {
		read_symbols(kernel);
		adopt_symbols(kernel);
	}
}

static void finish_reading(struct gp_kernel *kernel, bool wait)
{
	if (kernel->is_reading &&
	    (wait || atomic_load_explicit(&kernel->reader_is_done, memory_order_relaxed))) {
		pthread_join(kernel->reader, NULL);
		adopt_symbols(kernel);
	}
}

/* Each line has a name first and an address last but for taint flags; the counts between them vary. */
static bool modules_have_changed(struct gp_kernel *kernel)
{
	uint64_t now_ns = gp_now_ns(), hash = 0;
	char line[1024];

	if (kernel->has_read && now_ns - kernel->modules_checked_ns < MODULE_CHECK_NS)
		return false;
	kernel->modules_checked_ns = now_ns;

	FILE *modules = fopen("/proc/modules", "re");

	if (!modules)
		return false;
	while (fgets(line, sizeof(line), modules)) {
		const char *address = strstr(line, " 0x");

		hash += gp_hash(line, strcspn(line, " ")) ^ (address ? gp_hash(address, strlen(address)) : 0);
	}
	fclose(modules);

	bool changed = hash != kernel->modules_hash;

	kernel->modules_hash = hash;
	return changed;
}

static bool knows_all(struct gp_kernel *kernel, const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; kernel->has_read && i < count; i++)
		if (!gp_kernel_site(kernel, addresses[i] - (i > 0)).name)
			return false;
	return kernel->has_read;
}

bool gp_kernel_is_ready(struct gp_kernel *kernel, const uint64_t *addresses, size_t count, bool wait)
{
	finish_reading(kernel, false);
	if (!count || knows_all(kernel, addresses, count))
		return true;
	if (!kernel->is_reading && (modules_have_changed(kernel) || !kernel->has_read))
		start_reading(kernel);
	finish_reading(kernel, wait);
	return !kernel->is_reading;
}

static struct gp_kernel_site look_up(struct gp_kernel *kernel, uint64_t address)
{
	const struct gp_kernel_symbol *symbol = gp_kallsyms_find(&kernel->kallsyms, address);
	struct known_function *known = symbol ? gp_table_get(&kernel->functions, &symbol->address) : NULL;

	if (known && known->name)
		return (struct gp_kernel_site){ known->name, known->id, (uint32_t)(address - known->key) };

	const char *names = kernel->kallsyms.names.items;
	const char *path = known && symbol->module_at ? names + symbol->module_at : "[kernel]";
	gp_id module = kernel->sink->module(kernel->sink->context, path, NULL, GP_MODULE_KERNEL);
	char **name = known ? gp_vec_push(&kernel->names) : NULL;

	if (!name || !(*name = strdup(names + symbol->name_at)))
		return (struct gp_kernel_site){ .function = kernel->sink->function(kernel->sink->context,
										   "[unknown]", module, 0,
										   GP_FUNCTION_LABEL) };
	known->name = *name;
	known->id = kernel->sink->function(kernel->sink->context, *name, module, 0, 0);
	return (struct gp_kernel_site){ known->name, known->id, (uint32_t)(address - known->key) };
}

struct gp_kernel_site gp_kernel_site(struct gp_kernel *kernel, uint64_t address)
{
	struct cached_site *slot = &kernel->cache[address * 0x9e3779b97f4a7c15U >> (64 - CACHE_BITS)];

	if (slot->address != address || !slot->site.function)
		*slot = (struct cached_site){ address, look_up(kernel, address) };
	return slot->site;
}

void gp_kernel_close(struct gp_kernel *kernel)
{
	if (!kernel)
		return;
	finish_reading(kernel, true);
	gp_kallsyms_free(&kernel->kallsyms);
	gp_table_free(&kernel->functions);
	gp_each(name, &kernel->names)
		free(*name);
	gp_vec_free(&kernel->names);
	free(kernel);
}
