/* Follows each allocation from the calls that make and free it, and counts the page faults on it. */
#include <search.h>
#include <sys/queue.h>

#include "sources/calls/calls.h"

struct extent {
	uint64_t first;
	uint64_t last;
	bool is_handle;
};

struct allocation {
	struct extent extent;
	LIST_ENTRY(allocation) link;
	uint64_t context;
	uint32_t references; /* its own, and for a handle, its retains and its mappings */
	uint32_t mapping_count;
	uint64_t ready_ns;	     /* when its call returned */
	struct gp_rec_memory rec;    /* as allocated */
	struct gp_rec_memory faults; /* those not yet written, if its amount is not 0 */
};

struct mapping {
	struct extent extent;
	struct allocation *allocation;
};

struct event {
	uint64_t order_ns;
	uint64_t serial;
	uint64_t address;
	uint64_t owner;
	bool is_handle;
	bool ends_context;
	struct gp_rec_memory rec;
};

struct gp_memory {
	struct gp_collector *collector;
	struct gp_process *process;
	GP_VEC(struct event) waiting;
	uint64_t serial;
	void *allocations;	      /* a tsearch tree of those that are held; none overlap */
	LIST_HEAD(, allocation) held; /* the same, and those whose handle was given out again */
	void *mappings;		      /* a tree of struct mapping */
	GP_VEC(struct extent) faulted;
	uint64_t held_bytes[GP_MEMORY_KINDS];
};

/* Extents that overlap are equal. */
static int order_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	if (a->is_handle != b->is_handle)
		return a->is_handle - b->is_handle;
	return a->last < b->first ? -1 : a->first > b->last;
}

static struct extent extent_of(const struct event *event, uint64_t size_bytes)
{
	uint64_t beyond_first = event->is_handle || !size_bytes ? 0 : size_bytes - 1;

	return (struct extent){ event->address,
				beyond_first < UINT64_MAX - event->address ? event->address + beyond_first
									   : UINT64_MAX,
				event->is_handle };
}

static struct allocation *find(const struct gp_memory *memory, struct extent extent)
{
	struct allocation *const *node = tfind(&extent, &memory->allocations, order_extents);

	return node ? *node : NULL;
}

/* A record of what an event did to an allocation. */
static struct gp_rec_memory record_of(const struct allocation *allocation, const struct gp_rec_memory *event,
				      uint64_t amount)
{
	struct gp_rec_memory rec = allocation->rec;

	rec.record.time_ns = event->record.time_ns;
	rec.action = event->action;
	rec.amount = amount;
	/* Its end stays with the thread and the CPU of its start, so that a view of either shows both. */
	if (event->action > GP_MEMORY_LEAK) {
		rec.thread = event->thread;
		rec.cpu = event->cpu;
	}
	return rec;
}

static void put(const struct gp_memory *memory, struct gp_rec_memory rec)
{
	gp_writer_put(memory->collector->writer, rec.cpu, &rec.record);
}

static void put_start_or_end(const struct gp_memory *memory, const struct allocation *allocation,
			     struct gp_rec_memory rec)
{
	put(memory, rec);
	if (rec.kind == GP_MEMORY_MANAGED && !allocation->extent.is_handle)
		GP_TELL_SOURCES(managed_changed, memory->collector, memory->process, allocation->extent.first,
				&rec);
}

static void put_faults(const struct gp_memory *memory, struct allocation *allocation)
{
	if (allocation->faults.amount)
		put(memory, allocation->faults);
	allocation->faults.amount = 0;
}

static void end_allocation(struct gp_memory *memory, struct allocation *allocation,
			   enum gp_memory_action action, uint64_t time_ns)
{
	put_faults(memory, allocation);
	put_start_or_end(memory, allocation,
			 record_of(allocation,
				   &(struct gp_rec_memory){ .record.time_ns = time_ns, .action = action },
				   0));
	memory->held_bytes[allocation->rec.kind] -= allocation->rec.size_bytes;
	LIST_REMOVE(allocation, link);
	if (find(memory, allocation->extent) == allocation)
		tdelete(allocation, &memory->allocations, order_extents);
	free(allocation);
}

static void release(struct gp_memory *memory, struct allocation *allocation, uint64_t time_ns)
{
	if (!--allocation->references)
		end_allocation(memory, allocation, GP_MEMORY_FREE, time_ns);
}

static struct mapping *find_mapping(const struct gp_memory *memory, struct extent extent)
{
	struct mapping *const *node = tfind(&extent, &memory->mappings, order_extents);

	return node ? *node : NULL;
}

static void unmap(struct gp_memory *memory, const struct event *event)
{
	for (struct mapping *mapping;
	     (mapping = find_mapping(memory, extent_of(event, event->rec.size_bytes)));) {
		mapping->allocation->mapping_count--;
		release(memory, mapping->allocation, event->rec.record.time_ns);
		tdelete(mapping, &memory->mappings, order_extents);
		free(mapping);
	}
}

