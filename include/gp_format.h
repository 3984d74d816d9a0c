/* The layout of umon.out files; see docs/internals/format.md. Everything is little-endian, and every
 * time is CLOCK_MONOTONIC in nanoseconds; a time of 0 means "not known".
 *
 * Compatibility: append fields, with 0 meaning "not measured" or else with a flag that says it was; never
 * reuse a number; raise the minor version for either. Readers pad older records with zeros, skip unknown
 * record types and refuse a newer major version. */
#ifndef GP_FORMAT_H
#define GP_FORMAT_H
#include <stddef.h>
#include <stdint.h>

#define GP_FILE_NAME "umon.out"
#define GP_FILE_MAGIC "GPUPROF\x1a"
#define GP_CHUNK_MAGIC 0x4b4e4843U /* "CHNK" */
#define GP_FORMAT_MAJOR 1
#define GP_FORMAT_MINOR 1

#define GP_MAX_CHUNK_BYTES (1U << 20)
#define GP_MAX_RECORD_BYTES 8192U
#define GP_MAX_NAME_BYTES 4095U
#define GP_MAX_STACK_DEPTH 16384U
#define GP_MAX_CPUS 8192U
#define GP_CPU_UNKNOWN 0xffffU

struct gp_file_header {
	char magic[8];
	uint16_t major;
	uint16_t minor;
	uint32_t cpu; /* GP_CPU_UNKNOWN in a file that holds every CPU */
	uint8_t run_id[16];
	uint64_t start_ns;
	uint64_t start_unix_ns; /* the same moment, to line up hosts */
	uint32_t rewrites;	/* since 1.1: how often the file was replaced by a smaller one */
	uint32_t crc;		/* CRC-32 of the bytes before it */
};

enum gp_chunk_flag {
	GP_CHUNK_ENTITIES = 1,	/* holds entities; otherwise observations */
	GP_CHUNK_USED_CUDA = 2, /* some process had called CUDA by now */
	GP_CHUNK_FINISHING = 4, /* no process had code left to run */
	GP_CHUNK_LAST = 8,
	GP_CHUNK_KEPT = 16,    /* since 1.1: stays in detail when room is made */
	GP_CHUNK_STRETCH = 32, /* since 1.1: begins a stretch, and its sequence may skip ahead */
};

struct gp_chunk_header {
	uint32_t magic;
	uint32_t sequence; /* from 0 in each file */
	uint32_t flags;
	uint32_t stored_bytes; /* of the zstd frame that follows */
	uint32_t raw_bytes;
	uint32_t stored_crc;
	uint32_t crc; /* CRC-32 of the bytes before it */
};

enum gp_record_type {
	/* Entities: each has an id, from one series for the whole run, by which others refer to it. */
	GP_REC_STRING = 1,
	GP_REC_MODULE = 2,
	GP_REC_FUNCTION = 3,
	GP_REC_FRAME = 4,
	GP_REC_EVENT = 5,
	GP_REC_RUN = 6,
	GP_REC_PROCESS = 7,
	GP_REC_THREAD = 8,
	GP_REC_NOTE = 9,
	GP_REC_WORK = 10,  /* since 1.1 */
	GP_REC_PAUSE = 11, /* since 1.1 */
	/* Observations: each is in exactly one file, and they add up in any order. */
	GP_REC_SAMPLE = 16,
	GP_REC_CALL = 17,
	GP_REC_IOCTL = 18,
	GP_REC_COUNTER = 19,
	GP_REC_MEMORY = 20,
	GP_REC_HISTOGRAM = 21,
	GP_REC_DURATIONS = 22,	  /* since 1.1 */
	GP_REC_WAIT = 23,	  /* since 1.1 */
	GP_REC_SAMPLES = 24,	  /* since 1.1 */
	GP_REC_MEMORIES = 25,	  /* since 1.1 */
	GP_REC_STEPS = 26,	  /* since 1.1 */
	GP_REC_GPU_STATUSES = 27, /* since 1.1 */
	GP_REC_IDLE = 28,	  /* since 1.1 */
	GP_REC_GPU_STATUS = 29,	  /* since 1.1 */
	GP_REC_GPU_WORK = 30,	  /* since 1.1 */
	GP_REC_TYPE_LIMIT
};

