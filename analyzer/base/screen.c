#include "base/screen.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/terminal.h"
#include "gp_clock.h"
#include "gp_containers.h"

/* The alternate screen, without a cursor. Nothing wraps, since a character may take two columns. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_ROW "\033[%u;1H\033[K"

static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH };

static struct termios usual_modes;
static bool has_keyboard;
static volatile sig_atomic_t needs_redraw;

/* These three run in signal handlers. */
static void send(const char *codes)
{
	needs_redraw = write(STDOUT_FILENO, codes, strlen(codes)) > 0;
}

static void enter(void)
{
	struct termios modes = usual_modes;

	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	if (has_keyboard)
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	send(ENTER);
}

static void leave(void)
{
	send(GP_STYLE_PLAIN LEAVE);
	if (has_keyboard)
		tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
}

static void handle(int number)
{
	int saved_errno = errno;

	needs_redraw = true;
	if (number == SIGCONT) {
		enter();
	} else if (number == SIGTSTP) {
		leave();
		raise(SIGSTOP);
	} else if (number != SIGWINCH) {
		leave();
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved_errno;
}

void gp_screen_open(void)
{
	static char frame[1 << 16];

	/* A frame that is written at once does not flicker. */
	setvbuf(stdout, frame, _IOFBF, sizeof(frame));
	has_keyboard = !tcgetattr(STDIN_FILENO, &usual_modes);
	for (size_t i = 0; i < GP_COUNT(handled); i++)
		sigaction(handled[i], &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_RESTART },
			  NULL);
	enter();
}

void gp_screen_close(void)
{
	fflush(stdout);
	leave();
	for (size_t i = 0; i < GP_COUNT(handled); i++)
		signal(handled[i], SIG_DFL);
}

struct gp_screen_size gp_screen_size(void)
{
	struct winsize size = { 0 };

	needs_redraw = false;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct gp_screen_size){ size.ws_col ?: 80, size.ws_row ?: 24 };
}

size_t gp_count_lines(const char *text, bool with_blank_ones)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n' && (with_blank_ones || text[1] != '\n');
	return count;
}

static int bytes_within(const char *line, unsigned columns)
{
	int length = 0;

	while (line[length] != '\n' && ((line[length] & 0xc0) == 0x80 || columns--))
		length++;
	return length;
}

void gp_screen_show(const char *text, struct gp_screen_size size)
{
	bool has_blank_lines = gp_count_lines(text, true) <= size.rows, follows_blank = false;
	unsigned row = 0;

	for (const char *end; row < size.rows && (end = strchr(text, '\n')); text = end + 1) {
		if (end > text || has_blank_lines)
			printf(CLEAR_ROW "%s%.*s%s", ++row,
			       gp_style(stdout, *text != ' ' || follows_blank ? GP_STYLE_BOLD : ""),
			       bytes_within(text, size.columns), text, gp_style(stdout, GP_STYLE_PLAIN));
		follows_blank = end == text;
	}
	while (row < size.rows)
		printf(CLEAR_ROW, ++row);
	fflush(stdout);
}

/* An arrow is an escape sequence that ends with its letter. */
static enum gp_screen_event read_key(void)
{
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')
		return GP_SCREEN_QUIT;
	return key == 'D' ? GP_SCREEN_LEFT : key == 'C' ? GP_SCREEN_RIGHT : GP_SCREEN_REDRAW;
}

enum gp_screen_event gp_screen_wait(uint64_t deadline_ns)
{
	struct pollfd keyboard = { has_keyboard ? STDIN_FILENO : -1, POLLIN, 0 };
	uint64_t left_ns = deadline_ns - gp_min(deadline_ns, gp_now_ns());
	struct timespec left = { (time_t)(left_ns / GP_SECOND), (long)(left_ns % GP_SECOND) };
	sigset_t all, usual;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);

	int ready = needs_redraw ? -1 : ppoll(&keyboard, 1, &left, &usual);

	sigprocmask(SIG_SETMASK, &usual, NULL);
	return ready > 0 ? read_key() : ready ? GP_SCREEN_REDRAW : GP_SCREEN_TIME;
}
