#include "calls/nvidia.h"

#include <linux/ioctl.h>
#include <stdbool.h>
#include <string.h>

#include "calls/readable.h"

enum {
	NV_ESC_RM_FREE = 0x29,
	NV_ESC_RM_CONTROL = 0x2a,
	NV_ESC_RM_ALLOC = 0x2b,
	NV_ESC_RM_VID_HEAP_CONTROL = 0x4a,
	NV_ESC_IOCTL_XFER_CMD = 0xd3,
	UVM_MIGRATE = 51,
	NV_ERR_MORE_PROCESSING_REQUIRED = 0x4d,
	FIRST_WARNING = 0x10000,
	LAST_WARNING = 0x1ffff,
};

/* Where a status lies, in some releases of the driver. The size in an RM request tells layouts apart too. */
struct layout {
	uint32_t number;
	uint8_t size_bytes;
	uint8_t status_offset;
	uint16_t first_release; /* 0 for a field that has never moved */
	uint16_t last_release;
};

#define ALWAYS 0, UINT16_MAX
#define SINCE(release) release, UINT16_MAX

static const struct layout rm_layouts[] = {
	{ NV_ESC_RM_CONTROL, 32, 28, ALWAYS },	 { NV_ESC_RM_FREE, 16, 12, ALWAYS },
	{ NV_ESC_RM_ALLOC, 48, 40, ALWAYS },	 { NV_ESC_RM_ALLOC, 40, 32, 515, 524 },
	{ NV_ESC_RM_ALLOC, 40, 36, 525, 534 },	 { NV_ESC_RM_ALLOC, 32, 24, 515, 534 },
	{ NV_ESC_RM_ALLOC, 32, 28, SINCE(535) }, { NV_ESC_RM_VID_HEAP_CONTROL, 184, 20, ALWAYS },
};

static const struct layout uvm_layouts[] = {
	{ 0x30000001, 0, 8, ALWAYS },			      /* UVM_INITIALIZE */
	{ 25, 0, 28, ALWAYS },				      /* UVM_REGISTER_GPU_VASPACE */
	{ 26, 0, 16, ALWAYS },				      /* UVM_UNREGISTER_GPU_VASPACE */
	{ 27, 0, 48, ALWAYS },				      /* UVM_REGISTER_CHANNEL */
	{ 29, 0, 32, ALWAYS },				      /* UVM_ENABLE_PEER_ACCESS */
	{ 30, 0, 32, ALWAYS },				      /* UVM_DISABLE_PEER_ACCESS */
	{ 34, 0, 16, 515, 589 },			      /* UVM_FREE */
	{ 34, 0, 8, SINCE(590) },			      /* the same, without a length */
	{ 37, 0, 36, ALWAYS },				      /* UVM_REGISTER_GPU */
	{ 38, 0, 16, ALWAYS },				      /* UVM_UNREGISTER_GPU */
	{ 42, 0, 32, 515, 549 },			      /* UVM_SET_PREFERRED_LOCATION */
	{ 42, 0, 36, SINCE(550) },			      /* the same, with a NUMA node */
	{ 43, 0, 16, ALWAYS },				      /* UVM_UNSET_PREFERRED_LOCATION */
	{ 44, 0, 16, ALWAYS },				      /* UVM_ENABLE_READ_DUPLICATION */
	{ 45, 0, 16, ALWAYS },				      /* UVM_DISABLE_READ_DUPLICATION */
	{ 46, 0, 32, ALWAYS },				      /* UVM_SET_ACCESSED_BY */
	{ 47, 0, 32, ALWAYS },				      /* UVM_UNSET_ACCESSED_BY */
	{ UVM_MIGRATE, 0, 72, ALWAYS }, { 58, 0, 8, ALWAYS }, /* UVM_TOOLS_EVENT_QUEUE_ENABLE_EVENTS */
	{ 60, 0, 8, ALWAYS },				      /* UVM_TOOLS_ENABLE_COUNTERS */
	{ 72, 0, 16, ALWAYS },				      /* UVM_VALIDATE_VA_RANGE */
	{ 73, 0, 16, ALWAYS },				      /* UVM_CREATE_EXTERNAL_RANGE */
};

