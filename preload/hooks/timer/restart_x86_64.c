/* A signal's context does not hold the number of the system call that it interrupted, but libc's wrappers
 * load it in the instruction just before: mov $NUMBER, %eax; syscall. */
#include "core/stack_copy.h"
#include "timer/timer.h"

#define OPCODE_MOVE_TO_EAX 0xb8
#define MOVE_BYTES 5
#define SYSCALL_BYTES 2
#define PAGE_BYTES 4096
/* With the red zone, and AMX's registers. */
#define LARGEST_FRAME_BYTES (13U << 10)
#define PIECE_WORDS 32U

long gp_timer_interrupted_call(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;

	/* syscall leaves its return address in rcx. The page before this one may not be there. */
	if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP] ||
	    registers[REG_RIP] % PAGE_BYTES < MOVE_BYTES + SYSCALL_BYTES)
		return -1;

	const uint8_t *code = (const uint8_t *)registers[REG_RIP] - MOVE_BYTES - SYSCALL_BYTES;

	if (code[0] != OPCODE_MOVE_TO_EAX || code[3] || code[4] || code[5] != 0x0f || code[6] != 0x05)
		return -1;
	return code[1] | code[2] << 8;
}

void gp_timer_repeat_call(ucontext_t *context, long number)
{
	context->uc_mcontext.gregs[REG_RAX] = number;
	context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_BYTES;
}

bool gp_timer_follows_handler(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	uint64_t top = (uint64_t)registers[REG_RSP] & -(PIECE_WORDS * sizeof(greg_t));
	greg_t piece[PIECE_WORDS], above = 0;

	_Static_assert(REG_RIP == REG_RSP + 1, "a frame holds the two side by side");
	for (uint64_t depth = sizeof(piece); depth <= LARGEST_FRAME_BYTES; depth += sizeof(piece)) {
		if (gp_stack_copy(piece, top - depth, sizeof(piece)) != sizeof(piece))
			return false;
		for (size_t i = PIECE_WORDS; i--; above = piece[i])
			if (piece[i] == registers[REG_RSP] && above == registers[REG_RIP])
				return true;
	}
	return false;
}
