#include "calls/deep_binding.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "calls/entries.h"
#include "calls/names.h"
#include "calls/object_list.h"
#include "calls/objects.h"
#include "core/core.h"

/* dlopen is not called from here, since its search path depends on its caller. So its result is not seen. */
static __thread struct {
	const struct link_map *earlier_last; /* NULL while no load is expected */
	uint32_t name_hash;
} expected;

struct rebinding {
	const struct link_map *root;
	const struct link_map *object; /* the root, or one that came with it */
	const struct dl_phdr_info *segments;
};

void gp_calls_note_bypass(void)
{
	gp_host_thread();
	gp_calls_note(GP_TROUBLE_BYPASSED);
}

static uint32_t hash_of(const char *path)
{
	return gp_name_hash(basename(path), strlen(basename(path)));
}

static void remember_last(void *unused)
{
	(void)unused;
	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
		expected.earlier_last = object;
}

void gp_deep_binding_expect(const char *file)
{
	expected.name_hash = hash_of(file);
	gp_object_list_read(remember_last, NULL);
}

static void find_root(void *result)
{
	const struct link_map **root = result;

	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
		if (object == expected.earlier_last)
			*root = NULL;
		else if (hash_of(object->l_name) == expected.name_hash)
			*root = object;
}

/* The object that the expected load has added, or NULL. */
static const struct link_map *take_root(void)
{
	const struct link_map *root = NULL;

	if (expected.earlier_last)
		gp_object_list_read(find_root, (void *)&root);
	expected.earlier_last = NULL;
	return root;
}

void gp_deep_binding_settle(void)
{
	if (take_root())
		gp_calls_note_bypass();
}

static const ElfW(Phdr) * segment_at(const struct dl_phdr_info *info, ElfW(Word) type, uintptr_t offset)
{
	for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
	     segment++)
		if (segment->p_type == type && offset - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

static bool write_slot(const struct dl_phdr_info *info, uintptr_t offset, void *value)
{
	const ElfW(Phdr) *load = segment_at(info, PT_LOAD, offset),
			 *relro = segment_at(info, PT_GNU_RELRO, offset);
	uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (info->dlpi_addr + offset) & -page_bytes;
	/* The loader leaves a last, partial page writable. */
	bool is_sealed = relro && (offset | (page_bytes - 1)) < relro->p_vaddr + relro->p_memsz;

	if (!load || !(load->p_flags & PF_W) || offset % sizeof(value) ||
	    (is_sealed && syscall(SYS_mprotect, page, page_bytes, PROT_READ | PROT_WRITE)))
		return false;
	*(void **)(info->dlpi_addr + offset) = value;
	if (is_sealed)
		syscall(SYS_mprotect, page, page_bytes, PROT_READ);
	return true;
}

/* Returns false if calls may pass this library by through the reference. */
static bool rebind(const struct rebinding *rebinding, const ElfW(Rela) * relocation)
{
	const struct link_map *object = rebinding->object;
	size_t index = ELF64_R_SYM(relocation->r_info);
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)gp_object_table(object, DT_SYMTAB) + index;
	const char *name = gp_object_table(object, DT_STRTAB) + symbol->st_name;

	if (!index || symbol->st_shndx != SHN_UNDEF || relocation->r_addend)
		return true;

	bool is_cuda = gp_is_exported(name);
	void *wrapper = is_cuda ? NULL : gp_host_find(gp_own_object(), name);
	void *real = is_cuda || wrapper
			     ? gp_objects_find_deep(rebinding->root, name,
						    is_cuda ? gp_object_needed_version(object, index) : "")
			     : NULL;

	if (!real)
		return true;
	/* Our wrapper would lead to another preload's, which this code has asked to be spared. */
	if (wrapper && real != gp_host_next(name))
		return strcmp(name, "dlsym") != 0;
	return write_slot(rebinding->segments, relocation->r_offset,
			  wrapper ?: gp_entry_wrap(real, name, true));
}

static void rebind_table(const struct rebinding *rebinding, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag)
{
	const ElfW(Rela) *table = (const void *)gp_object_table(rebinding->object, table_tag);
	size_t count = gp_object_value(rebinding->object, size_tag) / sizeof(*table);

	for (size_t i = 0; table && i < count; i++)
		if (!rebind(rebinding, &table[i]))
			gp_calls_note_bypass();
}

static int find_segments(struct dl_phdr_info *info, size_t size_bytes, void *context)
{
	struct dl_phdr_info *wanted = context;

	(void)size_bytes;
	if (info->dlpi_name != wanted->dlpi_name)
		return 0;
	wanted->dlpi_phdr = info->dlpi_phdr;
	wanted->dlpi_phnum = info->dlpi_phnum;
	return 1;
}

GP_EXPORT void __gmon_start__(void);

/* Every object's _init calls this, if it is defined. The loader has then relocated all that came with the
 * root, which ends its list, and still holds its lock. */
void __gmon_start__(void)
{
	int saved_errno = errno;
	const struct link_map *root = take_root();

	for (const struct link_map *object = root; object; object = object->l_next) {
		struct dl_phdr_info segments = { .dlpi_addr = object->l_addr, .dlpi_name = object->l_name };
		struct rebinding rebinding = { root, object, &segments };

		dl_iterate_phdr(find_segments, &segments);
		rebind_table(&rebinding, DT_RELA, DT_RELASZ);
		rebind_table(&rebinding, DT_JMPREL, DT_PLTRELSZ);
	}
	errno = saved_errno;
}
