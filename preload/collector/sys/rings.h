/* The kernel's perf rings, as one stream of records in order of time.
 *
 * A sample takes its whole requested stack size in a ring, so a ring holds few. A thread of its own moves
 * the bytes that are really used into a backlog, and nothing is dropped while the collector reads symbols.
 * Only one thread may call these functions. */
#ifndef GP_PERF_RINGS_H
#define GP_PERF_RINGS_H
#include "sys/backlog.h"

struct gp_perf_rings;

/* Returns 0 or a negative errno. */
int gp_perf_rings_open(struct gp_perf_rings **result);
void gp_perf_rings_close(struct gp_perf_rings *rings);

/* Readable when the backlog has waited long enough. */
int gp_perf_rings_fd(const struct gp_perf_rings *rings);

/* Maps a ring for events on one CPU. Returns a descriptor for PERF_EVENT_IOC_SET_OUTPUT, which the caller may
 * close at any time, or a negative errno: -ENOMEM when locked memory is short. */
int gp_perf_rings_add(struct gp_perf_rings *rings, uint32_t cpu, size_t size_bytes,
		      struct gp_perf_ring **ring);

/* Reads a ring that the caller has laid out, and that stays the caller's. */
int gp_perf_rings_adopt(struct gp_perf_rings *rings, struct gp_perf_ring *ring);

/* Unmaps every ring. */
void gp_perf_rings_clear(struct gp_perf_rings *rings);

/* Replaces the process's last hint, and may displace another's. */
void gp_perf_rings_hint(struct gp_perf_rings *rings, struct gp_perf_hint hint);

/* Returns whether it cares about the thread. */
typedef bool gp_perf_sample_watcher(void *context, const struct gp_sampled_thread *sampled);

/* Has the rings' own thread tell the watcher of each thread soon after a sample of its stack, which it learns
 * by polling. NULL ends that, and returns once no call is in progress. */
void gp_perf_rings_watch(struct gp_perf_rings *rings, gp_perf_sample_watcher *watcher, void *context,
			 uint64_t sampling_period_ns);

/* Visits the records up to until_ns, which must have passed, and keeps the later ones. A thread's creation
 * or a mapping therefore comes before the samples that need it, on whichever CPU it happened. */
void gp_perf_rings_read(struct gp_perf_rings *rings, uint64_t until_ns, gp_perf_visitor *visit,
			void *context);

#endif
