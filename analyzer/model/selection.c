#include "model/selection.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/message.h"
#include "base/units.h"

/* Copies the next item of a comma-separated list, without the spaces around it. False at the end. */
static bool next_item(const char **list, char *item, size_t room_bytes)
{
	if (!*list)
		return false;

	const char *start = *list + strspn(*list, " ");
	size_t length = strcspn(start, ",");

	*list = start[length] ? start + length + 1 : NULL;
	while (length && start[length - 1] == ' ')
		length--;
	snprintf(item, room_bytes, "%.*s", (int)length, start);
	return true;
}

static bool parse_range(const char *item, unsigned long *first, unsigned long *last)
{
	char *end;

	if (!isdigit((unsigned char)item[0]))
		return false;
	*first = *last = strtoul(item, &end, 10);
	if (*end == '-' && isdigit((unsigned char)end[1]))
		*last = strtoul(end + 1, &end, 10);
	return !*end && *first <= *last && *last <= UINT32_MAX;
}

bool gp_selection_lists(const char *list, uint32_t number)
{
	unsigned long first, last;
	char item[32];

	if (!list)
		return true;
	while (next_item(&list, item, sizeof(item)))
		if (parse_range(item, &first, &last) && number >= first && number <= last)
			return true;
	return false;
}

bool gp_selection_takes(const char *list, uint32_t id, const char *name)
{
	unsigned long first, last;
	char item[256];

	if (!list || !strcmp(list, name))
		return true;
	while (next_item(&list, item, sizeof(item)))
		if ((id && parse_range(item, &first, &last) && id >= first && id <= last) ||
		    !strcmp(item, name) || !fnmatch(item, name, 0))
			return true;
	return false;
}

bool gp_selection_names_range(const char *list, const char *name)
{
	/* Names hold commas too, as in "aten::mm, sizes = [[8, 64]]", but then with a space. */
	if (list && strstr(list, ", "))
		return !strcmp(list, name) || !fnmatch(list, name, 0);
	return list && gp_selection_takes(list, 0, name);
}

static int take_numbers(const char **field, const char *option, const char *value)
{
	unsigned long first, last;
	char item[32];

	for (const char *list = value; next_item(&list, item, sizeof(item));)
		if (!parse_range(item, &first, &last))
			return gp_fail("--%s: '%s' is no list of numbers; write one such as 0,8-15", option,
				       value);
	*field = value;
	return 0;
}

static int take_phases(unsigned *phases, const char *value)
{
	char item[32];

	while (next_item(&value, item, sizeof(item))) {
		enum gp_phase phase = gp_phase_named(item);

		if (phase == GP_PHASE_COUNT)
			return gp_fail(
				"--phase: '%s' is no phase; choose from startup, init, steady, teardown and exit",
				item);
		*phases |= 1U << phase;
	}
	return 0;
}

static int take_time(uint64_t *time_ns, const char *option, const char *value)
{
	struct gp_quantity time;

	if (!gp_quantity_parse(value, &time) || time.value > 1e18 ||
	    (time.dimension != GP_DURATION && (time.dimension != GP_PLAIN || time.value != 0)))
		return gp_fail("--%s: '%s' is no time; give a number and its unit, such as 250ms or 1.5s",
			       option, value);
	*time_ns = (uint64_t)time.value;
	return 0;
}

static int take_steps(struct gp_selection *selection, const char *value)
{
	unsigned long first, last;
	size_t length = strlen(value);
	char item[32];

	snprintf(item, sizeof(item), "%s%s", value, length && value[length - 1] == '-' ? "4294967295" : "");
	if (length > 21 || !parse_range(item, &first, &last))
		return gp_fail("--steps: '%s' is no range of steps; write one such as 10-20, 7 or 100-",
			       value);
	selection->steps = value;
	selection->first_step = first;
	selection->end_step = last == UINT32_MAX ? UINT64_MAX : last + 1;
	return 0;
}

static int take_option(struct gp_selection *selection, int option, const char *value)
{
	switch (option) {
	case GP_OPTION_PHASE:
		return take_phases(&selection->phases, value);
	case GP_OPTION_PROCESS:
		selection->processes = value;
		return 0;
	case GP_OPTION_THREAD:
		selection->threads = value;
		return 0;
	case GP_OPTION_RANK:
		return take_numbers(&selection->ranks, "rank", value);
	case GP_OPTION_CPU:
		return take_numbers(&selection->cpus, "cpu", value);
	case GP_OPTION_EVENT:
		selection->event = value;
		return 0;
	case GP_OPTION_RANGE:
		selection->range = value;
		return 0;
	case GP_OPTION_FROM:
		return take_time(&selection->from_ns, "from", value);
	case GP_OPTION_TO:
		if (take_time(&selection->to_ns, "to", value))
			return -EINVAL;
		return selection->to_ns ? 0 : gp_fail("--to %s leaves nothing; give a later time", value);
	case GP_OPTION_STEPS:
		return take_steps(selection, value);
	case GP_OPTION_AFTER_WARMUP:
		selection->after_warmup = true;
		return 0;
	case GP_OPTION_STEPS_RANGE:
		selection->steps_range = value;
		return 0;
	case GP_OPTION_STEADY_START:
		selection->moves_steady_start = true;
		return take_time(&selection->steady_start_ns, "steady-start", value);
	case GP_OPTION_STEADY_END:
		selection->moves_steady_end = true;
		return take_time(&selection->steady_end_ns, "steady-end", value);
	case GP_OPTION_STEADY_RANGE:
		selection->steady_range = value;
		return 0;
	case GP_OPTION_INTERPRETER:
		selection->shows_interpreter = true;
		return 0;
	case GP_OPTION_ACTIVITIES:
		selection->activities = value;
		return 0;
	default:
		return gp_fail("--help after the command lists its options");
	}
}

int gp_selection_option(struct gp_selection *selection, int option, const char *value)
{
	int err = take_option(selection, option, value);

	if (err)
		return err;
	if (selection->to_ns && selection->from_ns >= selection->to_ns)
		return gp_fail("--from must be earlier than --to; both count from the start of the run");
	if (selection->moves_steady_start && selection->moves_steady_end &&
	    selection->steady_start_ns > selection->steady_end_ns)
		return gp_fail(
			"--steady-start must not be later than --steady-end; both count from the start of the run");
	return 0;
}
