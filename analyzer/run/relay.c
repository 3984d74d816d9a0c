#include "run/relay.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gp_clock.h"
#include "gp_containers.h"

/* A signal does not say whom else it was sent to. A child that only waits can: it got it too, or did not. */
static _Noreturn void stand_by(int socket)
{
	struct timespec patience = { .tv_nsec = 20 * GP_MS };
	unsigned char number;

	prctl(PR_SET_NAME, "gp-bystander");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != socket)
			close(fd);
	while (read(socket, &number, 1) == 1) {
		sigset_t wanted;

		sigemptyset(&wanted);
		sigaddset(&wanted, number);

		bool has_it = sigtimedwait(&wanted, NULL, &patience) == number;

		send(socket, &has_it, 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

static int start_bystander(struct gp_relay *relay)
{
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	relay->bystander = fork();

	int err = relay->bystander < 0 ? -errno : 0;

	if (!relay->bystander) {
		close(sockets[0]);
		stand_by(sockets[1]);
	}
	close(sockets[1]);
	relay->bystander_socket = sockets[0];
	return err;
}

int gp_relay_open(struct gp_relay *relay)
{
	static const int relayed[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2 };
	sigset_t signals;

	*relay = (struct gp_relay){ .bystander_socket = -1 };
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < GP_COUNT(relayed); i++)
		sigaddset(&signals, relayed[i]);
	/* With SIGCHLD ignored, the command's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &relay->child_action_before);
	sigprocmask(SIG_BLOCK, &signals, &relay->mask_before);
	relay->fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return relay->fd < 0 ? -errno : start_bystander(relay);
}

void gp_relay_restore(const struct gp_relay *relay)
{
	sigaction(SIGCHLD, &relay->child_action_before, NULL);
	sigprocmask(SIG_SETMASK, &relay->mask_before, NULL);
}

void gp_relay_close(struct gp_relay *relay)
{
	if (relay->bystander > 0) {
		kill(relay->bystander, SIGKILL);
		waitpid(relay->bystander, NULL, 0);
	}
	if (relay->bystander_socket >= 0)
		close(relay->bystander_socket);
	if (relay->fd >= 0) {
		gp_relay_pass_on(relay, 0);
		close(relay->fd);
	}
	gp_relay_restore(relay);
}

static bool group_got_it(const struct gp_relay *relay, unsigned char number)
{
	bool has_it = false;

	return send(relay->bystander_socket, &number, 1, MSG_NOSIGNAL) == 1 &&
	       read(relay->bystander_socket, &has_it, 1) == 1 && has_it;
}

/* As under nohup. The command may have a handler all the same. */
static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

void gp_relay_pass_on(struct gp_relay *relay, pid_t command)
{
	struct signalfd_siginfo info;

	while (read(relay->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == SIGCHLD)
			continue;
		if (number != SIGUSR1 && number != SIGUSR2 && !is_ignored(number))
			relay->interrupt = number;
		if (command > 0 &&
		    (!group_got_it(relay, (unsigned char)number) || getpgid(command) != getpgrp()))
			kill(command, number);
	}
}
