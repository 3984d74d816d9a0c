/* Tells the forms of profile text apart, and steps over a title. */
#include <ctype.h>

#include "read/input.h"
#include "read/text/forms.h"

#define MAX_TITLE_LINES 12

struct form {
	const char *name;
	int (*read)(struct gp_text_builder *builder);
};

static const struct form report_form = { "perf-report", gp_text_read_report };
static const struct form script_form = { "perf-script", gp_text_read_script };
static const struct form folded_form = { "folded", gp_text_read_folded };

/* Returns the form that this line proves, or NULL. */
static const struct form *form_of(const struct gp_line *line)
{
	if (gp_text_is_report(line->text))
		return &report_form;
	if (gp_text_is_script(line))
		return &script_form;
	return strchr(line->text, ';') && gp_text_is_folded(line->text) ? &folded_form : NULL;
}

static int fail_unknown(const struct gp_lines *lines)
{
	const struct gp_line *first = lines->kept.items;

	gp_each(line, &lines->kept)
		if (*line->text != '#')
			return gp_fail_at(
				lines, line->number,
				"'%.60s' is not from 'perf report --stdio', 'perf script' with ip and sym, or folded stacks "
				"(a;b;c 12); give one of those, or a recording",
				line->text);
	return gp_fail_at(lines, first ? first->number : 1,
			  "the text has no sample; check the command that made it");
}

/* perf script -F comm,tid pads its lines, and repeats them. */
static bool lists_threads(const struct gp_lines *lines)
{
	gp_each(line, &lines->kept)
		if (line > lines->kept.items && line->indent && !strcmp(line->text, line[-1].text))
			return true;
	return false;
}

/* Keeps the lines up to the first that shows the form. */
static int detect(struct gp_lines *lines, const struct form **form)
{
	size_t title_count = 0;
	bool has_count = false;
	int more = 0;

	while (title_count <= MAX_TITLE_LINES && (more = gp_lines_next(lines)) > 0) {
		int err = gp_lines_keep(lines);

		if (err || (*form = form_of(&lines->line)))
			return err;
		title_count += *lines->line.text != '#';
		has_count |= gp_text_is_folded(lines->line.text);
	}
	if (more < 0)
		return more;
	*form = &folded_form;
	return has_count && !lists_threads(lines) ? 0 : fail_unknown(lines);
}

/* "Run 2 of 3" reads as a stack of one frame. A function has no space in its name, unless it is C++. */
static bool is_prose(const char *line)
{
	const char *space = strchr(line, ' ');

	return space && strchr(gp_skip_blanks(space), ' ') && !strstr(line, "::") && !strpbrk(line, "([<");
}

/* So do "Iterations: 100" and "Run 2", unless that word is also the root of the stack that showed the form.
 */
static bool is_label(const struct gp_lines *lines, const char *line)
{
	const char *stack = lines->kept.items[lines->kept.count - 1].text;
	size_t length = strcspn(line, " \t");
	bool is_word =
		isupper((unsigned char)*line) && strspn(line + 1, "abcdefghijklmnopqrstuvwxyz") + 1 == length;

	if (length && line[length - 1] == ':')
		return true;
	return is_word && strchr(stack, ';') && (strncmp(stack, line, length) != 0 || stack[length] != ';');
}

/* What must be refused with its line, and not pass for a title. */
static bool is_damaged_data(const char *line)
{
	const char *digits_end = line + strspn(line, "0123456789");
	double percent;

	if (gp_scan_percent(line, &percent) && strchr(".,", *digits_end))
		return true;
	return strstr(line, " [k] ") || strstr(line, " [.] ") || strstr(line, "+0x") ||
	       gp_text_is_script_frame(line) || (strchr(line, ';') && !strstr(line, "; "));
}

static bool is_title(const struct gp_lines *lines, const struct gp_line *line, const struct form *form)
{
	const char *text = line->text;

	if (*text == '#')
		return false;
	if (form != &folded_form || !gp_text_is_folded(text))
		return !is_damaged_data(text);
	if (!is_prose(text) && !is_label(lines, text))
		return false;
	gp_warn("%s:%zu: took '%.60s' for a title; if it is a stack, move it to the end", lines->name,
		line->number, text);
	return true;
}

/* A title becomes an empty comment. */
static void blank_title(struct gp_lines *lines, const struct form *form)
{
	gp_each(line, &lines->kept) {
		/* A sample's first line may be any name, and is known only by the frame below it. */
		if (form_of(line) || (form == &script_form && gp_text_starts_stack(line + 1)))
			return;
		if (is_title(lines, line, form))
			strcpy(line->text, "#");
		else if (*line->text != '#')
			return;
	}
}

int gp_text_read(struct gp_profile *profile, FILE *file, const char *name,
		 const struct gp_selection *selection)
{
	struct gp_text_builder builder = { .profile = profile,
					   .selection = selection,
					   .lines = { .file = file, .name = name } };
	const struct form *form = NULL;
	struct gp_run *run = gp_profile_run(profile, name);
	int err = run ? detect(&builder.lines, &form) : gp_fail_memory();

	if (!err) {
		profile->form = form->name;
		profile->selected_phases = selection->phases;
		profile->measured =
			GP_HAS_SAMPLES | GP_HAS_COUNTS | GP_HAS_STACKS | GP_HAS_KERNEL | GP_HAS_UNLISTED;
		blank_title(&builder.lines, form);
		gp_lines_replay(&builder.lines);
		err = form->read(&builder);
	}
	if (!err)
		err = gp_text_finish(&builder);
	gp_text_builder_free(&builder);
	return err;
}
