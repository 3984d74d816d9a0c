#include "calls/site.h"

#include <string.h>

#include "core/stack_copy.h"
#include "python/python.h"

#define BLOCK_BYTES GP_SITE_BLOCK_BYTES
/* Sites take about a fiftieth of a thread's time, after a start in which some thousands are free. */
#define SHARE 50U
#define CREDIT_US 4000000U
#define FIXED_COST_US 2U
/* The first copy, which may have been preempted, is for a while the cheapest. */
#define MOST_COST_US 1000U
#define BLOCKS_FOR_A_US 16U

/* In a sandbox, the copy's system calls can take a hundred times the estimate. */
static _Atomic uint64_t cheapest_ticks;

static uint64_t cost_of_site(const gp_thread_calls *calls, size_t block_count)
{
	uint64_t estimate = gp_ticks_of_us(calls, FIXED_COST_US + block_count / BLOCKS_FOR_A_US);
	uint64_t cheapest = atomic_load_explicit(&cheapest_ticks, memory_order_relaxed);
	uint64_t most = gp_ticks_of_us(calls, MOST_COST_US);

	return cheapest < estimate ? estimate : cheapest < most ? cheapest : most;
}

static uint64_t hash_block(const uint8_t *block, uint64_t address)
{
	uint64_t lanes[4] = { address, 1, 2, 3 };
	uint64_t hash = 0;

	for (size_t i = 0; i < BLOCK_BYTES / sizeof(uint64_t); i++) {
		uint64_t mixed = (lanes[i % 4] ^ ((const uint64_t *)block)[i]) * UINT64_C(0x9e3779b97f4a7c15);

		lanes[i % 4] = mixed ^ mixed >> 32;
	}
	for (size_t i = 0; i < 4; i++)
		hash = (hash ^ lanes[i]) * UINT64_C(0xd6e8feb86659fd93);
	return hash;
}

/* Returns how many blocks are left, moved to the front. */
static size_t drop_known_blocks(gp_thread_calls *calls, struct gp_site *site, uint64_t first_address)
{
	size_t kept = 0;

	if (!calls->has_blocks)
		memset(calls->block_hashes, 0, sizeof(calls->block_hashes));
	/* Until the message is sent, the hashes are ahead of what the collector has. */
	calls->has_blocks = false;
	atomic_signal_fence(memory_order_seq_cst);
	memset(site->sent, 0, sizeof(site->sent));
	for (size_t i = 0; i < site->block_count; i++) {
		uint64_t address = first_address + i * BLOCK_BYTES;
		uint64_t *known = &calls->block_hashes[address / BLOCK_BYTES % GP_SITE_KEPT_BLOCKS];
		uint64_t hash = hash_block(site->blocks[i], address);

		if (*known == hash)
			continue;
		*known = hash;
		site->sent[i / 8] |= 1U << i % 8;
		memmove(site->blocks[kept++], site->blocks[i], BLOCK_BYTES);
	}
	return kept;
}

/* A site ends with the caller. In the copy, the call's stub becomes stub 0, whose frame has no name. */
static void hide_stub(struct gp_site *site, uint64_t first_address, const struct gp_stub_frame *frame)
{
	for (size_t depth = sizeof(uint64_t); depth <= GP_STUB_RETURN_DEPTH_BYTES;
	     depth += sizeof(uint64_t)) {
		uint64_t offset = (uintptr_t)frame - depth - first_address;

		if (offset >= site->block_count * BLOCK_BYTES)
			break;

		uint64_t *word = (uint64_t *)((uint8_t *)site->blocks + offset);

		if (gp_without_signature(*word) - (uintptr_t)gp_stubs[frame->stub] < GP_STUB_BYTES)
			*word -= frame->stub * GP_STUB_BYTES;
	}
}

/* Returns its cost, which grows with the number of Python frames. */
static uint64_t send_python(gp_thread_calls *calls, uint64_t stack_pointer, uint64_t start)
{
	uint64_t cost = gp_python_send(stack_pointer) ? gp_tick(calls) - start : 0;
	uint64_t most = gp_ticks_of_us(calls, MOST_COST_US);

	return cost < most ? cost : most;
}

bool gp_site_send(gp_thread_calls *calls, const struct gp_stub_frame *frame,
		  const struct gp_finished_call *call)
{
	struct gp_registers registers = { 0 };

	gp_registers_here(registers.value);

	uint64_t first_address = registers.value[GP_REGISTER_SP] / BLOCK_BYTES * BLOCK_BYTES;
	size_t count =
		gp_stack_extent(first_address, GP_SITE_BLOCK_LIMIT * BLOCK_BYTES - 1) / BLOCK_BYTES + 1;
	uint64_t cost = SHARE * cost_of_site(calls, count);
	/* Slow calls, allocations and the samples of launches must not use up each other's shares. */
	uint64_t *paid = &calls->sites_paid[call->key.record_flags & GP_CALL_SAMPLED_SITE
						    ? 2
						    : call->key.kind == (GP_KEY_CALL | GP_CALL_ALLOCATION)];

	if (!gp_afford(paid, call->end, cost, gp_ticks_of_us(calls, CREDIT_US)))
		return false;
	*paid += SHARE * send_python(calls, registers.value[GP_REGISTER_SP], call->end);
	size_t head_bytes = sizeof(struct gp_message) + sizeof(struct gp_site);
	struct gp_message *message =
		gp_host_reserve(GP_MESSAGE_SITE, head_bytes + count * BLOCK_BYTES, false);

	/* The collector can read the rest of a stack from the process, if it is still the same there. */
	if (!message && count > GP_SITE_KEPT_BLOCKS / 4) {
		count = GP_SITE_KEPT_BLOCKS / 4;
		message = gp_host_reserve(GP_MESSAGE_SITE, head_bytes + count * BLOCK_BYTES, false);
	}
	if (!message)
		return false;
	struct gp_site *site = (struct gp_site *)(message + 1);

	site->call_start = call->start;
	site->call_end = call->end;
	site->registers = registers;

	uint64_t copy_start = gp_tick(calls);

	site->block_count = gp_stack_copy(site->blocks, first_address, count * BLOCK_BYTES) / BLOCK_BYTES;
	gp_learn_cost(&cheapest_ticks, gp_tick(calls) - copy_start);
	hide_stub(site, first_address, frame);
	message->size_bytes =
		(uint32_t)(head_bytes + drop_known_blocks(calls, site, first_address) * BLOCK_BYTES);
	gp_host_commit(message);
	calls->has_blocks = true;
	return true;
}
