#include "calls/sequence.h"

#include "core/core.h"

void gp_sequence_join(gp_thread_calls *calls)
{
	uint32_t earlier = atomic_fetch_add(&calls->process->sequence.thread_count, 1);

	calls->sequence_tag = (earlier % (GP_SEQUENCE_THREADS - 1) + 1) << GP_SEQUENCE_THREAD_SHIFT;
}

void gp_sequence_wake_collector(void)
{
	int saved_errno = errno;

	gp_link_ring_bell();
	errno = saved_errno;
}
