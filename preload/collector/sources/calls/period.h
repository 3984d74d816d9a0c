/* Finds the step in a sequence of launches, copies and waits. docs/internals/steps.md gives the rules. */
#ifndef GP_CALLS_PERIOD_H
#define GP_CALLS_PERIOD_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GP_ANCHOR_SYMBOLS 16U
#define GP_SYMBOL_NUMBER_BITS 13U

enum gp_symbol_kind {
	GP_SYMBOL_KERNEL,
	GP_SYMBOL_GRAPH,
	GP_SYMBOL_LOCAL_COPY, /* or a set */
	GP_SYMBOL_UPLOAD,
	GP_SYMBOL_DOWNLOAD,
	GP_SYMBOL_BLOCKING_DOWNLOAD,
	GP_SYMBOL_WAIT,
	GP_SYMBOL_EVENT_WAIT, /* later work may still be running when it returns */
};

/* A kind, and for a launch the number of its kernel or graph. */
typedef uint16_t gp_symbol;

static inline gp_symbol gp_symbol_of(enum gp_symbol_kind kind, unsigned number)
{
	return (gp_symbol)(kind << GP_SYMBOL_NUMBER_BITS | number % (1U << GP_SYMBOL_NUMBER_BITS));
}

static inline enum gp_symbol_kind gp_symbol_kind(gp_symbol symbol)
{
	return symbol >> GP_SYMBOL_NUMBER_BITS;
}

static inline bool gp_symbol_launches(gp_symbol symbol)
{
	return gp_symbol_kind(symbol) <= GP_SYMBOL_GRAPH;
}

static inline bool gp_symbol_waits(gp_symbol symbol)
{
	return gp_symbol_kind(symbol) >= GP_SYMBOL_BLOCKING_DOWNLOAD;
}

struct gp_period {
	gp_symbol anchor[GP_ANCHOR_SYMBOLS]; /* a run that comes once in a step */
	uint32_t anchor_length;
	uint32_t length;  /* of a usual step; 0 if there is no period */
	uint32_t lead;	  /* the symbols of a step that come before its anchor */
	uint32_t first;	  /* the place of the first step's anchor */
	uint32_t usual;	  /* and of a usual step's */
	uint32_t covered; /* the symbols in steps of about the usual length */
};

static inline bool gp_lengths_are_alike(size_t length, size_t usual)
{
	return length + usual / 8 >= usual && length <= usual + usual / 8;
}

/* Anything shorter between two anchors is no step, but a pass of validation or the like. */
static inline bool gp_length_makes_step(size_t length, size_t usual)
{
	return 3 * length >= 2 * usual;
}

static inline bool gp_period_is_at(const struct gp_period *period, const gp_symbol *symbols)
{
	for (size_t i = 0; i < period->anchor_length; i++)
		if (symbols[i] != period->anchor[i])
			return false;
	return true;
}

/* Returns 0, or -ENOMEM. */
int gp_period_find(struct gp_period *period, const gp_symbol *symbols, uint32_t count);

#endif
