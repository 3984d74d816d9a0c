/* The parts of the report's JSON. Each adds its keys with gp_json_put. */
#ifndef GP_JSON_PARTS_H
#define GP_JSON_PARTS_H
#include "model/summary.h"
#include "tables/json_values.h"

void gp_json_add_processes(json_t **report, const struct gp_summary *summary);
void gp_json_add_calls(json_t **report, const struct gp_summary *summary);
void gp_json_add_memory(json_t **report, const struct gp_summary *summary);
void gp_json_add_counters(json_t **report, const struct gp_summary *summary);

#endif
