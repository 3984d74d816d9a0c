/* The numbers and layouts here are NVTX's stable binary interface, so building needs none of its headers. */
#include "calls/nvtx.h"

#include <string.h>
#include <wchar.h>

#include "calls/names.h"
#include "calls/range_names.h"
#include "calls/tally.h"

/* What push and pop return without a tool. */
#define NVTX_NO_PUSH_POP_TRACKING (-2)
#define UNNAMED "[unnamed range]"
/* A range may be chosen as a filter or as `steady`, so folds end with it, as often as is cheap: the pace and
 * the free start for one name, and for one depth of a thread. */
#define NAME_PACE_MS 100U
#define NAME_CREDIT 1024U
#define DEPTH_PACE_MS 50U
#define DEPTH_CREDIT 4096U
#define LOOSE_PROBES 64U

enum {
	NVTX_ETID_CALLBACKS = 1,
	NVTX_CB_MODULE_CORE = 1,
	NVTX_CB_MODULE_CORE2 = 5,
};

enum message_type {
	NVTX_MESSAGE_TYPE_ASCII = 1,
	NVTX_MESSAGE_TYPE_UNICODE = 2,
	NVTX_MESSAGE_TYPE_REGISTERED = 3,
};

struct nvtx_attributes {
	uint16_t version;
	uint16_t size_bytes;
	uint32_t category, color_type, color, payload_type, reserved;
	uint64_t payload;
	int32_t message_type;
	const void *message;
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
	size_t size_bytes;
	int (*get_table)(int module, nvtx_function ***table, unsigned *last_index);
};

struct text {
	size_t length;
	char bytes[GP_CALL_NAME_BYTES];
};

static void append(struct text *text, const char *more)
{
	size_t length = strnlen(more, sizeof(text->bytes) - 1 - text->length);

	memcpy(text->bytes + text->length, more, length);
	text->length += length;
}

/* What follows the label and its number, or else the text itself. */
static const char *after_number(const char *text, const char *label)
{
	size_t length = strlen(label);
	size_t digits = strncmp(text, label, length) ? 0 : strspn(text + length, "0123456789");

	return digits ? text + length + digits : text;
}

/* Appends what comes before end, which is in more or is NULL for all. */
static void append_until(struct text *text, const char *more, const char *end)
{
	size_t start = text->length;

	append(text, more);
	if (end && (size_t)(end - more) < text->length - start)
		text->length = start + (size_t)(end - more);
}

/* PyTorch's emit_nvtx() numbers each operation: "aten::mm, seq = 5, op_id = 9". With record_shapes, the sizes
 * of its inputs follow, which are kept, and then their numbers. */
static void append_narrow(struct text *text, const char *more)
{
	const char *numbers =
		strchr(more, '=') ? strstr(more, ", seq = ") ?: strstr(more, ", op_id = ") : NULL;

	append_until(text, more, numbers);
	if (!numbers)
		return;

	const char *rest = after_number(after_number(numbers, ", seq = "), ", op_id = ");

	append_until(text, rest, strstr(rest, ", input_op_ids = "));
}

/* As UTF-8, whatever the locale. */
static void append_wide(struct text *text, const wchar_t *more)
{
	for (; *more && text->length + 4 < sizeof(text->bytes); more++) {
		uint32_t code = (uint32_t)*more <= 0x10ffff ? (uint32_t)*more : 0xfffd;
		unsigned trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

		text->bytes[text->length++] =
			(char)(trailing ? 0xff80U >> trailing | code >> 6 * trailing : code);
		while (trailing--)
			text->bytes[text->length++] = (char)(0x80 | (code >> 6 * trailing & 0x3f));
	}
}

/* Handles of domains and of registered strings are indexes of names. */
static uint16_t name_of(uintptr_t domain, int type, const void *message)
{
	struct text text;

	text.length = 0;
	if (domain)
		append(&text, gp_name_text(domain));
	if (text.length)
		append(&text, ":");

	size_t prefix_length = text.length;

	if (message && type == NVTX_MESSAGE_TYPE_ASCII)
		append_narrow(&text, message);
	else if (message && type == NVTX_MESSAGE_TYPE_UNICODE)
		append_wide(&text, message);
	else if (type == NVTX_MESSAGE_TYPE_REGISTERED)
		append(&text, gp_name_text((uintptr_t)message));
	if (text.length == prefix_length)
		append(&text, UNNAMED);
	return gp_name_of_range(text.bytes, text.length);
}

static uint16_t name_in(uintptr_t domain, const struct nvtx_attributes *attributes)
{
	bool is_whole = attributes && attributes->size_bytes >= sizeof(*attributes);

	return name_of(domain, is_whole ? attributes->message_type : 0,
		       is_whole ? attributes->message : NULL);
}

