/* How a process joins a recording, and the layout of the memory that it then shares with the collector.
 * docs/internals/architecture.md tells the order of events. */
#ifndef GP_SESSION_H
#define GP_SESSION_H
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "gp_clock.h"
#include "gp_config.h"
#include "gp_ring.h"

/* Relative to the folder of the library, or of gpuprof. */
#define GP_COLLECTOR_PATH "../libexec/gpuprof/gpuprof-collector"
#define GP_STUB_NAME "gpuprof-stub"
#define GP_SESSION_VARIABLE "GPUPROF_SESSION"
/* The bell's memory has this name, followed by the session. Whoever may read it in a process's maps may read
 * that process's environment too. */
#define GP_BELL_PREFIX "gpuprof-session-"
#define GP_OBSERVER_VARIABLE "GPUPROF_OBSERVER"

/* The descriptor on which a new collector finds its first process. */
#define GP_FIRST_SOCKET 3

#define GP_MAX_SLOTS 4096U
#define GP_SLOT_CLAIMING UINT32_MAX
#define GP_MAILBOX_BYTES 4096U
#define GP_NAME_BYTES 96U
#define GP_THREAD_NAME_BYTES 16U

/* A multiple of every page size. */
#define GP_MAP_BYTES ((size_t)64 << 10)
#define GP_MAP_ROUND(bytes) (((bytes) + GP_MAP_BYTES - 1) / GP_MAP_BYTES * GP_MAP_BYTES)

/* A process that ends or calls exec sooner than this, with no call made, is not worth a wait. */
#define GP_BRIEF_LIFE_NS (20 * GP_MS)

/* GPUPROF_SESSION holds this in hexadecimal. */
struct gp_session {
	uint64_t address;	   /* of the collector's socket; 0 tells children not to try */
	uint64_t host_secret;	   /* proves a process to the collector */
	uint64_t collector_secret; /* and the collector to a process */
	uint64_t rank;		   /* gp_session_rank of the first process */
	uint64_t output_hash;	   /* of GPUPROF_OUTPUT: a child that sets another is recorded apart */
};

enum gp_hello_flag {
	GP_HELLO_FORKED = 1,	    /* the child of a fork, rather than a new program */
	GP_HELLO_STRAY = 2,	    /* it inherited a session, and could not join it */
	GP_HELLO_OTHER_RANK = 4,    /* and it has a rank which that session has not */
	GP_HELLO_SHORT_OF_SPACE = 8 /* its address space is limited */
};

struct gp_hello {
	uint64_t layout;
	uint64_t host_secret;
	uint64_t start_ns; /* the process began no later than this */
	uint32_t flags;
	uint32_t own_pid; /* in its own PID namespace */
	uint32_t cpu;
	struct gp_rank rank;
	char command[GP_NAME_BYTES];
	char job[GP_NAME_BYTES];
};

/* Follows a hello if its process has gone on without an answer. */
#define GP_GOODBYE "late"

/* Comes with two descriptors, for the process's memory and the bell, unless System V ids stand for them. */
struct gp_welcome {
	struct gp_session session; /* zeroed in a refusal */
	uint32_t collector_pid;	   /* as the process sees it; 0 from another PID namespace */
	uint32_t slot_count;
	uint32_t ring_bytes;
	int32_t segments[2]; /* -1 where a descriptor came */
	uint32_t reserved;
};

/* One for a recording, shared by all of its processes. */
struct gp_bell {
	_Atomic uint32_t rung;
	_Atomic uint32_t owner; /* a robust futex: the kernel sets FUTEX_OWNER_DIED when the collector dies */
};

enum gp_no_answer {
	GP_COLLECTOR_SLOW = 1, /* it still times the end, and will read the rings */
	GP_COLLECTOR_STOPPED
};

