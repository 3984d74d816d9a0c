#include "sys/rings.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gp_clock.h"

#define PATIENT_RING_BYTES (4U << 20)
/* A watcher that has cared about no sample in this many polls is served less often, and after the second
 * number only when the loop finds a sample. */
#define IDLE_POLLS 64U
#define LAST_IDLE_POLLS 320U
#define IDLE_POLL_MS 8
#define POLLS_PER_PERIOD 4U

struct member {
	struct gp_perf_ring *ring;
	bool is_mapped;
};

struct gp_perf_rings {
	pthread_t reader;
	int epoll_fd;
	int alert_fd; /* tells the reader to stop, or of a watcher */
	int ready_fd;
	struct gp_backlog taken; /* the caller's alone */

	/* Held while the watcher runs. What it guards changes only under both locks. */
	pthread_mutex_t watch_lock;
	gp_perf_sample_watcher *watcher;
	void *watcher_context;
	int poll_ms;

	pthread_mutex_t lock; /* guards the rest */
	bool is_stopping;
	bool is_dozing;
	GP_VEC(struct member) members;
	struct gp_backlog waiting;
	bool is_ready;
	struct gp_backlog_intake intake;
};

/* Returns whether the watcher cared about any thread. */
static bool tell_watcher(struct gp_perf_rings *rings)
{
	bool has_cared = false;

	pthread_mutex_lock(&rings->watch_lock);
	for (size_t left = SIZE_MAX; rings->watcher && left;) {
		struct gp_backlog_sampled next = { 0 };

		pthread_mutex_lock(&rings->lock);
		left = rings->intake.sampled.count < left ? rings->intake.sampled.count : left;
		if (left) {
			next = rings->intake.sampled.items[--left];
			gp_table_remove(&rings->intake.sampled, &next.key);
		}
		pthread_mutex_unlock(&rings->lock);
		has_cared |= next.key && rings->watcher(rings->watcher_context, &next.thread);
	}
	pthread_mutex_unlock(&rings->watch_lock);
	return has_cared;
}

static void *run_reader(void *argument)
{
	struct gp_perf_rings *rings = argument;
	struct epoll_event events[64];
	unsigned idle_polls = 0;
	int poll_ms = -1;
	eventfd_t ignored;

	gp_kernel_ask_for_prompt_turns();
	for (bool stopping = false; !stopping;) {
		int count = epoll_wait(rings->epoll_fd, events, GP_COUNT(events), poll_ms);

		stopping = count < 0 && errno != EINTR;
		pthread_mutex_lock(&rings->lock);
		for (int i = 0; i < count; i++) {
			if (events[i].data.u64 == UINT64_MAX)
				eventfd_read(rings->alert_fd, &ignored);
			if (events[i].data.u64 >= rings->members.count)
				continue;
			gp_backlog_drain(&rings->waiting, &rings->intake,
					 rings->members.items[events[i].data.u64].ring);
		}
		for (size_t i = 0; rings->watcher && i < rings->members.count; i++)
			gp_backlog_drain(&rings->waiting, &rings->intake, rings->members.items[i].ring);
		stopping |= rings->is_stopping;
		poll_ms = rings->watcher ? rings->poll_ms : -1;
		rings->is_dozing = idle_polls == LAST_IDLE_POLLS;
		if (!rings->is_ready && gp_backlog_is_due(&rings->waiting))
			rings->is_ready = !eventfd_write(rings->ready_fd, 1);
		pthread_mutex_unlock(&rings->lock);
		idle_polls = tell_watcher(rings) ? 0 : idle_polls + (idle_polls < LAST_IDLE_POLLS);
		if (idle_polls >= IDLE_POLLS && poll_ms > 0 && poll_ms < IDLE_POLL_MS)
			poll_ms = IDLE_POLL_MS;
		if (idle_polls && rings->is_dozing)
			poll_ms = -1;
	}
	return NULL;
}

static int start_reader(struct gp_perf_rings *rings)
{
	struct epoll_event alert = { .events = EPOLLIN, .data.u64 = UINT64_MAX };

	if (rings->epoll_fd < 0 || rings->alert_fd < 0 || rings->ready_fd < 0 ||
	    epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, rings->alert_fd, &alert))
		return -errno;
	return gp_kernel_start_thread(&rings->reader, run_reader, rings);
}

