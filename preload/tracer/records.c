/* Each kind of record is read in its oldest form. Later ones have only appended fields. */
#include "records.h"

#include <pthread.h>

#include "gp_clock.h"
#include "submitters.h"

#define BATCH_WORK 1024U
#define BATCH_TEXT_BYTES (256U << 10)
#define BATCH_PAGINGS 2048U
#define TEXT_HINTS 1021U
#define CLOCK_TRIES 8
/* The two clocks run at one rate, so a smaller change is the error of reading them. */
#define CLOCK_STEP_NS (100 * GP_US)

static _Atomic uint64_t clock_lead_ns;
static pthread_mutex_t batch_lock = PTHREAD_MUTEX_INITIALIZER;

static struct batch {
	struct work_message {
		uint64_t count;
		struct gp_traced_work work[BATCH_WORK];
		char room_for_text[BATCH_TEXT_BYTES];
	} message;
	char text[BATCH_TEXT_BYTES];
	uint32_t text_bytes;
	struct hint {
		const char *text;
		uint32_t offset;
	} hints[TEXT_HINTS];
	struct gp_paging pagings[BATCH_PAGINGS];
	size_t paging_count;
} batch;

void gp_records_align_clock(void)
{
	uint64_t least_ns = UINT64_MAX, lead_ns = 0;

	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before_ns = gp_host.now_ns(), theirs_ns = 0;
		bool has_time = !gp_cupti.GetTimestamp(&theirs_ns);
		uint64_t taken_ns = gp_host.now_ns() - before_ns;

		if (has_time && taken_ns < least_ns) {
			least_ns = taken_ns;
			lead_ns = theirs_ns - (before_ns + taken_ns / 2);
		}
	}
	uint64_t change_ns =
		(int64_t)(lead_ns - clock_lead_ns) < 0 ? clock_lead_ns - lead_ns : lead_ns - clock_lead_ns;

	if (change_ns > least_ns && change_ns - least_ns > CLOCK_STEP_NS)
		clock_lead_ns = lead_ns;
}

static void send_items(uint16_t type, const void *body, size_t size_bytes, size_t count)
{
	if (count && !gp_host.send(type, body, size_bytes))
		gp_host.shared->lost_records += count;
}

static void send_work(void)
{
	size_t work_bytes =
		offsetof(struct work_message, work) + batch.message.count * sizeof(*batch.message.work);

	memcpy((char *)&batch.message + work_bytes, batch.text, batch.text_bytes);
	send_items(GP_MESSAGE_GPU_WORK, &batch.message, work_bytes + batch.text_bytes, batch.message.count);
	batch.message.count = 0;
	batch.text_bytes = 1;
	memset(batch.hints, 0, sizeof(batch.hints));
}

static void send_pagings(void)
{
	send_items(GP_MESSAGE_GPU_PAGING, batch.pagings, batch.paging_count * sizeof(*batch.pagings),
		   batch.paging_count);
	batch.paging_count = 0;
}

/* Records share their texts, so an address stands for one. */
static uint32_t add_text(const char *text)
{
	struct hint *hint = &batch.hints[(uintptr_t)text % TEXT_HINTS];

	if (text && hint->text != text) {
		size_t length = strnlen(text, GP_MAX_KERNEL_NAME_BYTES);

		*hint = (struct hint){ text, batch.text_bytes };
		*(char *)mempcpy(batch.text + batch.text_bytes, text, length) = '\0';
		batch.text_bytes += (uint32_t)length + 1;
	}
	return text ? hint->offset : 0;
}

static void add_work(struct gp_traced_work work, uint32_t correlation, const char *name)
{
	struct gp_submitter submitter = gp_submitters_find(correlation);

	if (!work.start_ns || work.end_ns < work.start_ns) {
		gp_host.shared->untimed_records++;
		return;
	}
	if (batch.message.count == BATCH_WORK ||
	    batch.text_bytes > BATCH_TEXT_BYTES - 2 * (GP_MAX_KERNEL_NAME_BYTES + 1))
		send_work();
	work.start_ns -= clock_lead_ns;
	work.end_ns -= clock_lead_ns;
	work.submitted_ns = submitter.time_ns;
	work.tid = submitter.tid;
	work.call = add_text(submitter.call);
	work.name = add_text(name);
	batch.message.work[batch.message.count++] = work;
}

