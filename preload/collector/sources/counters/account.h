/* One thread's counters: readings of running totals go in, and counter records come out. */
#ifndef GP_ACCOUNT_H
#define GP_ACCOUNT_H
#include "session/collector.h"
#include "sources/counters/scaling.h"
#include "sources/counters/timeline.h"

/* The counters that every thread has, at every level. Those of perf events follow them. */
enum gp_basic_counter {
	GP_TASK_CLOCK,
	GP_PAGE_FAULTS,
	GP_CONTEXT_SWITCHES,
	GP_CPU_MIGRATIONS,
	GP_BASIC_COUNTERS
};

static inline const char *gp_basic_counter_name(enum gp_basic_counter counter)
{
	static const char *const names[] = { "task-clock", "page-faults", "context-switches",
					     "cpu-migrations" };

	return names[counter];
}

struct gp_reading {
	uint64_t time_ns;
	uint64_t value;
	uint32_t series;
	uint32_t flags; /* enum gp_counter_flag */
};

/* How far one counter has been written. */
struct gp_series {
	gp_id event;	/* 0 for one that the kernel does not keep */
	uint16_t flags; /* of every record */
	bool is_written;
	bool is_written_in_exit;
	uint64_t time_ns; /* 0 stands for the thread's start */
	uint64_t value;
};

/* One perf event in one thread. */
struct gp_thread_event {
	int fd;		       /* its own copy, which can be read while it lives; or -1 */
	uint32_t total_count;  /* of the CPUs whose totals have come */
	struct gp_count read;  /* from fd, as far as it is in the readings */
	struct gp_count total; /* from the inherited copy, at the thread's end */
	uint64_t estimate;     /* read, scaled */
};

struct gp_account {
	gp_id thread;
	pid_t tid;
	uint16_t cpu; /* whose file takes its records */
	uint64_t start_ns;
	uint64_t exit_ns; /* the start of its process's exit phase */
	uint64_t end_ns;  /* 0 until the daemon has ended the thread */
	uint64_t marks[GP_TIMELINE_MARKS];
	GP_VEC(struct gp_series) series;
	GP_VEC(struct gp_reading) readings; /* held until the phase marks around them are known */

	/* From the kernel's switch records. */
	struct gp_timeline timeline;
	bool has_run;	       /* since it was last read */
	uint32_t switched_cpu; /* plus 1; 0 before the first record */
	uint64_t switches;
	uint64_t migrations;
	uint64_t left_ns;

	uint64_t own_times[GP_MOMENT_COUNT]; /* of the thread's own readings that were taken over */
	uint64_t offsets[GP_BASIC_COUNTERS]; /* added to the kernel's totals; they wrap */
	bool has_last_reading;		     /* of its own */

	/* At the last poll of /proc. */
	uint64_t polled_ns;
	uint64_t polled_cpu_ns;
	uint64_t polled_ready_ns;
	bool is_timeline_guessed;

	GP_VEC(struct gp_thread_event) events;
	uint64_t attached_ns;
	bool inherits; /* so the kernel will give its totals */
};

void gp_account_free(struct gp_account *account);
void gp_account_add(struct gp_account *account, struct gp_reading reading);

/* A basic counter's total, as the kernel keeps it for the task that now has the thread's id. */
void gp_account_add_total(struct gp_account *account, enum gp_basic_counter counter, uint64_t time_ns,
			  uint64_t total);

/* A thread that calls exec takes the first thread's id, and brings its own totals. */
void gp_account_take_over(struct gp_account *first, const struct gp_account *caller);

/* The latest of a counter's readings, written or not. */
struct gp_reading gp_account_latest(const struct gp_account *account, uint32_t series);

/* Takes over the readings that the thread has made, and copies its process's marks. */
void gp_account_refresh(struct gp_account *account, const struct gp_thread *thread);

/* Writes the readings that are held. */
void gp_account_write(struct gp_account *account, struct gp_writer *writer);

/* Writes a count that lies outside the series' readings. */
void gp_account_write_count(struct gp_account *account, struct gp_writer *writer, uint32_t series,
			    struct gp_share count, uint16_t flags);

/* proc.c */

enum gp_poll_depth {
	GP_POLL_CPU_TIME, /* which, unlike the rest, cannot keep an exiting process's memory alive */
	GP_POLL_IF_RUN,
	GP_POLL_ALL,
};

/* Adds the basic counters from /proc, and the thread's name where perf gave none. */
void gp_account_poll(struct gp_account *account, struct gp_collector *collector, struct gp_thread *thread,
		     enum gp_poll_depth depth);

#endif