struct transfer {
	uint32_t number;
	uint32_t size_bytes;
	const void *argument;
};

static uint32_t field(const void *argument, size_t offset)
{
	uint32_t value;

	memcpy(&value, (const char *)argument + offset, sizeof(value));
	return value;
}

static void read_detail(struct gp_call_key *key, uint32_t size_bytes, const void *argument)
{
	if (size_bytes < GP_NVIDIA_DETAIL_BYTES)
		return;
	if (key->number == NV_ESC_RM_CONTROL) {
		key->request_flags |= GP_REQUEST_CONTROL;
		key->detail = field(argument, 8);
	} else if (key->number == NV_ESC_RM_ALLOC) {
		key->request_flags |= GP_REQUEST_CLASS;
		key->detail = field(argument, 12);
	} else if (key->number == NV_ESC_RM_VID_HEAP_CONTROL) {
		key->request_flags |= GP_REQUEST_FUNCTION;
		key->detail = field(argument, 8);
	}
}

void gp_nvidia_preview(struct gp_call_key *key, uint32_t request, const void *argument)
{
	read_detail(key, _IOC_SIZE(request), argument);
}

static bool is_failure(const struct gp_call_key *key, uint32_t status)
{
	bool asks_for_more = key->family == GP_DEVICE_NVIDIA_UVM && key->number == UVM_MIGRATE &&
			     status == NV_ERR_MORE_PROCESSING_REQUIRED;

	return status && !asks_for_more && (status < FIRST_WARNING || status > LAST_WARNING);
}

static const struct layout *find_layout(const struct gp_call_key *key, uint32_t size_bytes, uint32_t release)
{
	bool is_uvm = key->family == GP_DEVICE_NVIDIA_UVM;
	const struct layout *layouts = is_uvm ? uvm_layouts : rm_layouts;
	size_t count = (is_uvm ? sizeof(uvm_layouts) : sizeof(rm_layouts)) / sizeof(*layouts);

	for (const struct layout *layout = layouts; layout < layouts + count; layout++)
		if (layout->number == key->number && (is_uvm || layout->size_bytes == size_bytes) &&
		    release >= layout->first_release && release <= layout->last_release)
			return layout;
	return NULL;
}

/* Success does not prove the argument good: a sandbox may answer without looking at it. */
void gp_nvidia_decode(struct gp_finished_call *call, uint32_t request, const void *argument, uint32_t release)
{
	struct transfer inner = { call->key.number, _IOC_SIZE(request), argument };
	bool is_rm = call->key.family == GP_DEVICE_NVIDIA_RM;

	if (!is_rm && call->key.family != GP_DEVICE_NVIDIA_UVM)
		return;
	if (is_rm && inner.number == NV_ESC_IOCTL_XFER_CMD && inner.size_bytes == sizeof(inner) &&
	    gp_is_readable(argument, sizeof(inner))) {
		memcpy(&inner, argument, sizeof(inner));
		call->key.number = inner.number;
		call->key.request_flags |= GP_REQUEST_XFER;
	}

	const struct layout *layout = find_layout(&call->key, inner.size_bytes, release);
	size_t status_end = layout ? layout->status_offset + sizeof(uint32_t) : 0;
	size_t detail_end = is_rm && inner.size_bytes >= GP_NVIDIA_DETAIL_BYTES ? GP_NVIDIA_DETAIL_BYTES : 0;
	size_t read_bytes = status_end > detail_end ? status_end : detail_end;

	if (!read_bytes || !gp_is_readable(inner.argument, read_bytes))
		return;
	if (is_rm)
		read_detail(&call->key, inner.size_bytes, inner.argument);
	if (layout) {
		uint32_t status = field(inner.argument, layout->status_offset);

		call->key.record_flags |= GP_IOCTL_STATUS;
		call->result = (int32_t)status;
		call->failed = is_failure(&call->key, status);
	}
}
