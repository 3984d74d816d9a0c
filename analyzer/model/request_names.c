#include "model/request_names.h"

#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "gp_containers.h"

struct named_number {
	uint32_t number;
	const char *name;
};

#include "nvidia_names.inc"

#define NAMED(request)            \
	{                         \
		request, #request \
	}

/* Requests to no GPU that drivers, MPI libraries and interpreters send, by number. x86-64 and AArch64 agree.
 */
static const struct named_number linux_requests[] = {
	NAMED(TCGETS),
	NAMED(TCSETS),
	NAMED(TIOCGPGRP),
	NAMED(TIOCGWINSZ),
	NAMED(FIONREAD),
	NAMED(FIONBIO),
	NAMED(FIONCLEX),
	NAMED(FIOCLEX),
	NAMED(SIOCGIFCONF),
	NAMED(SIOCGIFFLAGS),
	NAMED(SIOCGIFADDR),
	NAMED(SIOCGIFNETMASK),
	NAMED(SIOCGIFMTU),
	NAMED(SIOCGIFHWADDR),
	NAMED(SIOCGIFINDEX),
	{ 0x8946, "SIOCETHTOOL" },
	NAMED(UFFDIO_UNREGISTER),
	NAMED(UFFDIO_WAKE),
	{ 0xc0181b01, "RDMA_VERBS_IOCTL" },
	NAMED(UFFDIO_API),
	NAMED(UFFDIO_REGISTER),
	NAMED(UFFDIO_ZEROPAGE),
	NAMED(UFFDIO_COPY),
};

/* DRM leaves these numbers to each GPU's own driver. */
#define DRM_COMMAND_BASE 0x40
#define DRM_COMMAND_END 0xa0

static int order_by_number(const void *number, const void *row)
{
	uint32_t wanted = *(const uint32_t *)number;
	uint32_t present = ((const struct named_number *)row)->number;

	return (wanted > present) - (wanted < present);
}

static const char *find_name(const struct named_number *rows, size_t count, uint32_t number)
{
	const struct named_number *row = bsearch(&number, rows, count, sizeof(*rows), order_by_number);

	return row ? row->name : NULL;
}

#define NAME_IN(rows, number) find_name(rows, GP_COUNT(rows), number)

static void write_name(char *text, size_t size_bytes, const char *known, const char *prefix, uint32_t number)
{
	if (known)
		snprintf(text, size_bytes, "%s", known);
	else
		snprintf(text, size_bytes, "%s0x%02x", prefix, number);
}

static void write_request(char *text, size_t size_bytes, const struct gp_request *request)
{
	uint32_t number = request->number;
	uint32_t index = number & 0xff; /* the rest is type, direction and size */

	switch (request->family) {
	case GP_DEVICE_NVIDIA_RM:
		write_name(text, size_bytes, NAME_IN(escapes, number), "NV_ESC_", number);
		break;
	case GP_DEVICE_NVIDIA_UVM:
		write_name(text, size_bytes, NAME_IN(uvm, number), "UVM_", number);
		break;
	case GP_DEVICE_NVIDIA_MODESET:
		write_name(text, size_bytes, NULL, "NVKMS_", index);
		break;
	case GP_DEVICE_DRM:
		if (index >= DRM_COMMAND_BASE && index < DRM_COMMAND_END)
			write_name(text, size_bytes, NULL, "DRM_COMMAND_", index - DRM_COMMAND_BASE);
		else
			write_name(text, size_bytes, NULL, "DRM_IOCTL_", index);
		break;
	case GP_DEVICE_MALI:
		write_name(text, size_bytes, NULL, "MALI_IOCTL_", index);
		break;
	default:
		write_name(text, size_bytes, number ? NULL : "other", "", number);
	}
}

struct gp_request_name gp_request_name(const struct gp_request *request)
{
	struct gp_request_name result = { "", "" };
	uint32_t detail = request->detail;
	const char *known;

	write_request(result.name, sizeof(result.name), request);
	if (request->family == GP_DEVICE_NONE && (known = NAME_IN(linux_requests, request->number)))
		write_name(result.detail, sizeof(result.detail), known, "", detail);
	if (request->family != GP_DEVICE_NVIDIA_RM)
		return result;
	if (request->flags & GP_REQUEST_CONTROL)
		known = NAME_IN(controls, detail);
	else if (request->flags & GP_REQUEST_CLASS)
		known = NAME_IN(classes, detail);
	else if (request->flags & GP_REQUEST_FUNCTION)
		known = NAME_IN(heap_functions, detail);
	else
		return result;
	write_name(result.detail, sizeof(result.detail), known, "", detail);
	return result;
}

static bool has_name(const struct named_number *rows, size_t count, const char *name)
{
	while (count && strcmp(rows[count - 1].name, name) != 0)
		count--;
	return count;
}

#define HAS_NAME(rows, name) has_name(rows, GP_COUNT(rows), name)

/* A name that ends in a number is right if some request would be given it. */
static bool is_numbered_name(const char *name)
{
	const char *digits = strstr(name, "0x");
	uint32_t number = digits ? (uint32_t)strtoul(digits, NULL, 16) : 0;

	for (unsigned family = GP_DEVICE_NONE; family <= GP_DEVICE_MALI; family++) {
		struct gp_request plain = { .family = family, .number = number };
		struct gp_request command = { .family = family, .number = number + DRM_COMMAND_BASE };

		if (!strcmp(gp_request_name(&plain).name, name) ||
		    !strcmp(gp_request_name(&command).name, name))
			return true;
	}
	return false;
}

bool gp_request_name_is_known(const char *name)
{
	return HAS_NAME(escapes, name) || HAS_NAME(uvm, name) || HAS_NAME(controls, name) ||
	       HAS_NAME(classes, name) || HAS_NAME(heap_functions, name) || HAS_NAME(linux_requests, name) ||
	       is_numbered_name(name);
}

const char *gp_nvidia_status_name(uint32_t status)
{
	return NAME_IN(statuses, status);
}
