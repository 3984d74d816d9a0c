/* Joins a recording, and waits for its collector. A descriptor lives only for the greeting. */
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include "core/core.h"

#define PATIENCE_NS (5 * GP_SECOND)
/* How often a wait looks at whether the collector is still able to answer. */
#define GLANCE_NS (100 * GP_MS)

struct gp_link gp_link;

long gp_open_about(pid_t pid, const char *file)
{
	char path[64] = "/proc/";
	size_t at = strlen(path);

	for (pid_t scale = 1000000000; scale; scale /= 10)
		if (pid >= scale)
			path[at++] = (char)('0' + pid / scale % 10);
	path[at] = '/';
	gp_config_append(path, sizeof(path), file);
	return pid > 0 ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool is_stopped(pid_t pid)
{
	long fd = gp_open_about(pid, "stat");
	char status[64];

	if (fd < 0)
		return false;
	long length = syscall(SYS_read, fd, status, sizeof(status));

	syscall(SYS_close, fd);
	return length > 0 && memmem(status, (size_t)length, "(gpuprof-collect) T", 19);
}

static int wait_for_welcome(int socket, uint64_t patience_ns)
{
	uint64_t deadline_ns = gp_now_ns() + patience_ns;

	do {
		struct pollfd wanted = { socket, POLLIN, 0 };
		struct timespec glance = { .tv_nsec = GLANCE_NS };

		if (syscall(SYS_ppoll, &wanted, 1L, &glance, NULL, 0L) > 0)
			return 0;
	} while (gp_now_ns() < deadline_ns && !is_stopped(gp_link.collector_pid));
	syscall(SYS_sendto, socket, GP_GOODBYE, sizeof(GP_GOODBYE), MSG_NOSIGNAL | MSG_DONTWAIT, NULL, 0);
	return -ETIMEDOUT;
}

static int receive_welcome(int socket, struct gp_welcome *welcome, int fds[2])
{
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(2 * sizeof(int))] = {
		0
	};
	struct iovec part = { welcome, sizeof(*welcome) };
	struct msghdr packet = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof(room)
	};
	long length = syscall(SYS_recvmsg, socket, &packet, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);

	for (struct cmsghdr *extra = length > 0 ? CMSG_FIRSTHDR(&packet) : NULL; extra;
	     extra = CMSG_NXTHDR(&packet, extra))
		if (extra->cmsg_type == SCM_RIGHTS && extra->cmsg_len <= CMSG_LEN(2 * sizeof(int)))
			memcpy(fds, CMSG_DATA(extra), extra->cmsg_len - CMSG_LEN(0));
	if (length != sizeof(*welcome))
		return -EPIPE;
	if (!welcome->session.address ||
	    (gp_link.session.address &&
	     welcome->session.collector_secret != gp_link.session.collector_secret))
		return -ECONNREFUSED;
	/* The child of a fork has the bell already. */
	return fds[gp_link.bell ? 0 : 1] < 0 ? -EMFILE : 0;
}

/* Maps the first size_bytes of an object of whole_bytes. */
static void *attach(int fd, int segment, size_t size_bytes, size_t whole_bytes)
{
	if (segment < 0)
		return gp_map(NULL, size_bytes, MAP_SHARED, fd);
	long start = syscall(SYS_shmat, segment, NULL, 0);

	if (start == -1)
		return NULL;
	if (whole_bytes > size_bytes)
		syscall(SYS_munmap, start + size_bytes, whole_bytes - size_bytes);
	return (void *)start;
}