/* Every kind of record of work has these fields. */
#define ADD_WORK(record, name, ...)                                                                     \
	add_work((struct gp_traced_work){ (record)->start, (record)->end, .device = (record)->deviceId, \
					  .stream = (record)->streamId, __VA_ARGS__ },                  \
		 (record)->correlationId, name)

static void add_kernel(const CUpti_ActivityKernel4 *kernel)
{
	ADD_WORK(kernel, kernel->name, .kind = GP_WORK_KERNEL,
		 .grid = { kernel->gridX, kernel->gridY, kernel->gridZ },
		 .block = { kernel->blockX, kernel->blockY, kernel->blockZ });
}

static bool is_on_host(uint8_t memory_kind)
{
	return memory_kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
	       memory_kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

static uint8_t direction_of(uint8_t from, uint8_t to)
{
	if (from == CUPTI_ACTIVITY_MEMORY_KIND_UNKNOWN || to == CUPTI_ACTIVITY_MEMORY_KIND_UNKNOWN)
		return GP_DIRECTION_UNKNOWN;
	if (is_on_host(from))
		return is_on_host(to) ? GP_DIRECTION_HOST_TO_HOST : GP_DIRECTION_HOST_TO_DEVICE;
	return is_on_host(to) ? GP_DIRECTION_DEVICE_TO_HOST : GP_DIRECTION_DEVICE_TO_DEVICE;
}

static uint8_t pinning_of(uint8_t from, uint8_t to)
{
	if (from == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || to == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
		return GP_PAGEABLE;
	return is_on_host(from) || is_on_host(to) ? GP_PINNED : 0;
}

#define ADD_COPY(copy)                                                        \
	ADD_WORK(copy, NULL, .kind = GP_WORK_COPY, .bytes = (copy)->bytes,    \
		 .direction = direction_of((copy)->srcKind, (copy)->dstKind), \
		 .pinning = pinning_of((copy)->srcKind, (copy)->dstKind))

static void add_set(const CUpti_ActivityMemset *set)
{
	ADD_WORK(set, NULL, .kind = GP_WORK_SET, .bytes = set->bytes);
}

static void add_paging(const CUpti_ActivityUnifiedMemoryCounter2 *counter)
{
	struct gp_paging paging = { counter->start - clock_lead_ns, counter->address, counter->value, 0 };

	switch (counter->counterKind) {
	case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
		paging.action = GP_MEMORY_TO_GPU;
		break;
	case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
		paging.action = GP_MEMORY_TO_HOST;
		break;
	case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
		paging.action = GP_MEMORY_BETWEEN_GPUS;
		break;
	case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
		paging.action = GP_MEMORY_GPU_FAULTS;
		break;
	case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING:
		paging.action = GP_MEMORY_THRASHING;
		paging.amount = 1;
		break;
	default:
		return;
	}
	if (batch.paging_count == BATCH_PAGINGS)
		send_pagings();
	batch.pagings[batch.paging_count++] = paging;
}

static void add_record(const CUpti_Activity *record)
{
	if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		add_kernel((const void *)record);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
		ADD_COPY((const CUpti_ActivityMemcpy *)record);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
		ADD_COPY((const CUpti_ActivityMemcpyPtoP *)record);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
		add_set((const void *)record);
	else if (record->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
		add_paging((const void *)record);
}

void gp_records_send(uint8_t *buffer, size_t size_bytes)
{
	CUpti_Activity *record = NULL;
	CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;

	pthread_mutex_lock(&batch_lock);
	batch.text_bytes = 1;
	while (size_bytes && !(result = gp_cupti.ActivityGetNextRecord(buffer, size_bytes, &record)))
		add_record(record);
	/* What follows a record that was left half written cannot be reached. */
	gp_host.shared->lost_records += result != CUPTI_ERROR_MAX_LIMIT_REACHED;
	send_work();
	send_pagings();
	pthread_mutex_unlock(&batch_lock);
}
