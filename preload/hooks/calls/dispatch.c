/* Times every intercepted call. */
#include <string.h>

#include "calls/answers.h"
#include "calls/decoders.h"
#include "calls/deep_binding.h"
#include "calls/entries.h"
#include "calls/gpu.h"
#include "calls/idle.h"
#include "calls/names.h"
#include "calls/nesting.h"
#include "calls/nvtx.h"
#include "calls/phase_marks.h"
#include "calls/readable.h"
#include "calls/sequence.h"
#include "calls/site.h"
#include "calls/work.h"

/* Frameworks call cudaSetDevice before every operation; beyond these, only slow set-up calls have sites. */
#define MOST_FAST_SETUP_SITES 256U
#define TRIAL_ROUNDS 4U

uint64_t gp_call_dispatch(GP_REGISTER_PARAMETERS);

GP_INLINE union gp_inside inside_of(const struct gp_stub_frame *frame, union gp_inside around)
{
	return (union gp_inside){
		.name = atomic_load_explicit(&gp_entries[frame->stub].name, memory_order_relaxed),
		.outer = around.outer ? around.outer : around.name,
		.stub = (uint16_t)frame->stub,
		.decodes_memory = around.decodes_memory,
	};
}

__attribute__((noinline)) static bool is_answer(struct gp_entry *entry, int32_t result)
{
	if (result == atomic_load_explicit(&entry->answer, memory_order_relaxed))
		return true;
	if (!gp_result_is_answer(gp_name_text(entry->name), result))
		return false;
	atomic_store_explicit(&entry->answer, (uint16_t)result, memory_order_relaxed);
	return true;
}

GP_INLINE struct gp_finished_call finished(struct gp_entry *entry, union gp_inside inside, uint64_t start,
					   uint64_t end, uint64_t returned)
{
	int32_t result = entry->nature.traits & GP_TRAIT_NO_STATUS ? 0 : (int32_t)returned;
	bool expected = gp_unlikely(result) && is_answer(entry, result);

	return (struct gp_finished_call){
		.key.head = gp_key_head(inside, GP_KEY_CALL | entry->nature.class, GP_DEVICE_NONE),
		.start = start,
		.end = end,
		.result = result,
		.failed = result && !expected,
		.expected = expected,
	};
}

/* An allocation takes its site from the outermost call, so the driver's beneath it needs none. */
GP_INLINE bool always_has_site(struct gp_call_nature nature, bool is_nested)
{
	return nature.class == GP_CALL_ALLOCATION && !is_nested;
}

GP_INLINE bool wants_fast_site(const gp_thread_calls *calls, struct gp_call_nature nature, bool is_nested)
{
	return nature.traits & GP_TRAIT_SITE &&
	       (always_has_site(nature, is_nested) || calls->fast_setup_sites < MOST_FAST_SETUP_SITES);
}

__attribute__((noinline)) static void tally_call(gp_thread_calls *calls, const struct gp_stub_frame *frame,
						 struct gp_open_call *open, struct gp_finished_call call,
						 bool is_nested)
{
	struct gp_call_nature nature = gp_entries[frame->stub].nature;
	bool is_slow = call.end - call.start >= calls->slow_ticks;

	if (frame->stub && (is_slow || wants_fast_site(calls, nature, is_nested))) {
		calls->fast_setup_sites += !is_slow && !always_has_site(nature, is_nested);
		if (gp_site_send(calls, frame, &call)) {
			gp_tally_alone(calls, &call);
			gp_count_own_time(calls, gp_tick(calls) - call.end);
			return;
		}
		/* Reading first keeps the threads of a busy loop from fighting over the cache line. */
		if (!(atomic_load(&calls->process->troubles) & GP_TROUBLE_SITES))
			atomic_fetch_or(&calls->process->troubles, GP_TROUBLE_SITES);
	}
	if (!gp_tally_quickly(calls, &call, open))
		gp_tally_carefully(calls, &call);
}

/* False if the call is still to be counted. */
__attribute__((noinline)) static bool tally_with_sampled_site(gp_thread_calls *calls,
							      const struct gp_stub_frame *frame,
							      struct gp_finished_call call)
{
	call.key.record_flags = GP_CALL_SAMPLED_SITE;
	if (call.end - call.start >= calls->slow_ticks || !gp_site_send(calls, frame, &call))
		return false;
	gp_tally_alone(calls, &call);
	gp_count_own_time(calls, gp_tick(calls) - call.end);
	return true;
}

/* Returns whether that has counted the call. */
GP_INLINE bool follow_work(gp_thread_calls *calls, const struct gp_entry *entry,
			   const struct gp_open_call *open, struct gp_arguments *arguments,
			   struct gp_finished_call *call)
{
	if (!entry->work_decoder || call->result)
		return false;
	gp_work_decode(calls, entry, open, arguments, call);
	return call->key.tail && gp_unlikely(gp_work_wants_site(calls, (uint32_t)call->key.tail)) &&
	       tally_with_sampled_site(calls, arguments->frame, *call);
}

static uint64_t do_nothing(void)
{
	return 0;
}