static bool map(struct gp_memory *memory, const struct event *event)
{
	unmap(memory, event);

	/* An imported handle is another process's memory. */
	struct allocation *allocation = find(memory, (struct extent){ event->owner, event->owner, true });
	struct mapping *mapping = allocation ? malloc(sizeof(*mapping)) : NULL;

	if (!mapping)
		return !allocation;
	*mapping = (struct mapping){ extent_of(event, event->rec.size_bytes), allocation };
	if (!tsearch(mapping, &memory->mappings, order_extents)) {
		free(mapping);
		return false;
	}
	allocation->mapping_count++;
	allocation->references++;
	return true;
}

static bool allocate(struct gp_memory *memory, const struct event *event)
{
	struct extent extent = extent_of(event, event->rec.size_bytes);
	struct allocation *allocation;

	/* The driver has reused its place: its context ended unseen, or its free has not yet returned. */
	while ((allocation = find(memory, extent))) {
		tdelete(allocation, &memory->allocations, order_extents);
		allocation->references = allocation->mapping_count + 1;
		release(memory, allocation, event->rec.record.time_ns);
	}
	allocation = malloc(sizeof(*allocation));
	if (!allocation)
		return false;
	*allocation = (struct allocation){ .extent = extent,
					   .context = event->owner,
					   .references = 1,
					   .ready_ns = event->order_ns,
					   .rec = event->rec };
	if (!tsearch(allocation, &memory->allocations, order_extents)) {
		free(allocation);
		return false;
	}
	LIST_INSERT_HEAD(&memory->held, allocation, link);
	memory->held_bytes[event->rec.kind] += event->rec.size_bytes;
	put_start_or_end(memory, allocation,
			 record_of(allocation, &event->rec, memory->held_bytes[event->rec.kind]));
	return true;
}

/* One record holds a run of faults by one thread, on one CPU and in one phase. */
static bool add_faults(struct gp_calls_process *state, struct allocation *allocation,
		       const struct event *event)
{
	struct gp_rec_memory *faults = &allocation->faults;

	if (!faults->amount) {
		struct extent *listed = gp_vec_push(&state->memory->faulted);

		if (!listed)
			return false;
		*listed = allocation->extent;
	} else if (faults->thread != event->rec.thread || faults->cpu != event->rec.cpu ||
		   gp_marks_passed(state->process, faults->record.time_ns) !=
			   gp_marks_passed(state->process, event->order_ns)) {
		put_faults(state->memory, allocation);
	}
	*faults = record_of(allocation, &event->rec, faults->amount + event->rec.amount);
	return true;
}

static void end_context(struct gp_memory *memory, const struct event *event)
{
	for (struct allocation *allocation = LIST_FIRST(&memory->held), *next; allocation;
	     allocation = next) {
		next = LIST_NEXT(allocation, link);
		if (allocation->context == event->owner && !allocation->mapping_count)
			end_allocation(memory, allocation, GP_MEMORY_FREE, event->order_ns);
	}
}

/* Returns false when memory has run out. */
static bool apply(struct gp_calls_process *state, const struct event *event)
{
	struct gp_memory *memory = state->memory;

	if (event->ends_context) {
		end_context(memory, event);
		return true;
	}
	if (event->rec.action == GP_MEMORY_ALLOCATE)
		return allocate(memory, event);
	if (event->rec.action == GP_MEMORY_MAP)
		return map(memory, event);
	if (event->rec.action == GP_MEMORY_UNMAP) {
		unmap(memory, event);
		return true;
	}
	if (event->rec.action == GP_MEMORY_RETAIN) {
		const struct mapping *mapping = find_mapping(memory, extent_of(event, 1));

		if (mapping)
			mapping->allocation->references++;
		return true;
	}
	struct allocation *allocation = find(memory, extent_of(event, 1));

	if (!allocation || event->order_ns < allocation->ready_ns)
		return true;
	if (event->rec.action == GP_MEMORY_FAULTS)
		return allocation->rec.kind != GP_MEMORY_MANAGED || add_faults(state, allocation, event);
	if (event->rec.action != GP_MEMORY_FREE)
		put(memory, record_of(allocation, &event->rec, event->rec.size_bytes));
	else if (allocation->extent.first == event->address &&
		 allocation->references > allocation->mapping_count)
		release(memory, allocation, event->rec.record.time_ns);
	return true;
}

static void note_loss(struct gp_calls_process *state)
{
	state->collector->run->lost_details++;
	gp_collector_note(state->collector, "memory-incomplete",
			  "the collector ran out of memory, so peak and leaked bytes are not known");
}

