#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gp_clock.h"

#define BAR_COLUMNS 24

static uint64_t progress_shown_ns;

bool gp_is_terminal(FILE *out)
{
	const char *kind = getenv("TERM");

	return isatty(fileno(out)) && !(kind && !strcmp(kind, "dumb"));
}

const char *gp_style(FILE *out, const char *sequence)
{
	const char *no_color = getenv("NO_COLOR");

	return !(no_color && *no_color) && gp_is_terminal(out) ? sequence : "";
}

size_t gp_text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

void gp_progress_show(const char *label, double fraction)
{
	uint64_t now_ns = gp_now_ns();
	char bar[BAR_COLUMNS + 1] = "";

	if ((progress_shown_ns && now_ns - progress_shown_ns < 100 * GP_MS) || !gp_is_terminal(stderr))
		return;
	progress_shown_ns = now_ns;
	for (int i = 0; i < BAR_COLUMNS; i++)
		bar[i] = i + 0.5 < fraction * BAR_COLUMNS ? '#' : '.';
	fprintf(stderr, "\r[%s] %3.0f%% %.46s\033[K", bar, fraction * 100, label);
}

void gp_progress_clear(void)
{
	if (progress_shown_ns)
		fputs("\r\033[K", stderr);
	progress_shown_ns = 0;
}
