#include "calls.h"
#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define HEADER "kind\tlane\tstart_ns\twall_ns\tname\tgrid\tblock\tbytes"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_LINE_BYTES 65536

struct row {
	const char *kind, *lane, *start_ns, *wall_ns, *name, *grid, *block, *bytes;
};

struct reader {
	struct trace *trace;
	const char *path;
	size_t line;
	void *kernel_names;
	struct {
		uint64_t lane, busy_until_ns;
	} streams[MAX_STREAMS];
	unsigned latest_stream[MAX_THREADS];
};

static _Noreturn void refuse(const struct reader *reader, const char *problem, const char *text)
{
	errx(2, "%s:%zu: %s: '%.80s'", reader->path, reader->line, problem, text);
}

static uint64_t number(const struct reader *reader, const char *text)
{
	if (!*text || text[strspn(text, "0123456789")] || strlen(text) > 18)
		refuse(reader, "not a whole number", text);
	return strtoull(text, NULL, 10);
}

static dim3 shape(const struct reader *reader, const char *text)
{
	dim3 size;
	char more;

	if (sscanf(text, "%u,%u,%u%c", &size.x, &size.y, &size.z, &more) != 3)
		refuse(reader, "not a shape such as 128,1,1", text);
	return size;
}

static unsigned stream_of_lane(struct reader *reader, const char *text)
{
	uint64_t lane = number(reader, text);
	unsigned stream = IDLE_STREAM + 1;

	while (stream < reader->trace->stream_count && reader->streams[stream].lane != lane)
		stream++;
	if (stream == MAX_STREAMS)
		refuse(reader, "too many streams", text);
	if (stream == reader->trace->stream_count)
		reader->streams[reader->trace->stream_count++].lane = lane;
	return stream;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(left, right);
}

static const char *kernel_name(struct reader *reader, const char *name)
{
	char **found = tfind(name, &reader->kernel_names, compare_names);

	if (!found)
		found = tsearch(strdup(name), &reader->kernel_names, compare_names);
	return *found;
}

static void read_direction(const struct reader *reader, const char *name, struct call *call)
{
	static const char *const words[MEMORY_KINDS] = { "Device", "Pinned", "Pageable" };
	char ends[32];

	for (call->from = 0; call->from < MEMORY_KINDS; call->from++) {
		for (call->to = 0; call->to < MEMORY_KINDS; call->to++) {
			snprintf(ends, sizeof(ends), "(%s -> %s)", words[call->from], words[call->to]);
			if (strstr(name, ends))
				return;
		}
	}
	refuse(reader, "no direction such as (Pinned -> Device)", name);
}

static void add_call(struct reader *reader, const struct row *row)
{
	struct trace *trace = reader->trace;
	uint64_t thread = number(reader, row->lane), start_ns = number(reader, row->start_ns);
	struct call call = { player_named(row->name), (unsigned)thread, start_ns,
			     .end_ns = start_ns + number(reader, row->wall_ns) };

	if (!call.player)
		refuse(reader, "add this call to tests/replayer/calls.c", row->name);
	if (thread >= MAX_THREADS)
		refuse(reader, "too many threads", row->lane);
	if (trace->call_count && start_ns < trace->calls[trace->call_count - 1].start_ns)
		refuse(reader, "calls must be sorted by their start", row->start_ns);
	/* A wait is for the stream that its thread used last, unless that was still busy afterwards. */
	call.stream = reader->latest_stream[thread];
	if (reader->streams[call.stream].busy_until_ns > call.end_ns)
		call.stream = IDLE_STREAM;
	if (thread >= trace->thread_count)
		trace->thread_count = call.thread + 1;
	if (trace->call_count % 4096 == 0 &&
	    !(trace->calls = reallocarray(trace->calls, trace->call_count + 4096, sizeof(call))))
		err(1, "%s", reader->path);
	trace->calls[trace->call_count++] = call;
}

static void add_work(struct reader *reader, const struct row *row)
{
	struct trace *trace = reader->trace;

	if (!trace->call_count)
		refuse(reader, "work must follow its call", row->name);
	struct call *call = &trace->calls[trace->call_count - 1];

	call->stream = reader->latest_stream[call->thread] = stream_of_lane(reader, row->lane);
	call->lane = (uint32_t)number(reader, row->lane);
	call->gpu_start_ns = number(reader, row->start_ns);
	call->gpu_end_ns = call->gpu_start_ns + number(reader, row->wall_ns);
	reader->streams[call->stream].busy_until_ns = call->gpu_end_ns;
	if (strcmp(row->kind, "kernel") == 0) {
		call->kernel = kernel_name(reader, row->name);
		call->grid = shape(reader, row->grid);
		call->block = shape(reader, row->block);
		return;
	}
	if (strcmp(row->kind, "copy") == 0)
		read_direction(reader, row->name, call);
	call->size_bytes = number(reader, row->bytes);
	if (call->size_bytes > trace->largest_bytes)
		trace->largest_bytes = call->size_bytes;
}

/* Editors drop the tabs of the last, empty columns. */
static const char *next_column(char **line)
{
	return strsep(line, "\t") ?: "";
}

static void add_row(struct reader *reader, char *line)
{
	struct row row;
	const char **columns[] = { &row.kind, &row.lane, &row.start_ns, &row.wall_ns,
				   &row.name, &row.grid, &row.block,	&row.bytes };

	for (size_t i = 0; i < sizeof(columns) / sizeof(*columns); i++)
		*columns[i] = next_column(&line);
	if (strcmp(row.kind, "call") == 0)
		add_call(reader, &row);
	else if (strcmp(row.kind, "kernel") == 0 || strcmp(row.kind, "copy") == 0 ||
		 strcmp(row.kind, "set") == 0)
		add_work(reader, &row);
	else if (strcmp(row.kind, "step") != 0)
		refuse(reader, "not call, kernel, copy, set or step", row.kind);
}

void trace_read(struct trace *trace, const char *path)
{
	static char line[MAX_LINE_BYTES];
	struct reader reader = { .trace = trace, .path = path };
	gzFile file = gzopen(path, "r");
	int error;

	if (!file)
		err(2, "%s", path);
	*trace = (struct trace){ .stream_count = IDLE_STREAM + 1 };
	while (gzgets(file, line, sizeof(line))) {
		size_t length = strcspn(line, "\r\n");

		line[length] = '\0';
		if (++reader.line == 1) {
			if (strcmp(line, HEADER) != 0 && strcmp(line, BYTE_ORDER_MARK HEADER) != 0)
				refuse(&reader, "not the header of a trace", line);
		} else if (length == sizeof(line) - 1) {
			refuse(&reader, "the line is too long", line);
		} else if (length) {
			add_row(&reader, line);
		}
	}
	const char *message = gzerror(file, &error);

	if (error)
		errx(2, "%s", message);
	if (!trace->call_count)
		errx(2, "%s: the trace has no calls", path);
	gzclose(file);
}