struct gp_record {
	uint32_t size_bytes; /* includes this header; a multiple of 8 */
	uint16_t type;
	uint16_t flags;
	uint64_t time_ns;
};

/* Since 1.1, a flag of any observation: it is the total of others between its time and its end, which were
 * removed to make room. */
#define GP_SUMMED 0x8000U

/* An entity's id; 0 refers to nothing. */
typedef uint32_t gp_id;

struct gp_entity {
	struct gp_record record;
	gp_id id;
	uint32_t revision; /* the highest replaces the others */
};

/* Initialises a record's header: struct gp_rec_sample s = { GP_RECORD(sample, SAMPLE), .weight = 1 }; */
#define GP_RECORD(name, NAME) .record.size_bytes = sizeof(struct gp_rec_##name), .record.type = GP_REC_##NAME
#define GP_ENTITY(name, NAME) \
	.entity.record.size_bytes = sizeof(struct gp_rec_##name), .entity.record.type = GP_REC_##NAME

struct gp_rec_string {
	struct gp_entity entity;
	char text[]; /* any bytes, then at least one NUL */
};

enum gp_module_flag {
	GP_MODULE_KERNEL = 1,
	GP_MODULE_MAIN = 2, /* some process's executable */
};

struct gp_rec_module {
	struct gp_entity entity;
	gp_id path;	/* string; "[kernel]" or "[nvidia_uvm]" in the kernel */
	gp_id build_id; /* string, in hexadecimal */
};

enum gp_function_flag {
	GP_FUNCTION_UNNAMED = 1, /* named by module and address */
	GP_FUNCTION_CALL = 2,	 /* an intercepted call in progress, named as in gp_rec_call */
	GP_FUNCTION_LABEL = 4,	 /* no code: "[cut]", "[unknown]" */
	GP_FUNCTION_PYTHON = 8,	 /* since 1.1; it has no module, and a name such as Net.forward or <module> */
	GP_FUNCTION_INLINED = 16, /* since 1.1: into its frame's caller */
};

/* A function has a record for each of its lines that a frame stood at. */
struct gp_rec_function {
	struct gp_entity entity;
	gp_id name; /* string, demangled */
	gp_id module;
	uint64_t address; /* as linked; 0 in the kernel, whose layout is a secret */
	gp_id file;	  /* since 1.1: string, the source that holds the line */
	uint32_t line;	  /* since 1.1; 0 if not known */
};

/* A stack is the id of its innermost frame. */
struct gp_rec_frame {
	struct gp_entity entity;
	gp_id caller; /* frame */
	gp_id function;
};

enum gp_event_flag {
	GP_EVENT_SAMPLED = 1,
	GP_EVENT_TIME = 2,    /* weights and values are nanoseconds */
	GP_EVENT_MACHINE = 4, /* counts the whole machine */
	GP_EVENT_GAUGE = 8,   /* a level, such as bytes in use, which does not add up over time */
	GP_EVENT_DEVICE = 16, /* counts a GPU or another device */
	GP_EVENT_USER_ONLY = 32,
};

struct gp_rec_event {
	struct gp_entity entity;
	gp_id name;	   /* string; events of one name are summed */
	gp_id instance;	   /* string: the core type, card or tile */
	gp_id unit;	   /* string */
	uint32_t capacity; /* engines that share a busy time; 0 if that has no meaning */
	double scale;	   /* multiplies values; 0 stands for 1 */
	uint64_t period;   /* of a sampled event */
};

/* In rising order of what they see. */
enum gp_level {
	GP_LEVEL_NONE,
	GP_LEVEL_TIMER,
	GP_LEVEL_USER,
	GP_LEVEL_KERNEL,
	GP_LEVEL_SYSTEM
};

enum gp_run_flag {
	GP_RUN_NO_HOOKS = 1, /* calls were not looked for */
	GP_RUN_WHOLE_MACHINE = 2,
	GP_RUN_FAULT_ADDRESSES = 4, /* gp_rec_memory.faults was measured */
	GP_RUN_CUT_SHORT = 8,	    /* the collector had to stop before the program did */
	GP_RUN_DRIVER_THREADS = 16, /* the driver's kernel threads were watched */
	GP_RUN_UNDER_INIT = 32, /* a container may end with the program: GP_CHUNK_FINISHING may be the last */
	GP_RUN_COARSE_CPU_CLOCK = 64, /* CPU clocks moved in steps, of up to 10 ms */
	GP_RUN_WORK = 128,	      /* since 1.1: launches, copies and sets have their gp_rec_work */
	GP_RUN_EXPECTED = 256,	      /* since 1.1: gp_rec_call.expected was measured */
	GP_RUN_ABANDONED = 4096,      /* since 1.1: calls that were left without a return are counted */
	GP_RUN_WAITS = 16384,	      /* since 1.1: gp_rec_wait was recorded */
	GP_RUN_IDLE = 32768,	      /* since 1.1: so was gp_rec_idle */
};

/* One for the run, in every file. Its time is the latest that the recording covers. */
struct gp_rec_run {
	struct gp_entity entity;
	gp_id host;	      /* string */
	gp_id kernel_version; /* string */
	gp_id driver_version; /* string */
	gp_id writer_version; /* string */
	gp_id level_reason;   /* string: why no higher level was used */
	uint32_t level;
	uint32_t frequency_hz; /* as asked for */
	uint32_t file_count;
	uint64_t lost_samples;
	uint64_t lost_calls;   /* calls that are in no count */
	uint64_t lost_details; /* counted, but without their allocation or own record */
	uint64_t collector_cpu_ns;
	uint64_t collector_peak_bytes;
	uint32_t hook_ns;	 /* added to one call, as measured in this run */
	uint32_t expected_ranks; /* how many of the job's ranks were to be recorded */
	gp_id chosen_ranks;	 /* string: GPUPROF_RANKS */
	gp_id job;		 /* string: what the launcher calls this job, the same in all of its ranks */
};

enum gp_process_flag {
	GP_PROCESS_HOOKED = 1,	     /* had the library, so its calls were counted */
	GP_PROCESS_FOREIGN = 2,	     /* another program, or the idle task */
	GP_PROCESS_DRIVER = 4,	     /* kernel threads of the GPU's driver */
	GP_PROCESS_RANKED = 8,	     /* rank is known */
	GP_PROCESS_STATUS = 16,	     /* wait_status is known */
	GP_PROCESS_LIBCUDA = 32,     /* its latest program was seen to map libcuda */
	GP_PROCESS_EXACT_IDLE = 256, /* since 1.1: its records with GP_IDLE_EXACT hold every gap */
	GP_PROCESS_TRACED = 512,     /* since 1.1: all of its work has a gp_rec_gpu_work */
	GP_PROCESS_PAGING = 1024,    /* since 1.1: and the GPU's faults and migrations were recorded */
};

/* One for a process's whole life, across exec. Its time is the start. The rest are the phase marks. */
struct gp_rec_process {
	struct gp_entity entity;
	uint32_t pid;
	uint32_t parent_pid;
	gp_id command; /* string: the latest program's name, without arguments */
	uint32_t rank;
	uint32_t rank_count; /* in the job; 0 if not known */
	uint32_t wait_status;
	uint64_t first_call_ns;	    /* start of the first CUDA call */
	uint64_t last_setup_ns;	    /* return of the last set-up call */
	uint64_t first_work_ns;	    /* start of the first call that submits work */
	uint64_t last_work_ns;	    /* return of the last of those, or of a wait for them */
	uint64_t profiler_start_ns; /* the first cuProfilerStart */
	uint64_t profiler_stop_ns;  /* the last cuProfilerStop */
	uint64_t last_code_ns;	    /* the program's last code has run */
	uint64_t end_ns;	    /* the kernel has released the process */
	uint64_t start_wait_ns;	    /* length of our own waits before first_call_ns */
	uint64_t end_wait_ns;	    /* length of our own wait, which begins at last_code_ns */
	uint64_t hook_wait_ns;	    /* our waits, call sites and clock readings inside calls */
	uint64_t context_end_ns;    /* return of the last call that ends a context; since 1.1 */
	uint64_t exit_call_ns;	    /* the main thread called exit, or returned from main; since 1.1 */
};

enum gp_device_family {
	GP_DEVICE_NONE, /* no GPU: the request is kept as a number, or as 0 for "any" */
	GP_DEVICE_NVIDIA_RM,
	GP_DEVICE_NVIDIA_UVM,
	GP_DEVICE_NVIDIA_MODESET,
	GP_DEVICE_DRM,
	GP_DEVICE_MALI,
};

enum gp_request_flag {
	GP_REQUEST_CONTROL = 1,	 /* detail is a control command */
	GP_REQUEST_CLASS = 2,	 /* detail is an object class */
	GP_REQUEST_FUNCTION = 4, /* detail is a heap function */
	GP_REQUEST_XFER = 8,	 /* came wrapped in NV_ESC_IOCTL_XFER_CMD; number is the inner one */
};

struct gp_request {
	uint16_t family;
	uint16_t flags;
	uint32_t number; /* the escape alone for GP_DEVICE_NVIDIA_RM; otherwise the whole request */
	uint32_t detail;
};

/* Its time is the start. The fields from call on say what the thread was inside when last seen. */
struct gp_rec_thread {
	struct gp_entity entity;
	gp_id process;
	uint32_t tid;
	gp_id name;	  /* string */
	gp_id call;	  /* string */
	gp_id outer_call; /* string */
	struct gp_request request;
	uint64_t call_start_ns;
	uint64_t request_start_ns; /* 0 outside an ioctl */
	uint64_t end_ns;
	uint64_t merged_count; /* since 1.1: it stands for so many threads, one after another */
};

/* Something that the reader must be told: an event that was refused, a limit that was met. In every file. */
struct gp_rec_note {
	struct gp_entity entity;
	gp_id code;    /* string, such as "event-unavailable" */
	gp_id message; /* string: object, cause and remedy */
};

/* Since 1.1. From its time to end_ns, no samples were taken and no waits recorded. In every file. */
struct gp_rec_pause {
	struct gp_entity entity;
	uint64_t end_ns; /* 0 while it lasts */
};

enum gp_sample_flag {
	GP_SAMPLE_WHOLE = 1, /* the stack reaches the thread's entry */
	GP_SAMPLE_NO_USER =
		2, /* there was no user stack to take: a kernel thread, or a process past its exit */
	GP_SAMPLE_TRIMMED =
		0x4000, /* since 1.1, in a total: rare inner frames were given up, or all of them */
};

struct gp_rec_sample {
	struct gp_record record;
	gp_id thread;
	gp_id event;
	uint64_t weight; /* the nanoseconds or events that it stands for */
	uint16_t cpu;
	uint16_t reserved[3];
	gp_id stack;
	uint32_t offset; /* of the instruction, from the innermost function's address */
};

/* Since 1.1. A total of samples, with their flags. */
struct gp_rec_samples {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t count;
	struct gp_rec_sample all; /* its header is 0 */
};

enum gp_call_class {
	GP_CALL_OTHER,
	GP_CALL_SETUP,
	GP_CALL_MODULE,
	GP_CALL_ALLOCATION,
	GP_CALL_FREE,
	GP_CALL_LAUNCH,
	GP_CALL_COPY, /* and set */
	GP_CALL_PREFETCH,
	GP_CALL_WAIT,
	GP_CALL_DESTROY,
	GP_CALL_RANGE,	 /* an NVTX range, which is no call */
	GP_CALL_ENQUEUE, /* other work for a stream; since 1.1 */
};

enum gp_work_kind {
	GP_WORK_KERNEL = 1,
	GP_WORK_GRAPH,
	GP_WORK_COPY,
	GP_WORK_SET,
};

enum gp_direction {
	GP_DIRECTION_UNKNOWN,
	GP_DIRECTION_HOST_TO_HOST,
	GP_DIRECTION_HOST_TO_DEVICE,
	GP_DIRECTION_DEVICE_TO_HOST,
	GP_DIRECTION_DEVICE_TO_DEVICE,
};

/* Of a copy's host memory; 0 if there is none, or it is managed, or that is not known. */
enum gp_pinning {
	GP_PAGEABLE = 1,
	GP_PINNED,
};

enum gp_work_flag {
	GP_WORK_CAPTURED = 1, /* it went into a graph, and did not run */
};

#define GP_SIZE_UNKNOWN 255U
#define GP_KERNEL_NAME_PARTS 4U
#define GP_MAX_KERNEL_NAME_BYTES ((size_t)GP_KERNEL_NAME_PARTS * GP_MAX_NAME_BYTES)

/* Since 1.1. What some launches, copies or sets have in common. */
struct gp_rec_work {
	struct gp_entity entity;
	gp_id name[GP_KERNEL_NAME_PARTS]; /* strings, to be joined; demangled */
	uint32_t grid[3];		  /* 0 if not known */
	uint32_t block[3];
	uint8_t kind;
	uint8_t direction;
	uint8_t pinning;
	uint8_t size_bits; /* each copy's size has this many binary digits; or GP_SIZE_UNKNOWN */
	uint32_t reserved;
};

/* Since 1.1. Flags of a call's or an ioctl's record. */
enum gp_tally_flag {
	GP_TALLY_ABANDONED = 64, /* left by an exception, a jump or a switch of context: no time, no result */
	GP_TALLY_RESUMED = 128,	 /* in a record of abandoned calls too, but returned after all */
};

/* One call, or a fold of several that lie between the record's time and end_ns. */
struct gp_tally {
	uint64_t end_ns;
	uint64_t count;
	uint64_t errors;
	uint64_t wall_ns;
	uint64_t max_ns;
};

/* Since 1.1. */
enum gp_call_flag {
	GP_CALL_BOUNDS_FOLDS = 1, /* one range, at whose start and end the process's folds ended */
	GP_CALL_DURATIONS = 2,	  /* a fold of ranges that has a gp_rec_durations */
	GP_CALL_SAMPLED_SITE = 4, /* a fast call, whose site stands for others with the same work */
};

struct gp_rec_call {
	struct gp_record record;
	struct gp_tally tally;
	gp_id thread;
	gp_id name;	  /* string, without _v2 and _ptsz */
	gp_id outer_call; /* string: the intercepted call that it ran under */
	gp_id site;	  /* stack of the caller, without the call itself */
	int32_t result;	  /* of the last that failed */
	uint16_t cpu;
	uint16_t class;
	uint64_t expected; /* since 1.1: results that answer a question, which are not among the errors */
	uint64_t bytes;	   /* since 1.1: copied or set */
	gp_id work;	   /* since 1.1: of the outermost call of a launch, a copy or a set that succeeded */
	uint32_t reserved;
};

/* Since 1.1. How long each range of a fold took; the times, thread, name and CPU are the fold's. */
struct gp_rec_durations {
	struct gp_record record;
	uint64_t end_ns;
	gp_id thread;
	gp_id name; /* string */
	uint16_t cpu;
	uint16_t reserved;
	uint32_t bin_count;
	struct gp_duration_bin {
		uint32_t each_ns; /* to within 1/64 */
		uint32_t count;
	} bins[];
};

enum gp_ioctl_flag {
	GP_IOCTL_CPU_TIME = 1, /* cpu_ns was measured */
	GP_IOCTL_STATUS = 2,   /* the status field was read */
	GP_IOCTL_UNTIMED = 4,  /* only counted */
};

struct gp_rec_ioctl {
	struct gp_record record;
	struct gp_tally tally; /* errors: returned -1, or a failing status */
	uint64_t cpu_ns;
	gp_id thread;
	gp_id call;	  /* string: the innermost intercepted call that it ran under */
	gp_id outer_call; /* string: the outermost, if that is another */
	struct gp_request request;
	uint32_t status;       /* of the last that failed */
	uint16_t error_number; /* the last errno */
	uint16_t cpu;
};

enum gp_counter_flag {
	GP_COUNTER_SCALED = 1, /* multiplexed, and so an estimate */
	GP_COUNTER_SPREAD = 2, /* a share of one reading, which the collector split at a phase mark */
};

/* What an event counted between the record's time and end_ns; for a gauge, its level meanwhile.
 * A count of zero is written once, since an event with no record was not measured. */
struct gp_rec_counter {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t value;
	gp_id owner; /* a thread, a process, or 0 for the machine */
	gp_id event;
};

enum gp_memory_kind {
	GP_MEMORY_MANAGED,
	GP_MEMORY_DEVICE,
	GP_MEMORY_PINNED,
	GP_MEMORY_KINDS
};

enum gp_memory_action {
	GP_MEMORY_ALLOCATE,
	GP_MEMORY_FREE,
	GP_MEMORY_LEAK, /* still held when its process ended or called exec */
	GP_MEMORY_PREFETCH,
	GP_MEMORY_ADVISE,
	GP_MEMORY_FAULTS,
	/* Since 1.1, from the GPU's side. The size is 0 for managed memory that no known call allocated. */
	GP_MEMORY_GPU_FAULTS, /* groups of faults */
	GP_MEMORY_TO_GPU,     /* these three: bytes that migrated */
	GP_MEMORY_TO_HOST,
	GP_MEMORY_BETWEEN_GPUS,
	GP_MEMORY_THRASHING, /* times that the driver found some of it going back and forth */
	GP_MEMORY_ACTIONS
};

/* Something that happened to one allocation. Every action repeats the fields that describe it. */
struct gp_rec_memory {
	struct gp_record record;
	uint64_t allocated_ns;
	uint64_t size_bytes;
	uint64_t amount; /* ALLOCATE: bytes of this kind that the process now holds; PREFETCH, ADVISE: bytes;
			    FAULTS: count */
	gp_id thread;
	gp_id site; /* stack that allocated it */
	gp_id call; /* string: the outermost call that allocated it */
	uint32_t allocation_flags;
	uint16_t kind;
	uint16_t action;
	uint16_t cpu;
	uint16_t reserved;
};

/* Since 1.1. A total of actions. For frees and leaks, the times are those of the allocations. */
struct gp_rec_memories {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t count;
	uint64_t lifetime_ns;	  /* of frees and leaks */
	uint64_t peak_bytes;	  /* of ALLOCATE: the highest amount */
	struct gp_rec_memory all; /* its header and allocated_ns are 0 */
};

enum gp_wait_reason {
	GP_WAIT_OTHER,
	GP_WAIT_SLEEP,
	GP_WAIT_LOCK,
	GP_WAIT_IO,
	GP_WAIT_POLL,
	GP_WAIT_CHILD,
	GP_WAIT_GPU, /* blocked inside one of CUDA's waits, whose gp_rec_call holds this time too */
	GP_WAIT_PREEMPTED,
	GP_WAIT_REASONS
};

enum gp_wait_flag {
	GP_WAIT_OPEN = 1,   /* it has no length, and goes on unless another record of its thread ends later */
	GP_WAIT_VACANT = 2, /* no wait: the time between two of the threads that its thread stands for */
};

/* Since 1.1. The time that a thread spent off the CPU in one place, between the record's time and end_ns.
 * All are in the first file. */
struct gp_rec_wait {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t wall_ns;
	gp_id thread;
	gp_id stack; /* 0 if it was not seen */
	uint32_t reason;
	uint32_t reserved;
};

enum gp_idle_flag {
	GP_IDLE_EXACT = 1, /* from the GPU's own times; otherwise from the calls */
};

/* Since 1.1. From the record's time to end_ns, no GPU had work of this thread's process to do. All are in the
 * first file. */
struct gp_rec_idle {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t wall_ns; /* its length, unless it stands for other brief gaps too; see gp_idle.h */
	gp_id thread;	  /* that the GPU waited for */
	uint32_t reserved;
};

enum gp_steps_flag {
	GP_STEPS_WITHDRAWN =
		1, /* no steps: the process's earlier records that end after this time are void */
};

/* Since 1.1. One step, or a fold of several. All are in the first file, in order. */
struct gp_rec_steps {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t wall_ns; /* this and the next are 0 for one step */
	uint64_t max_ns;
	uint64_t launches;
	uint64_t copies; /* and sets */
	uint64_t waits;
	uint64_t stall_ns; /* from each wait to the next submission, but no longer than the wait */
	gp_id thread;
	uint32_t loop; /* the same for a process's steps of one kind */
	uint32_t count;
	uint32_t bin_count; /* 0 for one step */
	struct gp_duration_bin bins[];
};

enum gp_gpu_gauge {
	GP_GAUGE_UTILIZATION,	     /* percent of the time in which some kernel ran */
	GP_GAUGE_MEMORY_UTILIZATION, /* likewise, in which memory was read or written */
	GP_GAUGE_MEMORY_BYTES,
	GP_GAUGE_MEMORY_TOTAL_BYTES,
	GP_GAUGE_POWER_MILLIWATTS,
	GP_GAUGE_POWER_LIMIT_MILLIWATTS,
	GP_GAUGE_SM_CLOCK_MHZ,
	GP_GAUGE_MEMORY_CLOCK_MHZ,
	GP_GAUGE_CELSIUS,
	GP_GAUGE_THROTTLE_REASONS, /* NVML's bits */
	GP_GAUGE_COUNT
};

/* Since 1.1. A whole GPU as NVML saw it at end_ns, which stands for the time since the record's. All are in
 * the first file. */
struct gp_rec_gpu_status {
	struct gp_record record;
	uint64_t end_ns;
	gp_id uuid;	/* string */
	gp_id model;	/* string */
	uint32_t index; /* as nvidia-smi numbers it */
	uint32_t known; /* a bit for each gauge that the GPU has */
	uint64_t gauges[GP_GAUGE_COUNT];
};

/* Since 1.1. A total of readings with the same reasons for throttling. */
struct gp_rec_gpu_statuses {
	struct gp_record record;
	uint64_t end_ns;
	uint64_t wall_ns;		  /* that they stand for */
	double integrals[GP_GAUGE_COUNT]; /* of each gauge over that time */
	struct gp_rec_gpu_status highest; /* its header and end_ns are 0 */
};

/* Since 1.1. A kernel, copy or set as it ran on a GPU from the record's time to end_ns, or several that lie
 * between those. All are in the first file. */
struct gp_rec_gpu_work {
	struct gp_record record;
	uint64_t end_ns;
	int64_t queued_ns;	/* how long before the record's time the first of their calls began */
	uint64_t submitting_ns; /* from then until the last began */
	uint64_t count;
	uint64_t gpu_ns;
	uint64_t bytes;
	gp_id work;
	gp_id thread;	 /* that made the calls; the process's first, if call is not known */
	gp_id call;	 /* string */
	uint32_t device; /* as the process numbers it */
	uint32_t stream; /* as CUPTI does */
	uint32_t reserved;
};

static inline uint64_t gp_gpu_work_submitted_ns(const struct gp_rec_gpu_work *work)
{
	return work->record.time_ns - (uint64_t)work->queued_ns;
}

#define GP_HISTOGRAM_BUCKETS 256

/* Samples by instruction, for GP_HISTOGRAM_BUCKETS bytes of code from offset on. They have no time.
 * A bucket at its highest value has saturated. */
struct gp_rec_histogram {
	struct gp_record record;
	gp_id thread;
	gp_id event; /* each sample weighs its period */
	gp_id stack;
	uint32_t offset;
	uint16_t cpu;
	uint16_t bucket_bits; /* 16 or 32 */
	uint32_t reserved;
	uint8_t buckets[];
};

_Static_assert(sizeof(struct gp_file_header) == 56 && sizeof(struct gp_chunk_header) == 28, "file layout");
_Static_assert(sizeof(struct gp_record) == 16 && sizeof(struct gp_entity) == 24, "header layout");
_Static_assert(sizeof(struct gp_rec_module) == 32 && sizeof(struct gp_rec_function) == 48, "name layout");
_Static_assert(sizeof(struct gp_rec_frame) == 32 && sizeof(struct gp_rec_event) == 56, "frame layout");
_Static_assert(sizeof(struct gp_rec_run) == 112 && sizeof(struct gp_rec_process) == 152, "run layout");
_Static_assert(sizeof(struct gp_rec_thread) == 88 && sizeof(struct gp_rec_note) == 32, "thread layout");
_Static_assert(sizeof(struct gp_rec_sample) == 48 && sizeof(struct gp_rec_call) == 104, "sample layout");
_Static_assert(sizeof(struct gp_rec_ioctl) == 96 && sizeof(struct gp_rec_counter) == 40, "ioctl layout");
_Static_assert(sizeof(struct gp_rec_memory) == 64 && sizeof(struct gp_rec_histogram) == 40, "memory layout");
_Static_assert(sizeof(struct gp_rec_durations) == 40, "durations layout");
_Static_assert(sizeof(struct gp_rec_wait) == 48 && sizeof(struct gp_rec_idle) == 40, "wait layout");
_Static_assert(sizeof(struct gp_rec_steps) == 88, "steps layout");
_Static_assert(sizeof(struct gp_rec_gpu_status) == 120 && sizeof(struct gp_rec_gpu_work) == 88, "GPU layout");
_Static_assert(sizeof(struct gp_rec_samples) == 80 && sizeof(struct gp_rec_memories) == 112, "totals layout");
_Static_assert(sizeof(struct gp_rec_gpu_statuses) == 232, "GPU totals layout");

const char *gp_level_name(enum gp_level level);

#endif
