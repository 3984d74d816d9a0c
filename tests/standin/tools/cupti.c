/* A stand-in for CUPTI. It makes a record of what the stand-in driver tells it, in the newest form that its
 * headers have, and with CLOCK_REALTIME. Like NVIDIA's, it hands buffers back late and out of order. */
#include "../behaviour.h"
#include "../standin.h"
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#elif CUPTI_API_VERSION >= 19
typedef CUpti_ActivityKernel9 kernel_record;
#else
typedef CUpti_ActivityKernel8 kernel_record;
#endif

#define ENTER()                                                           \
	do {                                                              \
		static struct behaviour behaviour = { .name = __func__ }; \
		int failure = behaviour_apply(&behaviour);                \
		if (failure)                                              \
			return (CUptiResult)failure;                      \
	} while (0)
#define MOST_BUFFERS 256

/* All have one size here. */
union record {
	CUpti_Activity any;
	kernel_record kernel;
	CUpti_ActivityMemcpy5 copy;
	CUpti_ActivityMemset4 set;
	CUpti_ActivityUnifiedMemoryCounter2 counter;
};

static const char *const call_names[] = {
	NULL, "cuLaunchKernel", "cuMemcpyAsync", "cuMemsetD8Async", "cuGraphLaunch", "cuCtxSynchronize"
};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, flush_lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic CUpti_CallbackFunc callback;
static atomic_bool wants_call[COUNT(call_names)], wants_context_end;
static atomic_bool enabled[CUPTI_ACTIVITY_KIND_COUNT],
	counted[CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT];
static struct buffer {
	uint8_t *start;
	size_t size_bytes, used_bytes;
} buffers[MOST_BUFFERS];
static size_t buffer_count;
static atomic_size_t dropped_count;
static uint64_t clock_lead_ns;
static _Atomic CUpti_TimestampCallbackFunc clients_clock;

static void add_record(const union record *record)
{
	if (!enabled[record->any.kind])
		return;
	pthread_mutex_lock(&lock);
	struct buffer *buffer = buffer_count ? &buffers[buffer_count - 1] : NULL;

	if (!buffer || buffer->used_bytes + sizeof(*record) > buffer->size_bytes) {
		struct buffer fresh = { 0 };

		if (request && buffer_count < MOST_BUFFERS)
			request(&fresh.start, &fresh.size_bytes, &(size_t){ 0 });
		buffer = fresh.start ? &buffers[buffer_count++] : NULL;
		if (buffer)
			*buffer = fresh;
	}
	if (buffer) {
		memcpy(buffer->start + buffer->used_bytes, record, sizeof(*record));
		buffer->used_bytes += sizeof(*record);
	}
	dropped_count += !buffer;
	pthread_mutex_unlock(&lock);
}

static uint32_t tell_call(const struct standin_activity *activity, size_t id)
{
	static _Atomic uint32_t latest_correlation;
	CUpti_CallbackData call = { CUPTI_API_ENTER, activity->call ?: call_names[id],
				    .correlationId = ++latest_correlation };
	CUpti_CallbackFunc tell = callback;

	for (; tell && wants_call[id] && call.callbackSite <= CUPTI_API_EXIT; call.callbackSite++)
		tell(NULL, CUPTI_CB_DOMAIN_DRIVER_API, (CUpti_CallbackId)id, &call);
	return call.correlationId;
}

static void observe_work(const struct standin_activity *work)
{
	static const uint8_t kinds[] = { [STANDIN_DEVICE] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
					 [STANDIN_PINNED] = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
					 [STANDIN_PAGEABLE] = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE };
	uint32_t correlation = tell_call(work, work->kind);
	uint64_t lead_ns = setting("STANDIN_UNFINISHED", 0) == correlation ? -work->start_ns
			   : clients_clock				   ? clients_clock() - work->start_ns
									   : clock_lead_ns;
	union record record;

#define COMMON                                                                                      \
	.start = work->start_ns + lead_ns, .end = work->end_ns + lead_ns, .deviceId = work->device, \
	.streamId = work->stream, .correlationId = correlation
	if (work->kind == STANDIN_COPY)
		record.copy =
			(CUpti_ActivityMemcpy5){ CUPTI_ACTIVITY_KIND_MEMCPY, .srcKind = kinds[work->from],
						 .dstKind = kinds[work->to], .bytes = work->amount, COMMON };
	else if (work->kind == STANDIN_SET)
		record.set =
			(CUpti_ActivityMemset4){ CUPTI_ACTIVITY_KIND_MEMSET, .bytes = work->amount, COMMON };
	else
		record.kernel = (kernel_record){ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						 .name = work->name,
						 .gridX = work->grid[0],
						 .gridY = work->grid[1],
						 .gridZ = work->grid[2],
						 .blockX = work->block[0],
						 .blockY = work->block[1],
						 .blockZ = work->block[2],
						 COMMON };
	add_record(&record);
}

