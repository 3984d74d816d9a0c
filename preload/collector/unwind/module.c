#include "unwind/module.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "unwind/locate.h"
#include "unwind/processor.h"

#define ANONYMOUS_PATH "[jit]"
#define DELETED_SUFFIX " (deleted)"
#define LARGE_FILE_BYTES (1 << 20)
#define LOOKUPS_PER_RELEASE 16
#define LOOKUPS_PER_FULL_RELEASE 256
#define LOADER_ENTRY_BYTES 128

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Every 64-bit process has the same vDSO, and its section headers come last. */
static struct gp_image own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return (struct gp_image){ 0 };
	return (struct gp_image){ (const uint8_t *)header,
				  header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) };
}

static void free_module(struct gp_module *module)
{
	gp_module_close_sources(module);
	gp_table_free(&module->functions);
	gp_symbols_close(&module->symbols);
	gp_cfi_close(module->cfi);
	gp_binary_close(&module->binary);
	gp_image_close(&module->debug_image);
	gp_image_close(&module->image);
	free(module->path);
	free(module);
}

static struct gp_module *add_module(struct gp_modules *modules, const char *path)
{
	struct gp_module *module = calloc(1, sizeof(*module));
	char *copy = strdup(path);
	struct gp_module **slot = module && copy ? gp_vec_push(&modules->all) : NULL;

	if (!slot) {
		free(copy);
		free(module);
		return NULL;
	}

	size_t length = strlen(copy), suffix = strlen(DELETED_SUFFIX);

	if (length > suffix && !strcmp(copy + length - suffix, DELETED_SUFFIX))
		copy[length - suffix] = '\0';
	module->path = copy;
	module->users = 1;
	module->is_hooks = !strncmp(basename(copy), "libgpuprof.so", strlen("libgpuprof.so"));
	module->is_loader = !strncmp(basename(copy), "ld-", strlen("ld-"));
	module->is_anonymous = !strcmp(copy, ANONYMOUS_PATH);
	return *slot = module;
}

static struct gp_module *get_fileless(struct gp_modules *modules, const char *path)
{
	gp_each(known, &modules->all) {
		if (!(*known)->identity.st_ino && !strcmp((*known)->path, path)) {
			(*known)->users++;
			return *known;
		}
	}
	return add_module(modules, path);
}

static bool is_executable_of(pid_t tid, const struct stat *file)
{
	char path[32];
	struct stat executable;

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return !stat(path, &executable) && is_same_file(file, &executable);
}

struct gp_module *gp_module_get(struct gp_modules *modules, pid_t tid, const struct gp_mapping *mapping,
				uint64_t base)
{
	char path[PATH_MAX];
	struct stat status;

	if (!strcmp(mapping->path, GP_VDSO_PATH))
		return get_fileless(modules, GP_VDSO_PATH);
	/* perf writes "//anon". */
	if (mapping->path[0] != '/' || mapping->path[1] == '/')
		return get_fileless(modules, ANONYMOUS_PATH);

	bool found = gp_locate_file(tid, mapping, base, path, &status);

	for (size_t i = 0; found && i < modules->all.count; i++) {
		if (is_same_file(&modules->all.items[i]->identity, &status)) {
			modules->all.items[i]->users++;
			return modules->all.items[i];
		}
	}

	struct gp_module *module = add_module(modules, mapping->path);

	if (module && found && gp_image_open(&module->image, path)) {
		module->identity = status;
		module->is_main = is_executable_of(tid, &status);
	} else if (module) {
		gp_image_from_process(&module->image, tid, gp_locate_base(tid, mapping, base));
	}
	return module;
}

void gp_modules_sweep(struct gp_modules *modules)
{
	for (size_t i = modules->all.count; i--;) {
		struct gp_module *module = modules->all.items[i];

		if (module->was_idle && !module->users) {
			modules->all.items[i] = modules->all.items[--modules->all.count];
			free_module(module);
		} else {
			module->was_idle = !module->users;
		}
	}
}