/* The start of a process's memory. The slots follow, one for each thread. */
struct gp_control {
	/* A process that must wait raises asked. The collector takes a turn, and then makes answered equal.
	 */
	_Atomic uint32_t asked;
	_Atomic uint32_t answered;
	_Atomic uint32_t slots_used;
	_Atomic uint32_t forks;
	_Atomic uint32_t execs;	   /* in progress, or done */
	_Atomic uint32_t gave_up;  /* enum gp_no_answer */
	_Atomic uint64_t unplaced; /* hooks that ran in a thread without a slot */
	_Atomic uint64_t start_wait_ns;
	_Atomic uint64_t end_wait_ns;
	_Atomic uint64_t last_code_ns;
	_Atomic uint32_t exit_status;
	_Atomic uint32_t closes_stderr; /* it wants its lines now */
	/* From the collector. */
	_Atomic uint32_t stub_pid; /* in the first process */
	uint32_t is_first;
	uint32_t is_followed; /* the kernel reports its forks, mappings and end, so it need not always wait */
	_Atomic uint32_t forks_to_exec; /* as a shell does: its children join only when they need to */
	uint32_t in_namespace;		/* a new thread must wait until its id has been translated */
	uint64_t stderr_device;
	uint64_t stderr_inode;
	/* A thread changes its slot's owner from 0 to its id; the collector frees it when the thread is gone.
	 */
	_Atomic uint32_t owners[GP_MAX_SLOTS];
	char mailbox[GP_MAILBOX_BYTES]; /* lines for the user, which the process prints as it ends */
	struct gp_shared_process shared;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what every thread touches comes first */
struct gp_slot {
	struct gp_ring ring;
	_Atomic uint64_t start_ns;
	_Atomic uint64_t end_ns;
	_Atomic uint32_t cpu;
	char name[GP_THREAD_NAME_BYTES]; /* as it was at end_ns */
	_Alignas(64) struct gp_shared_thread shared;
};

#define GP_CONTROL_BYTES GP_MAP_ROUND(sizeof(struct gp_control))
#define GP_SLOT_HEAD_BYTES GP_MAP_ROUND(sizeof(struct gp_slot))

/* Tells a library and a collector of different builds apart. */
#define GP_SESSION_LAYOUT ((uint64_t)sizeof(struct gp_control) << 32 | sizeof(struct gp_slot))

size_t gp_slot_offset(uint32_t index, uint32_t ring_bytes);

/* Maps one slot, with no descriptor: from a size of 0, mremap maps the same object anew. */
struct gp_slot *gp_slot_map(struct gp_control *control, uint32_t index, uint32_t ring_bytes);
struct gp_ring_end gp_slot_ring(struct gp_slot *slot, uint32_t ring_bytes);

static inline void gp_futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

#define GP_HEX_DIGITS 16

void gp_hex_format(char *text, uint64_t number);
bool gp_hex_parse(const char *text, uint64_t *number);

#define GP_SESSION_WORDS (sizeof(struct gp_session) / sizeof(uint64_t))
#define GP_SESSION_TEXT_BYTES (GP_SESSION_WORDS * GP_HEX_DIGITS + 1)

void gp_session_format(char text[GP_SESSION_TEXT_BYTES], const struct gp_session *session);
bool gp_session_parse(const char *text, struct gp_session *session);
uint64_t gp_session_rank(struct gp_rank rank);
uint64_t gp_session_output_hash(const char *output);

/* An abstract address: it needs no file, and goes with its listener. Returns its length. */
socklen_t gp_socket_address(struct sockaddr_un *address, uint64_t number);

/* `gpuprof pause` and `resume` leave an empty file of this name in a recording's folder, which also reaches a
 * collector on another host. The collector removes it when it has done as asked. */
#define GP_REQUEST_NAME_BYTES 32
void gp_request_file_name(char name[GP_REQUEST_NAME_BYTES], const struct gp_file_header *header, bool pauses);

/* A collector tells `gpuprof record` these, one a packet: the letter, then any text. */
enum gp_news {
	GP_NEWS_DIRECTORY = 'D',
	GP_NEWS_LINE = 'L',    /* for the user */
	GP_NEWS_GOES_ON = 'G', /* the first process has ended, and others have not */
	GP_NEWS_DONE = 'E',
};

#endif
