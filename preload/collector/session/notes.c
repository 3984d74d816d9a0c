/* What the recording, and the user, are told of a measurement that fell short. */
#include <stdarg.h>
#include <stdio.h>

#include "output/messages.h"
#include "session/collector.h"

#define MOST_WARNINGS 256

#define FORMAT_LINE(line, format)                           \
	char line[GP_LINE_BYTES];                           \
	va_list arguments;                                  \
	va_start(arguments, format);                        \
	vsnprintf(line, sizeof(line), (format), arguments); \
	va_end(arguments)

void gp_collector_note(struct gp_collector *collector, const char *code, const char *format, ...)
{
	FORMAT_LINE(line, format);
	if (collector->writer)
		gp_writer_note(collector->writer, code, line);
}

void gp_collector_warn(struct gp_collector *collector, const char *code, const char *format, ...)
{
	static uint64_t warned[MOST_WARNINGS];
	static size_t warned_count;

	FORMAT_LINE(line, format);
	uint64_t hash = gp_hash(line, strlen(line));

	for (size_t i = 0; i < warned_count; i++)
		if (warned[i] == hash)
			return;
	gp_collector_note(collector, code, "%s", line);
	if (warned_count < MOST_WARNINGS) {
		warned[warned_count++] = hash;
		gp_messages_say("%s", line);
	}
}