static void enqueue(struct gp_calls_process *state, struct event event)
{
	if (!state->memory && (state->memory = malloc(sizeof(*state->memory))))
		*state->memory =
			(struct gp_memory){ .collector = state->collector, .process = state->process };

	struct event *place = state->memory ? gp_vec_push(&state->memory->waiting) : NULL;

	if (!place) {
		note_loss(state);
		return;
	}
	*place = event;
	place->serial = state->memory->serial++;
}

void gp_memory_add_event(struct gp_calls_process *state, const struct gp_thread *thread,
			 const struct gp_memory_event *event, uint16_t cpu)
{
	uint64_t start_ns = gp_calls_time_ns(state, event->call_start);
	uint64_t end_ns = gp_calls_time_ns(state, event->call_end);

	if (event->kind >= GP_MEMORY_KINDS || event->action == GP_MEMORY_LEAK ||
	    (event->action > GP_MEMORY_ADVISE &&
	     (event->action < GP_MEMORY_MAP || event->action > GP_MEMORY_RETAIN)))
		return;
	/* Memory exists from the return of the call that allocates it to the start of the one that frees it.
	 */
	enqueue(state, (struct event){
			       .order_ns = event->action == GP_MEMORY_ALLOCATE ? end_ns : start_ns,
			       .address = event->address,
			       .owner = event->owner,
			       .is_handle = event->is_handle,
			       .rec = { GP_RECORD(memory, MEMORY), .record.time_ns = start_ns,
					.allocated_ns = start_ns, .size_bytes = event->size_bytes,
					.thread = thread->rec.entity.id,
					.site = gp_sites_find(thread, event->call_start),
					.call = gp_calls_string(state, event->call),
					.allocation_flags = event->flags, .kind = event->kind,
					.action = event->action, .cpu = cpu },
		       });
}

void gp_memory_end_context(struct gp_calls_process *state, const struct gp_thread *thread,
			   const struct gp_context_end *end)
{
	gp_id site = gp_sites_find(thread, end->call_start);

	/* The runtime lets go of its context in an exit handler. If that counted, no program would leak. */
	if (end->may_be_automatic && (!site || gp_writer_stack_has(state->collector->writer, site, "exit")))
		return;
	enqueue(state, (struct event){ .order_ns = gp_calls_time_ns(state, end->call_start),
				       .owner = end->context,
				       .ends_context = true });
}

void gp_memory_add_fault(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns,
			 uint64_t address, uint16_t cpu)
{
	struct gp_calls_process *state = gp_calls_process(thread->process);

	(void)collector;
	if (state)
		enqueue(state, (struct event){ .order_ns = time_ns,
					       .address = address,
					       .rec = { .record.time_ns = time_ns,
							.amount = 1,
							.thread = thread->rec.entity.id,
							.action = GP_MEMORY_FAULTS,
							.cpu = cpu } });
}

static int order_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	if (a->order_ns != b->order_ns)
		return a->order_ns < b->order_ns ? -1 : 1;
	return a->serial < b->serial ? -1 : a->serial > b->serial;
}

void gp_memory_settle(struct gp_calls_process *state, uint64_t before_ns)
{
	struct gp_memory *memory = state->memory;
	size_t done = 0;

	if (!memory || !memory->waiting.count)
		return;
	gp_vec_sort(&memory->waiting, order_events);
	for (; done < memory->waiting.count && memory->waiting.items[done].order_ns < before_ns; done++)
		if (!apply(state, &memory->waiting.items[done]))
			note_loss(state);
	memory->waiting.count -= done;
	memmove(memory->waiting.items, memory->waiting.items + done,
		memory->waiting.count * sizeof(struct event));
}

void gp_memory_flush(struct gp_calls_process *state)
{
	struct gp_memory *memory = state->memory;

	if (!memory)
		return;
	gp_each(extent, &memory->faulted) {
		struct allocation *allocation = find(memory, *extent);

		if (allocation)
			put_faults(memory, allocation);
	}
	memory->faulted.count = 0;
}

void gp_memory_keep_stacks(const struct gp_calls_process *state)
{
	const struct allocation *allocation;

	if (!state->memory)
		return;
	gp_each(event, &state->memory->waiting)
		gp_writer_keep_stack(state->collector->writer, event->rec.site);
	LIST_FOREACH(allocation, &state->memory->held, link)
	gp_writer_keep_stack(state->collector->writer, allocation->rec.site);
}

void gp_memory_close(struct gp_calls_process *state, uint64_t end_ns)
{
	struct gp_memory *memory = state->memory;

	if (!memory)
		return;
	gp_memory_settle(state, UINT64_MAX);
	for (struct allocation *allocation = LIST_FIRST(&memory->held), *next; allocation;
	     allocation = next) {
		next = LIST_NEXT(allocation, link);
		end_allocation(memory, allocation, GP_MEMORY_LEAK, end_ns);
	}
	tdestroy(memory->mappings, free);
	gp_vec_free(&memory->waiting);
	gp_vec_free(&memory->faulted);
	free(memory);
	state->memory = NULL;
}