static void free_rings(struct gp_perf_rings *rings)
{
	const int fds[] = { rings->epoll_fd, rings->alert_fd, rings->ready_fd };

	for (size_t i = 0; i < GP_COUNT(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	gp_vec_free(&rings->members);
	gp_table_free(&rings->intake.sampled);
	gp_backlog_free(&rings->waiting);
	gp_backlog_free(&rings->taken);
	free(rings);
}

int gp_perf_rings_open(struct gp_perf_rings **result)
{
	struct gp_perf_rings *rings = calloc(1, sizeof(*rings));

	if (!rings)
		return -ENOMEM;
	pthread_mutex_init(&rings->lock, NULL);
	pthread_mutex_init(&rings->watch_lock, NULL);
	rings->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	rings->alert_fd = eventfd(0, EFD_CLOEXEC);
	rings->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int err = start_reader(rings);

	if (err)
		free_rings(rings);
	else
		*result = rings;
	return err;
}

void gp_perf_rings_close(struct gp_perf_rings *rings)
{
	pthread_mutex_lock(&rings->lock);
	rings->is_stopping = true;
	pthread_mutex_unlock(&rings->lock);
	eventfd_write(rings->alert_fd, 1);
	pthread_join(rings->reader, NULL);
	gp_perf_rings_clear(rings);
	free_rings(rings);
}

void gp_perf_rings_watch(struct gp_perf_rings *rings, gp_perf_sample_watcher *watcher, void *context,
			 uint64_t sampling_period_ns)
{
	uint64_t poll_ms = sampling_period_ns / POLLS_PER_PERIOD / GP_MS;

	pthread_mutex_lock(&rings->watch_lock);
	pthread_mutex_lock(&rings->lock);
	rings->watcher = watcher;
	rings->intake.notes_threads = watcher;
	rings->watcher_context = context;
	rings->poll_ms = poll_ms ? (int)poll_ms : 1;
	pthread_mutex_unlock(&rings->lock);
	pthread_mutex_unlock(&rings->watch_lock);
	eventfd_write(rings->alert_fd, 1);
}

void gp_perf_rings_hint(struct gp_perf_rings *rings, struct gp_perf_hint hint)
{
	pthread_mutex_lock(&rings->lock);
	rings->intake.hints[hint.pid % GP_HINT_SLOTS] = hint;
	pthread_mutex_unlock(&rings->lock);
}

int gp_perf_rings_fd(const struct gp_perf_rings *rings)
{
	return rings->ready_fd;
}

static int add_member(struct gp_perf_rings *rings, struct gp_perf_ring *ring, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = rings->members.count };

	if (fd >= 0 && epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return -errno;
	pthread_mutex_lock(&rings->lock);

	struct member *member = gp_vec_push(&rings->members);

	if (member)
		*member = (struct member){ ring, fd >= 0 };
	pthread_mutex_unlock(&rings->lock);
	return member ? 0 : -ENOMEM;
}

int gp_perf_rings_adopt(struct gp_perf_rings *rings, struct gp_perf_ring *ring)
{
	return add_member(rings, ring, -1);
}

static void unmap_ring(struct gp_perf_ring *ring)
{
	munmap(ring->control, (size_t)getpagesize() + ring->size_bytes);
	free(ring);
}

static int map_ring(struct gp_perf_rings *rings, int fd, uint32_t cpu, size_t size_bytes,
		    struct gp_perf_ring **result)
{
	size_t page_bytes = (size_t)getpagesize();
	struct gp_perf_ring *ring = calloc(1, sizeof(*ring));

	if (!ring)
		return -ENOMEM;
	ring->control = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring->control == MAP_FAILED) {
		int err = errno == EPERM ? -ENOMEM : -errno;

		free(ring);
		return err;
	}
	ring->data = (const uint8_t *)ring->control + page_bytes;
	ring->size_bytes = size_bytes;
	ring->cpu = (uint16_t)cpu;

	int err = add_member(rings, ring, fd);

	if (err)
		unmap_ring(ring);
	else
		*result = ring;
	return err;
}

/* The ring belongs to an event that does nothing else, which its mapping keeps alive. The events that
 * write to it can therefore be moved to a larger one. */
int gp_perf_rings_add(struct gp_perf_rings *rings, uint32_t cpu, size_t size_bytes,
		      struct gp_perf_ring **ring)
{
	struct perf_event_attr attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	if (size_bytes < (size_t)getpagesize())
		size_bytes = (size_t)getpagesize();
	attr.disabled = 1;
	attr.exclude_kernel = 1;
	attr.watermark = 1;
	/* A wake-up costs more than a sample, and a large ring can afford to wait. */
	attr.wakeup_watermark = (uint32_t)(size_bytes / (size_bytes >= PATIENT_RING_BYTES ? 2 : 4));

	int fd = gp_perf_open(&attr, 0, (int)cpu, -1);
	int err = fd < 0 ? fd : map_ring(rings, fd, cpu, size_bytes, ring);

	if (err && fd >= 0)
		close(fd);
	return err ? err : fd;
}

void gp_perf_rings_clear(struct gp_perf_rings *rings)
{
	pthread_mutex_lock(&rings->lock);
	gp_each(member, &rings->members)
		if (member->is_mapped)
			unmap_ring(member->ring);
	rings->members.count = 0;
	pthread_mutex_unlock(&rings->lock);
}

static void take_backlog(struct gp_perf_rings *rings)
{
	eventfd_t ignored;

	pthread_mutex_lock(&rings->lock);
	gp_each(member, &rings->members)
		gp_backlog_drain(&rings->waiting, &rings->intake, member->ring);
	if (rings->is_dozing && rings->intake.sampled.count)
		eventfd_write(rings->alert_fd, 1);
	if (rings->is_ready)
		eventfd_read(rings->ready_fd, &ignored);
	rings->is_ready = false;

	struct gp_backlog empty = rings->taken;

	rings->taken = rings->waiting;
	rings->waiting = empty;
	pthread_mutex_unlock(&rings->lock);
}

void gp_perf_rings_read(struct gp_perf_rings *rings, uint64_t until_ns, gp_perf_visitor *visit, void *context)
{
	take_backlog(rings);
	gp_backlog_visit(&rings->taken, until_ns, visit, context);
	if (rings->taken.runs.count) {
		pthread_mutex_lock(&rings->lock);
		gp_backlog_append(&rings->waiting, &rings->taken);
		pthread_mutex_unlock(&rings->lock);
	}
	gp_backlog_clear(&rings->taken);
}
