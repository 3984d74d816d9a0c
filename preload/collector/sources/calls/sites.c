/* Rebuilds the stack that a host sent with a call, and unwinds it. */
#include "sources/calls/calls.h"

/* Returns false if the message holds fewer blocks than it says. */
static bool rebuild(uint8_t (*stack)[GP_SITE_BLOCK_BYTES], struct gp_calls_thread *own,
		    const struct gp_site *site, size_t sent_count)
{
	uint64_t first_block = site->registers.value[GP_REGISTER_SP] / GP_SITE_BLOCK_BYTES;
	size_t used = 0;

	for (size_t i = 0; i < site->block_count; i++) {
		uint8_t *kept = own->kept_blocks[(first_block + i) % GP_SITE_KEPT_BLOCKS];

		if (site->sent[i / 8] & 1U << i % 8) {
			if (used == sent_count)
				return false;
			memcpy(kept, site->blocks[used++], GP_SITE_BLOCK_BYTES);
		}
		memcpy(stack[i], kept, GP_SITE_BLOCK_BYTES);
	}
	return true;
}

void gp_sites_add(struct gp_calls_process *state, struct gp_thread *thread, const struct gp_site *site,
		  size_t size_bytes)
{
	static _Alignas(uint64_t) uint8_t stack[GP_SITE_BLOCK_LIMIT][GP_SITE_BLOCK_BYTES];
	struct gp_calls_thread *own = gp_calls_thread(thread);

	if (!own || !site->block_count || site->block_count > GP_SITE_BLOCK_LIMIT ||
	    (!own->kept_blocks && !(own->kept_blocks = calloc(GP_SITE_KEPT_BLOCKS, GP_SITE_BLOCK_BYTES))) ||
	    !rebuild(stack, own, site, (size_bytes - sizeof(*site)) / GP_SITE_BLOCK_BYTES)) {
		state->collector->run->lost_details++;
		return;
	}
	size_t below_bytes = site->registers.value[GP_REGISTER_SP] % GP_SITE_BLOCK_BYTES;
	struct gp_capture capture = {
		.tid = (pid_t)thread->rec.tid,
		.time_ns = gp_calls_time_ns(state, site->call_end),
		.registers = &site->registers,
		.stack = (const uint8_t *)stack + below_bytes,
		.stack_bytes = site->block_count * GP_SITE_BLOCK_BYTES - below_bytes,
	};

	own->site = gp_unwind(state->collector->unwinder, state->process->space, &capture).stack;
	own->site_start = site->call_start;
}

gp_id gp_sites_find(const struct gp_thread *thread, uint64_t call_start)
{
	const struct gp_calls_thread *own = thread->state[GP_SOURCE_calls];

	return own && own->site_start == call_start ? own->site : 0;
}
