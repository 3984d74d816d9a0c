/* Built against headers in which every record has one more field. Prints the type and that field of each
 * record in the given files. */
#include <inttypes.h>
#include <stdio.h>

#include "gp_records.h"
#include "read/umon_file.h"

static int print_record(void *unused, const struct gp_record *record)
{
	const struct gp_record_layout *layout = gp_record_layout(record->type);
	const uint64_t *end = (const uint64_t *)((const char *)record + layout->size_bytes);

	(void)unused;
	if (layout->size_bytes > layout->first_size_bytes)
		printf("%u %" PRIu64 "\n", record->type, end[-1]);
	return 0;
}

int main(int count, char **arguments)
{
	struct gp_umon_decoder decoder = { 0 };
	int err = 0;

	for (int i = 1; !err && i < count; i++) {
		struct gp_umon_file file = { .path = arguments[i] };

		err = gp_umon_inspect(&file) ||
		      gp_umon_walk(&file, &decoder, GP_UMON_ENTITIES, print_record, NULL) ||
		      gp_umon_walk(&file, &decoder, GP_UMON_OBSERVATIONS, print_record, NULL);
	}
	gp_umon_decoder_free(&decoder);
	return err;
}
