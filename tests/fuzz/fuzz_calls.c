/* Whatever a host could write in its ring and its shared memory, as the calls source reads them.
 *
 * The input is a series of steps: a byte for what to do, two for a place, one for a length in words, and
 * those words. */
#include <unistd.h>

#include "sources/calls/calls.h"
#include "stack_writer.h"
#include "sys/nvidia.h"

#define STEP_HEAD_BYTES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static struct gp_rec_run run;
static struct gp_calls calls;
static const struct gp_source *const sources[] = { &gp_source_calls, NULL };
static struct gp_collector fuzzed = {
	.sources = sources, .cpu_count = 4, .run = &run, .state[GP_SOURCE_calls] = &calls
};
static struct gp_shared_process shared_process;
static struct gp_shared_thread shared_thread;
static struct gp_process process = { .shared = &shared_process };
static struct gp_thread thread = { .process = &process, .shared = &shared_thread };

/* These keep the rest of the collector out of the link. */
uint32_t gp_collector_find_driver(struct gp_collector *collector)
{
	(void)collector;
	return 0;
}

struct gp_thread *gp_thread_find(struct gp_collector *collector, pid_t tid)
{
	(void)collector, (void)tid;
	return &thread;
}

void gp_collector_note(struct gp_collector *collector, const char *code, const char *format, ...)
{
	(void)collector, (void)code, (void)format;
}

void gp_collector_warn(struct gp_collector *collector, const char *code, const char *format, ...)
{
	(void)collector, (void)code, (void)format;
}

gp_id gp_writer_string(struct gp_writer *writer, const char *text)
{
	(void)writer;
	return (gp_id)strlen(text);
}

gp_id gp_writer_work(struct gp_writer *writer, const struct gp_rec_work *work, const char *name)
{
	(void)work;
	return gp_writer_string(writer, name ?: "");
}

bool gp_writer_stack_has(const struct gp_writer *writer, gp_id stack, const char *name)
{
	(void)writer, (void)name;
	return stack % 2;
}

void gp_writer_keep_stack(struct gp_writer *writer, gp_id stack)
{
	(void)writer, (void)stack;
}

void gp_writer_put(struct gp_writer *writer, uint32_t cpu, const struct gp_record *record)
{
	(void)writer, (void)cpu, (void)record;
}

static void scribble(void *area, size_t area_bytes, size_t place, const uint8_t *words, size_t size_bytes)
{
	memcpy((char *)area + place % (area_bytes - size_bytes), words, size_bytes);
}

static void take_step(const uint8_t *head, size_t size_bytes)
{
	const uint8_t *words = head + STEP_HEAD_BYTES;
	size_t place = (size_t)head[1] << 8 | head[2];
	/* Of its exact size, so that the sanitizer sees any read past it. */
	struct gp_message *message = malloc(sizeof(*message) + size_bytes);

	*message = (struct gp_message){ (uint32_t)(sizeof(*message) + size_bytes),
					GP_MESSAGES_CALLS + head[0] % 16, 0 };
	memcpy(message + 1, words, size_bytes);
	gp_source_calls.message(&fuzzed, &thread, message);
	free(message);
	switch (head[0] % 16) {
	case 8:
		scribble(&shared_thread.calls, sizeof(shared_thread.calls), place * 8, words, size_bytes);
		break;
	case 9:
		scribble(&shared_process.calls, sizeof(shared_process.calls), place * 16, words, size_bytes);
		break;
	case 10:
		gp_source_calls.poll(&fuzzed, UINT64_MAX);
		gp_source_calls.flush(&fuzzed, UINT64_MAX);
		break;
	case 11:
		gp_source_calls.faulted(&fuzzed, &thread, UINT64_MAX - 1, place, 0);
		break;
	default:
		gp_calls_name_hook(&process, place, NULL);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	char *line = strndup((const char *)data, size_bytes), version[32];

	gp_driver_parse_version(line, version, sizeof(version));
	free(line);
	if (!process.space && !gp_unwinder_open(&fuzzed.unwinder, &text_sink)) {
		process.space = gp_space_open(fuzzed.unwinder, getpid(), NULL);
		*gp_vec_push(&fuzzed.processes) = &process;
		*gp_vec_push(&process.threads) = &thread;
	}
	calls.ticks.count = 0;
	gp_ticks_add_anchor(&calls.ticks, (struct gp_anchor){ 1, 1 });
	gp_ticks_add_anchor(&calls.ticks, (struct gp_anchor){ UINT64_MAX, UINT64_MAX / 3 });
	memset(&shared_thread, 0, sizeof(shared_thread));
	memset(&shared_process, 0, sizeof(shared_process));
	gp_source_calls.joined(&fuzzed, &process);
	for (size_t at = 0; at + STEP_HEAD_BYTES <= size_bytes;) {
		size_t room = (size_bytes - at - STEP_HEAD_BYTES) / 8;
		size_t words_bytes = (data[at + 3] < room ? data[at + 3] : room) * 8;

		take_step(data + at, words_bytes);
		at += STEP_HEAD_BYTES + words_bytes;
	}
	gp_source_calls.thread_leaving(&fuzzed, &thread);
	gp_source_calls.leaving(&fuzzed, &process);
	written_samples.count = 0;
	return 0;
}
