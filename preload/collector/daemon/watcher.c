#include "daemon/watcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "gp_clock.h"
#include "sys/kernel.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* The first version of the kernel's struct pidfd_info. */
struct process_info {
	uint64_t mask;
	uint64_t cgroup;
	uint32_t ids[11];
	int32_t exit_code;
};

#define GET_PROCESS_INFO _IOWR(0xff, 11, struct process_info)
#define PROCESS_INFO_EXIT 8U

#define STOP_KEY UINT64_MAX

struct gp_watcher {
	int news[2]; /* a pipe of struct gp_ending; the bell's have no pid */
	int stop[2];
	int epoll_fd;
	struct gp_bell *bell;
	_Atomic bool is_stopping;
	pthread_t threads[2];
	int thread_count;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
};

static void send_news(const struct gp_watcher *watcher, const struct gp_ending *news)
{
	while (write(watcher->news[1], news, sizeof(*news)) < 0 && errno == EINTR)
		continue;
}

/* The list is private: a robust mutex would keep its pointers where the hosts can write. */
static void own_bell(struct gp_watcher *watcher)
{
	watcher->robust_entry.next = &watcher->robust_head.list;
	watcher->robust_head.list.next = &watcher->robust_entry;
	watcher->robust_head.futex_offset =
		(long)((uintptr_t)&watcher->bell->owner - (uintptr_t)&watcher->robust_entry);
	atomic_store(&watcher->bell->owner, (uint32_t)syscall(SYS_gettid));
	syscall(SYS_set_robust_list, &watcher->robust_head, sizeof(watcher->robust_head));
}

static void *listen_for_bell(void *context)
{
	struct gp_watcher *watcher = context;
	struct timespec patience = { .tv_sec = 1 };

	own_bell(watcher);
	while (!watcher->is_stopping) {
		/* Pairs with the exchange in the library's gp_link_ring_bell. */
		if (atomic_exchange(&watcher->bell->rung, 0))
			send_news(watcher, &(struct gp_ending){ 0 });
		else
			syscall(SYS_futex, &watcher->bell->rung, FUTEX_WAIT, 0, &patience, NULL, 0);
	}
	return NULL;
}

static void *time_endings(void *context)
{
	const struct gp_watcher *watcher = context;
	struct epoll_event events[64];

	for (;;) {
		int count = epoll_wait(watcher->epoll_fd, events, 64, -1);
		uint64_t now_ns = gp_now_ns();

		for (int i = 0; i < count; i++) {
			uint64_t key = events[i].data.u64;

			if (key == STOP_KEY)
				return NULL;
			send_news(watcher,
				  &(struct gp_ending){ now_ns, (pid_t)(key >> 32), (int)(uint32_t)key });
		}
	}
}

static int start_thread(struct gp_watcher *watcher, void *(*body)(void *))
{
	int err = gp_kernel_start_thread(&watcher->threads[watcher->thread_count], body, watcher);

	watcher->thread_count += !err;
	return err;
}

int gp_watcher_open(struct gp_watcher **opened, struct gp_bell *bell)
{
	struct gp_watcher *watcher = malloc(sizeof(*watcher));
	struct epoll_event stop = { .events = EPOLLIN, .data.u64 = STOP_KEY };
	int err = 0;

	if (!watcher)
		return -ENOMEM;
	*watcher = (struct gp_watcher){ { -1, -1 }, { -1, -1 }, epoll_create1(EPOLL_CLOEXEC), .bell = bell };
	if (watcher->epoll_fd < 0 || pipe2(watcher->news, O_CLOEXEC) || pipe2(watcher->stop, O_CLOEXEC) ||
	    fcntl(watcher->news[0], F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, watcher->stop[0], &stop))
		err = -errno;
	if (!err)
		err = start_thread(watcher, time_endings);
	if (!err && bell)
		err = start_thread(watcher, listen_for_bell);
	if (err)
		gp_watcher_close(watcher);
	else
		*opened = watcher;
	return err;
}

void gp_watcher_close(struct gp_watcher *watcher)
{
	if (!watcher)
		return;
	watcher->is_stopping = true;
	close(watcher->stop[1]);
	/* A thread that waits for room in the pipe gets EPIPE. */
	close(watcher->news[0]);
	if (watcher->bell) {
		atomic_store(&watcher->bell->rung, 1);
		gp_futex_wake(&watcher->bell->rung);
	}
	while (watcher->thread_count)
		pthread_join(watcher->threads[--watcher->thread_count], NULL);
	close(watcher->stop[0]);
	close(watcher->news[1]);
	close(watcher->epoll_fd);
	free(watcher);
}

int gp_watcher_fd(const struct gp_watcher *watcher)
{
	return watcher->news[0];
}

bool gp_watcher_next(struct gp_watcher *watcher, struct gp_ending *ending)
{
	/* A bell that never stops must not hold the loop here. */
	for (int bells = 0;
	     bells < 4096 && read(watcher->news[0], ending, sizeof(*ending)) == sizeof(*ending); bells++)
		if (ending->pid)
			return true;
	return false;
}

int gp_watcher_add(struct gp_watcher *watcher, pid_t pid)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct epoll_event event = { EPOLLIN | EPOLLONESHOT,
				     { .u64 = (uint64_t)pid << 32 | (uint32_t)pidfd } };

	if (pidfd < 0)
		return -errno;
	if (!epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, pidfd, &event))
		return pidfd;
	close(pidfd);
	return -ENOMEM;
}

bool gp_pidfd_wait_status(int pidfd, uint32_t *wait_status)
{
	struct process_info info = { .mask = PROCESS_INFO_EXIT };

	if (ioctl(pidfd, GET_PROCESS_INFO, &info) || !(info.mask & PROCESS_INFO_EXIT))
		return false;
	*wait_status = (uint32_t)info.exit_code;
	return true;
}
