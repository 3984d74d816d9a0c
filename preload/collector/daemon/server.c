/* Lets the first process's descendants join. A caller needs the secret from its environment, and must be
 * part of the recorded tree as the kernel tells it. */
#include <fcntl.h>
#include <sys/random.h>

#include "daemon/daemon.h"
#include "sys/procfs.h"

#define MOST_CALLERS 512
#define CALLER_PATIENCE_NS (10 * GP_SECOND)
/* How long the child of a fork is awaited. It never comes if the fork failed. */
#define FORK_PATIENCE_NS (500 * GP_MS)
#define MOST_GENERATIONS 64

int gp_server_open(struct gp_daemon *daemon)
{
	struct gp_server *server = &daemon->server;
	char bell_name[sizeof(GP_BELL_PREFIX) + GP_SESSION_TEXT_BYTES] = GP_BELL_PREFIX;
	struct sockaddr_un address;

	if (getrandom(&server->session, sizeof(server->session), 0) != sizeof(server->session))
		return -errno;
	server->session.address |= 1;
	server->session.rank = gp_session_rank(daemon->rank);
	server->session.output_hash = gp_session_output_hash(gp_config_value(environ, "GPUPROF_OUTPUT"));
	gp_session_format(bell_name + strlen(GP_BELL_PREFIX), &server->session);
	server->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->socket < 0 ||
	    bind(server->socket, (void *)&address, gp_socket_address(&address, server->session.address)) ||
	    listen(server->socket, SOMAXCONN))
		return -errno;
	server->spare_fd = fcntl(server->socket, F_DUPFD_CLOEXEC, 0);

	int err = gp_collector_watch(&daemon->collector, server->socket);

	return err ? err : gp_shared_object_open(&server->bell, bell_name, GP_MAP_BYTES, GP_MAP_BYTES);
}

void gp_server_close(struct gp_server *server)
{
	gp_each(caller, &server->callers)
		close(caller->socket);
	gp_vec_free(&server->callers);
	if (server->socket >= 0)
		close(server->socket);
	if (server->spare_fd >= 0)
		close(server->spare_fd);
	server->socket = server->spare_fd = -1;
}

int gp_hello_receive(int socket, struct gp_hello *hello, pid_t *sender)
{
	/* There is no room for descriptors, so the kernel drops any. */
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(struct ucred))];
	struct iovec part = { hello, sizeof(*hello) };
	struct msghdr packet = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = room,
				 .msg_controllen = sender ? sizeof(room) : 0 };
	ssize_t length = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_TRUNC);
	const struct cmsghdr *signature = length > 0 ? CMSG_FIRSTHDR(&packet) : NULL;

	if (signature && signature->cmsg_type == SCM_CREDENTIALS)
		*sender = ((const struct ucred *)CMSG_DATA(signature))->pid;
	if (length < 0)
		return errno == EAGAIN ? 0 : -errno;
	if (length != sizeof(*hello) || hello->layout != GP_SESSION_LAYOUT)
		return length ? -EPROTO : -EPIPE;
	hello->command[GP_NAME_BYTES - 1] = hello->job[GP_NAME_BYTES - 1] = '\0';
	if (!hello->rank.known || hello->rank.number > GP_MAX_RANK || hello->rank.count > GP_MAX_RANK)
		hello->rank = (struct gp_rank){ 0 };
	return 1;
}

static void drop_caller(struct gp_server *server, size_t index)
{
	close(server->callers.items[index].socket);
	server->callers.items[index] = server->callers.items[--server->callers.count];
}

/* Otherwise the caller would wait in vain, and the loop would spin. It then records itself. */
static void turn_away(struct gp_daemon *daemon)
{
	struct gp_server *server = &daemon->server;

	close(server->spare_fd);

	int socket = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC);

	if (socket >= 0) {
		close(socket);
		gp_collector_warn(
			&daemon->collector, "process-unrecorded",
			"a process could not join the recording: no descriptor is free; raise 'ulimit -Hn'");
	}
	server->spare_fd = fcntl(server->socket, F_DUPFD_CLOEXEC, 0);
}

void gp_server_accept(struct gp_daemon *daemon)
{
	struct gp_server *server = &daemon->server;

	for (int count = 0; count < MOST_CALLERS; count++) {
		int socket = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (socket < 0 && errno == EMFILE)
			turn_away(daemon);
		if (socket < 0)
			return;
		bool hears_ids = !setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
		struct gp_caller *caller = hears_ids ? gp_vec_push(&server->callers) : NULL;

		if (caller)
			*caller =
				(struct gp_caller){ socket, .deadline_ns = gp_now_ns() + CALLER_PATIENCE_NS };
		else
			close(socket);
	}
}

void gp_server_listen(struct gp_daemon *daemon, uint64_t now_ns)
{
	struct gp_server *server = &daemon->server;

	for (size_t i = server->callers.count; i--;) {
		struct gp_caller *caller = &server->callers.items[i];
		int result = gp_hello_receive(caller->socket, &caller->hello, &caller->pid);

		caller->has_spoken = result > 0 && caller->pid > 0 &&
				     caller->hello.host_secret == server->session.host_secret;
		if (caller->has_spoken)
			continue;
		if (result || now_ns > caller->deadline_ns || i >= MOST_CALLERS)
			drop_caller(server, i);
		else
			gp_collector_watch(&daemon->collector, caller->socket);
	}
}

