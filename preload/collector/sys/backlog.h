/* Records that were taken out of perf rings, without their stacks' unused bytes. Nothing here locks. */
#ifndef GP_BACKLOG_H
#define GP_BACKLOG_H
#include <stdatomic.h>

#include "sys/kernel.h"
#include "sys/perf_event.h"

#define GP_HINT_SLOTS 251U

struct gp_perf_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size_bytes; /* a power of two */
	uint16_t cpu;
	atomic_bool was_crowded; /* found nearly full; the user clears it */
	atomic_bool was_full;	 /* found without room for even a small record */
};

/* A record of an event made with gp_perf_attr. */
struct gp_perf_record {
	uint64_t time_ns;
	uint64_t id;  /* of the event that we opened, also where a child's copy of it made the record */
	uint32_t pid; /* of the thread that was running */
	uint32_t tid;
	uint16_t type;
	uint16_t misc;
	uint16_t cpu;
	uint16_t word_count;
	/* The kernel's fields without those above. A sample has its address, then what else was asked for:
	 * a data address; or a call chain, registers and a stack, whose size is now that of the used part. */
	uint64_t words[];
};

/* What the backlog need not hold of a process's samples with stacks. */
struct gp_perf_hint {
	uint32_t pid;
	uint64_t ignored_until_ns;
	uint64_t stack_top; /* above which the kernel copies the environment, and up to a page of padding */
};

struct gp_sampled_thread {
	pid_t pid;
	pid_t tid;
	uint64_t stack_pointer;
};

struct gp_backlog_sampled {
	pid_t key;
	struct gp_sampled_thread thread;
};

struct gp_backlog_intake {
	struct gp_perf_hint hints[GP_HINT_SLOTS];
	bool notes_threads; /* in sampled, each with its last stack */
	GP_TABLE(struct gp_backlog_sampled) sampled;
};

/* What one visit took from one ring, which is already in order. The bounds are indexes of words. */
struct gp_backlog_run {
	size_t start;
	size_t end;
};

struct gp_backlog {
	GP_VEC(uint64_t) words;
	GP_VEC(struct gp_backlog_run) runs;
	bool has_deep_stack; /* its outer frames must come from the live process, so it cannot wait */
};

void gp_backlog_drain(struct gp_backlog *backlog, struct gp_backlog_intake *intake,
		      struct gp_perf_ring *ring);

/* Whether it is worth waking the collector for. */
bool gp_backlog_is_due(const struct gp_backlog *backlog);

typedef void gp_perf_visitor(void *context, const struct gp_perf_record *record);

/* Visits the records up to until_ns in order of time. The later ones stay. */
void gp_backlog_visit(struct gp_backlog *backlog, uint64_t until_ns, gp_perf_visitor *visit, void *context);

void gp_backlog_append(struct gp_backlog *to, const struct gp_backlog *from);
void gp_backlog_clear(struct gp_backlog *backlog);
void gp_backlog_free(struct gp_backlog *backlog);

#endif