/* Neither a frequent name nor inner ranges can use up the others' share. */
static bool afford_bounds(gp_thread_calls *calls, uint16_t name, uint32_t depth, uint64_t now)
{
	static _Atomic uint64_t names_paid[GP_CALL_NAME_LIMIT];
	uint64_t name_paid = atomic_load_explicit(&names_paid[name], memory_order_relaxed);
	uint64_t name_cost = (uint64_t)calls->process->ticks_per_ms * NAME_PACE_MS;
	uint64_t depth_cost = (uint64_t)calls->process->ticks_per_ms * DEPTH_PACE_MS;
	uint64_t depth_credit = (name_paid < now ? 2 * DEPTH_CREDIT : DEPTH_CREDIT) * depth_cost;
	uint64_t *depth_paid =
		&calls->bounds_paid[depth < GP_RATIONED_DEPTHS ? depth : GP_RATIONED_DEPTHS - 1];

	if (!gp_afford(&name_paid, now, name_cost, NAME_CREDIT * name_cost) ||
	    *depth_paid > now + depth_credit || !gp_host_ring_is_quiet())
		return false;
	atomic_store_explicit(&names_paid[name], name_paid, memory_order_relaxed);
	return gp_afford(depth_paid, now, depth_cost, depth_credit);
}

static void open_range(gp_thread_calls *calls, struct gp_open_range *range, uint16_t name, uint32_t depth)
{
	uint64_t now = gp_tick(calls);

	range->name = name;
	range->bounds_folds = afford_bounds(calls, name, depth, now);
	if (range->bounds_folds) {
		/* That may have taken a page fault, which is no part of the range. */
		now = gp_tick(calls);
		gp_set_firm_bound(calls->process, now);
	}
	atomic_store_explicit(&range->start, now, memory_order_release);
}

static void tally_range(gp_thread_calls *calls, uint16_t name, uint64_t start, bool bounds_folds)
{
	struct gp_finished_call range = { .key = { .name = name, .kind = GP_KEY_RANGE },
					  .start = start,
					  .end = gp_tick(calls) };

	if (bounds_folds) {
		gp_set_firm_bound(calls->process, range.end);
		range.key.record_flags = GP_CALL_BOUNDS_FOLDS;
		gp_tally_alone(calls, &range);
	} else {
		gp_tally_carefully(calls, &range);
	}
}

static void lose_range(gp_thread_calls *calls)
{
	atomic_fetch_or(&calls->process->troubles, GP_TROUBLE_RANGES);
	atomic_fetch_add(&calls->process->lost_details, 1);
}

static int push(uintptr_t domain, uint16_t name)
{
	struct gp_shared_thread *thread = gp_calls_thread();

	if (!thread)
		return NVTX_NO_PUSH_POP_TRACKING;
	gp_thread_calls *calls = &thread->calls;

	if (calls->range_depth < GP_RANGE_DEPTH) {
		struct gp_open_range *range = &calls->ranges[calls->range_depth];

		range->domain = (uint16_t)domain;
		open_range(calls, range, name, calls->range_depth);
	} else {
		lose_range(calls);
	}
	/* Pairs with the fence in the collector's thread_leaving, at which other threads may still run. */
	atomic_thread_fence(memory_order_release);
	calls->range_depth++;
	return NVTX_NO_PUSH_POP_TRACKING;
}

/* Each domain has a stack of its own; here they are interleaved in one. */
static int domain_pop(uintptr_t domain)
{
	struct gp_shared_thread *thread = gp_calls_thread();

	if (!thread)
		return NVTX_NO_PUSH_POP_TRACKING;
	gp_thread_calls *calls = &thread->calls;
	uint32_t above = calls->range_depth;

	if (above > GP_RANGE_DEPTH) {
		calls->range_depth--;
		return NVTX_NO_PUSH_POP_TRACKING;
	}
	while (above && calls->ranges[above - 1].domain != (uint16_t)domain)
		above--;
	if (above) {
		struct gp_open_range *range = &calls->ranges[above - 1];
		uint16_t name = range->name;
		uint64_t start = atomic_load_explicit(&range->start, memory_order_relaxed);
		bool bounds_folds = range->bounds_folds;

		if (calls->range_depth-- > above)
			memmove(range, range + 1, (calls->range_depth + 1 - above) * sizeof(*range));
		tally_range(calls, name, start, bounds_folds);
	}
	return NVTX_NO_PUSH_POP_TRACKING;
}

/* A range that any thread may end. Its id is a serial number, which also tells its place. */
static uint64_t start_loose(uint16_t name)
{
	static _Atomic uint32_t last_serial;
	struct gp_shared_thread *thread = gp_calls_thread();

	for (unsigned probe = 0; thread && probe < LOOSE_PROBES; probe++) {
		struct gp_shared_process_calls *process = thread->calls.process;
		uint32_t serial = atomic_fetch_add(&last_serial, 1) + 1;
		struct gp_open_range *range = &process->loose_ranges[serial % GP_LOOSE_RANGE_LIMIT];
		uint64_t closed = 0;

		if (!serial || !atomic_compare_exchange_strong(&range->start, &closed, GP_RANGE_CLAIMED))
			continue;
		range->serial = serial;
		atomic_fetch_add(&process->loose_range_count, 1);
		open_range(&thread->calls, range, name, 0);
		return serial;
	}
	if (thread)
		lose_range(&thread->calls);
	return 0;
}