/* Measures what a hook adds to a call. The collector ignores stub 0's calls, which have no name. */
static void try_hook(gp_thread_calls *calls)
{
	uint64_t (*volatile stub)(void) = (uint64_t(*)(void))(uintptr_t)gp_stubs[0];
	uint64_t least = UINT32_MAX;

	atomic_store(&gp_entries[0].real, (void *)do_nothing);
	for (unsigned round = 0; round < TRIAL_ROUNDS; round++) {
		uint64_t start = gp_tick(calls);

		for (unsigned i = 0; i < GP_TRIAL_CALLS; i++)
			stub();

		uint64_t ticks = gp_tick(calls) - start;

		least = ticks < least ? ticks : least;
	}
	calls->process->trial_ticks = (uint32_t)least;
}

__attribute__((noinline)) static uint64_t call_widely(GP_REGISTER_PARAMETERS,
						      const struct gp_stub_frame *frame, void *real)
{
	/* Not memcpy, which sanitizers check against the caller's red zones. */
	const volatile uint64_t *from = (const uint64_t *)(uintptr_t)&frame->arguments;
	struct gp_wide_stack_arguments arguments;
	size_t size_bytes = sizeof(frame->caller) + sizeof(arguments);

	if (!gp_is_readable_above(&frame->caller, size_bytes))
		size_bytes = gp_bytes_left_in_page(&frame->caller);
	for (size_t i = 0; i < sizeof(arguments) / sizeof(*from); i++)
		arguments.words[i] = sizeof(frame->caller) + i * sizeof(*from) < size_bytes ? from[i] : 0;
	return GP_CALL_WITH(real, frame, arguments);
}

GP_INLINE bool has_room_above(const struct gp_stub_frame *frame)
{
	return (uintptr_t)&frame->caller % GP_SMALLEST_PAGE_BYTES <=
	       GP_SMALLEST_PAGE_BYTES - sizeof(frame->caller) - sizeof(frame->arguments);
}

GP_INLINE uint64_t call_real(GP_REGISTER_PARAMETERS, const struct gp_stub_frame *frame, void *real)
{
	if (gp_entries[frame->stub].nature.traits & GP_TRAIT_WIDE ||
	    (!has_room_above(frame) &&
	     !gp_is_readable_above(&frame->caller, sizeof(frame->caller) + sizeof(frame->arguments))))
		return call_widely(GP_REGISTER_ARGUMENTS, frame, real);
	return GP_CALL_WITH(real, frame, frame->arguments);
}

/* Another preload's cuInit, on its way to the driver's, is one call and not two. */
static bool is_passed_on(union gp_inside around, union gp_inside inside)
{
	return around.name && around.name == inside.name && around.stub != inside.stub;
}

/* Handles any call. */
__attribute__((noinline)) static uint64_t dispatch_fully(GP_REGISTER_PARAMETERS,
							 const struct gp_stub_frame *frame)
{
	struct gp_entry *entry = &gp_entries[frame->stub];
	void *real = gp_entry_bind(frame->stub, frame->caller);
	struct gp_arguments all_arguments = GP_ARGUMENTS(frame, real);
	const uint64_t *arguments = all_arguments.registers;

	if (!real)
		return gp_absent_call_result();
	struct gp_shared_thread *thread = gp_calls_thread();
	struct gp_spare_call spare;
	struct gp_open_call *open = thread ? gp_nesting_find(&thread->calls, (uintptr_t)frame, &spare) : NULL;
	union gp_inside around = open ? gp_nesting_around(open) : (union gp_inside){ 0 };
	union gp_inside inside = inside_of(frame, around);

	if (!thread || is_passed_on(around, inside)) {
		uint64_t returned = call_real(GP_REGISTER_ARGUMENTS, frame, real);

		if (!thread && entry->decoder && !(int32_t)returned)
			gp_decode_lookup(entry->decoder, arguments);
		return returned;
	}
	gp_thread_calls *calls = &thread->calls;
	/* A runtime call and the driver call beneath it are one allocation. */
	bool decodes_memory =
		entry->decoder && !around.decodes_memory && gp_decoder_is_for_memory(entry->decoder);

	if (decodes_memory)
		gp_decoder_prepare(entry->decoder, arguments, calls);
	inside.decodes_memory |= decodes_memory;
	if (frame->stub && !atomic_load(&calls->process->first_call))
		try_hook(calls);

	gp_idle_prepare(calls, frame->stub);

	struct gp_marked_call marked = gp_phase_marks_begin(thread, frame->stub, around.name);
	uint64_t start = marked.start;

	gp_nesting_claim(open, (uintptr_t)frame, inside);
	gp_nesting_begin(open, start);
	gp_idle_begin_call(calls, frame->stub, start);

	uint64_t returned = call_real(GP_REGISTER_ARGUMENTS, frame, real);
	struct gp_finished_call call = finished(entry, inside, start, gp_tick(calls), returned);

	if (entry->decoder && !call.result)
		gp_decode_lookup(entry->decoder, arguments);

	bool is_kept = gp_nesting_is_kept(thread, open, start);

	if (is_kept && !follow_work(calls, entry, open, &all_arguments, &call))
		tally_call(calls, frame, open, call, around.decodes_memory);
	if (!is_kept && !gp_nesting_resume(thread, open, (uintptr_t)frame, call))
		return returned;
	if (decodes_memory && (!call.result || (call.expected && gp_result_is_too_late(call.result))))
		gp_decode_memory(entry->decoder, arguments, calls, &call);
	if (entry->decoder && !call.result)
		gp_decode_owner(entry->decoder, arguments, calls, &call);
	if (is_kept)
		gp_nesting_end(open);
	gp_sequence_add(calls, entry->nature.traits, &call);
	gp_phase_marks_end(thread, &marked, arguments, &call);
	if (!call.result)
		gp_gpu_follow(calls, entry, arguments);
	gp_idle_end_call(calls, &all_arguments, &call);
	return returned;
}

