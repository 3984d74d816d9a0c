#include "sys/rings.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gp_clock.h"
#include "sys/registers.h"

#define WORD sizeof(uint64_t)
#define RECORD_WORDS (sizeof(struct gp_perf_record) / WORD)
/* Past this the rings are left to fill, and the kernel counts what it drops. */
#define BACKLOG_LIMIT_WORDS ((128U << 20) / WORD)
/* Waking the collector costs as much as a sample, so the backlog waits for one of these. */
#define BACKLOG_WAKE_WORDS ((512U << 10) / WORD)
#define BACKLOG_WAKE_NS (25 * GP_MS)
#define SMALL_RECORD_BYTES 512
#define PATIENT_RING_BYTES (4U << 20)
/* A watcher that has cared about no sample in this many polls is served less often, and after the second
 * number only when the loop finds a sample. */
#define IDLE_POLLS 64U
#define LAST_IDLE_POLLS 320U
#define IDLE_POLL_MS 8
#define POLLS_PER_PERIOD 4U
#define HINT_SLOTS 251U

/* What one visit took from one ring, which is already in order. The bounds are indexes of words. */
struct run {
	size_t start;
	size_t end;
};

struct backlog {
	GP_VEC(uint64_t) words;
	GP_VEC(struct run) runs;
};

struct member {
	struct gp_perf_ring *ring;
	bool is_mapped;
};

struct sampled {
	pid_t key;
	struct gp_sampled_thread thread;
};

struct gp_perf_rings {
	pthread_t reader;
	int epoll_fd;
	int alert_fd; /* tells the reader to stop, or of a watcher */
	int ready_fd;
	struct backlog taken; /* the caller's alone */

	/* Held while the watcher runs. What it guards changes only under both locks. */
	pthread_mutex_t watch_lock;
	gp_perf_sample_watcher *watcher;
	void *watcher_context;
	int poll_ms;

	pthread_mutex_t lock;		  /* guards the rest */
	GP_TABLE(struct sampled) sampled; /* for the watcher */
	bool is_stopping;
	bool is_dozing;
	GP_VEC(struct member) members;
	struct backlog waiting;
	bool has_deep_stack; /* its outer frames must come from the live process, so it cannot wait */
	bool is_ready;
	struct gp_perf_hint hints[HINT_SLOTS];
};

static const struct gp_perf_record *record_at(const struct backlog *backlog, size_t index)
{
	return (const struct gp_perf_record *)&backlog->words.items[index];
}

/* Records are whole words, so a word never wraps. */
static uint64_t ring_word(const struct gp_perf_ring *ring, uint64_t position, size_t index)
{
	return *(const uint64_t *)(ring->data + ((position + index * WORD) & (ring->size_bytes - 1)));
}

static void ring_copy(const struct gp_perf_ring *ring, uint64_t position, void *to, size_t size_bytes)
{
	size_t offset = position & (ring->size_bytes - 1);
	size_t first_bytes = size_bytes < ring->size_bytes - offset ? size_bytes : ring->size_bytes - offset;

	memcpy(to, ring->data + offset, first_bytes);
	memcpy((uint8_t *)to + first_bytes, ring->data, size_bytes - first_bytes);
}

/* Unlike gp_vec_extend, leaves the words unset: most of them are stacks. */
static uint64_t *append_words(struct backlog *backlog, size_t count)
{
	if (backlog->words.count + count > backlog->words.vec.capacity)
		return gp_vec_extend(&backlog->words, count);
	backlog->words.count += count;
	return &backlog->words.items[backlog->words.count - count];
}

/* The kernel's sample, by word. */
enum {
	SAMPLE_ID = 1,
	SAMPLE_IP,
	SAMPLE_TID,
	SAMPLE_TIME,
	SAMPLE_REST
};

