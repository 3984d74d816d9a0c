/* Prints a JSON document. */
#ifndef GP_RENDER_JSON_H
#define GP_RENDER_JSON_H
#include "base/message.h"
#include "tables/json_values.h"

/* Releases the document, which is NULL if memory ran out while it was built. */
static inline int gp_json_write(json_t *document, FILE *out)
{
	if (!document)
		return gp_fail_memory();
	json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
	fputc('\n', out);
	json_decref(document);
	return 0;
}

#endif
