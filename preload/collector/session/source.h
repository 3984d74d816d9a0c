/* What a source is told. Sources know nothing of each other: one that has news tells all of them. */
#ifndef GP_SOURCE_H
#define GP_SOURCE_H
#include "gp_channel.h"
#include "sys/rings.h"
#include "unwind/unwind.h"

struct gp_collector;
struct gp_process;
struct gp_thread;

/* A source's index in the state of the collector, of each process and of each thread. */
enum gp_source_id {
	GP_SOURCE_perf,
	GP_SOURCE_timer,
	GP_SOURCE_counters,
	GP_SOURCE_readings,
	GP_SOURCE_calls,
	GP_SOURCE_devices,
	GP_SOURCE_histogram,
	GP_SOURCE_python,
	GP_SOURCE_waits,
	GP_SOURCE_gpu_status,
	GP_SOURCE_gpu_trace,
	GP_SOURCE_COUNT
};

enum gp_switch {
	GP_SWITCH_IN,
	GP_SWITCH_PREEMPTED,
	GP_SWITCH_BLOCKED
};

/* Every member may be NULL. Sources are called in the order in which the run's mode lists them. */
struct gp_source {
	/* If state_bytes is set, collector->state[id] has that many zeroed bytes for the whole recording. */
	enum gp_source_id id;
	size_t state_bytes;

	/* The first process is waiting, and has its first thread. perf and timer set run->level here. */
	void (*start)(struct gp_collector *collector, struct gp_process *first);
	/* process->shared is new, after a start, fork or exec, and the process is waiting. */
	void (*joined)(struct gp_collector *collector, struct gp_process *process);
	/* process->shared is about to go, at an exec or at the end. Its rings have been read. */
	void (*leaving)(struct gp_collector *collector, struct gp_process *process);
	/* A private copy of a message from the thread's ring; its size is checked against the ring alone. */
	void (*message)(struct gp_collector *collector, struct gp_thread *thread,
			const struct gp_message *message);
	/* From the perf rings, in order of time. Returns whether the record's event is this source's. */
	bool (*record)(struct gp_collector *collector, const struct gp_perf_record *record);
	/* At every turn of the loop, before the hosts' rings are read. */
	void (*poll)(struct gp_collector *collector, uint64_t now_ns);
	/* Before each flush: hand the writer everything up to now. */
	void (*flush)(struct gp_collector *collector, uint64_t now_ns);
	/* collector->is_paused has changed. If it is set at the start, there is no call for that. */
	void (*paused)(struct gp_collector *collector, uint64_t now_ns);
	/* The thread is about to get a new id: write what belongs to the time before. See session/seats.c. */
	void (*thread_unmerging)(struct gp_collector *collector, struct gp_thread *thread, uint64_t now_ns);
	/* Call gp_writer_keep_stack for each stack that the source will use again. */
	void (*keep_stacks)(struct gp_collector *collector);
	/* The program's last code has run, and the process is waiting. */
	void (*exiting)(struct gp_collector *collector, struct gp_process *process);
	/* thread->shared is about to go or be reused. Its ring has been read. */
	void (*thread_leaving)(struct gp_collector *collector, struct gp_thread *thread);
	/* The last use of each: write what is left, and free what the source allocated. */
	void (*thread_ended)(struct gp_collector *collector, struct gp_thread *thread);
	void (*process_ended)(struct gp_collector *collector, struct gp_process *process);
	void (*stop)(struct gp_collector *collector);

	/* The rest is news from other sources. */

	/* For one source alone. The sample lacks its stack, offset and flags. space is NULL for a thread
	 * without user memory. */
	void (*sampled)(struct gp_collector *collector, struct gp_space *space,
			const struct gp_capture *capture, const struct gp_rec_sample *sample);
	void (*switched)(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns,
			 uint16_t cpu, enum gp_switch kind);
	/* A question: is the thread inside one of CUDA's waits? */
	void (*find_gpu_wait)(struct gp_collector *collector, struct gp_thread *thread, bool *is_found);
	/* Perf events have left the thread, early in its exit. */
	void (*thread_detached)(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns);
	/* The process waits to make a managed allocation. */
	void (*managed_ahead)(struct gp_collector *collector, struct gp_process *process);
	/* A managed allocation was made, or has ended. This is told within two turns. */
	void (*managed_changed)(struct gp_collector *collector, struct gp_process *process, uint64_t address,
				const struct gp_rec_memory *rec);
	/* In a process with managed memory, in any order within a turn. */
	void (*faulted)(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns,
			uint64_t address, uint16_t cpu);
};

#define GP_TELL_SOURCES(event, collector, ...)                                                        \
	do {                                                                                          \
		for (const struct gp_source *const *source = (collector)->sources; *source; source++) \
			if ((*source)->event)                                                         \
				(*source)->event((collector), ##__VA_ARGS__);                         \
	} while (0)

#endif
