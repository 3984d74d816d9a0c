/* Gives an instruction its source line and inlined functions, within limits of time and memory. */
#include <fnmatch.h>

#include "gp_clock.h"
#include "gp_demangle.h"
#include "unwind/module.h"

#define MOST_UNIT_BYTES (256U << 20)
#define LARGEST_LIBRARY_BYTES (64 << 20)
#define MOST_IDS (1U << 22)
/* Lookups may take a tenth of the time, and this much ahead of it. The backlog of samples lasts longer. */
#define TIME_TO_COST 10
#define BURST_NS (300 * GP_MS)

static bool take_debug_file(void *context, const char *path)
{
	struct gp_module *module = context;
	struct gp_module_sources *sources = &module->sources;

	if (!gp_image_open(&sources->image, path))
		return false;
	gp_binary_open(&sources->binary, &sources->image);
	if (!strcmp(sources->binary.build_id.text, module->binary.build_id.text))
		sources->info = gp_debug_info_open(&sources->binary, path, &sources->is_skipped);
	if (!sources->info) {
		gp_binary_close(&sources->binary);
		gp_image_close(&sources->image);
	}
	return sources->info;
}

/* Few users change a runtime or a framework, and reading their debug information would hold up the start of
 * every recording: Triton's is 400 MB. */
static bool is_third_party(const struct gp_module *module)
{
	return module->is_loader || strstr(module->path, "/lib-dynload/") ||
	       !fnmatch("@(@(lib@([cm]@(.so|-2.)|stdc++|gcc_s|?(g)omp)|?(lib)python[0-9])*|python)",
			basename(module->path), FNM_EXTMATCH) ||
	       (!module->is_main && module->identity.st_size > LARGEST_LIBRARY_BYTES);
}

static void open_sources(struct gp_module *module)
{
	struct gp_module_sources *sources = &module->sources;

	sources->is_read = true;
	if (!module->identity.st_ino || module->is_hooks || is_third_party(module))
		return;
	sources->info = gp_debug_info_open(&module->binary, module->path, &sources->is_skipped);
	if (!sources->info && !sources->is_skipped)
		gp_module_find_debug_file(module, take_debug_file);
}

void gp_module_close_sources(struct gp_module *module)
{
	gp_table_free(&module->sources.known);
	gp_debug_info_close(module->sources.info);
	gp_binary_close(&module->sources.binary);
	gp_image_close(&module->sources.image);
}

/* An inlined function has the address of the one that holds its code, which a sample's offset is from. */
static gp_id id_of(const struct gp_stack_sink *sink, const struct gp_code_site *site, uint64_t start,
		   const struct gp_source_frame *frame)
{
	char demangled[GP_MAX_NAME_BYTES + 1];
	gp_id id = site->function;

	if (frame->name)
		id = sink->function(sink->context, gp_demangle(frame->name, demangled, sizeof(demangled)),
				    site->module->id, start, GP_FUNCTION_INLINED);
	return frame->file && frame->line ? sink->function_at(sink->context, id, frame->file, frame->line)
					  : id;
}

static uint32_t look_up(struct gp_modules *modules, const struct gp_code_site *site, uint64_t address)
{
	struct gp_module_sources *sources = &site->module->sources;
	struct gp_source_frame frames[GP_MOST_SOURCE_FRAMES];
	uint64_t room_bytes = MOST_UNIT_BYTES - modules->unit_bytes;
	size_t first = modules->source_ids.count;

	if (first >= MOST_IDS) {
		sources->is_skipped = true;
		return 0;
	}

	size_t count = gp_debug_info_find(sources->info, address, &room_bytes, &sources->is_skipped, frames);
	gp_id *ids = count ? gp_vec_extend(&modules->source_ids, count + 1) : NULL;
	struct gp_known_source *known = gp_table_get(&sources->known, &address);

	modules->unit_bytes = MOST_UNIT_BYTES - room_bytes;
	if (!ids || !known)
		return 0;
	ids[0] = (gp_id)count;
	for (size_t i = 0; i < count; i++)
		ids[i + 1] = id_of(modules->sink, site, address - site->offset, &frames[i]);
	return known->source = (uint32_t)first + 1;
}

static void note_skipped(struct gp_modules *modules)
{
	if (!modules->has_skipped_sources)
		modules->sink->note(
			modules->sink->context, "debug-info-skipped",
			"some debug information was too large to read while sampling, so some frames "
			"lack lines and inlined functions; 'gpuprof prof --lines' has every sample's line");
	modules->has_skipped_sources = true;
}

bool gp_module_place(struct gp_modules *modules, struct gp_code_site *site, uint64_t address)
{
	struct gp_module_sources *sources = &site->module->sources;
	const struct gp_known_source *known = gp_table_find(&sources->known, &address);

	site->source = known ? known->source & GP_SOURCE_MASK : 0;
	if (known || (sources->is_read && !sources->info))
		return true;

	uint64_t now_ns = gp_now_ns(), cpu_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (modules->lookups_paid_ns > now_ns + BURST_NS * TIME_TO_COST) {
		if (sources->info)
			note_skipped(modules);
		return false;
	}
	if (!sources->is_read)
		open_sources(site->module);
	if (sources->info)
		site->source = look_up(modules, site, address) & GP_SOURCE_MASK;
	if (sources->is_skipped)
		note_skipped(modules);
	modules->lookups_paid_ns = (modules->lookups_paid_ns > now_ns ? modules->lookups_paid_ns : now_ns) +
				   (gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * TIME_TO_COST;
	return true;
}
