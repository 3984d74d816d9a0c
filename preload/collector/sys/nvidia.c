#include "sys/nvidia.h"

#include "sys/kernel.h"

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

uint32_t gp_driver_read_version(char *version, size_t size_bytes)
{
	static const char *const paths[] = { "/proc/driver/nvidia/version", "/sys/module/nvidia/version" };
	uint32_t release = 0;

	for (size_t i = 0; i < GP_COUNT(paths) && !release; i++) {
		char text[256];

		gp_kernel_read(text, sizeof(text), "%s", paths[i]);
		text[strcspn(text, "\n")] = '\0';
		release = gp_driver_parse_version(text, version, size_bytes);
	}
	return release;
}
