/* A page is one template, from the files in html/, with its data as JSON in the middle. */
#ifndef GP_HTML_PAGE_H
#define GP_HTML_PAGE_H
#include <jansson.h>
#include <stdio.h>

/* With the template, a page stays under 5,000,000 bytes. */
#define GP_PAGE_DATA_BYTES 4800000U

/* The bytes that a value takes in a page. */
size_t gp_page_size_bytes(const json_t *value);

/* A copy of an object whose longest lists, at any depth of objects, have lost their last items, so that it
 * takes at most size_bytes. omitted gets the number lost, under each list's dotted path. Returns NULL without
 * memory.
 */
json_t *gp_page_fit_lists(json_t *object, size_t size_bytes, json_t *omitted);

/* Takes over data, where NULL means that memory has run out. Returns 0, or -ENOMEM after a message. */
int gp_page_write(json_t *data, FILE *out);

#endif
