/* Who called the functions that match a pattern, or whom they called. */
#ifndef GP_CALL_TREE_H
#define GP_CALL_TREE_H
#include <jansson.h>
#include <stdio.h>

#include "model/summary.h"

struct gp_tree_node {
	struct {
		uint32_t parent; /* GP_NONE at the top */
		uint32_t depth;	 /* 0 at the top */
		const char *name;
	} key;
	double weight;
	uint64_t count;
};

typedef GP_TABLE(struct gp_tree_node) gp_tree;

struct gp_call_tree {
	const struct gp_summary *summary;
	const char *pattern; /* a name or glob; NULL for the callees of every root */
	bool of_callers;
	gp_tree samples;
	gp_tree calls; /* the sites of intercepted calls, weighed by wall time */
};

/* Fills a tree whose first three members are set; the caller frees it whatever the result. Returns 0, or a
 * negative errno after a message. */
int gp_call_tree_build(struct gp_call_tree *tree);
void gp_call_tree_free(struct gp_call_tree *tree);

/* Leaves out branches under least_percent of the tree. Returns 0, or -ENOMEM after a message. */
int gp_call_tree_print(const struct gp_call_tree *tree, double least_percent, FILE *out);

/* Every node, parents first. NULL when memory has run out. */
json_t *gp_call_tree_json(const struct gp_call_tree *tree);

#endif