/* The index of the word that gives the size of a sample's stack, or 0 if it has no stack. */
static size_t find_stack(const struct gp_perf_ring *ring, uint64_t position, size_t count)
{
	uint64_t chain_count = count > SAMPLE_REST + 1 ? ring_word(ring, position, SAMPLE_REST) : count;
	size_t abi = SAMPLE_REST + 1 + chain_count;

	if (chain_count >= count || abi >= count || !ring_word(ring, position, abi))
		return 0;
	return abi + 1 + GP_REGISTER_COUNT + 2 < count ? abi + 1 + GP_REGISTER_COUNT : 0;
}

static uint64_t stack_pointer_of(const struct gp_perf_ring *ring, uint64_t position, size_t stack)
{
	uint64_t words[GP_REGISTER_COUNT];
	struct gp_registers registers;

	ring_copy(ring, position + (stack - GP_REGISTER_COUNT) * WORD, words, sizeof(words));
	gp_perf_registers_convert(&registers, words);
	return registers.value[GP_REGISTER_SP];
}

static struct gp_perf_hint hint_for(const struct gp_perf_rings *rings, const struct gp_perf_ring *ring,
				    uint64_t position)
{
	uint32_t pid = (uint32_t)ring_word(ring, position, SAMPLE_TID);

	return rings->hints[pid % HINT_SLOTS].pid == pid ? rings->hints[pid % HINT_SLOTS]
							 : (struct gp_perf_hint){ 0 };
}

static void note_sampled(struct gp_perf_rings *rings, const struct gp_perf_record *record,
			 uint64_t stack_pointer)
{
	struct sampled *sampled = gp_table_get(&rings->sampled, &(pid_t){ (pid_t)record->tid });

	if (sampled)
		sampled->thread =
			(struct gp_sampled_thread){ (pid_t)record->pid, sampled->key, stack_pointer };
}

static struct gp_perf_record *take_sample(struct gp_perf_rings *rings, const struct gp_perf_ring *ring,
					  uint64_t position, size_t count)
{
	size_t stack = find_stack(ring, position, count);
	uint64_t used_words = stack ? ring_word(ring, position, count - 1) / WORD : 0;
	uint64_t stack_pointer = stack ? stack_pointer_of(ring, position, stack) : 0;

	if (stack) {
		uint64_t words_to_top =
			(hint_for(rings, ring, position).stack_top - stack_pointer) / WORD + 1;

		used_words = words_to_top < used_words ? words_to_top : used_words;
		if (used_words >= count - stack - 2) {
			used_words = count - stack - 2;
			rings->has_deep_stack = true;
		}
		count = stack + 1 + used_words;
	}
	size_t rest = count - SAMPLE_REST;
	struct gp_perf_record *record = (void *)append_words(&rings->waiting, RECORD_WORDS + 1 + rest);
	uint64_t ids = ring_word(ring, position, SAMPLE_TID);

	if (!record)
		return NULL;
	*record = (struct gp_perf_record){ .time_ns = ring_word(ring, position, SAMPLE_TIME),
					   .id = ring_word(ring, position, SAMPLE_ID),
					   .pid = (uint32_t)ids,
					   .tid = (uint32_t)(ids >> 32),
					   .word_count = (uint16_t)(1 + rest) };
	record->words[0] = ring_word(ring, position, SAMPLE_IP);
	ring_copy(ring, position + SAMPLE_REST * WORD, &record->words[1], rest * WORD);
	if (stack)
		record->words[1 + stack - SAMPLE_REST] = used_words * WORD;
	if (stack && rings->watcher)
		note_sampled(rings, record, stack_pointer);
	return record;
}

/* Any other record ends with the thread, the time and the id. */
static struct gp_perf_record *take_other(struct gp_perf_rings *rings, const struct gp_perf_ring *ring,
					 uint64_t position, size_t count)
{
	size_t rest = count - 4;
	struct gp_perf_record *record = (void *)append_words(&rings->waiting, RECORD_WORDS + rest);
	uint64_t ids = ring_word(ring, position, count - 3);

	if (!record)
		return NULL;
	*record = (struct gp_perf_record){ .time_ns = ring_word(ring, position, count - 2),
					   .id = ring_word(ring, position, count - 1),
					   .pid = (uint32_t)ids,
					   .tid = (uint32_t)(ids >> 32),
					   .word_count = (uint16_t)rest };
	ring_copy(ring, position + WORD, record->words, rest * WORD);
	return record;
}

