/* Reads a thread's Python frames, for a host in its own memory and for the collector in another's. It
 * trusts no pointer, calls nothing of Python's, allocates nothing, and is safe in signal handlers. */
#ifndef GP_PYTHON_H
#define GP_PYTHON_H
#include <stddef.h>
#include <sys/uio.h>

#include "gp_channel.h"

#define GP_PYTHON_PAGE_BYTES 4096U
#define GP_PYTHON_BATCH 16U
#define GP_PYTHON_PAGES (2 * GP_PYTHON_BATCH)
#define GP_PYTHON_HEAD_BYTES 256U
#define GP_PYTHON_SENT_CODES 4096U
#define GP_PYTHON_MOST_CHARACTERS 1024U
#define GP_PYTHON_MOST_BYTECODE_BYTES (16U << 20)
#define GP_PYTHON_CODE_BYTES (128U << 10)

struct gp_python_port {
	void *context;
	/* Copies all of the pieces, or fails. Their addresses and sizes are multiples of 8. */
	bool (*read)(void *context, const struct iovec *to, const struct iovec *from, size_t count);
	/* Takes the body of a message. */
	bool (*send)(void *context, enum gp_python_message type, const void *body, size_t size_bytes);
	bool thread_runs_on;
};

/* Who is to be read, and where its state and its frames were last time. */
struct gp_python_thread {
	uint64_t pthread; /* 0 if it is not known */
	uint64_t tid;	  /* in its own PID namespace */
	uint64_t stack_pointer;
	uint64_t state;
	uint64_t newest_states; /* a hash, at the last search that failed */
	uint32_t misses;
	uint32_t search_cost;
	size_t page_count;
	uint64_t pages[GP_PYTHON_PAGES];
};

struct gp_python_raw_frame {
	uint64_t anchor;
	uint64_t address;
	uint64_t code;
	uint64_t instruction;
	uint8_t owner;
};

/* Zeroed, it is ready. It remembers the code that it has sent, so it serves one process and one port. */
struct gp_python_reader {
	const struct gp_python_target *target;
	const struct gp_python_port *port;
	size_t pages_read;
	uint64_t page_addresses[GP_PYTHON_PAGES];
	bool is_page_used[GP_PYTHON_PAGES];
	uint64_t pages[GP_PYTHON_PAGES][GP_PYTHON_PAGE_BYTES / 8];
	uint64_t heads[3 * GP_PYTHON_BATCH][GP_PYTHON_HEAD_BYTES / 8];
	struct iovec to[2 * GP_PYTHON_BATCH], from[2 * GP_PYTHON_BATCH];
	struct gp_python_raw_frame walks[2][GP_PYTHON_MOST_FRAMES];
	uint64_t sent_codes[GP_PYTHON_SENT_CODES];
	uint64_t stack[(sizeof(struct gp_python_stack) +
			GP_PYTHON_MOST_FRAMES * sizeof(struct gp_python_frame)) /
		       8];
	uint64_t code[GP_PYTHON_CODE_BYTES / 8];
};

/* Sends the code that is new, and then the stack, which is empty for a thread that runs no Python. */
void gp_python_read(struct gp_python_reader *reader, const struct gp_python_target *target,
		    const struct gp_python_port *port, struct gp_python_thread *thread);

/* In python_code.c, for gp_python_read: turns a walk into the stack's frames, and sends their code. */
bool gp_python_identify(struct gp_python_reader *reader, const struct gp_python_raw_frame *walk, size_t count,
			struct gp_python_stack *stack);

/* Whether the code is still there. head is a copy of the first gp_python_head_bytes at its address. */
bool gp_python_code_is_alive(const struct gp_python_layout *layout, const struct gp_python_code *code,
			     const uint64_t *head);
size_t gp_python_head_bytes(const struct gp_python_layout *layout);

static inline bool gp_python_fetch(const struct gp_python_reader *reader, void *to, uint64_t address,
				   size_t size_bytes)
{
	return address % 8 == 0 &&
	       reader->port->read(reader->port->context, &(struct iovec){ to, size_bytes },
				  &(struct iovec){ (void *)(uintptr_t)address, size_bytes }, 1);
}

static inline size_t gp_python_padded(size_t size_bytes)
{
	return (size_bytes + 7) / 8 * 8;
}

#endif