GP_INLINE bool is_ordinary(gp_thread_calls *calls, const struct gp_entry *entry,
			   const struct gp_stub_frame *frame, uint64_t a0)
{
	const struct gp_shared_process_calls *process = calls->process;
	unsigned traits = entry->nature.traits;

	if (!process || !calls->uses_cycles || entry->decoder || traits & GP_TRAIT_WIDE ||
	    !has_room_above(frame) || (traits & GP_TRAIT_SUBMITS && !calls->feed))
		return false;
	return !wants_fast_site(calls, entry->nature, false) &&
	       (gp_phase_marks_only_move(calls, traits, a0) || !frame->stub);
}

/* An ordinary call takes the short way through here, which calls nothing before the real function, so that
 * the arguments stay in their registers. */
uint64_t gp_call_dispatch(GP_REGISTER_PARAMETERS)
{
	const struct gp_stub_frame *frame = GP_STUB_FRAME();
	struct gp_entry *entry = &gp_entries[frame->stub];
	void *real = gp_entry_function(frame->stub, frame->caller);
	struct gp_shared_thread *thread = gp_host_current;

	if (gp_unlikely(!real || !thread || !is_ordinary(&thread->calls, entry, frame, a0)))
		return dispatch_fully(GP_REGISTER_ARGUMENTS, frame);
	gp_thread_calls *calls = &thread->calls;
	struct gp_open_call *open = gp_nesting_find_quickly(calls, (uintptr_t)frame);

	if (gp_unlikely(!open))
		return dispatch_fully(GP_REGISTER_ARGUMENTS, frame);
	union gp_inside inside = inside_of(frame, (union gp_inside){ 0 });

	/* Apart, so that an outermost call pays for none of it. */
	if (open != &calls->open[1]) {
		inside = inside_of(frame, gp_nesting_around(open));
		if (gp_unlikely(inside.name == gp_nesting_around(open).name))
			return dispatch_fully(GP_REGISTER_ARGUMENTS, frame);
	}
	gp_nesting_claim(open, (uintptr_t)frame, inside);

	struct gp_arguments arguments = GP_ARGUMENTS(frame, (const void *)real);
	uint64_t start = gp_cycles();

	gp_nesting_begin(open, start);
	gp_idle_begin_call(calls, frame->stub, start);

	uint64_t returned = GP_CALL_WITH(real, frame, frame->arguments);
	uint64_t end = gp_cycles();
	struct gp_finished_call call = finished(entry, inside, start, end, returned);

	if (gp_unlikely(!gp_nesting_is_kept(thread, open, start))) {
		if (!gp_nesting_resume(thread, open, (uintptr_t)frame,
				       finished(entry, inside, start, end, returned)))
			return returned;
	} else {
		if (!follow_work(calls, entry, open, &arguments, &call) &&
		    gp_unlikely(!gp_tally_quickly(calls, &call, open)))
			tally_call(calls, frame, open, call, false);
		gp_nesting_end(open);
	}
	gp_sequence_add(calls, entry->nature.traits, &call);
	gp_phase_marks_move(thread, entry->nature.traits, &call);
	gp_idle_end_call(calls, &arguments, &call);
	return returned;
}

static void publish_names(void)
{
	struct gp_shared_process_calls *shared = &gp_host_process()->calls;

	gp_names_publish(&shared->names);
	gp_entries_publish(shared);
}

/* Other threads may go on calling while the process ends. */
static void end_process(void)
{
	struct gp_shared_process_calls *process = &gp_host_process()->calls;

	gp_deep_binding_settle();
	gp_gpu_end();
	gp_set_firm_bound(process, gp_process_tick(process));
	gp_idle_end_process();
}

static void start_process(void)
{
	publish_names();
	gp_idle_start_process();
	gp_nvtx_note_claim();
}

static void end_thread(void)
{
	gp_nesting_end_thread();
	gp_nvtx_end_thread();
	gp_feeds_end_thread();
}

const struct gp_host_part gp_host_part_calls = {
	.configure = gp_nvtx_offer,
	.process_started = start_process,
	.thread_ending = end_thread,
	.losing_cycles = gp_ticks_leave_cycles,
	.process_ending = end_process,
	.exec_failed = gp_gpu_note_failed_exec,
};