void gp_server_refuse(int socket)
{
	struct gp_welcome refusal = { 0 };

	send(socket, &refusal, sizeof(refusal), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void gp_server_welcome(struct gp_daemon *daemon, struct gp_daemon_process *host, int socket)
{
	struct gp_shared_object *objects[] = { &host->channel.memory, &daemon->server.bell };
	struct gp_welcome welcome = { .session = daemon->server.session,
				      .collector_pid = host->own_pid != (pid_t)host->process.rec.pid
							       ? 0
							       : (uint32_t)getpid(),
				      .slot_count = host->channel.slot_count,
				      .ring_bytes = host->channel.ring_bytes,
				      .segments = { objects[0]->segment, objects[1]->segment } };
	/* Two descriptors always go, so that each has its place. */
	int fds[] = { objects[0]->fd < 0 ? STDOUT_FILENO : objects[0]->fd,
		      objects[1]->fd < 0 ? STDOUT_FILENO : objects[1]->fd };
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(fds))] = { 0 };
	struct iovec part = { &welcome, sizeof(welcome) };
	struct msghdr packet = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof(room)
	};
	struct cmsghdr *rights = (struct cmsghdr *)room;

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fds)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), fds, sizeof(fds));
	if (recv(socket, NULL, 0, MSG_DONTWAIT | MSG_TRUNC) == sizeof(GP_GOODBYE))
		gp_daemon_note_stall(daemon);
	sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT);
	if (objects[0]->fd >= 0)
		close(objects[0]->fd);
	objects[0]->fd = -1;
}

static bool descends_from_ours(struct gp_collector *collector, pid_t pid)
{
	struct gp_procfs_stat stat;

	for (int generation = 0; generation < MOST_GENERATIONS && pid > 0;
	     generation++, pid = stat.parent_pid) {
		const struct gp_process *process = gp_process_find(collector, pid);

		if (process && gp_process_is_ours(process))
			return true;
		/* Where /proc hides it, the secret has to do. */
		if (!gp_procfs_stat(pid, &stat))
			return generation == 0;
	}
	return false;
}

static struct gp_process *admit(struct gp_daemon *daemon, const struct gp_caller *caller)
{
	struct gp_process *process = gp_process_find(&daemon->collector, caller->pid);
	/* Its parent may have ended since the fork. */
	bool is_awaited = caller->hello.flags & GP_HELLO_FORKED && daemon->server.forks_awaited > 0;
	struct gp_procfs_stat stat = { 0 };

	daemon->server.forks_awaited -= is_awaited;
	if (process && gp_process_is_ours(process))
		return gp_daemon_process_of(process)->is_gone ? NULL : process;
	gp_procfs_stat(caller->pid, &stat);
	if (!is_awaited && stat.parent_pid && !descends_from_ours(&daemon->collector, stat.parent_pid))
		return NULL;
	uint64_t start_ns = gp_hello_start_ns(&caller->hello, caller->pid);

	process = gp_process_get(&daemon->collector, caller->pid, stat.parent_pid,
				 start_ns > daemon->start_ns ? start_ns : daemon->start_ns);
	if (process)
		process->rec.entity.record.flags &= (uint16_t) ~(GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER);
	return process;
}

uint64_t gp_hello_start_ns(const struct gp_hello *hello, pid_t pid)
{
	uint64_t now_ns = gp_now_ns();
	uint64_t start_ns = hello->start_ns && hello->start_ns < now_ns ? hello->start_ns : now_ns;
	struct gp_procfs_stat stat;

	if (hello->flags & GP_HELLO_FORKED || !gp_procfs_stat(pid, &stat) || !stat.start_ns ||
	    stat.start_ns > start_ns)
		return start_ns;
	/* The kernel gives the start to a tick. Within that, it is the time not spent on a CPU or waiting for
	 * one. */
	uint64_t ready_ns = gp_procfs_ready_ns(pid);
	uint64_t into_tick_ns = start_ns - stat.start_ns > ready_ns ? start_ns - stat.start_ns - ready_ns : 0;

	return stat.start_ns + (into_tick_ns < stat.tick_ns ? into_tick_ns : stat.tick_ns);
}

static void answer_caller(struct gp_daemon *daemon, const struct gp_caller *caller)
{
	struct gp_process *process = admit(daemon, caller);
	int err = process ? gp_host_attach(daemon, gp_daemon_process_of(process), &caller->hello) : -EPERM;

	if (!err) {
		gp_server_welcome(daemon, gp_daemon_process_of(process), caller->socket);
		return;
	}
	if (process)
		gp_collector_warn(
			&daemon->collector, "process-unrecorded",
			"a process could not join the recording: %s; raise 'ulimit -n' or 'ulimit -v'",
			strerror(-err));
	gp_server_refuse(caller->socket);
}

void gp_server_answer(struct gp_daemon *daemon)
{
	struct gp_server *server = &daemon->server;

	for (size_t i = server->callers.count; i--;) {
		if (!server->callers.items[i].has_spoken)
			continue;
		answer_caller(daemon, &server->callers.items[i]);
		drop_caller(server, i);
	}
	if (gp_now_ns() - server->last_fork_ns > CALLER_PATIENCE_NS)
		server->forks_awaited = 0;
}

bool gp_server_expects_callers(const struct gp_server *server, uint64_t now_ns)
{
	return server->forks_awaited > 0 && now_ns < server->last_fork_ns + FORK_PATIENCE_NS;
}
