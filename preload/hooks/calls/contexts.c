#include "calls/contexts.h"

#define DEVICE_LIMIT 256U

static struct primary {
	_Atomic uint64_t context;
	_Atomic int32_t users;
} primaries[DEVICE_LIMIT];

/* Stands in on a thread that was given its context through the driver's private tables. */
static _Atomic uint64_t newest;
static _Atomic uint64_t first;
static _Atomic bool are_several;

static uint64_t *top(gp_thread_calls *calls)
{
	return &calls->contexts[calls->context_depth % GP_CONTEXT_DEPTH];
}

static void push(gp_thread_calls *calls, uint64_t context)
{
	calls->context_depth++;
	*top(calls) = context;
}

static void pop(gp_thread_calls *calls)
{
	*top(calls) = 0;
	calls->context_depth -= calls->context_depth > 0;
}

static struct primary *primary_of(uint64_t device)
{
	return &primaries[(uint32_t)device % DEVICE_LIMIT];
}

uint64_t gp_context_current(const gp_thread_calls *calls)
{
	uint64_t context = calls->contexts[calls->context_depth % GP_CONTEXT_DEPTH];

	return context ? context : newest;
}

uint64_t gp_context_known(const gp_thread_calls *calls)
{
	return are_several ? calls->contexts[calls->context_depth % GP_CONTEXT_DEPTH] : first;
}

bool gp_contexts_are_several(void)
{
	return are_several;
}

static uint64_t noticed(uint64_t context)
{
	uint64_t seen = 0;

	if (context && context != first && !are_several &&
	    !atomic_compare_exchange_strong(&first, &seen, context) && seen != context)
		are_several = true;
	return context;
}

uint64_t gp_context_change(gp_thread_calls *calls, enum gp_context_change change, const uint64_t *arguments)
{
	const uint64_t *made = (const uint64_t *)arguments[0];

	switch (change) {
	case GP_CONTEXT_CREATE:
		push(calls, noticed(made ? *made : 0));
		newest = *top(calls);
		break;
	case GP_CONTEXT_DESTROY:
		if (*top(calls) == arguments[0])
			pop(calls);
		return arguments[0];
	case GP_CONTEXT_SET:
		if (arguments[0])
			*top(calls) = noticed(arguments[0]);
		else
			pop(calls);
		break;
	case GP_CONTEXT_PUSH:
		push(calls, noticed(arguments[0]));
		break;
	case GP_CONTEXT_POP:
		pop(calls);
		break;
	case GP_CONTEXT_RETAIN:
		primary_of(arguments[1])->context = made ? *made : 0;
		newest = noticed(made ? *made : 0);
		primary_of(arguments[1])->users++;
		break;
	case GP_CONTEXT_RELEASE:
		return --primary_of(arguments[0])->users ? 0 : primary_of(arguments[0])->context;
	case GP_CONTEXT_RESET:
		return primary_of(arguments[0])->context;
	}
	return 0;
}