static int adopt_welcome(const struct gp_welcome *welcome, const int fds[2])
{
	if (!gp_link.witness) {
		gp_link.witness = gp_map(NULL, 1, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		gp_link.lacks_witness = syscall(SYS_madvise, gp_link.witness, 1L, MADV_WIPEONFORK);
	}
	if (!gp_link.bell)
		gp_link.bell = attach(fds[1], welcome->segments[1], GP_MAP_BYTES, GP_MAP_BYTES);
	struct gp_control *control = attach(fds[0], welcome->segments[0], GP_CONTROL_BYTES,
					    gp_slot_offset(welcome->slot_count, welcome->ring_bytes));

	if (!gp_link.witness || !gp_link.bell || !control)
		return -ENOMEM;
	/* The slots inherit both, so neither mlockall nor a core dump fills their rings. */
	syscall(SYS_munlock, control, GP_CONTROL_BYTES);
	syscall(SYS_madvise, control, GP_CONTROL_BYTES, MADV_DONTDUMP);
	*gp_link.witness = 1;
	gp_link.pid = (pid_t)syscall(SYS_getpid);
	gp_link.collector_pid = (pid_t)welcome->collector_pid;
	gp_link.slot_count = welcome->slot_count;
	gp_link.ring_bytes = welcome->ring_bytes;
	gp_link.session = welcome->session;
	gp_link.shared = &control->shared;
	gp_link.control = control;
	return 0;
}

int gp_link_greet(int socket, const struct gp_hello *hello, uint64_t patience_ns)
{
	struct gp_welcome welcome = { 0 };
	int fds[2] = { -1, -1 };
	int err = 0;

	if (syscall(SYS_sendto, socket, hello, sizeof(*hello), MSG_NOSIGNAL | MSG_DONTWAIT, NULL, 0) < 0)
		err = -EPIPE;
	if (!err)
		err = wait_for_welcome(socket, patience_ns);
	if (!err)
		err = receive_welcome(socket, &welcome, fds);
	syscall(SYS_close, socket);
	if (!err)
		err = adopt_welcome(&welcome, fds);
	for (int i = 0; i < 2; i++)
		if (fds[i] >= 0)
			syscall(SYS_close, fds[i]);
	return err;
}

int gp_link_join(const struct gp_hello *hello)
{
	struct sockaddr_un address;
	socklen_t address_bytes = gp_socket_address(&address, gp_link.session.address);
	struct timeval patience = { .tv_sec = 1 };
	struct ucred peer = { 0 };
	socklen_t peer_bytes = sizeof(peer);
	int socket = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (socket < 0)
		return -errno;
	/* This bounds the wait for room among the collector's pending connections. */
	syscall(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (syscall(SYS_connect, socket, &address, address_bytes)) {
		int err = errno == EAGAIN ? -ETIMEDOUT : -ECONNREFUSED;

		syscall(SYS_close, socket);
		return err;
	}
	syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes);
	gp_link.collector_pid = peer.pid;
	/* Has the kernel sign the hello with our id. Before late 2025, gVisor's SO_PEERCRED names the asker.
	 */
	syscall(SYS_setsockopt, socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));

	int err = gp_link_greet(socket, hello, PATIENCE_NS);

	/* Under Yama, this lets the collector read the rest of a deep stack. */
	if (!err && gp_link.collector_pid)
		syscall(SYS_prctl, PR_SET_PTRACER, (long)gp_link.collector_pid, 0L, 0L, 0L);
	return err;
}

/* In the child of a fork. A hook in progress may still hold the address, so private memory takes its place.
 */
void gp_link_forget(void)
{
	gp_map(gp_link.control, GP_CONTROL_BYTES, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE,
	       -1);
	gp_link.control = NULL;
}

void gp_link_ring_bell(void)
{
	/* Pairs with the exchange in the collector's listen_for_bell. */
	if (!atomic_exchange(&gp_link.bell->rung, 1))
		gp_futex_wake(&gp_link.bell->rung);
}

int gp_link_wait_for_collector(void)
{
	struct gp_control *control = gp_link.control;
	uint32_t ticket = atomic_fetch_add(&control->asked, 1) + 1;
	uint64_t start_ns = gp_now_ns();

	gp_link_ring_bell();
	for (;;) {
		uint32_t answered = atomic_load(&control->answered);
		struct timespec glance = { .tv_nsec = GLANCE_NS };
		uint64_t waited_ns = gp_now_ns() - start_ns;

		if ((int32_t)(answered - ticket) >= 0)
			return 0;
		if (atomic_load(&gp_link.bell->owner) & FUTEX_OWNER_DIED)
			return -EPIPE;
		if (waited_ns >= GLANCE_NS && is_stopped(gp_link.collector_pid))
			atomic_store(&control->gave_up, GP_COLLECTOR_STOPPED);
		else if (waited_ns > PATIENCE_NS)
			atomic_store(&control->gave_up, GP_COLLECTOR_SLOW);
		if (atomic_load(&control->gave_up))
			return -ETIMEDOUT;
		syscall(SYS_futex, &control->answered, FUTEX_WAIT, answered, &glance, NULL, 0);
	}
}

void gp_host_wait_for_collector(void)
{
	int saved_errno = errno;

	if (gp_link_is_ours())
		gp_link_wait_for_collector();
	errno = saved_errno;
}

struct gp_shared_process *gp_host_process(void)
{
	/* A hook that was in progress at a fork may ask, even if the child has not joined. */
	return gp_link.shared;
}
