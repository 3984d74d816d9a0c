#include "render/formats/gmon.h"

#include <math.h>
#include <sys/gmon_out.h>

#include "base/message.h"
#include "render/flat.h"

/* gprof counts addresses in units of two bytes, so no bin can be finer. */
#define BIN_BYTES 2U
#define BLOCK_BINS 256U
#define BLOCK_BYTES (BIN_BYTES * BLOCK_BINS)

/* gprof adds up records of one range, which is how a bin passes 65,535. Ranges must not overlap otherwise,
 * and all must have one scale, so the code is cut into aligned blocks. */
struct block {
	struct {
		uint64_t address;
	} key;
	double weights[BLOCK_BINS];
};

struct histogram {
	const struct gp_profile *profile;
	const char *program;
	GP_TABLE(struct block) blocks;
	double weight;	     /* of the program */
	double other_weight; /* of libraries, the kernel and other programs */
	uint64_t samples;
	bool is_time;
	const char *event;
};

struct program_weight {
	struct {
		const char *path;
	} key;
	double weight;
};

static bool is_selected(const struct gp_profile *profile, const struct gp_instruction_row *row)
{
	return profile->events.items[row->key.event].selected;
}

/* A gmon file describes one executable: take the one with the most samples. */
static int choose_program(struct histogram *histogram)
{
	GP_TABLE(struct program_weight) programs = { 0 };
	double most = 0;
	int err = 0;

	gp_each(row, &histogram->profile->instructions) {
		if (!is_selected(histogram->profile, row) || !(row->key.module_flags & GP_MODULE_MAIN))
			continue;
		struct program_weight *program =
			gp_table_get(&programs, &(GP_KEY(&programs)){ row->key.module_path });

		if (!program) {
			err = gp_fail_memory();
			break;
		}
		program->weight += row->weight;
		if (program->weight > most) {
			most = program->weight;
			histogram->program = program->key.path;
		}
	}
	gp_table_free(&programs);
	return err;
}

/* The bin that holds the first byte of a function at an odd address would count for the one before. */
static uint64_t binned_address(const struct gp_instruction_row *row)
{
	return row->key.address + (row->key.address == row->function_address && row->key.address % BIN_BYTES);
}

static int fill(struct histogram *histogram)
{
	gp_each(row, &histogram->profile->instructions) {
		if (!is_selected(histogram->profile, row))
			continue;
		if (row->key.module_path != histogram->program) {
			histogram->other_weight += row->weight;
			continue;
		}
		const struct gp_event *event = &histogram->profile->events.items[row->key.event];
		uint64_t address = binned_address(row);
		struct block *block = gp_table_get(
			&histogram->blocks, &(GP_KEY(&histogram->blocks)){ address - address % BLOCK_BYTES });

		if (!block)
			return gp_fail_memory();
		block->weights[address % BLOCK_BYTES / BIN_BYTES] += row->weight;
		histogram->weight += row->weight;
		histogram->samples += row->count;
		histogram->is_time = event->flags & GP_EVENT_TIME;
		histogram->event = event->key.name;
	}
	return 0;
}

struct scale {
	struct gmon_hist_hdr header;
	double weight_per_count;
};

/* gprof divides counts by a whole number, the rate. It cannot multiply, so events stay as samples. */
static struct scale choose_scale(const struct histogram *histogram)
{
	struct scale scale = { .weight_per_count = histogram->weight / (double)histogram->samples };
	uint32_t bins = BLOCK_BINS;
	uint32_t rate = 1;

	if (histogram->is_time) {
		double exact = 1e9 / scale.weight_per_count;

		/* Where rounding the rate would distort the seconds, count in thousandths of a sample. */
		if (fabs(exact - round(exact)) > exact / 1000)
			exact *= 1000;
		rate = (uint32_t)fmin(fmax(round(exact), 1), 1e9);
		scale.weight_per_count = 1e9 / rate;
	}
	memcpy(scale.header.hist_size, &bins, sizeof(bins));
	memcpy(scale.header.prof_rate, &rate, sizeof(rate));
	strcpy(scale.header.dimen, histogram->is_time ? "seconds" : "samples");
	scale.header.dimen_abbrev = 's';
	return scale;
}

static void write_block(struct block *block, struct scale scale, FILE *out)
{
	uint64_t end = block->key.address + BLOCK_BYTES;
	double counts[BLOCK_BINS];

	memcpy(scale.header.low_pc, &block->key.address, sizeof(scale.header.low_pc));
	memcpy(scale.header.high_pc, &end, sizeof(scale.header.high_pc));
	for (size_t i = 0; i < BLOCK_BINS; i++)
		counts[i] = fmin(round(block->weights[i] / scale.weight_per_count), UINT32_MAX);
	for (bool has_more = true; has_more;) {
		uint16_t bins[BLOCK_BINS];

		has_more = false;
		for (size_t i = 0; i < BLOCK_BINS; i++) {
			bins[i] = (uint16_t)fmin(counts[i], UINT16_MAX);
			counts[i] -= bins[i];
			has_more |= counts[i] > 0;
		}
		fputc(GMON_TAG_TIME_HIST, out);
		fwrite(&scale.header, sizeof(scale.header), 1, out);
		fwrite(bins, sizeof(bins), 1, out);
	}
}

/* Without any arc gprof refuses its default report. One between no functions adds nothing to it. */
static void write_empty_arc(FILE *out)
{
	struct gmon_cg_arc_record arc = { 0 };

	fputc(GMON_TAG_CG_ARC, out);
	fwrite(&arc, sizeof(arc), 1, out);
}

static void write_file(struct histogram *histogram, FILE *out)
{
	struct gmon_hdr header = { .cookie = { 'g', 'm', 'o', 'n' }, .version = { GMON_VERSION } };
	struct scale scale = choose_scale(histogram);

	fwrite(&header, sizeof(header), 1, out);
	gp_each(block, &histogram->blocks)
		write_block(block, scale, out);
	write_empty_arc(out);
	if (histogram->other_weight > 0)
		gp_say("gprof reads one executable: this is %s, which has %.2f%% of %s; the rest is left out",
		       histogram->program,
		       100 * histogram->weight / (histogram->weight + histogram->other_weight),
		       histogram->event);
}

int gp_export_gmon(const struct gp_profile *profile, FILE *out)
{
	struct histogram histogram = { .profile = profile };

	if (!gp_measured(profile, GP_HAS_ADDRESSES))
		return gp_fail("gmon needs addresses, which profile text lacks; export a recording");

	int err = choose_program(&histogram);

	if (!err && histogram.program)
		err = fill(&histogram);
	if (!err && !histogram.samples)
		err = gp_fail("no sample is in the program's own executable, and gprof reads nothing else; "
			      "'gpuprof prof' lists libraries and the kernel too");
	if (!err) {
		gp_flat_warn_saturated(profile);
		write_file(&histogram, out);
	}
	gp_table_free(&histogram.blocks);
	return err;
}
