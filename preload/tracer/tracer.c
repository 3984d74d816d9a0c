/* Starts CUPTI, lends it a fixed number of buffers, and empties them until the end. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gp_clock.h"
#include "records.h"
#include "submitters.h"

#define BUFFER_BYTES (1U << 20)
#define BUFFER_COUNT 64U
#define FLUSH_NS (100 * GP_MS)
/* How much earlier than its buffer a record's work is allowed to have begun. */
#define LATENESS_NS GP_SECOND
#define ENDING_PATIENCE_NS (5 * GP_SECOND)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* The plain kind of kernel record would run kernels one at a time. */
static const CUpti_ActivityKind work_kinds[] = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						 CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
						 CUPTI_ACTIVITY_KIND_MEMSET };

struct gp_tracer_host gp_host;
static CUpti_SubscriberHandle subscriber;
static uint8_t (*buffers)[BUFFER_BYTES];
static _Atomic uint64_t lent_ns[BUFFER_COUNT]; /* 0 for a free one */

static _Atomic pid_t running_pid; /* a child of fork has neither our thread nor CUPTI's */
static _Atomic uint32_t ending;	  /* the enum gp_trace_state to end in, or 0 */
static const void *_Atomic claimed_function;
static sem_t is_to_end, has_ended;

static void lend_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records)
{
	*buffer = NULL;
	*size_bytes = *most_records = 0;
	for (size_t i = 0; !*buffer && i < BUFFER_COUNT; i++) {
		uint64_t unused = 0;

		if (atomic_compare_exchange_strong(&lent_ns[i], &unused, gp_host.now_ns())) {
			*buffer = buffers[i];
			*size_bytes = BUFFER_BYTES;
		}
	}
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
			size_t used_bytes)
{
	size_t index = ((uintptr_t)buffer - (uintptr_t)buffers) / BUFFER_BYTES;
	int saved_errno = errno;

	(void)context, (void)stream, (void)size_bytes;
	if (index >= BUFFER_COUNT)
		return;
	gp_records_send(buffer, used_bytes);
	lent_ns[index] = 0;
	errno = saved_errno;
}

static void flush(uint32_t flags)
{
	uint64_t oldest_ns = gp_host.now_ns();
	size_t dropped = 0;

	gp_cupti.ActivityFlushAll(flags);
	gp_cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
	gp_host.shared->lost_records += dropped;
	for (size_t i = 0; i < BUFFER_COUNT; i++) {
		uint64_t since_ns = lent_ns[i];

		oldest_ns = since_ns && since_ns < oldest_ns ? since_ns : oldest_ns;
	}
	gp_host.shared->sent_until_ns = oldest_ns > LATENESS_NS ? oldest_ns - LATENESS_NS : 0;
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	int saved_errno = errno;

	(void)unused, (void)id;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE)
		gp_cupti.ActivityFlushAll(0);
	else
		gp_submitters_add(data);
	errno = saved_errno;
}

static void release_cupti(void)
{
	for (size_t i = 0; i < COUNT(work_kinds); i++)
		gp_cupti.ActivityDisable(work_kinds[i]);
	gp_cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
	/* The program's own callback would take our buffers for its own. */
	flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	gp_cupti.Unsubscribe(subscriber);
}

static bool wait_for(sem_t *semaphore, uint64_t patience_ns)
{
	struct timespec until = gp_deadline(patience_ns);

	while (sem_timedwait(semaphore, &until))
		if (errno != EINTR)
			return false;
	return true;
}

/* The last flush is made here too, since the thread that ends the process may hold one of CUPTI's locks. */
static void *keep_flushing(void *unused)
{
	pthread_setname_np(pthread_self(), "gpuprof-tracer");
	while (!wait_for(&is_to_end, FLUSH_NS)) {
		gp_records_align_clock();
		flush(0);
	}
	if (ending == GP_TRACE_ENDED) {
		flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	} else {
		release_cupti();
		/* NVIDIA warns against this while work runs, but a second copy cannot start without it. */
		if (!gp_cupti_holds(claimed_function))
			gp_cupti.Finalize();
	}
	gp_host.shared->trace_state = ending;
	sem_post(&has_ended);
	return unused;
}

