#include "render/call_tree.h"

#include <fnmatch.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/terminal.h"
#include "base/units.h"
#include "model/callers.h"
#include "tables/json_values.h"

#define DEEPEST_INDENT 40

/* A C++ function matches with or without its parameters. */
static bool matches(const char *pattern, const char *name)
{
	size_t length = strlen(pattern);

	return (!strncmp(pattern, name, length) && (!name[length] || name[length] == '(')) ||
	       !fnmatch(pattern, name, 0) ||
	       (gp_call_as_written(name) && !fnmatch(pattern, gp_call_as_written(name), 0));
}

static uint32_t add_node(gp_tree *nodes, uint32_t parent, const char *name, double weight, uint64_t count)
{
	GP_KEY(nodes) key = { parent, parent == GP_NONE ? 0 : nodes->items[parent].key.depth + 1, name };
	struct gp_tree_node *node = gp_table_get(nodes, &key);

	if (!node)
		return GP_NONE;
	node->weight += weight;
	node->count += count;
	return (uint32_t)(node - nodes->items);
}

/* The function that was asked for is not divided by its lines. */
static const char *node_name(const struct gp_profile *profile, uint32_t parent, uint32_t frame)
{
	return parent == GP_NONE ? gp_frame_function(profile, frame)->key.name
				 : gp_frame_label(profile, frame);
}

/* Callers start from the innermost match and callees from the outermost, so a recursion counts once. */
static int add_stack(struct gp_call_tree *tree, const bool *is_match, const struct gp_sample_row *row)
{
	static uint32_t frames[GP_MAX_STACK_DEPTH];
	const struct gp_profile *profile = tree->summary->profile;
	size_t depth = gp_profile_stack(profile, row->key.stack, frames);
	uint32_t node = GP_NONE;

	for (size_t i = 0; i < depth; i++) {
		uint32_t frame = frames[tree->of_callers ? depth - 1 - i : i];

		if (node == GP_NONE && !is_match[profile->frames.items[frame].key.function])
			continue;
		node = add_node(&tree->samples, node, node_name(profile, node, frame), row->weight,
				row->count);
		if (node == GP_NONE)
			return gp_fail_memory();
	}
	return 0;
}

static int add_site(struct gp_call_tree *tree, const struct gp_call_row *row)
{
	const struct gp_profile *profile = tree->summary->profile;
	double wall_ns = (double)row->totals.wall_ns;
	uint32_t node = add_node(&tree->calls, GP_NONE, row->key.name, wall_ns, row->totals.count);

	if (node != GP_NONE && row->key.site == GP_NONE)
		node = add_node(&tree->calls, node, "[fast calls, whose sites are not kept]", wall_ns,
				row->totals.count);
	for (uint32_t at = row->key.site; node != GP_NONE && at != GP_NONE;
	     at = profile->frames.items[at].key.caller)
		node = add_node(&tree->calls, node, gp_frame_label(profile, at), wall_ns, row->totals.count);
	return node == GP_NONE ? gp_fail_memory() : 0;
}

/* The calls made beneath a matching function, each under the path that led to it. */
static int add_called(struct gp_call_tree *tree, const bool *is_match, const struct gp_call_row *row)
{
	static uint32_t frames[GP_MAX_STACK_DEPTH];
	const struct gp_profile *profile = tree->summary->profile;
	size_t depth = gp_profile_stack(profile, row->key.site, frames), at = 0;
	uint32_t node = GP_NONE;

	while (at < depth && !is_match[profile->frames.items[frames[at]].key.function])
		at++;
	if (at == depth || row->key.outer_call)
		return 0;
	for (; at <= depth; at++) {
		node = add_node(&tree->calls, node,
				at < depth ? node_name(profile, node, frames[at]) : row->key.name,
				(double)row->totals.wall_ns, row->totals.count);
		if (node == GP_NONE)
			return gp_fail_memory();
	}
	return 0;
}

int gp_call_tree_build(struct gp_call_tree *tree)
{
	const struct gp_profile *profile = tree->summary->profile;
	bool *is_match = calloc(profile->functions.count + 1, sizeof(*is_match));
	int err = is_match ? 0 : gp_fail_memory();

	for (size_t i = 0; !err && i < profile->functions.count; i++)
		is_match[i] = !tree->pattern || matches(tree->pattern, profile->functions.items[i].key.name);
	gp_each(row, &profile->samples)
		if (!err && profile->events.items[row->key.event].selected)
			err = add_stack(tree, is_match, row);
	gp_each(row, &profile->calls) {
		if (err || row->key.class == GP_CALL_RANGE || !tree->pattern)
			continue;
		if (!tree->of_callers)
			err = add_called(tree, is_match, row);
		else if (matches(tree->pattern, row->key.name))
			err = add_site(tree, row);
	}
	free(is_match);
	if (!err && !tree->samples.count && !tree->calls.count && tree->pattern)
		return gp_fail(
			"no sampled function%s matches '%s'; 'gpuprof report --all' lists them, and * matches any text",
			tree->of_callers ? " or CUDA call" : "", tree->pattern);
	return err;
}

void gp_call_tree_free(struct gp_call_tree *tree)
{
	gp_table_free(&tree->samples);
	gp_table_free(&tree->calls);
}

/* The nodes' indexes with each parent before its children, and heavier siblings first. */
struct order {
	uint32_t *indexes;
	uint32_t *child_counts;
};

static int heaviest_last(const void *left, const void *right, void *context)
{
	const struct gp_tree_node *a = (const struct gp_tree_node *)context + *(const uint32_t *)left;
	const struct gp_tree_node *b = (const struct gp_tree_node *)context + *(const uint32_t *)right;

	return a->weight != b->weight ? GP_ORDER(a->weight, b->weight) : strcmp(b->key.name, a->key.name);
}

