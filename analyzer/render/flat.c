#include "render/flat.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/numbers.h"
#include "read/source_lines.h"

#define MOST_SATURATION_WARNINGS 5U

static bool is_listed(const struct gp_flat *flat, uint32_t index)
{
	const struct gp_event *event = &flat->profile->events.items[index];

	return event->selected || (event->flags & GP_EVENT_SAMPLED && !flat->options.selected_event_only);
}

static struct gp_flat_section *get_section(struct gp_flat *flat, uint32_t event, uint32_t cpu)
{
	struct gp_flat_section *section =
		gp_table_get(&flat->sections,
			     &(GP_KEY(&flat->sections)){ flat->profile->events.items[event].key.name, cpu });

	if (section)
		section->event_index = event;
	return section;
}

static int add_row(struct gp_flat *flat, uint32_t event, uint32_t cpu, const struct gp_flat_row *part)
{
	struct gp_flat_section *section =
		get_section(flat, event, flat->options.by_cpu ? cpu : GP_CPU_UNKNOWN);
	struct gp_flat_row *row = section ? gp_table_get(&section->rows, &part->key) : NULL;

	if (!row)
		return gp_fail_memory();
	row->name = flat->profile->functions.items[part->key.function].key.name;
	row->offset = part->offset;
	row->has_address = part->has_address;
	row->saturated |= part->saturated;
	row->samples += part->samples;
	row->weight += part->weight;
	section->samples += part->samples;
	section->weight += part->weight;
	return 0;
}

static bool has_address(const struct gp_profile *profile, const struct gp_instruction_row *instruction)
{
	return !(instruction->key.module_flags & GP_MODULE_KERNEL) &&
	       profile->functions.items[instruction->key.function].kind != GP_CODE_LABEL &&
	       instruction->function_address;
}

static int add_instructions(struct gp_flat *flat, struct gp_profile *profile)
{
	struct gp_source_lines lines = { .debug_folder = flat->options.debug_folder };
	int err = 0;

	gp_each(instruction, &profile->instructions) {
		if (err || !is_listed(flat, instruction->key.event))
			continue;
		struct gp_flat_row row = { .key.function = instruction->key.function,
					   .saturated = instruction->saturated,
					   .samples = instruction->count,
					   .weight = instruction->weight };

		if (flat->options.detail == GP_FLAT_INSTRUCTIONS) {
			row.key.address = instruction->key.address;
			row.offset = instruction->key.address - instruction->function_address;
			row.has_address = has_address(profile, instruction);
		} else if (flat->options.detail == GP_FLAT_LINES && has_address(profile, instruction)) {
			struct gp_source_line found = gp_source_lines_find(&lines, instruction);

			row.key.file = found.file ? gp_strings_add(&profile->strings, found.file) : NULL;
			row.key.line = (uint32_t)found.line;
		}
		err = add_row(flat, instruction->key.event, instruction->key.cpu, &row);
	}
	gp_source_lines_free(&lines);
	return err;
}

static int add_functions(struct gp_flat *flat)
{
	const struct gp_profile *profile = flat->profile;
	int err = 0;

	if (flat->options.detail != GP_FLAT_FUNCTIONS || flat->options.by_cpu)
		return gp_fail("--pcs, --lines and --each-cpu need a recording, and this is %s",
			       profile->form);
	gp_each(sample, &profile->samples) {
		if (err || !is_listed(flat, sample->key.event) || sample->key.stack == GP_NONE)
			continue;
		struct gp_flat_row row = { .key.function =
						   profile->frames.items[sample->key.stack].key.function,
					   .samples = sample->count,
					   .weight = sample->weight };

		err = add_row(flat, sample->key.event, GP_CPU_UNKNOWN, &row);
	}
	/* A text may list only a part, and its percentages must stay its own. */
	for (uint32_t i = 0; !err && i < profile->events.count; i++) {
		struct gp_flat_section *section =
			is_listed(flat, i) ? get_section(flat, i, GP_CPU_UNKNOWN) : NULL;

		if (section)
			section->weight += profile->events.items[i].unlisted_weight;
	}
	return err;
}

/* A counter that never overflowed is listed too, as empty. */
static int add_silent_counters(struct gp_flat *flat)
{
	for (uint32_t i = 0; i < flat->profile->events.count; i++) {
		bool is_silent = is_listed(flat, i);

		gp_each(section, &flat->sections)
			is_silent &= section->key.event != flat->profile->events.items[i].key.name;
		if (is_silent && !get_section(flat, i, GP_CPU_UNKNOWN))
			return gp_fail_memory();
	}
	return 0;
}

static int heaviest_first(const void *a, const void *b)
{
	const struct gp_flat_row *one = a;
	const struct gp_flat_row *other = b;
	int order = GP_ORDER(other->weight, one->weight);

	if (!order)
		order = strcmp(one->name, other->name);
	return order ? order
		     : GP_ORDER(one->key.address + one->key.line, other->key.address + other->key.line);
}

static int by_event_and_cpu(const void *a, const void *b)
{
	const struct gp_flat_section *one = a;
	const struct gp_flat_section *other = b;
	int order = strcmp(one->key.event, other->key.event);

	return order ? order : GP_ORDER(one->key.cpu, other->key.cpu);
}

int gp_flat_build(struct gp_flat *flat, struct gp_profile *profile, const struct gp_flat_options *options)
{
	flat->options = *options;
	flat->profile = profile;

	int err = gp_measured(profile, GP_HAS_ADDRESSES) ? add_instructions(flat, profile)
							 : add_functions(flat);

	gp_each(section, &flat->sections)
		if (!err && options->by_cpu && section->key.cpu == GP_CPU_UNKNOWN)
			err = gp_fail("this histogram holds all CPUs as one; make it with 'uprofile -each'");
	if (!err)
		err = add_silent_counters(flat);
	gp_each(section, &flat->sections)
		gp_vec_sort(&section->rows, heaviest_first);
	gp_vec_sort(&flat->sections, by_event_and_cpu);
	return err;
}

void gp_flat_free(struct gp_flat *flat)
{
	gp_each(section, &flat->sections)
		gp_table_free(&section->rows);
	gp_table_free(&flat->sections);
}

void gp_flat_warn_saturated(const struct gp_profile *profile)
{
	size_t count = 0;

	gp_each(instruction, &profile->instructions) {
		if (!instruction->saturated || ++count > MOST_SATURATION_WARNINGS)
			continue;
		const struct gp_function *function = &profile->functions.items[instruction->key.function];
		char pc[32] = "";

		if (has_address(profile, instruction))
			snprintf(pc, sizeof(pc), "0x%" PRIx64 ", ", instruction->key.address);
		gp_warn("the %s bucket at PC %s%s+0x%" PRIx64
			" in %s overflowed, so its count is too low; %s",
			profile->events.items[instruction->key.event].key.name, pc, function->key.name,
			instruction->key.address - instruction->function_address, function->key.module,
			instruction->count < UINT32_MAX ? "use uprofile -i for 32-bit buckets"
							: "use a longer period");
	}
	if (count > MOST_SATURATION_WARNINGS)
		gp_warn("%zu more buckets overflowed; 'gpuprof prof --pcs' marks them",
			count - MOST_SATURATION_WARNINGS);
}
