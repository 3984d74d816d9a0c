/* Any bytes as a perf map, which gives the same functions wherever its writer pauses. */
#include "unwind/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	const char *text = (const char *)data;
	struct gp_perf_map whole = { 0 }, torn = { 0 };
	size_t done = gp_perf_map_parse(&torn, text, size_bytes / 2);

	gp_perf_map_parse(&torn, text + done, size_bytes - done);
	gp_perf_map_parse(&whole, text, size_bytes);
	if (whole.functions.count != torn.functions.count)
		abort();
	for (size_t i = 0; i < whole.functions.count; i++)
		if (strcmp(whole.functions.items[i].name, torn.functions.items[i].name) != 0 ||
		    !gp_perf_map_find(&torn, whole.functions.items[i].start))
			abort();
	gp_perf_map_clear(&whole);
	gp_perf_map_clear(&torn);
	return 0;
}
