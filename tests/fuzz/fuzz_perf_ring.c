/* The bytes of a perf ring, and the same bytes as the texts of /proc and /sys. */
#include "sources/perf/sampler.h"

#define RING_BYTES 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static void read_record(void *context, const struct gp_perf_record *record)
{
	const struct gp_tap tap = { .has_chain = true };
	const char *text = gp_perf_record_text(record, 1);
	const uint64_t *addresses;
	uint64_t *sum = context;

	*sum += gp_hash(record->words, record->word_count * sizeof(uint64_t)) + (text ? strlen(text) : 0);
	if (record->type != PERF_RECORD_SAMPLE)
		return;
	for (size_t count = gp_sample_kernel_frames(&tap, record, &addresses); count--;)
		*sum += addresses[count];
}

static void read_ring(const uint8_t *data, size_t size_bytes)
{
	static struct gp_perf_rings *rings;
	static _Alignas(uint64_t) uint8_t bytes[RING_BYTES];
	/* It starts near the end, so that records wrap. */
	struct perf_event_mmap_page control = { .data_tail = RING_BYTES - 64,
						.data_head = RING_BYTES - 64 + size_bytes };
	struct gp_perf_ring ring = { .control = &control, .data = bytes, .size_bytes = RING_BYTES };
	uint64_t sum = 0;

	if ((!rings && gp_perf_rings_open(&rings)) || gp_perf_rings_adopt(rings, &ring))
		abort();
	for (size_t i = 0; i < size_bytes; i++)
		bytes[(control.data_tail + i) % RING_BYTES] = data[i];
	gp_perf_rings_read(rings, UINT64_MAX, read_record, &sum);
	if (control.data_tail != control.data_head)
		abort();
	gp_perf_rings_clear(rings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	char *text = strndup((const char *)data, size_bytes);
	gp_numbers cpus = { 0 };
	uint64_t value;

	read_ring(data, size_bytes);
	if (!text)
		return 0;
	gp_kernel_parse_list(&cpus, text);
	if (cpus.count > GP_MAX_CPUS)
		abort();
	gp_kernel_field(text, "nr_switches", 10, &value);
	gp_kernel_stat_field(text, 9, &value);
	gp_vec_free(&cpus);
	free(text);
	return 0;
}
