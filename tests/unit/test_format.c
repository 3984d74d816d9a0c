/* Seeded properties: what the writer is given comes back from the reader, and a cut file gives a prefix. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "gp_records.h"
#include "output/writer.h"
#include "read/file_set.h"

#include <cmocka.h>

#define CPU_COUNT 12 /* more than the writer keeps open */

typedef GP_VEC(char) byte_list;

struct trip {
	char directory[64];
	byte_list written[CPU_COUNT];
};

static uint64_t random_word(void)
{
	uint64_t word = (uint64_t)random() << 33 ^ (uint64_t)random();

	return word >> random() % 64;
}

static int collect(void *list, const struct gp_record *record)
{
	memcpy(gp_vec_extend((byte_list *)list, record->size_bytes), record, record->size_bytes);
	return 0;
}

static void put_random_record(struct trip *trip, struct gp_writer *writer, gp_id stack)
{
	uint64_t words[16];
	struct gp_record *record = (struct gp_record *)words;
	uint32_t cpu = (uint32_t)random() % CPU_COUNT;

	for (size_t i = 0; i < GP_COUNT(words); i++)
		words[i] = random_word();
	record->type = (uint16_t)(GP_REC_SAMPLE + random() % (GP_REC_HISTOGRAM - GP_REC_SAMPLE));
	record->size_bytes = gp_record_layout(record->type)->size_bytes;
	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++)
		memcpy((char *)record + *offset, &stack, sizeof(stack));
	gp_writer_put(writer, cpu, record);
	collect(&trip->written[cpu], record);
}

static void write_trip(struct trip *trip, unsigned seed, int record_count)
{
	struct gp_writer *writer;
	gp_id stack = 0;

	*trip = (struct trip){ .directory = "/tmp/gpuprof-format-XXXXXX" };
	assert_non_null(mkdtemp(trip->directory));
	srandom(seed);

	struct gp_writer_options options = { .directory_fd = open(trip->directory, O_DIRECTORY),
					     .start_ns = 1 };

	assert_int_equal(gp_writer_open(&writer, &options), 0);
	for (int i = 0; i < record_count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "function%ld", random() % 500);
		stack = gp_writer_frame(writer, random() % 20 ? stack : 0,
					gp_writer_function(writer, name, 0, 0, 0));
		put_random_record(trip, writer, stack);
		if (random() % (record_count / (seed % 8 + 1)) == 0)
			assert_int_equal(gp_writer_flush(writer, (uint64_t)i), 0);
	}
	assert_int_equal(gp_writer_close(writer, UINT32_MAX), 0);
	close(options.directory_fd);
}

static struct gp_recording_files list_trip(const struct trip *trip)
{
	struct gp_recording_files files = { .path = strdup(trip->directory) };

	assert_int_equal(gp_recording_files_list(&files, &(uint64_t){ 0 }), 0);
	assert_int_equal(files.files.count, CPU_COUNT);
	return files;
}

static void end_trip(struct trip *trip, struct gp_recording_files *files)
{
	gp_each(file, &files->files)
		unlink(file->path);
	assert_int_equal(rmdir(trip->directory), 0);
	for (size_t cpu = 0; cpu < CPU_COUNT; cpu++)
		gp_vec_free(&trip->written[cpu]);
	gp_recording_files_free(files);
}

struct defined_id {
	gp_id key;
};

typedef GP_TABLE(struct defined_id) id_set;

static int check_references(void *defined, const struct gp_record *record)
{
	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++) {
		const gp_id *id = (const gp_id *)((const char *)record + *offset);

		assert_true(!*id || gp_table_find((id_set *)defined, id));
	}
	if (gp_record_is_entity(record->type))
		assert_non_null(gp_table_get((id_set *)defined, &((const struct gp_entity *)record)->id));
	return 0;
}

/* Returns how many bytes of the file's observations came back. Each must be as written, and defined. */
static size_t read_back(const struct trip *trip, struct gp_umon_file *file)
{
	const byte_list *written = &trip->written[file->header.cpu];
	struct gp_umon_decoder decoder = { 0 };
	id_set defined = { 0 };
	byte_list read = { 0 };

	assert_int_equal(gp_umon_walk(file, &decoder, GP_UMON_ENTITIES, check_references, &defined), 0);
	assert_int_equal(gp_umon_walk(file, &decoder, GP_UMON_OBSERVATIONS, check_references, &defined), 0);
	assert_int_equal(gp_umon_walk(file, &decoder, GP_UMON_OBSERVATIONS, collect, &read), 0);

	size_t read_bytes = read.count;

	assert_true(read_bytes <= written->count);
	assert_memory_equal(read.items, written->items, read_bytes);
	gp_vec_free(&read);
	gp_table_free(&defined);
	gp_umon_decoder_free(&decoder);
	return read_bytes;
}

static void every_record_comes_back(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < 12; seed++) {
		struct trip trip;

		write_trip(&trip, seed, seed % 8 ? 2000 : 80000);

		struct gp_recording_files files = list_trip(&trip);

		gp_each(file, &files.files) {
			assert_int_equal(read_back(&trip, file), trip.written[file->header.cpu].count);
			assert_true(file->last_flags & GP_CHUNK_LAST);
			assert_false(file->damaged_bytes || file->has_gap || file->is_cut);
		}
		end_trip(&trip, &files);
	}
}

static void a_cut_file_gives_a_prefix_and_is_never_whole(void **state)
{
	struct trip trip;

	(void)state;
	write_trip(&trip, 7, 600);

	struct gp_recording_files files = list_trip(&trip);
	size_t last_bytes = 0;

	for (struct gp_umon_file cut = files.files.items[0]; cut.size_bytes > sizeof(cut.header);) {
		cut.size_bytes -= 1 + (uint64_t)random() % 8;
		cut.last_flags = 0;

		size_t read_bytes = read_back(&trip, &cut);

		assert_false(cut.last_flags & GP_CHUNK_LAST);
		last_bytes = read_bytes > last_bytes ? read_bytes : last_bytes;
	}
	assert_true(last_bytes > 0);
	end_trip(&trip, &files);
}

static void a_table_agrees_with_an_array(void **state)
{
	id_set set = { 0 };
	bool holds[300] = { false };

	(void)state;
	srandom(1);
	for (int step = 0; step < 100000; step++) {
		gp_id id = (gp_id)random() % GP_COUNT(holds);

		assert_int_equal(gp_table_find(&set, &id) != NULL, holds[id]);
		holds[id] = random() % 2;
		if (holds[id])
			assert_int_equal(gp_table_get(&set, &id)->key, id);
		else
			gp_table_remove(&set, &id);
	}
	gp_table_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_record_comes_back),
		cmocka_unit_test(a_cut_file_gives_a_prefix_and_is_never_whole),
		cmocka_unit_test(a_table_agrees_with_an_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