static void finish(enum gp_trace_state state)
{
	uint32_t not_yet = 0;
	int cancel_state;

	if (running_pid != getpid())
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (atomic_compare_exchange_strong(&ending, &not_yet, state))
		sem_post(&is_to_end);
	if (wait_for(&has_ended, ENDING_PATIENCE_NS))
		sem_post(&has_ended);
	running_pid = 0;
	pthread_setcancelstate(cancel_state, NULL);
}

static void end(void)
{
	finish(GP_TRACE_ENDED);
}

static void give_way(const void *function)
{
	claimed_function = function;
	finish(GP_TRACE_GAVE_WAY);
}

static void trace_paging(void)
{
#define COUNTER(kind)                                                      \
	{ CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, \
	  CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##kind, .enable = 1 }
	CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {
		COUNTER(BYTES_TRANSFER_HTOD), COUNTER(BYTES_TRANSFER_DTOH), COUNTER(BYTES_TRANSFER_DTOD),
		COUNTER(GPU_PAGE_FAULT),      COUNTER(THRASHING),
	};
	CUptiResult result = gp_cupti.ActivityConfigureUnifiedMemoryCounter(counters, COUNT(counters))
				     ?: gp_cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);

	if (result)
		snprintf(gp_host.shared->paging_problem, GP_PROBLEM_BYTES, "%s",
			 gp_cupti_result_text(result));
}

static bool refuse(const char *library, CUptiResult result)
{
	snprintf(gp_host.shared->problem, GP_PROBLEM_BYTES, "%.200s gave %.60s%s", library,
		 gp_cupti_result_text(result),
		 result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
			 ? ": another profiler has it"
			 : "; it may not suit this driver or GPU");
	return false;
}

static bool start_thread(void)
{
	sigset_t all, before;
	pthread_t thread;

	sem_init(&is_to_end, 0, 0);
	sem_init(&has_ended, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	bool has_thread = !pthread_create(&thread, NULL, keep_flushing, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return has_thread && !pthread_detach(thread);
}

static bool start_cupti(void)
{
	char library[GP_PROBLEM_BYTES];
	CUptiResult result;

	if (!gp_cupti_load(gp_host.driver_version, library)) {
		memcpy(gp_host.shared->problem, library, sizeof(library));
		return false;
	}
	if ((result = gp_cupti.Subscribe(&subscriber, on_callback, NULL)))
		return refuse(library, result);
	buffers = mmap(NULL, (size_t)BUFFER_COUNT * BUFFER_BYTES, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	result = buffers == MAP_FAILED ? CUPTI_ERROR_OUT_OF_MEMORY
				       : gp_cupti.ActivityRegisterCallbacks(lend_buffer, take_buffer);
	gp_records_align_clock();
	for (size_t i = 0; !result && i < COUNT(work_kinds); i++)
		result = gp_cupti.ActivityEnable(work_kinds[i]);
	if (result || !start_thread()) {
		release_cupti();
		return refuse(library, result ?: CUPTI_ERROR_OUT_OF_MEMORY);
	}
	trace_paging();
	gp_submitters_watch(subscriber);
	gp_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
				CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
	return true;
}

static void start(struct gp_tracer_host host)
{
	gp_host = host;
	gp_host.shared->own_pid = (uint32_t)getpid();
	gp_host.shared->trace_state = start_cupti() ? GP_TRACE_RUNNING : GP_TRACE_FAILED;
	if (gp_host.shared->trace_state != GP_TRACE_RUNNING)
		return;
	running_pid = getpid();
	/* Registered after those of CUPTI and the driver, and so run while both still work. */
	atexit(end);
}

__attribute__((visibility("default")))
const struct gp_tracer gp_tracer = { gp_cupti_load, start, end, give_way };
