#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/strings.h"
#include "base/terminal.h"

static const char *program = "gpuprof";
static bool is_holding;
static char *held;

void gp_message_set_program(const char *name)
{
	program = name;
}

void gp_message_hold(void)
{
	is_holding = true;
	free(held);
	held = NULL;
}

const char *gp_message_release(void)
{
	is_holding = false;
	return held ?: "";
}

void gp_say(const char *format, ...)
{
	char line[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	char *clean = gp_string_clean(line, strlen(line));

	if (is_holding) {
		free(held);
		held = clean;
		return;
	}
	gp_progress_clear();
	fprintf(stderr, "%s: %s\n", program, clean ? clean : "out of memory");
	free(clean);
}
