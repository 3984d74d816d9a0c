/* Reads the kernel's records, and turns its samples into the recording's. */
#include "sources/perf/sampler.h"
#include "sys/registers.h"

enum {
	SAMPLE_IP,
	SAMPLE_CHAIN_COUNT,
	SAMPLE_CHAIN
};

enum {
	MMAP_START = 1,
	MMAP_SIZE,
	MMAP_OFFSET,
	MMAP_INODE = 5,
	MMAP_PATH = 8
};

static bool is_in_user_mode(const struct gp_perf_record *record)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static bool has_chain(const struct gp_tap *tap, const struct gp_perf_record *record)
{
	return tap->has_chain && record->word_count >= SAMPLE_CHAIN &&
	       record->words[SAMPLE_CHAIN_COUNT] <= (uint64_t)record->word_count - SAMPLE_CHAIN;
}

size_t gp_sample_kernel_frames(const struct gp_tap *tap, const struct gp_perf_record *record,
			       const uint64_t **addresses)
{
	size_t count = has_chain(tap, record) ? record->words[SAMPLE_CHAIN_COUNT] : 0;

	for (*addresses = &record->words[SAMPLE_CHAIN]; count && **addresses >= PERF_CONTEXT_MAX; count--)
		++*addresses;
	if (count || is_in_user_mode(record))
		return count;
	*addresses = &record->words[SAMPLE_IP];
	return 1;
}

/* False if the sample has no registers that can be unwound. */
static bool find_user_stack(const struct gp_perf_record *record, struct gp_registers *registers,
			    struct gp_capture *capture)
{
	size_t abi = SAMPLE_CHAIN + record->words[SAMPLE_CHAIN_COUNT];
	size_t stack = abi + 1 + GP_REGISTER_COUNT;

	if (stack >= record->word_count || record->words[abi] != PERF_SAMPLE_REGS_ABI_64)
		return false;
	gp_perf_registers_convert(registers, &record->words[abi + 1]);
	capture->registers = registers;
	capture->stack = &record->words[stack + 1];
	capture->stack_bytes = (record->word_count - stack - 1) * sizeof(uint64_t);
	if (capture->stack_bytes > record->words[stack])
		capture->stack_bytes = record->words[stack];
	return true;
}

void gp_sample_put(struct gp_collector *collector, const struct gp_tap *tap,
		   const struct gp_perf_record *record, gp_id thread, struct gp_space *space)
{
	struct gp_rec_sample sample = { GP_RECORD(sample, SAMPLE), .record.time_ns = record->time_ns,
					.thread = thread,	   .event = tap->event,
					.weight = tap->period,	   .cpu = record->cpu };
	struct gp_capture capture = { .tid = (pid_t)record->tid, .time_ns = record->time_ns };
	struct gp_registers registers = { 0 };

	capture.kernel_count = gp_sample_kernel_frames(tap, record, &capture.kernel_addresses);
	if (!(space && has_chain(tap, record) && find_user_stack(record, &registers, &capture)) &&
	    is_in_user_mode(record)) {
		registers.value[GP_REGISTER_IP] = record->words[SAMPLE_IP];
		capture.registers = space ? &registers : NULL;
		capture.leaf_only = true;
	}
	gp_collector_put_sample(collector, space, &capture, &sample);
}

const char *gp_perf_record_text(const struct gp_perf_record *record, size_t word)
{
	if (word >= record->word_count)
		return NULL;

	const char *text = (const char *)&record->words[word];

	return memchr(text, '\0', (record->word_count - word) * sizeof(uint64_t)) ? text : NULL;
}

const char *gp_perf_record_map(const struct gp_perf_record *record, struct gp_space *space)
{
	const char *path = gp_perf_record_text(record, MMAP_PATH);

	if (!path || !space)
		return path;

	struct gp_mapping mapping = { .start = record->words[MMAP_START],
				      .size_bytes = record->words[MMAP_SIZE],
				      .file_offset = record->words[MMAP_OFFSET],
				      .path = path };

	/* Another tool's request for build IDs can reach our records too, in place of the inode. */
	if (!(record->misc & (1U << 14)))
		mapping.inode = record->words[MMAP_INODE];
	gp_space_map(space, &mapping);
	return path;
}
