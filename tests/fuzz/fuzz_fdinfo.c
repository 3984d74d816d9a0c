#include <stdlib.h>
#include <string.h>

#include "sources/devices/fdinfo.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static struct gp_fdinfo info;
	char *text = strndup((const char *)data, size_bytes);

	if (text && gp_fdinfo_parse(&info, text))
		for (size_t i = 0; i < info.figure_count; i++) {
			const struct gp_fdinfo_figure *figure = &info.figures[i];

			if (!*gp_fdinfo_subject(figure) ||
			    !gp_fdinfo_find(&info, figure->kind, gp_fdinfo_subject(figure)))
				abort();
		}
	free(text);
	return 0;
}
