/* Counts samples by instruction, in place of storing them, so that a recording does not grow with time. */
#include "session/collector.h"

struct block {
	struct block_key {
		gp_id thread;
		gp_id event;
		gp_id stack;
		uint32_t offset;
		uint32_t cpu;
	} key;
	uint32_t buckets[GP_HISTOGRAM_BUCKETS];
};

struct histograms {
	GP_TABLE(struct block) blocks;
};

static struct block *get_block(struct gp_collector *collector, const struct gp_rec_sample *sample,
			       struct gp_unwound place)
{
	struct histograms *histograms = collector->state[GP_SOURCE_histogram];
	struct block_key key = {
		.thread = sample->thread,
		.event = sample->event,
		.stack = place.stack,
		.offset = place.offset - place.offset % GP_HISTOGRAM_BUCKETS,
		/* One histogram for all CPUs keeps its size when the program moves. */
		.cpu = collector->options.mode == GP_MODE_ALL ? GP_CPU_UNKNOWN : sample->cpu,
	};

	return gp_table_get(&histograms->blocks, &key);
}

static void count_sample(struct gp_collector *collector, struct gp_space *space,
			 const struct gp_capture *capture, const struct gp_rec_sample *sample)
{
	struct gp_capture leaf = *capture;

	leaf.leaf_only = true;

	struct gp_unwound place = gp_unwind(collector->unwinder, space, &leaf);
	struct block *block = get_block(collector, sample, place);

	if (!block) {
		collector->run->lost_samples++;
		return;
	}
	uint32_t *bucket = &block->buckets[place.offset % GP_HISTOGRAM_BUCKETS];

	if (*bucket < (collector->options.bucket_bits == 16 ? UINT16_MAX : UINT32_MAX))
		++*bucket;
}

static void write_block(struct gp_collector *collector, const struct block *block)
{
	size_t bucket_bytes = collector->options.bucket_bits == 16 ? 2 : 4;
	union {
		struct gp_rec_histogram rec;
		uint8_t room[sizeof(struct gp_rec_histogram) + sizeof(block->buckets)];
	} out = { .rec = { GP_RECORD(histogram, HISTOGRAM), .thread = block->key.thread,
			   .event = block->key.event, .stack = block->key.stack, .offset = block->key.offset,
			   .cpu = (uint16_t)block->key.cpu, .bucket_bits = (uint16_t)(bucket_bytes * 8) } };

	out.rec.record.size_bytes += (uint32_t)(bucket_bytes * GP_HISTOGRAM_BUCKETS);
	/* Little-endian, so a 16-bit bucket is the first half of ours. */
	for (size_t i = 0; i < GP_HISTOGRAM_BUCKETS; i++)
		memcpy(out.room + sizeof(out.rec) + i * bucket_bytes, &block->buckets[i], bucket_bytes);
	gp_writer_put(collector->writer, block->key.cpu, &out.rec.record);
}

/* Files are append-only, so each block is written once, when it can no longer change. */
static void write_histograms(struct gp_collector *collector)
{
	struct histograms *histograms = collector->state[GP_SOURCE_histogram];

	gp_each(block, &histograms->blocks)
		write_block(collector, block);
	gp_table_free(&histograms->blocks);
}

static void keep_stacks(struct gp_collector *collector)
{
	const struct histograms *histograms = collector->state[GP_SOURCE_histogram];

	gp_each(block, &histograms->blocks)
		gp_writer_keep_stack(collector->writer, block->key.stack);
}

const struct gp_source gp_source_histogram = {
	.id = GP_SOURCE_histogram,
	.state_bytes = sizeof(struct histograms),
	.sampled = count_sample,
	.keep_stacks = keep_stacks,
	.stop = write_histograms,
};