static void end_loose(uint64_t id)
{
	struct gp_shared_thread *thread = id ? gp_calls_thread() : NULL;

	if (!thread)
		return;
	struct gp_shared_process_calls *process = thread->calls.process;
	struct gp_open_range *range = &process->loose_ranges[id % GP_LOOSE_RANGE_LIMIT];
	uint64_t start = atomic_load(&range->start);
	uint16_t name = range->name;
	bool bounds_folds = range->bounds_folds;

	if (!start || start == GP_RANGE_CLAIMED || range->serial != id ||
	    !atomic_compare_exchange_strong(&range->start, &start, 0))
		return;
	atomic_fetch_sub(&process->loose_range_count, 1);
	tally_range(&thread->calls, name, start, bounds_folds);
}

static uint64_t domain_start(uintptr_t domain, const struct nvtx_attributes *attributes)
{
	return start_loose(name_in(domain, attributes));
}

static void domain_end(uintptr_t domain, uint64_t id)
{
	(void)domain;
	end_loose(id);
}

static int domain_push(uintptr_t domain, const struct nvtx_attributes *attributes)
{
	return push(domain, name_in(domain, attributes));
}

static uint64_t start_described(const struct nvtx_attributes *attributes)
{
	return domain_start(0, attributes);
}

static int push_described(const struct nvtx_attributes *attributes)
{
	return domain_push(0, attributes);
}

static int pop(void)
{
	return domain_pop(0);
}

/* The functions that come in one form for char and one for wchar_t. */
#define TEXT_FUNCTIONS(form, type)                                           \
	static uint64_t start_##form(const void *message)                    \
	{                                                                    \
		return start_loose(name_of(0, type, message));               \
	}                                                                    \
	static int push_##form(const void *message)                          \
	{                                                                    \
		return push(0, name_of(0, type, message));                   \
	}                                                                    \
	static uintptr_t register_##form(uintptr_t domain, const void *text) \
	{                                                                    \
		(void)domain;                                                \
		return name_of(0, type, text);                               \
	}                                                                    \
	static uintptr_t create_##form(const void *text)                     \
	{                                                                    \
		return name_of(0, type, text);                               \
	}

TEXT_FUNCTIONS(narrow, NVTX_MESSAGE_TYPE_ASCII)
TEXT_FUNCTIONS(wide, NVTX_MESSAGE_TYPE_UNICODE)

#define AT(index, function) [index] = (nvtx_function)function

/* By NVTX_CBID_CORE_* and NVTX_CBID_CORE2_*. NVTX makes the others do nothing. */
static const nvtx_function core_functions[] = {
	AT(4, start_described), AT(5, start_narrow), AT(6, start_wide), AT(7, end_loose),
	AT(8, push_described),	AT(9, push_narrow),  AT(10, push_wide), AT(11, pop),
};

static const nvtx_function domain_functions[] = {
	AT(2, domain_start),	 AT(3, domain_end),	AT(4, domain_push),    AT(5, domain_pop),
	AT(10, register_narrow), AT(11, register_wide), AT(12, create_narrow), AT(13, create_wide),
};

static void attach(const struct nvtx_callbacks *callbacks, int module, const nvtx_function *functions,
		   size_t count)
{
	nvtx_function **table = NULL;
	unsigned last_index = 0;

	if (!callbacks->get_table(module, &table, &last_index) || !table)
		return;
	for (size_t i = 0; i < count && i <= last_index; i++)
		if (functions[i] && table[i])
			*table[i] = functions[i];
}

GP_EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

/* Each object that uses NVTX has its own copy of it, and each copy calls this once. */
int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
	const struct nvtx_callbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);

	if (!callbacks || callbacks->size_bytes < sizeof(*callbacks) || !gp_calls_thread())
		return 0;
	attach(callbacks, NVTX_CB_MODULE_CORE, core_functions,
	       sizeof(core_functions) / sizeof(nvtx_function));
	attach(callbacks, NVTX_CB_MODULE_CORE2, domain_functions,
	       sizeof(domain_functions) / sizeof(nvtx_function));
	return 1;
}

void gp_nvtx_end_thread(void)
{
	gp_thread_calls *calls = gp_host_current ? &gp_host_current->calls : NULL;

	if (calls && calls->range_depth)
		calls->thread_end = gp_tick(calls);
}

void gp_nvtx_offer(void)
{
	if (*gp_host_library_path())
		gp_host_offer_variable("NVTX_INJECTION64_PATH", gp_host_library_path());
}

void gp_nvtx_note_claim(void)
{
	const char *tool = gp_host_variable("NVTX_INJECTION64_PATH");

	if (tool && !strstr(tool, "libgpuprof"))
		gp_calls_note(GP_TROUBLE_NVTX_CLAIMED);
}
