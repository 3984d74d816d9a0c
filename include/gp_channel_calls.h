/* What the host and the collector share about calls, ioctls, ranges and allocations.
 *
 * Times are ticks: of the cycle counter where the collector allows it, or else nanoseconds of
 * CLOCK_MONOTONIC. Names are indexes into the process's table, with 0 for none. */
#ifndef GP_CHANNEL_CALLS_H
#define GP_CHANNEL_CALLS_H
#include <stdatomic.h>
#include <stdint.h>

#include "gp_buckets.h"
#include "gp_channel_sequence.h"
#include "gp_channel_work.h"
#include "gp_cycles.h"
#include "gp_format.h"
#include "gp_registers.h"

/* A call that takes this long has its own record and its call site. */
#define GP_SLOW_CALL_NS 100000U

#define GP_TRIAL_CALLS 32U
#define GP_STUB_LIMIT 8192U
#define GP_CALL_NAME_LIMIT 16384U
#define GP_CALL_NAME_BYTES 256U /* the longest, with its NUL */
#define GP_CALL_TEXT_BYTES (512U << 10)
#define GP_FOLD_LIMIT 128U
#define GP_FOLD_SLOTS (GP_FOLD_LIMIT + GP_WORK_LIMIT) /* after the ordinary ones, one for each work */
#define GP_FOLD_HINTS 256U
#define GP_DURATION_BITS 5U
#define GP_DURATION_BUCKETS (16U << GP_DURATION_BITS) /* up to 2^20 ticks */
#define GP_SPILL_LIMIT 2048U
#define GP_CALL_DEPTH 8U
#define GP_RANGE_DEPTH 64U
#define GP_RATIONED_DEPTHS 3U
#define GP_CONTEXT_DEPTH 8U
#define GP_DONE_HANDLE_LIMIT 32U
#define GP_LOOSE_RANGE_LIMIT 4096U
#define GP_SITE_BLOCK_BYTES 256U
#define GP_SITE_BLOCK_LIMIT 1024U
#define GP_SITE_KEPT_BLOCKS 256U

enum gp_key_kind {
	GP_KEY_CALL = 0x80, /* plus its enum gp_call_class */
	GP_KEY_IOCTL = 0x40,
	GP_KEY_CLASS_MASK = 0x3f,
	GP_KEY_RANGE = GP_KEY_CALL | GP_CALL_RANGE,
};

/* What the calls of one fold have in common. */
struct gp_call_key {
	union {
		struct {
			uint16_t name; /* for an ioctl, the call that it ran under */
			uint16_t outer;
			uint8_t kind;
			uint8_t family;
			uint8_t request_flags;
			uint8_t record_flags;
		};
		uint64_t head;
	};
	union {
		struct {
			uint32_t number;
			uint32_t detail;
		};
		uint32_t work; /* of a call: its index in struct gp_shared_work, or 0 */
		uint64_t tail;
	};
};

_Static_assert(offsetof(struct gp_call_key, kind) == 4 && offsetof(struct gp_call_key, family) == 5 &&
		       __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "the host builds keys with shifts");

struct gp_tick_tally {
	uint64_t count;
	uint64_t errors;
	uint64_t expected;
	uint64_t wall;
	union {
		uint64_t cpu_ns; /* of ioctls */
		uint64_t bytes;	 /* of copies */
	};
	uint64_t max;
	uint64_t end;
};

/* Fast calls of one kind, added up where the collector can read them even after SIGKILL.
 *
 * Which wait ends `steady` is known only at the end, so a fold keeps apart the calls that came before the
 * latest such candidate: `early` is `all` as it stood then. all.max covers only the calls since. */
struct gp_fold {
	struct gp_call_key key;
	_Atomic uint32_t sequence; /* odd while the fold changes */
	uint16_t cpu;
	uint16_t error_number;
	uint64_t recent_start; /* of the first call that is not in early */
	uint64_t start;
	uint32_t until_site, site_gap; /* see gp_work_wants_site; they outlast the fold */
	struct gp_tick_tally all;
	struct gp_tick_tally early;
	int32_t result;
	uint32_t generation; /* how many folds this slot has sent to the ring */
};

struct gp_duration_bucket {
	uint32_t all, early; /* as in the fold; they wrap */
};

/* Beside a fold of ranges: how many took each time, by gp_log_bucket. */
struct gp_durations {
	uint16_t low, end;		 /* the buckets in use */
	uint16_t recent_low, recent_end; /* those in which all may differ from early */
	struct gp_duration_bucket buckets[GP_DURATION_BUCKETS];
};

/* The counts of calls that found no room in a fold or in the ring. */
struct gp_spill {
	_Atomic uint32_t state;
	uint32_t reserved;
	struct gp_call_key key;
	uint64_t start;
	_Atomic uint64_t count, errors, expected, wall, cpu_ns, max, end;
};