static bool is_ignored(const struct gp_perf_rings *rings, const struct gp_perf_ring *ring, uint64_t position,
		       size_t count)
{
	return ring_word(ring, position, SAMPLE_TIME) < hint_for(rings, ring, position).ignored_until_ns &&
	       find_stack(ring, position, count);
}

/* Returns the position up to which the records were taken. */
static uint64_t take_records(struct gp_perf_rings *rings, const struct gp_perf_ring *ring, uint64_t tail,
			     uint64_t head)
{
	while (tail != head && rings->waiting.words.count < BACKLOG_LIMIT_WORDS) {
		struct perf_event_header header;

		ring_copy(ring, tail, &header, sizeof(header));

		bool is_sample = header.type == PERF_RECORD_SAMPLE;
		size_t count = header.size / WORD;

		/* Before Linux 5.13, two threads that end at once can garble the ring of their totals. */
		if (header.size % WORD || header.size > head - tail || count < (is_sample ? SAMPLE_REST : 4))
			return head;
		if (is_sample && is_ignored(rings, ring, tail, count)) {
			tail += header.size;
			continue;
		}

		struct gp_perf_record *record =
			(is_sample ? take_sample : take_other)(rings, ring, tail, count);

		if (!record)
			break;
		record->type = (uint16_t)header.type;
		record->misc = header.misc;
		record->cpu = ring->cpu;
		tail += header.size;
	}
	return tail;
}

