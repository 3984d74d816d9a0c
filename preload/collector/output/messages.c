#include "output/messages.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int observer = -1;
static bool has_stderr = true;
static char waiting[GP_MAILBOX_BYTES];

void gp_messages_find_observer(void)
{
	const char *text = getenv(GP_OBSERVER_VARIABLE);
	struct sockaddr_un address;
	struct ucred peer;
	socklen_t peer_bytes = sizeof(peer);
	uint64_t number;

	if (!text || !gp_hex_parse(text, &number))
		return;
	observer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (observer >= 0 && (connect(observer, (void *)&address, gp_socket_address(&address, number)) ||
			      getsockopt(observer, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) ||
			      (peer.uid && peer.uid != geteuid()))) {
		close(observer);
		observer = -1;
	}
}

bool gp_messages_have_observer(void)
{
	return observer >= 0;
}

void gp_messages_tell_observer(enum gp_news news, const char *text)
{
	char letter = (char)news;
	struct iovec parts[] = { { &letter, 1 }, { (void *)text, strlen(text) } };

	if (observer >= 0)
		sendmsg(observer, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL);
}

void gp_messages_give_up_stderr(void)
{
	const char *log = getenv("GPUPROF_LOG");
	int fd = log && *log ? open(log, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600) : -1;

	/* The collector's stdout is /dev/null. */
	dup2(fd < 0 ? STDOUT_FILENO : fd, STDERR_FILENO);
	if (fd >= 0)
		close(fd);
	has_stderr = false;
}

void gp_messages_say(const char *format, ...)
{
	char line[GP_LINE_BYTES];
	va_list arguments;
	size_t length = strlen(waiting);

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (unsigned char *at = (unsigned char *)line; *at; at++) {
		/* The second is a C1 control in UTF-8. */
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
	if (has_stderr)
		fprintf(stderr, "gpuprof: %s\n", line);
	else if (observer >= 0)
		gp_messages_tell_observer(GP_NEWS_LINE, line);
	else if (length + strlen(line) + sizeof("gpuprof: \n") <= sizeof(waiting))
		stpcpy(stpcpy(stpcpy(waiting + length, "gpuprof: "), line), "\n");
}

void gp_messages_deliver(char mailbox[GP_MAILBOX_BYTES])
{
	memcpy(mailbox, waiting, strlen(waiting) + 1);
	waiting[0] = '\0';
}
