/* What the files of GPUPROF_GPU=trace share. Everything that comes from a host is untrusted. */
#ifndef GP_GPU_TRACE_H
#define GP_GPU_TRACE_H
#include "session/collector.h"

struct gp_busy_time {
	uint64_t start_ns;
	uint64_t end_ns;
	gp_id thread; /* that submitted its first work */
};

struct gp_gaps {
	GP_VEC(struct gp_busy_time) busy; /* in any order, until it is known that nothing earlier will come */
	uint64_t settled_ns;		  /* the end of the latest that has been taken from there */
	uint64_t gapless_ns;		  /* its start, before which all gaps have been written */
	bool is_wrong;			  /* work came that began before that */
	uint64_t count;
	uint64_t owed_ns;
	struct gp_rec_idle brief; /* the latest that added to owed_ns */
};

struct gp_work_fold {
	struct {
		gp_id work, thread, call;
		uint32_t device, stream;
		uint32_t marks_passed;
	} key;
	struct gp_rec_gpu_work rec;
};

struct gp_known_work {
	struct {
		uint64_t name_hash;
		uint32_t grid[3], block[3];
		uint16_t kind, direction, pinning, size_bits;
	} key;
	gp_id id;
};

struct gp_known_tid {
	uint32_t key; /* as the host sees it */
	gp_id thread;
};

struct gp_managed_life {
	uint64_t address;
	uint64_t freed_ns; /* 0 while it is held */
	struct gp_rec_memory rec;
};

/* For one program: an exec makes it anew. */
struct gp_traced {
	struct gp_collector *collector;
	struct gp_process *process;
	gp_id first_thread;
	uint16_t allowed_flags; /* enum gp_process_flag */
	bool has_lost;		/* some work, to a fault of ours */
	uint64_t sent_until_ns; /* as the host had it before its rings were last read */
	uint64_t polls_ns[3];	/* the latest first */

	GP_TABLE(struct gp_known_work) works;
	GP_TABLE(struct gp_known_tid) tids;
	GP_TABLE(struct gp_work_fold) folds;
	uint64_t allowance; /* of records that hold a single kernel or copy */
	uint64_t refill_ns;
	struct gp_gaps gaps;
	GP_VEC(struct gp_managed_life) lives;
	GP_VEC(struct gp_paging) pagings;
};

/* Changes whenever time_ns passes something that may bound a phase, other than the latest work. */
static inline uint32_t gp_traced_marks_passed(const struct gp_traced *traced, uint64_t time_ns)
{
	const struct gp_rec_process *rec = &traced->process->rec;

	return (time_ns >= rec->first_work_ns) + (time_ns >= rec->profiler_start_ns) +
	       (time_ns >= rec->profiler_stop_ns);
}

/* work.c */
void gp_traced_add_batch(struct gp_traced *traced, const struct gp_work_batch *message, size_t size_bytes);
void gp_traced_put_folds(struct gp_traced *traced);

/* gaps.c */
void gp_gaps_add_busy(struct gp_traced *traced, struct gp_busy_time busy);
/* Writes the gaps that end before a time, given that all work that began before it has been added. */
void gp_gaps_settle(struct gp_traced *traced, uint64_t before_ns);
void gp_gaps_finish(struct gp_traced *traced, uint64_t end_ns);

/* paging.c */
void gp_paging_add(struct gp_traced *traced, const struct gp_paging *pagings, size_t count);
void gp_paging_follow(struct gp_traced *traced, uint64_t address, const struct gp_rec_memory *rec);
/* Writes what happened before a time, given that the allocations up to it are known. */
void gp_paging_settle(struct gp_traced *traced, uint64_t before_ns);

#endif