static void observe_paging(const struct standin_activity *paging)
{
	static const CUpti_ActivityUnifiedMemoryCounterKind kinds[] = {
		[STANDIN_FAULT] = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
		[STANDIN_TO_GPU] = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
		[STANDIN_TO_HOST] = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
		[STANDIN_THRASHING] = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING,
	};

	if (counted[kinds[paging->kind]])
		add_record(&(union record){ .counter = { CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
							 kinds[paging->kind], paging->amount,
							 paging->start_ns + clock_lead_ns,
							 .address = paging->address } });
}

static void observe(const struct standin_activity *activity)
{
	CUpti_CallbackFunc tell = callback;

	if (activity->kind <= STANDIN_GRAPH_KERNEL)
		observe_work(activity);
	else if (activity->kind != STANDIN_CONTEXT_END)
		observe_paging(activity);
	else if (tell && wants_context_end)
		tell(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
		     &(CUpti_ResourceData){ 0 });
}

__attribute__((constructor)) static void read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_lead_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec - standin_now_ns();
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = (uint32_t)setting("STANDIN_CUPTI_VERSION", CUPTI_API_VERSION);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
	*text = "an error of the stand-in";
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *time_ns)
{
	*time_ns = standin_now_ns() + clock_lead_ns;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
	clients_clock = clock;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *context)
{
	CUpti_CallbackFunc none = NULL;

	ENTER();
	return atomic_compare_exchange_strong(&callback, &none, function)
		       ? CUPTI_SUCCESS
		       : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	callback = NULL;
	wants_context_end = false;
	for (size_t id = 0; id < COUNT(call_names); id++)
		wants_call[id] = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
	*name = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < COUNT(call_names) ? call_names[id] : NULL;
	return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
		wants_context_end = enable;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < COUNT(call_names))
		wants_call[id] = enable;
	return CUPTI_SUCCESS;
}

/* As with NVIDIA's, a second client takes the place of the first, and gets the buffers that it had lent. */
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc new_request,
					   CUpti_BuffersCallbackCompleteFunc new_complete)
{
	ENTER();
	request = new_request;
	complete = new_complete;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	__typeof__(&standin_observe) attach = driver ? dlsym(driver, "standin_observe") : NULL;

	ENTER();
	if (!attach)
		return CUPTI_ERROR_NOT_INITIALIZED;
	attach(observe);
	enabled[kind] = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	enabled[kind] = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters,
						       uint32_t count)
{
	ENTER();
	for (uint32_t i = 0; i < count; i++)
		counted[counters[i].kind] = counters[i].enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
	static struct buffer taken[MOST_BUFFERS];

	ENTER();
	if (!(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) && setting("STANDIN_HOARDING", 0))
		return CUPTI_SUCCESS;
	pthread_mutex_lock(&flush_lock);
	pthread_mutex_lock(&lock);
	size_t count = buffer_count;

	memcpy(taken, buffers, sizeof(taken));
	buffer_count = 0;
	pthread_mutex_unlock(&lock);
	while (count--)
		complete(NULL, 0, taken[count].start, taken[count].size_bytes, taken[count].used_bytes);
	pthread_mutex_unlock(&flush_lock);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used_bytes, CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;

	*record = (CUpti_Activity *)next;
	return next < buffer + used_bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
	*count = atomic_exchange(&dropped_count, 0);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
	ENTER();
	return CUPTI_SUCCESS;
}

/* PyTorch needs these. They have symbols of their own, since the headers' signatures differ by release. */
#define SUCCEEDS(name)                           \
	int succeed_##name(void) __asm__(#name); \
	int succeed_##name(void)                 \
	{                                        \
		return CUPTI_SUCCESS;            \
	}
SUCCEEDS(cuptiActivityEnableDriverApi)
SUCCEEDS(cuptiActivityEnableRuntimeApi)
SUCCEEDS(cuptiActivityPushExternalCorrelationId)
SUCCEEDS(cuptiActivityPopExternalCorrelationId)
SUCCEEDS(cuptiActivitySetAttribute)
SUCCEEDS(cuptiEnableDomain)
