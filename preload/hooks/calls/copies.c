#include "calls/copies.h"

#include <string.h>

#include "calls/patterns.h"
#include "calls/places.h"

enum layout {
	PLAIN,
	SET_3D, /* places are in the extent, which follows a structure of four words and a value */
	SET,
	DRIVER_STRUCTURE,  /* an end is a CUmemorytype, which a host and a device address follow */
	RUNTIME_STRUCTURE, /* an end is an array, which a position and an address follow */
	BATCH,		   /* targets, sources, sizes, count */
	BATCH_3D,	   /* count, operations */
};

/* Places count from 1, among the arguments or among the words of the structure that the first points to. */
#define DEVICE 0
#define HOST(place) (-(place))

/* Each is also the form of its name with Async. */
static const struct form {
	char patterns[56];
	uint8_t layout;
	int8_t to, from;
	uint8_t factors[3]; /* of the size */
	uint8_t kind;	    /* of a cudaMemcpyKind */
	uint8_t shift;	    /* from elements to bytes */
} forms[] = {
	{ "cudaMemcpy", PLAIN, 1, 2, { 3 }, 4, 0 },
	{ "cuMemcpy", PLAIN, 1, 2, { 3 }, 0, 0 },
	{ "cuMemcpyHtoD", PLAIN, DEVICE, HOST(2), { 3 }, 0, 0 },
	{ "cuMemcpyDtoH", PLAIN, HOST(1), DEVICE, { 3 }, 0, 0 },
	{ "cuMemcpyDtoD", PLAIN, DEVICE, DEVICE, { 3 }, 0, 0 },
	{ "cuMemcpyHtoA", PLAIN, DEVICE, HOST(3), { 4 }, 0, 0 },
	{ "cuMemcpyAtoH", PLAIN, HOST(1), DEVICE, { 4 }, 0, 0 },
	{ "cuMemcpyDtoA cuMemcpyAtoD", PLAIN, DEVICE, DEVICE, { 4 }, 0, 0 },
	{ "cuMemcpyAtoA cu*MemcpyPeer", PLAIN, DEVICE, DEVICE, { 5 }, 0, 0 },
	{ "cudaMemcpyToSymbol", PLAIN, DEVICE, 2, { 3 }, 5, 0 },
	{ "cudaMemcpyFromSymbol", PLAIN, 1, DEVICE, { 3 }, 5, 0 },
	{ "cudaMemcpyToArray", PLAIN, DEVICE, 4, { 5 }, 6, 0 },
	{ "cudaMemcpyFromArray", PLAIN, 1, DEVICE, { 5 }, 6, 0 },
	{ "cudaMemcpyArrayToArray", PLAIN, DEVICE, DEVICE, { 7 }, 0, 0 },
	{ "cudaMemcpy2D", PLAIN, 1, 3, { 5, 6 }, 7, 0 },
	{ "cudaMemcpy2DToArray", PLAIN, DEVICE, 4, { 6, 7 }, 8, 0 },
	{ "cudaMemcpy2DFromArray", PLAIN, 1, DEVICE, { 6, 7 }, 8, 0 },
	{ "cudaMemcpy2DArrayToArray", PLAIN, DEVICE, DEVICE, { 7, 8 }, 0, 0 },
	{ "cuMemcpy2D cuMemcpy2DUnaligned", DRIVER_STRUCTURE, 10, 3, { 15, 16 }, 0, 0 },
	{ "cuMemcpy3D cuMemcpy3DPeer", DRIVER_STRUCTURE, 16, 5, { 23, 24, 25 }, 0, 0 },
	{ "cudaMemcpy3D", RUNTIME_STRUCTURE, 9, 1, { 17, 18, 19 }, 20, 0 },
	{ "cudaMemcpy3DPeer", RUNTIME_STRUCTURE, 10, 1, { 19, 20, 21 }, 0, 0 },
	{ "cu*MemcpyBatch", BATCH, 0, 0, { 0 }, 0, 0 },
	{ "cu*Memcpy3DBatch", BATCH_3D, 0, 0, { 0 }, 0, 0 },
	{ "cudaMemset cuMemsetD8", SET, 0, 0, { 3 }, 0, 0 },
	{ "cuMemsetD16", SET, 0, 0, { 3 }, 0, 1 },
	{ "cuMemsetD32", SET, 0, 0, { 3 }, 0, 2 },
	{ "cudaMemset2D cuMemsetD2D8", SET, 0, 0, { 4, 5 }, 0, 0 },
	{ "cuMemsetD2D16", SET, 0, 0, { 4, 5 }, 0, 1 },
	{ "cuMemsetD2D32", SET, 0, 0, { 4, 5 }, 0, 2 },
	{ "cudaMemset3D", SET_3D, 0, 0, { 1, 2, 3 }, 0, 0 },
};