enum gp_spill_state {
	GP_SPILL_FREE,
	GP_SPILL_CLAIMED,
	GP_SPILL_READY
};

#define GP_RANGE_CLAIMED UINT64_MAX /* a start that is about to be written */

struct gp_open_range {
	_Atomic uint64_t start; /* 0 when it is not open */
	uint16_t name;
	uint16_t domain;
	uint32_t serial;
	uint32_t bounds_folds;
};

/* The call in progress. */
union gp_inside {
	struct {
		uint16_t name;
		uint16_t outer; /* the outermost, if that is another */
		uint16_t stub;
		uint16_t decodes_memory; /* it, or a call around it */
	};
	uint64_t word;
};

/* A call or an ioctl that a thread is inside. An entry that is free holds only zeros, but for request.tail.
 */
struct gp_open_call {
	uintptr_t frame;
	union gp_inside inside;	    /* for an ioctl, the call around it */
	uint64_t start;		    /* 0 unless it is still to be counted */
	struct gp_call_key request; /* of an ioctl */
};

/* What the latest driver call beneath a runtime's launch or copy submitted. */
struct gp_work_beneath {
	uint64_t start;
	uint64_t bytes;
	uint32_t work;
};

/* The GPU had no work from start to end. wall is more than that where it stands for other brief gaps too. */
struct gp_idle_gap {
	uint64_t start;
	uint64_t end;
	uint64_t wall;
	uint64_t is_for_main_thread; /* otherwise the GPU waited for the sender */
};

struct gp_shared_process_calls;
struct gp_feed;

struct gp_shared_thread_calls {
	/* From 1 on, outermost first. The first stays empty, and the last is never free. */
	struct gp_open_call open[GP_CALL_DEPTH + 2];
	uint64_t last_setup;
	uint64_t last_work;
	uint64_t last_pending; /* it polled for the work that it had submitted, which was not done */
	uint64_t thread_end;   /* set only if it ended with a range open */
	uint32_t sequence_tag; /* its number in the entries of the sequence, in place; 0 before the first */
	uint32_t fold_count;
	uint32_t work_fold_end; /* the slot after the last work's fold that is in use, or 0 */
	uint32_t range_depth;	/* may exceed GP_RANGE_DEPTH */

	/* The host's own. */
	struct gp_shared_process_calls *process; /* NULL until the rest is ready */
	uintptr_t busy;				 /* the frame that is changing a fold */
	struct gp_feed *feed;			 /* that it submitted to last */
	uint64_t slow_ticks;
	uint64_t next_cpu_check;
	uint16_t cpu;
	uint16_t replaced_fold; /* from 1: the fold that is being sent and emptied */
	uint8_t uses_cycles;
	uint8_t holds_first_work; /* inside the call that set that mark */
	uint8_t is_in_steady;	  /* there is work, and this thread is in no capture and no exit handler */
	uint8_t is_exiting;
	uint8_t has_called;
	uint8_t open_captures;
	uint8_t done_handle_count;
	uint8_t has_blocks;
	uint16_t fast_setup_sites;
	int32_t main_pid; /* only on the main thread */
	uint32_t next_victim;
	uint32_t context_depth;
	uint64_t contexts[GP_CONTEXT_DEPTH]; /* the top of the driver's stack of them, by depth modulo */
	uint64_t sites_paid[3], moves_paid, bounds_paid[GP_RATIONED_DEPTHS];
	uint64_t cpu_clock_ns, cpu_clock_tick;
	struct gp_work_beneath beneath;
	uint64_t polled_handle;
	uint64_t last_not_ready;
	uint64_t last_captured;
	uint64_t last_finish;	     /* of a call that found pending work done */
	uint32_t feeder;	     /* its number among the process's threads, once it needs one */
	uint64_t done_handles_as_of; /* the submission since which they were found done */

	/* From here on, only the pages that are in use are touched. */
	uint64_t done_handles[GP_DONE_HANDLE_LIMIT];
	uint8_t hints[GP_FOLD_HINTS];
	struct gp_fold folds[GP_FOLD_SLOTS];
	struct gp_open_range ranges[GP_RANGE_DEPTH];
	uint64_t block_hashes[GP_SITE_KEPT_BLOCKS];
	struct gp_durations durations[GP_FOLD_LIMIT];
};

struct gp_name_table {
	_Atomic uint32_t ends[GP_CALL_NAME_LIMIT]; /* the offset after the NUL; 0 until the text is there */
	uint8_t lengths[GP_CALL_NAME_LIMIT];
	char text[GP_CALL_TEXT_BYTES];
};

struct gp_shared_process_calls {
	/* Set by the collector before the host goes on. */
	uint32_t uses_cycles;
	uint32_t ticks_per_ms;
	_Atomic uint32_t driver_release; /* 595 for 595.45.04; 0 while not known */
	_Atomic uint32_t awaits_managed; /* wait for the collector before the first managed allocation */

