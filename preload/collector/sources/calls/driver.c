/* The version of NVIDIA's kernel module, which decides where the fields of its requests lie. */
#include <stdio.h>

#include "sources/calls/calls.h"

#define DIGITS "0123456789"

/* The version is the first word like 595.45.04 or 550.67; the words before it vary with the kind of module.
 */
uint32_t gp_driver_parse_version(const char *line, char *version, size_t size_bytes)
{
	while (*(line += strspn(line, " \t\r\n"))) {
		size_t length = strcspn(line, " \t\r\n");
		size_t digits = strspn(line, DIGITS);

		if (digits >= 3 && digits <= 4 && line[digits] == '.' && strspn(line, DIGITS ".") == length &&
		    length > digits + 1 && length < size_bytes) {
			memcpy(version, line, length);
			version[length] = '\0';
			return (uint32_t)strtoul(line, NULL, 10);
		}
		line += length;
	}
	return 0;
}

uint32_t gp_driver_read_version(struct gp_collector *collector)
{
	static const char *const paths[] = { "/proc/driver/nvidia/version", "/sys/module/nvidia/version" };
	uint32_t release = 0;

	for (size_t i = 0; i < GP_COUNT(paths) && !release; i++) {
		FILE *file = fopen(paths[i], "re");
		char line[256], version[32];

		if (!file)
			continue;
		if (fgets(line, sizeof(line), file))
			release = gp_driver_parse_version(line, version, sizeof(version));
		if (release)
			collector->run->driver_version = gp_writer_string(collector->writer, version);
		fclose(file);
	}
	return release;
}
