/* The document that gpuprof report --json prints, which docs/json.md specifies. */
#ifndef GP_REPORT_JSON_H
#define GP_REPORT_JSON_H
#include <jansson.h>

#include "model/summary.h"

/* Returns a new reference, or NULL when memory has run out. */
json_t *gp_report_json(const struct gp_summary *summary);

#endif