void gp_modules_close(struct gp_modules *modules)
{
	gp_each(module, &modules->all)
		free_module(*module);
	gp_vec_free(&modules->all);
	gp_vec_free(&modules->source_ids);
}

uint64_t gp_module_address(struct gp_module *module, uint64_t file_offset)
{
	if (!module->is_read) {
		struct gp_image image = strcmp(module->path, GP_VDSO_PATH) ? module->image : own_vdso();

		module->is_read = true;
		gp_binary_open(&module->binary, &image);
		module->cfi = gp_cfi_open(&module->binary);
	}
	return gp_binary_address(&module->binary, file_offset);
}

static struct gp_rule rule_from_prologue(const struct gp_binary *binary, uint64_t start, uint64_t address)
{
	struct gp_image code = gp_binary_from(binary, start);
	uint64_t run_bytes =
		address - start < GP_INFERRED_CODE_BYTES ? address - start : GP_INFERRED_CODE_BYTES;

	if (code.size_bytes > run_bytes)
		code.size_bytes = run_bytes;
	return gp_processor_prologue_rule(code);
}

/* libdw may have written to a file whose debug information it reads. */
static void release_pages(struct gp_module *module)
{
	if (module->lookups && module->identity.st_size && !module->sources.info)
		madvise((void *)module->image.bytes, module->image.size_bytes, MADV_DONTNEED);
	module->lookups = 0;
}

/* A lookup maps a few pages all over a file, and their neighbours, which the next is unlikely to need. */
static void count_lookup(struct gp_modules *modules, struct gp_module *module)
{
	if (++module->lookups >= LOOKUPS_PER_RELEASE && module->identity.st_size > LARGE_FILE_BYTES)
		release_pages(module);
	if (++modules->lookups % LOOKUPS_PER_FULL_RELEASE == 0)
		gp_each(each, &modules->all)
			release_pages(*each);
}

struct gp_code_site gp_module_site(struct gp_modules *modules, struct gp_module *module, uint64_t address,
				   bool after_call, const struct gp_hook_names *hooks)
{
	uint64_t instruction = address - after_call;
	struct gp_cfi_answer frame = gp_cfi_find(module->cfi, instruction);

	if (frame.rule.kind == GP_RULE_NONE && after_call) {
		struct gp_cfi_answer next = gp_cfi_find(module->cfi, address);

		/* Nothing called from here: makecontext planted a function's start below a coroutine. */
		if (next.rule.kind != GP_RULE_NONE && next.start == address) {
			frame = (struct gp_cfi_answer){ .rule.kind = GP_RULE_OUTERMOST, .start = address };
			instruction = address;
		}
	}
	if (gp_processor_is_signal_return(gp_binary_from(&module->binary, address)))
		frame = (struct gp_cfi_answer){ { GP_RULE_SIGNAL, .expression = GP_KERNEL_SIGNAL_FRAME },
						address };
	/* A signal's trampoline is returned to as well, and its table starts one byte early. */
	if (frame.rule.kind == GP_RULE_SIGNAL)
		instruction = address;
	/* The loader's entry, under which libraries' constructors run, has no table. */
	if (frame.rule.kind == GP_RULE_NONE && module->is_loader &&
	    instruction - module->binary.entry < LOADER_ENTRY_BYTES)
		frame = (struct gp_cfi_answer){ .rule.kind = GP_RULE_OUTERMOST,
						.start = module->binary.entry };

	struct gp_code_site site = { .rule = frame.rule, .is_jit = !module->cfi, .module = module };

	bool has_start = gp_module_name(modules->sink, &site, instruction, &frame, hooks);

	if (site.rule.kind == GP_RULE_NONE)
		site.rule = gp_processor_epilogue_rule(gp_binary_from(&module->binary, address));
	if (site.rule.kind == GP_RULE_NONE && has_start)
		site.rule = rule_from_prologue(&module->binary, instruction - site.offset, address);
	count_lookup(modules, module);
	return site;
}
