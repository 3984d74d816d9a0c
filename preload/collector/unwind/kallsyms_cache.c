/* The kernel takes some 60 ms of CPU time to print its symbols, which is more than all the rest of a short
 * recording. So each user keeps a copy until the kernel or its modules change. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwind/kallsyms.h"

#define CACHE_VERSION 1
#define PATH_BYTES 64

struct cache_header {
	uint64_t key;
	uint32_t symbol_count;
	uint32_t name_bytes;
};

static uint64_t hash_first_line(const char *path)
{
	char line[256] = "";
	FILE *file = fopen(path, "re");
	uint64_t hash = file && fgets(line, sizeof(line), file) ? gp_hash(line, strlen(line)) : 0;

	if (file)
		fclose(file);
	return hash;
}

static bool is_sound(const struct gp_kallsyms *kallsyms)
{
	gp_each(symbol, &kallsyms->symbols)
		if (symbol->name_at >= kallsyms->names.count || symbol->module_at >= kallsyms->names.count)
			return false;
	return !kallsyms->names.items[kallsyms->names.count - 1];
}

static bool read_whole(int fd, void *to, size_t size_bytes)
{
	return to && read(fd, to, size_bytes) == (ssize_t)size_bytes;
}

static bool load(struct gp_kallsyms *kallsyms, const char *path, uint64_t key)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct cache_header header;
	struct stat status;

	if (fd < 0)
		return false;

	bool is_current = !fstat(fd, &status) && status.st_uid == geteuid() &&
			  status.st_mode == (S_IFREG | 0600) && read_whole(fd, &header, sizeof(header)) &&
			  header.key == key && header.name_bytes;
	size_t symbol_bytes = is_current ? header.symbol_count * sizeof(struct gp_kernel_symbol) : 0;
	bool is_loaded =
		is_current && (size_t)status.st_size == sizeof(header) + symbol_bytes + header.name_bytes &&
		read_whole(fd, gp_vec_extend(&kallsyms->symbols, header.symbol_count), symbol_bytes) &&
		read_whole(fd, gp_vec_extend(&kallsyms->names, header.name_bytes), header.name_bytes) &&
		is_sound(kallsyms);

	close(fd);
	if (!is_loaded)
		gp_kallsyms_free(kallsyms);
	return is_loaded;
}

static void save(const struct gp_kallsyms *kallsyms, const char *path, uint64_t key)
{
	struct cache_header header = { key, (uint32_t)kallsyms->symbols.count,
				       (uint32_t)kallsyms->names.count };
	char draft[PATH_BYTES + 8];

	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);

	int fd = mkostemp(draft, O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		return;
	fwrite(&header, sizeof(header), 1, file);
	gp_each(symbol, &kallsyms->symbols) {
		struct gp_kernel_symbol kept = *symbol;

		/* BPF programs come and go without a change of modules. */
		if (!strcmp(kallsyms->names.items + kept.module_at, "[bpf]"))
			kept.name_at = 0;
		fwrite_unlocked(&kept, sizeof(kept), 1, file);
	}
	fwrite(kallsyms->names.items, 1, kallsyms->names.count, file);

	bool has_failed = ferror(file);

	if (fclose(file) || has_failed || rename(draft, path))
		unlink(draft);
}

void gp_kallsyms_of_this_kernel(struct gp_kallsyms *kallsyms, uint64_t modules_hash)
{
	/* The first symbol's address reads as 0 once the right to see them is gone. */
	const uint64_t facts[] = { CACHE_VERSION, modules_hash, hash_first_line("/proc/kallsyms"),
				   hash_first_line("/proc/sys/kernel/random/boot_id") };
	uint64_t key = gp_hash(facts, sizeof(facts));
	char path[PATH_BYTES], buffer[16384];

	snprintf(path, sizeof(path), "/tmp/gpuprof-kallsyms-%u", geteuid());

	FILE *text = load(kallsyms, path, key) ? NULL : fopen("/proc/kallsyms", "re");

	if (!text)
		return;
	/* /proc suggests 1 KiB, which would take thousands of reads more. */
	setvbuf(text, buffer, _IOFBF, sizeof(buffer));
	gp_kallsyms_read(kallsyms, text);
	fclose(text);
	if (kallsyms->symbols.count)
		save(kallsyms, path, key);
}