static bool order_nodes(struct order *order, const gp_tree *nodes)
{
	struct link {
		uint32_t first_child, next_sibling; /* index + 1 */
	} *links = calloc(nodes->count + 1, sizeof(*links));
	uint32_t first_top = 0, count = 0;

	order->indexes = calloc(nodes->count + 1, sizeof(*order->indexes));
	order->child_counts = calloc(nodes->count + 1, sizeof(*order->child_counts));
	if (!links || !order->indexes || !order->child_counts) {
		free(links);
		return false;
	}
	for (uint32_t i = 0; i < nodes->count; i++)
		order->indexes[i] = i;
	qsort_r(order->indexes, nodes->count, sizeof(*order->indexes), heaviest_last, nodes->items);
	for (uint32_t i = 0; i < nodes->count; i++) {
		uint32_t node = order->indexes[i], parent = nodes->items[node].key.parent;
		uint32_t *first = parent == GP_NONE ? &first_top : &links[parent].first_child;

		links[node].next_sibling = *first;
		*first = node + 1;
		order->child_counts[parent == GP_NONE ? nodes->count : parent]++;
	}
	for (uint32_t at = first_top; at;) {
		order->indexes[count++] = at - 1;
		if (links[at - 1].first_child) {
			at = links[at - 1].first_child;
			continue;
		}
		while (at && !links[at - 1].next_sibling)
			at = nodes->items[at - 1].key.parent + 1;
		at = at ? links[at - 1].next_sibling : 0;
	}
	free(links);
	return true;
}

static void free_order(struct order *order)
{
	free(order->indexes);
	free(order->child_counts);
}

static int print_nodes(const struct gp_call_tree *tree, const gp_tree *nodes, double least_percent, FILE *out)
{
	struct order order;
	uint32_t *indents = calloc(nodes->count + 1, sizeof(*indents));
	bool is_ordered = order_nodes(&order, nodes);
	double whole = 0;

	gp_each(node, nodes)
		whole += node->key.parent == GP_NONE ? node->weight : 0;
	for (size_t i = 0; is_ordered && indents && i < nodes->count; i++) {
		const struct gp_tree_node *node = &nodes->items[order.indexes[i]];
		uint32_t parent = node->key.parent;
		/* A chain without branches keeps its indent, so that deep stacks stay on the page. */
		bool is_branch =
			parent != GP_NONE && (order.child_counts[parent] > 1 || node->key.depth == 1 ||
					      node->weight < nodes->items[parent].weight);
		uint32_t indent = indents[order.indexes[i]] =
			parent == GP_NONE ? 0 : indents[parent] + is_branch;

		if (whole > 0 && gp_percent(node->weight, whole) < least_percent)
			continue;
		if (nodes == &tree->calls)
			fprintf(out, "  %9s %9s x  ", gp_duration_text(node->weight).text,
				gp_count_text(node->count).text);
		else
			fprintf(out, "  %6.2f%%  ", gp_percent(node->weight, tree->summary->whole_weight));
		fprintf(out, "%*s%s%s\n", 2 * (int)gp_min(indent, DEEPEST_INDENT) - (is_branch ? 2 : 0), "",
			!is_branch	   ? ""
			: tree->of_callers ? "\u2190 "
					   : "\u2192 ",
			node->key.name);
	}
	free_order(&order);
	free(indents);
	return is_ordered && indents ? 0 : gp_fail_memory();
}

int gp_call_tree_print(const struct gp_call_tree *tree, double least_percent, FILE *out)
{
	const char *bold = gp_style(out, GP_STYLE_BOLD), *plain = gp_style(out, GP_STYLE_PLAIN);
	const char *what = tree->of_callers ? "Callers" : "Callees";
	int err = 0;

	if (tree->calls.count) {
		fprintf(out, "%s%s, by the wall time of CUDA calls%s\n", bold, what, plain);
		err = print_nodes(tree, &tree->calls, least_percent, out);
	}
	if (!err && tree->samples.count) {
		fprintf(out, "%s%s%s, by share of all samples%s\n", tree->calls.count ? "\n" : "", bold, what,
			plain);
		err = print_nodes(tree, &tree->samples, least_percent, out);
	}
	if (!tree->samples.count && !tree->calls.count)
		fputs("There are no samples.\n", out);
	else if (least_percent > 0)
		fprintf(out, "\nBranches under %g%% of a tree are left out; --all shows them.\n",
			least_percent);
	return err;
}

static json_t *node_rows(const struct gp_call_tree *tree, const gp_tree *nodes)
{
	struct order order;
	json_t *rows = order_nodes(&order, nodes) ? json_array() : NULL;

	for (size_t i = 0; rows && i < nodes->count; i++) {
		const struct gp_tree_node *node = &nodes->items[order.indexes[i]];
		json_t *row =
			json_pack("{ss sI}", "name", node->key.name, "depth", (json_int_t)node->key.depth);

		if (nodes == &tree->calls) {
			gp_json_put(&row, "count", gp_json_count(node->count));
			gp_json_put(&row, "wall_ns", gp_json_number_if(true, node->weight));
		} else {
			gp_json_put(
				&row, "percent",
				gp_json_real_if(true, gp_percent(node->weight, tree->summary->whole_weight)));
		}
		gp_json_append(&rows, row);
	}
	free_order(&order);
	return rows;
}

json_t *gp_call_tree_json(const struct gp_call_tree *tree)
{
	return json_pack("{so so}", "samples", node_rows(tree, &tree->samples), "calls",
			 node_rows(tree, &tree->calls));
}