static void drain_ring(struct gp_perf_rings *rings, struct gp_perf_ring *ring)
{
	/* Pairs with the kernel's barrier before it moves data_head. */
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;
	struct run *run = head != tail ? gp_vec_push(&rings->waiting.runs) : NULL;

	if (!run)
		return;
	if (head - tail >= ring->size_bytes / 4 * 3)
		ring->was_crowded = true;
	if (head - tail + SMALL_RECORD_BYTES >= ring->size_bytes)
		ring->was_full = true;
	run->start = rings->waiting.words.count;
	tail = head - tail > ring->size_bytes ? head : take_records(rings, ring, tail, head);
	run->end = rings->waiting.words.count;
	rings->waiting.runs.count -= run->start == run->end;
	/* Pairs with the kernel's read of data_tail, after which it may write over the records. */
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

static bool backlog_is_due(const struct gp_perf_rings *rings)
{
	const struct backlog *waiting = &rings->waiting;

	return waiting->runs.count && (rings->has_deep_stack || waiting->words.count >= BACKLOG_WAKE_WORDS ||
				       record_at(waiting, 0)->time_ns + BACKLOG_WAKE_NS <= gp_now_ns());
}

/* Returns whether the watcher cared about any thread. */
static bool tell_watcher(struct gp_perf_rings *rings)
{
	bool has_cared = false;

	pthread_mutex_lock(&rings->watch_lock);
	for (size_t left = SIZE_MAX; rings->watcher && left;) {
		struct sampled next = { 0 };

		pthread_mutex_lock(&rings->lock);
		left = rings->sampled.count < left ? rings->sampled.count : left;
		if (left) {
			next = rings->sampled.items[--left];
			gp_table_remove(&rings->sampled, &next.key);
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
			drain_ring(rings, rings->members.items[events[i].data.u64].ring);
		}
		for (size_t i = 0; rings->watcher && i < rings->members.count; i++)
			drain_ring(rings, rings->members.items[i].ring);
		stopping |= rings->is_stopping;
		poll_ms = rings->watcher ? rings->poll_ms : -1;
		rings->is_dozing = idle_polls == LAST_IDLE_POLLS;
		if (!rings->is_ready && backlog_is_due(rings))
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

static void free_backlog(struct backlog *backlog)
{
	gp_vec_free(&backlog->words);
	gp_vec_free(&backlog->runs);
}

static void free_rings(struct gp_perf_rings *rings)
{
	const int fds[] = { rings->epoll_fd, rings->alert_fd, rings->ready_fd };

	for (size_t i = 0; i < GP_COUNT(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	gp_vec_free(&rings->members);
	gp_table_free(&rings->sampled);
	free_backlog(&rings->waiting);
	free_backlog(&rings->taken);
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
	rings->watcher_context = context;
	rings->poll_ms = poll_ms ? (int)poll_ms : 1;
	pthread_mutex_unlock(&rings->lock);
	pthread_mutex_unlock(&rings->watch_lock);
	eventfd_write(rings->alert_fd, 1);
}

void gp_perf_rings_hint(struct gp_perf_rings *rings, struct gp_perf_hint hint)
{
	pthread_mutex_lock(&rings->lock);
	rings->hints[hint.pid % HINT_SLOTS] = hint;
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
		drain_ring(rings, member->ring);
	if (rings->is_dozing && rings->sampled.count)
		eventfd_write(rings->alert_fd, 1);
	if (rings->is_ready)
		eventfd_read(rings->ready_fd, &ignored);
	rings->is_ready = false;
	rings->has_deep_stack = false;

	struct backlog empty = rings->taken;

	rings->taken = rings->waiting;
	rings->waiting = empty;
	pthread_mutex_unlock(&rings->lock);
}

/* Returns the records that are too new to the waiting backlog. */
static void give_back(struct gp_perf_rings *rings)
{
	struct backlog *taken = &rings->taken;

	pthread_mutex_lock(&rings->lock);
	gp_each(rest, &taken->runs) {
		size_t count = rest->end - rest->start;
		struct run *run = gp_vec_push(&rings->waiting.runs);
		uint64_t *words = run ? append_words(&rings->waiting, count) : NULL;

		if (!words) {
			rings->waiting.runs.count -= run != NULL;
			break;
		}
		memcpy(words, &taken->words.items[rest->start], count * WORD);
		*run = (struct run){ rings->waiting.words.count - count, rings->waiting.words.count };
	}
	pthread_mutex_unlock(&rings->lock);
}

static uint64_t run_time(const struct backlog *backlog, size_t run)
{
	return record_at(backlog, backlog->runs.items[run].start)->time_ns;
}

/* The runs are a heap, with the oldest record at the top. */
static void sift_down(struct backlog *backlog, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < backlog->runs.count; at = child) {
		struct run parent = backlog->runs.items[at];

		if (child + 1 < backlog->runs.count &&
		    run_time(backlog, child + 1) < run_time(backlog, child))
			child++;
		if (run_time(backlog, at) <= run_time(backlog, child))
			return;
		backlog->runs.items[at] = backlog->runs.items[child];
		backlog->runs.items[child] = parent;
	}
}

void gp_perf_rings_read(struct gp_perf_rings *rings, uint64_t until_ns, gp_perf_visitor *visit, void *context)
{
	struct backlog *taken = &rings->taken;

	take_backlog(rings);
	for (size_t at = taken->runs.count / 2; at--;)
		sift_down(taken, at);
	while (taken->runs.count && run_time(taken, 0) <= until_ns) {
		struct run *oldest = taken->runs.items;
		const struct gp_perf_record *record = record_at(taken, oldest->start);

		visit(context, record);
		oldest->start += RECORD_WORDS + record->word_count;
		if (oldest->start == oldest->end)
			*oldest = taken->runs.items[--taken->runs.count];
		sift_down(taken, 0);
	}
	if (taken->runs.count)
		give_back(rings);
	/* A burst must not keep its memory for the rest of the run. */
	if (taken->words.vec.capacity > 8 * BACKLOG_WAKE_WORDS && taken->words.count < BACKLOG_WAKE_WORDS)
		free_backlog(taken);
	taken->words.count = 0;
	taken->runs.count = 0;
}
