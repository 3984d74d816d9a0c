#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/terminal.h"
#include "gp_containers.h"

static struct gp_text three_digits(double value, const char *unit)
{
	struct gp_text out;
	int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, unit);
	return out;
}

struct gp_text gp_duration_text(double ns)
{
	struct gp_text out;

	if (fabs(ns) >= 999.5e6)
		return three_digits(ns / 1e9, "s");
	if (fabs(ns) >= 999.5e3)
		return three_digits(ns / 1e6, "ms");
	if (fabs(ns) >= 999.5)
		return three_digits(ns / 1e3, "us");
	snprintf(out.text, sizeof(out.text), "%.0f ns", ns);
	return out;
}

struct gp_text gp_bytes_text(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct gp_text out;
	size_t unit = 0;

	for (; fabs(bytes) >= 1024 && unit + 1 < GP_COUNT(units); unit++)
		bytes /= 1024;
	if (unit)
		return three_digits(bytes, units[unit]);
	snprintf(out.text, sizeof(out.text), "%.0f B", bytes);
	return out;
}

struct gp_text gp_count_text(uint64_t count)
{
	struct gp_text out = { "" };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0, at = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			out.text[at++] = ',';
		out.text[at++] = digits[i];
	}
	return out;
}

struct gp_clipped gp_text_clip(const char *text, unsigned columns)
{
	struct gp_clipped out;
	bool fits = gp_text_width(text) <= columns;
	size_t length = 0;

	for (unsigned room = fits ? columns : columns - 3; text[length]; length++)
		if ((text[length] & 0xc0) != 0x80 && !room--)
			break;
	snprintf(out.text, sizeof(out.text), "%.*s%s", (int)length, text, fits ? "" : "...");
	return out;
}

static const struct {
	const char *name;
	enum gp_dimension dimension;
	double factor;
} known_units[] = {
	{ "", GP_PLAIN, 1 },
	{ "%", GP_PERCENT, 1 },
	{ "x", GP_RATIO, 1 },
	{ "\u00d7", GP_RATIO, 1 },
	{ "ns", GP_DURATION, 1 },
	{ "us", GP_DURATION, 1e3 },
	{ "\u00b5s", GP_DURATION, 1e3 },
	{ "\u03bcs", GP_DURATION, 1e3 },
	{ "ms", GP_DURATION, 1e6 },
	{ "s", GP_DURATION, 1e9 },
	{ "min", GP_DURATION, 60e9 },
	{ "h", GP_DURATION, 3600e9 },
	{ "B", GP_BYTES, 1 },
	{ "kB", GP_BYTES, 1e3 },
	{ "KB", GP_BYTES, 1e3 },
	{ "MB", GP_BYTES, 1e6 },
	{ "GB", GP_BYTES, 1e9 },
	{ "TB", GP_BYTES, 1e12 },
	{ "KiB", GP_BYTES, 0x1p10 },
	{ "MiB", GP_BYTES, 0x1p20 },
	{ "GiB", GP_BYTES, 0x1p30 },
	{ "TiB", GP_BYTES, 0x1p40 },
};

bool gp_quantity_parse(const char *text, struct gp_quantity *quantity)
{
	char number[64];

	text += strspn(text, " \t");
	/* Only these characters reach strtod, which would also take 0x10, inf and nan. */
	size_t length = strspn(text, "0123456789.eE+-");

	if (!length || length >= sizeof(number) || !strchr("0123456789.", text[0]))
		return false;
	memcpy(number, text, length);
	number[length] = '\0';

	char *end;
	double value = strtod(number, &end);
	const char *unit = text + length + strspn(text + length, " \t");
	size_t unit_length = strcspn(unit, " \t");

	if (*end || unit[unit_length + strspn(unit + unit_length, " \t")])
		return false;
	for (size_t i = 0; i < GP_COUNT(known_units); i++) {
		if (strlen(known_units[i].name) != unit_length ||
		    memcmp(known_units[i].name, unit, unit_length) != 0)
			continue;
		*quantity = (struct gp_quantity){ value * known_units[i].factor, known_units[i].dimension };
		return isfinite(quantity->value);
	}
	return false;
}

struct gp_sentence gp_sentence(const char *format, ...)
{
	struct gp_sentence sentence;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence.text, sizeof(sentence.text), format, arguments);
	va_end(arguments);
	return sentence;
}
