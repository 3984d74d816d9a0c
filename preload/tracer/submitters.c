#include "submitters.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The last quarter of a million: more than a GPU runs between two flushes. */
#define SET_BITS 16U
#define WAYS 4U
/* Above the highest of CUDA 13, so that later calls are found too. */
#define CALLBACK_ID_LIMIT 2048U

static struct set {
	_Atomic uint32_t added;
	struct entry {
		_Atomic uint32_t correlation; /* 0 while the rest changes */
		_Atomic uint32_t tid;
		_Atomic uint64_t time_ns;
		const char *_Atomic call;
	} entries[WAYS];
} sets[1U << SET_BITS];

static struct set *set_of(uint32_t correlation)
{
	return &sets[correlation * 0x9e3779b9U >> (32 - SET_BITS)];
}

void gp_submitters_watch(CUpti_SubscriberHandle subscriber)
{
	/* Otherwise the first launches would each take a page fault. */
	memset(sets, 0, sizeof(sets));
	for (CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API; domain <= CUPTI_CB_DOMAIN_RUNTIME_API;
	     domain++) {
		for (uint32_t id = 1; id < CALLBACK_ID_LIMIT; id++) {
			const char *name = NULL;

			if (!gp_cupti.GetCallbackName(domain, id, &name) && name &&
			    (strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset")))
				gp_cupti.EnableCallback(1, subscriber, domain, id);
		}
	}
}

void gp_submitters_add(const CUpti_CallbackData *call)
{
	static __thread uint32_t tid, latest;

	/* The driver's call beneath the runtime's has the same id. */
	if (call->callbackSite != CUPTI_API_ENTER || call->correlationId == latest)
		return;
	struct set *set = set_of(call->correlationId);
	struct entry *entry = &set->entries[set->added++ % WAYS];

	latest = call->correlationId;
	tid = tid ?: (uint32_t)syscall(SYS_gettid);
	/* Pairs with the loads in gp_submitters_find. */
	atomic_store_explicit(&entry->correlation, 0, memory_order_relaxed);
	atomic_store_explicit(&entry->tid, tid, memory_order_release);
	atomic_store_explicit(&entry->time_ns, gp_host.now_ns(), memory_order_release);
	atomic_store_explicit(&entry->call, call->functionName, memory_order_release);
	atomic_store_explicit(&entry->correlation, latest, memory_order_release);
}

struct gp_submitter gp_submitters_find(uint32_t correlation)
{
	struct set *set = set_of(correlation);

	for (struct entry *entry = set->entries; correlation && entry < set->entries + WAYS; entry++) {
		if (entry->correlation != correlation)
			continue;
		struct gp_submitter found = { correlation, entry->tid, entry->time_ns, entry->call };

		if (entry->correlation == correlation)
			return found;
	}
	return (struct gp_submitter){ 0 };
}
