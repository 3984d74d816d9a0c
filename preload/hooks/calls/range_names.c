#include "calls/range_names.h"

#include <string.h>

#include "calls/names.h"
#include "gp_range_names.h"

/* How many names may have one pattern, or one first word; and beyond that, one length. */
#define NAMES_OF_A_PATTERN 1024U
#define NAMES_OF_A_WORD 4096U
#define NAMES_OF_A_LENGTH 32U
#define LONGEST_SPARED 64U
#define FAMILY_SLOTS 4096U

/* The parts of the table that each kind of name may fill. What is left at the end is for calls. */
#define NUMBERED_PERCENT 50U
#define PLAIN_PERCENT 72U
#define SPARED_PERCENT 88U

/* By hash. Families that share a slot share their allowance. */
static _Atomic uint32_t pattern_members[FAMILY_SLOTS], word_members[FAMILY_SLOTS];
static _Atomic uint32_t length_members[LONGEST_SPARED];

static _Atomic uint32_t *family_of(_Atomic uint32_t *families, const char *text, size_t length)
{
	return &families[gp_name_hash(text, length) % FAMILY_SLOTS];
}

/* 0 if the family or the table has no room. */
static uint16_t join(_Atomic uint32_t *members, uint32_t limit, unsigned percent, const char *text,
		     size_t length)
{
	uint16_t name = !members || atomic_load(members) < limit ? gp_name_add(text, length, percent) : 0;

	if (name && members)
		atomic_fetch_add(members, 1);
	return name;
}

/* With the mark that ends it; 0 if the text is one word. */
static size_t first_word_length(const char *text, size_t length)
{
	for (size_t at = 1; at + 1 < length; at++)
		if (text[at] && strchr(" _-:./#=([", text[at]))
			return at + 1;
	return 0;
}

static uint16_t name_beyond_limits(const char *text, size_t word_length)
{
	char shared[GP_CALL_NAME_BYTES];

	memcpy(shared, text, word_length);
	shared[word_length] = '*';
	gp_calls_note(GP_TROUBLE_NAMES);
	return (word_length ? gp_name_add(shared, word_length + 1, SPARED_PERCENT) : 0)
		       ?: gp_name_of_call(GP_FURTHER_RANGES, strlen(GP_FURTHER_RANGES));
}

/* A flood without numbers has only its first word to be known by. Where it lacks even that, its names are
 * unlikely to be as short as those that people type. */
static uint16_t add_plain(const char *text, size_t length)
{
	size_t word_length = first_word_length(text, length);
	_Atomic uint32_t *members = word_length ? family_of(word_members, text, word_length) : NULL;
	uint16_t name = join(members, NAMES_OF_A_WORD, PLAIN_PERCENT, text, length);

	if (!name && length < LONGEST_SPARED)
		name = join(&length_members[length], NAMES_OF_A_LENGTH, SPARED_PERCENT, text, length);
	return name ?: name_beyond_limits(text, members && *members >= NAMES_OF_A_WORD ? word_length : 0);
}

uint16_t gp_name_of_range(const char *text, size_t length)
{
	uint16_t name = gp_name_find(text, length);

	if (name)
		return name;

	char pattern[GP_CALL_NAME_BYTES];
	size_t pattern_length = gp_range_pattern(pattern, text, length);

	if (!pattern_length)
		return add_plain(text, length);
	name = join(family_of(pattern_members, pattern, pattern_length), NAMES_OF_A_PATTERN, NUMBERED_PERCENT,
		    text, length);
	if (name)
		return name;
	gp_calls_note(GP_TROUBLE_NUMBERED);
	return gp_name_find(pattern, pattern_length) ?: add_plain(pattern, pattern_length);
}