/* From cuda.h and driver_types.h. In a cudaMemcpyKind below 4, each bit says that an end is on the device. */
enum {
	KIND_TO_DEVICE = 1,
	KIND_FROM_DEVICE = 2,
	KIND_DEFAULT = 4,
	MEMORY_TYPE_HOST = 1,
	MEMORY_TYPE_UNIFIED = 4,
	OPERAND_POINTER = 1,
	ADDRESS_AFTER_ARRAY = 4,
};

/* CUDA_MEMCPY3D_BATCH_OP, and cudaMemcpy3DBatchOp. */
struct operation {
	struct operand {
		uint32_t type;
		uint64_t address, rest[3];
	} from, to;
	uint64_t width, height, depth, rest;
};

int gp_copy_form_of(const char *name)
{
	char plain[sizeof(forms[0].patterns)] = "";
	size_t length = strlen(name);

	if (length > 5 && !strcmp(name + length - 5, "Async"))
		length -= 5;
	memcpy(plain, name, length < sizeof(plain) ? length : 0);
	for (size_t i = 0; i < sizeof(forms) / sizeof(forms[0]); i++)
		if (gp_patterns_match(forms[i].patterns, plain))
			return (int)i;
	return -1;
}

bool gp_copy_may_lack_size(unsigned form)
{
	return forms[form].layout == RUNTIME_STRUCTURE;
}

static struct gp_copy copy_between(enum gp_place to, enum gp_place from, uint64_t bytes)
{
	enum gp_place host =
		from == GP_PLACE_DEVICE || to == GP_PLACE_PAGEABLE || to == GP_PLACE_HOST ? to : from;
	struct gp_copy copy = { .work.kind = GP_WORK_COPY, .bytes = bytes };

	/* Managed memory is wherever it was last used. */
	if (to != GP_PLACE_MANAGED && to != GP_PLACE_UNKNOWN && from != GP_PLACE_MANAGED &&
	    from != GP_PLACE_UNKNOWN)
		copy.work.direction = GP_DIRECTION_HOST_TO_HOST + (to == GP_PLACE_DEVICE) * KIND_TO_DEVICE +
				      (from == GP_PLACE_DEVICE) * KIND_FROM_DEVICE;
	if (host == GP_PLACE_PINNED || host == GP_PLACE_PAGEABLE)
		copy.work.pinning = host == GP_PLACE_PINNED ? GP_PINNED : GP_PAGEABLE;
	return copy;
}

static uint64_t word(const struct form *form, const struct gp_arguments *arguments, int place)
{
	if (form->layout == DRIVER_STRUCTURE || form->layout == RUNTIME_STRUCTURE)
		return ((const uint64_t *)arguments->registers[0])[place - 1];
	if (form->layout == SET_3D)
		return GP_STRUCTURE_ARGUMENT(arguments, 2, 4)[place - 1];
	return gp_argument(arguments, (unsigned)place - 1);
}