	_Atomic uint64_t first_call;
	_Atomic uint64_t first_work;
	_Atomic uint64_t profiler_start;
	_Atomic uint64_t profiler_stop;
	_Atomic uint64_t firm_bound;	    /* the latest moment that no fold may lie across */
	_Atomic uint64_t latest_bound;	    /* that, or a later one which may turn out to end a phase */
	_Atomic uint64_t latest_submission; /* work is pending while this is later than latest_wait */
	_Atomic uint64_t latest_wait;
	_Atomic uint64_t context_end;
	_Atomic uint64_t exit_call;
	_Atomic uint32_t open_captures;

	_Atomic uint64_t spilled; /* calls in spills */
	_Atomic uint64_t lost_calls;
	_Atomic uint64_t lost_details;
	_Atomic uint32_t troubles;     /* enum gp_call_trouble */
	uint32_t trial_ticks;	       /* that GP_TRIAL_CALLS hooks take: one may take less than a tick */
	_Atomic uint64_t waited_ticks; /* see gp_count_own_time */
	uint64_t stubs_address;	       /* as linked */
	_Atomic uint32_t loose_range_count;
	struct gp_idle_gap unsent_idle; /* the latest, with what no message has held */

	uint16_t stub_names[GP_STUB_LIMIT];
	struct gp_name_table names;
	struct gp_spill spills[GP_SPILL_LIMIT];
	struct gp_open_range loose_ranges[GP_LOOSE_RANGE_LIMIT]; /* begun by nvtxRangeStart */
	struct gp_shared_work work;
	struct gp_shared_sequence sequence;
};

enum gp_call_trouble {
	GP_TROUBLE_MEMORY_DROPPED = 1,
	GP_TROUBLE_MEMORY_UNKNOWN = 2, /* an allocating call had a signature that we do not know */
	GP_TROUBLE_STUBS = 4,
	GP_TROUBLE_BYPASSED = 1 << 16,
	GP_TROUBLE_NAMES = 8,
	GP_TROUBLE_RANGES = 16,
	GP_TROUBLE_SITES = 32,
	GP_TROUBLE_NVTX_CLAIMED = 64,
	GP_TROUBLE_MEMORY_ABANDONED = 128,
	GP_TROUBLE_RING_FULL = 256, /* some call was spilled for that reason */
	GP_TROUBLE_NUMBERED = 512,
	GP_TROUBLE_WORK = 1024,
	GP_TROUBLE_FEEDS = 4096,
};

enum gp_calls_message_type {
	GP_MESSAGE_CALL = 0x100,
	GP_MESSAGE_FOLD,
	GP_MESSAGE_SITE,
	GP_MESSAGE_MEMORY,
	GP_MESSAGE_MANAGED_AHEAD, /* has no body */
	GP_MESSAGE_CONTEXT_END,
	GP_MESSAGE_IDLE,
};

/* The bodies of the messages, which follow struct gp_message. */

struct gp_finished_call {
	struct gp_call_key key;
	uint64_t start;
	uint64_t end;
	union { /* as in struct gp_tick_tally */
		uint64_t cpu_ns;
		uint64_t bytes;
	};
	int32_t result; /* for an ioctl, its status field */
	uint16_t error_number;
	uint8_t failed;
	uint8_t expected;
};

struct gp_closed_fold {
	uint32_t slot;
	uint32_t first_bucket;
	struct gp_fold fold;
	struct gp_duration_bucket buckets[]; /* of ranges; to the end of the message */
};

/* The caller's stack, for the call and the allocation that follow with the same start. It is cut into
 * aligned blocks. One that is not sent is the same as the last sent with that address modulo
 * GP_SITE_KEPT_BLOCKS blocks, so a loop's sites take little room. */
struct gp_site {
	uint64_t call_start;
	uint64_t call_end;
	uint64_t block_count;
	struct gp_registers registers;
	uint8_t sent[GP_SITE_BLOCK_LIMIT / 8];
	uint8_t blocks[][GP_SITE_BLOCK_BYTES];
};

/* Further actions, which no file holds. Memory from cuMemCreate lasts until its last release or unmapping. */
enum gp_mapping_action {
	GP_MEMORY_MAP = 64,
	GP_MEMORY_UNMAP,
	GP_MEMORY_RETAIN,
};

struct gp_memory_event {
	uint64_t call_start;
	uint64_t call_end;
	uint64_t address;
	uint64_t size_bytes;
	uint64_t owner; /* the context whose end frees an allocation, or 0; of a mapping, its handle */
	uint32_t flags;
	uint16_t call;
	uint8_t action : 7;    /* enum gp_memory_action */
	uint8_t is_handle : 1; /* address is a handle from cuMemCreate */
	uint8_t kind;	       /* enum gp_memory_kind */
};

struct gp_context_end {
	uint64_t call_start;
	uint64_t context;
	uint64_t may_be_automatic; /* a release as the runtime makes it, which at exit is not the program's */
};

#endif
