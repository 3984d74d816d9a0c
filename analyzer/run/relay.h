/* Passes signals on to a command, so that each arrives exactly once: whether it was sent to us alone, or
 * to the process group that we share with the command, as Ctrl-C is. */
#ifndef GP_RELAY_H
#define GP_RELAY_H
#include <signal.h>
#include <sys/types.h>

struct gp_relay {
	int fd; /* readable when a signal has come, SIGCHLD included */
	int interrupt;
	pid_t bystander;
	int bystander_socket;
	sigset_t mask_before;
	struct sigaction child_action_before;
};

/* Returns 0 or a negative errno. Close it either way. */
int gp_relay_open(struct gp_relay *relay);
void gp_relay_close(struct gp_relay *relay);

/* In a new child: puts signals back as they were. */
void gp_relay_restore(const struct gp_relay *relay);

/* command is 0 once it has ended. */
void gp_relay_pass_on(struct gp_relay *relay, pid_t command);

#endif