static enum gp_place end_of(const struct form *form, const struct gp_arguments *arguments, int place,
			    unsigned device_bit)
{
	if (place <= DEVICE)
		return place ? gp_place_of(word(form, arguments, -place), true) : GP_PLACE_DEVICE;

	uint64_t value = word(form, arguments, place);
	uint32_t kind = form->kind ? (uint32_t)word(form, arguments, form->kind) : KIND_DEFAULT;

	if (form->layout == DRIVER_STRUCTURE) {
		bool is_on_host = (uint32_t)value == MEMORY_TYPE_HOST;

		if (!is_on_host && (uint32_t)value != MEMORY_TYPE_UNIFIED)
			return GP_PLACE_DEVICE;
		return gp_place_of(word(form, arguments, place + 2 - is_on_host), is_on_host);
	}
	if (form->layout == RUNTIME_STRUCTURE) {
		if (value || !form->kind)
			return GP_PLACE_DEVICE;
		value = word(form, arguments, place + ADDRESS_AFTER_ARRAY);
	}
	return kind < KIND_DEFAULT && kind & device_bit ? GP_PLACE_DEVICE
							: gp_place_of(value, kind < KIND_DEFAULT);
}

static struct gp_copy single(const struct form *form, const struct gp_arguments *arguments)
{
	uint64_t bytes = UINT64_C(1) << form->shift;

	for (size_t i = 0; i < sizeof(form->factors) && form->factors[i]; i++)
		bytes *= word(form, arguments, form->factors[i]);
	if (form->layout == SET || form->layout == SET_3D)
		return (struct gp_copy){ { .kind = GP_WORK_SET }, bytes };

	struct gp_copy copy = copy_between(end_of(form, arguments, form->to, KIND_TO_DEVICE),
					   end_of(form, arguments, form->from, KIND_FROM_DEVICE), bytes);

	if (form->layout == RUNTIME_STRUCTURE &&
	    (word(form, arguments, form->to) || word(form, arguments, form->from)))
		copy.work.size_bits = GP_SIZE_UNKNOWN;
	return copy;
}

static enum gp_place place_of_operand(const struct operand *operand)
{
	return operand->type == OPERAND_POINTER ? gp_place_of(operand->address, false) : GP_PLACE_DEVICE;
}

static struct gp_copy part_of_batch(enum layout layout, const uint64_t *a, size_t index)
{
	if (layout == BATCH)
		return copy_between(gp_place_of(((const uint64_t *)a[0])[index], false),
				    gp_place_of(((const uint64_t *)a[1])[index], false),
				    ((const uint64_t *)a[2])[index]);

	const struct operation *operation = (const struct operation *)a[1] + index;
	struct gp_copy copy =
		copy_between(place_of_operand(&operation->to), place_of_operand(&operation->from),
			     operation->width * operation->height * operation->depth);

	if (operation->to.type != OPERAND_POINTER || operation->from.type != OPERAND_POINTER)
		copy.work.size_bits = GP_SIZE_UNKNOWN;
	return copy;
}

/* A batch is one copy, with a direction and a pinning where its parts agree. */
static struct gp_copy batch(enum layout layout, const uint64_t *a)
{
	struct gp_copy whole = { .work.kind = GP_WORK_COPY };
	uint64_t count = layout == BATCH ? (a[0] && a[1] && a[2] ? a[3] : 0) : (a[1] ? a[0] : 0);

	for (size_t i = 0; i < count; i++) {
		struct gp_copy part = part_of_batch(layout, a, i);

		whole.work.direction =
			!i || whole.work.direction == part.work.direction ? part.work.direction : 0;
		whole.work.pinning = !i || whole.work.pinning == part.work.pinning ? part.work.pinning : 0;
		whole.work.size_bits |= part.work.size_bits;
		whole.bytes += part.bytes;
	}
	return whole;
}

struct gp_copy gp_copy_decode(unsigned form, const struct gp_arguments *arguments)
{
	enum layout layout = forms[form].layout;
	struct gp_copy copy = { .work = { .kind = GP_WORK_COPY, .size_bits = GP_SIZE_UNKNOWN } };

	if (layout >= BATCH)
		copy = batch(layout, arguments->registers);
	else if (layout <= SET || arguments->registers[0])
		copy = single(&forms[form], arguments);
	if (copy.work.size_bits == GP_SIZE_UNKNOWN)
		copy.bytes = 0;
	else if (copy.bytes)
		copy.work.size_bits = (uint8_t)(64 - __builtin_clzll(copy.bytes));
	return copy;
}
