#include "run/observer.h"

#include <poll.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/message.h"

int gp_observer_open(struct gp_observer *observer)
{
	struct sockaddr_un address;
	uint64_t number;

	*observer =
		(struct gp_observer){ .socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK,
						       0) };
	if (observer->socket < 0 || getrandom(&number, sizeof(number), 0) != sizeof(number) ||
	    bind(observer->socket, (void *)&address, gp_socket_address(&address, number)) ||
	    listen(observer->socket, GP_MOST_COLLECTORS))
		return -errno;
	gp_hex_format(observer->address, number);
	return 0;
}

void gp_observer_close(struct gp_observer *observer)
{
	while (observer->count)
		close(observer->collectors[--observer->count].socket);
	if (observer->socket >= 0)
		close(observer->socket);
}

static void accept_collectors(struct gp_observer *observer)
{
	for (int fd; (fd = accept4(observer->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
		struct ucred peer;
		socklen_t peer_bytes = sizeof(peer);

		if (observer->count == GP_MOST_COLLECTORS ||
		    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) || peer.uid != geteuid()) {
			close(fd);
			continue;
		}
		observer->collectors[observer->count++] = (struct gp_observed){ .socket = fd };
		observer->has_heard = true;
	}
}

/* Returns false when the collector has ended. */
static bool read_news(struct gp_observer *observer, struct gp_observed *collector)
{
	char news[PATH_MAX + 1];
	ssize_t length;

	while ((length = recv(collector->socket, news, sizeof(news) - 1, 0)) > 0) {
		news[length] = '\0';
		if (news[0] == GP_NEWS_DONE)
			return false;
		if (news[0] == GP_NEWS_LINE)
			gp_say("%s", news + 1);
		if (news[0] == GP_NEWS_DIRECTORY && !observer->directory[0])
			memcpy(observer->directory, news + 1, (size_t)length);
		collector->is_recording |= news[0] == GP_NEWS_DIRECTORY;
		collector->goes_on |= news[0] == GP_NEWS_GOES_ON;
	}
	if (length < 0 && errno == EAGAIN)
		return true;
	if (collector->is_recording)
		gp_say("the collector ended before the program, so the recording is incomplete; 'gpuprof report' "
		       "shows what it holds");
	return false;
}

void gp_observer_listen(struct gp_observer *observer, int fd, int timeout_ms)
{
	struct pollfd wanted[GP_MOST_COLLECTORS + 2] = { { fd, POLLIN, 0 }, { observer->socket, POLLIN, 0 } };

	for (size_t i = 0; i < observer->count; i++)
		wanted[i + 2] = (struct pollfd){ observer->collectors[i].socket, POLLIN, 0 };
	poll(wanted, observer->count + 2, timeout_ms);
	accept_collectors(observer);
	for (size_t i = observer->count; i--;) {
		if (read_news(observer, &observer->collectors[i]))
			continue;
		close(observer->collectors[i].socket);
		observer->collectors[i] = observer->collectors[--observer->count];
	}
}

bool gp_observer_awaits_files(const struct gp_observer *observer)
{
	for (size_t i = 0; i < observer->count; i++)
		if (!observer->collectors[i].goes_on)
			return true;
	return false;
}
