/* Reads and reports a recording. Random bytes would never pass the checksums, so an input is a byte of
 * options, the 16-bit length of its entities, and then records, which this packs into sound chunks. With
 * RAW_FILE, the rest follows the file's header as it is. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "read/input.h"
#include "render/call_tree.h"
#include "render/text/report.h"
#include "tables/report.h"

enum option_bit {
	RAW_FILE = 1,
	ONE_PHASE = 2,
	WINDOW = 4,
	MOVED_STEADY = 8,
	DETAIL = 16,
	RANGE = 32
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put(int fd, const void *bytes, size_t size_bytes)
{
	if (write(fd, bytes, size_bytes) != (ssize_t)size_bytes)
		abort();
}

static void put_chunk(int fd, uint32_t sequence, uint32_t flags, const uint8_t *raw, size_t raw_bytes)
{
	char *stored = malloc(ZSTD_compressBound(raw_bytes));
	size_t stored_bytes = ZSTD_compress(stored, ZSTD_compressBound(raw_bytes), raw, raw_bytes, -20);
	struct gp_chunk_header header = { GP_CHUNK_MAGIC,
					  sequence,
					  flags,
					  (uint32_t)stored_bytes,
					  (uint32_t)raw_bytes,
					  (uint32_t)crc32_z(0, (const void *)stored, stored_bytes),
					  0 };

	header.crc = (uint32_t)crc32_z(0, (const void *)&header, offsetof(struct gp_chunk_header, crc));
	put(fd, &header, sizeof(header));
	put(fd, stored, stored_bytes);
	free(stored);
}

static int make_file(const uint8_t *data, size_t size)
{
	struct gp_file_header header = { .major = GP_FORMAT_MAJOR, .start_ns = 5000000000 };
	size_t entity_bytes = (data[1] | (size_t)data[2] << 8) % (size - 2);
	int fd = memfd_create("recording", 0);

	memcpy(header.magic, GP_FILE_MAGIC, sizeof(header.magic));
	header.crc = (uint32_t)crc32_z(0, (const void *)&header, offsetof(struct gp_file_header, crc));
	put(fd, &header, sizeof(header));
	if (data[0] & RAW_FILE) {
		put(fd, data + 3, size - 3);
	} else {
		put_chunk(fd, 0, GP_CHUNK_ENTITIES, data + 3, entity_bytes);
		put_chunk(fd, 1, GP_CHUNK_LAST, data + 3 + entity_bytes, size - 3 - entity_bytes);
	}
	return fd;
}

static void show(const struct gp_summary *summary, bool is_detailed)
{
	struct gp_call_tree tree = { .summary = summary, .pattern = "*", .of_callers = is_detailed };
	json_t *report = gp_report_json(summary);

	/* Whatever opens must give a whole document. */
	if (!report || gp_report_text(summary, is_detailed ? GP_ALL_ROWS : 0, stdout))
		abort();
	json_decref(report);
	if (!gp_call_tree_build(&tree))
		gp_call_tree_print(&tree, 0, stdout);
	gp_call_tree_free(&tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3)
		return 0;

	struct gp_selection selection = {
		.phases = data[0] & ONE_PHASE ? 1U << GP_PHASE_STEADY : 0,
		.to_ns = data[0] & WINDOW ? 500000000 : 0,
		.moves_steady_start = data[0] & MOVED_STEADY,
		.steady_start_ns = 100000000,
		.steady_range = data[0] & RANGE ? "epoch" : NULL,
		.range = data[0] & RANGE && !(data[0] & MOVED_STEADY) ? "*" : NULL,
		.keep_instructions = data[0] & DETAIL,
		.span_limit = data[0] & DETAIL ? 2 : 0,
		.bin_count = 16,
	};
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int fd = make_file(data, size);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!gp_input_read(&profile, path, &selection) && !gp_summary_build(&summary, &profile, &selection))
		show(&summary, data[0] & DETAIL);
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	close(fd);
	return 0;
}
