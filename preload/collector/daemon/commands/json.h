/* JSON for the collector's list and resolve. */
#ifndef GP_EVENTS_JSON_H
#define GP_EVENTS_JSON_H
#include <jansson.h>

/* A string, in which bytes that are no UTF-8 become question marks. */
json_t *gp_json_text(const char *text);

/* Prints { "schema": 1, key: value } and releases value. Returns the exit status. */
int gp_json_print(const char *key, json_t *value);

#endif
