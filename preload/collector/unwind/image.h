/* The bytes of an ELF file, mapped for reading. A file that is cut short afterwards reads as zeros, for
 * which this handles SIGBUS. */
#ifndef GP_IMAGE_H
#define GP_IMAGE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct gp_image {
	const uint8_t *bytes;
	size_t size_bytes;
};

/* False for anything but a regular file that can be read. */
bool gp_image_open(struct gp_image *image, const char *path);

/* Rebuilds what unwinding needs of a file from the process that has its first byte at base. */
bool gp_image_from_process(struct gp_image *image, pid_t tid, uint64_t base);

void gp_image_close(struct gp_image *image);

/* NULL unless the whole range lies in the image. */
static inline const uint8_t *gp_image_at(const struct gp_image *image, uint64_t offset, uint64_t size_bytes)
{
	if (!image->bytes || offset > image->size_bytes || size_bytes > image->size_bytes - offset)
		return NULL;
	return image->bytes + offset;
}

/* Reads all of a range of a live process's memory, or fails. */
bool gp_process_memory_read(pid_t tid, uint64_t address, void *to, size_t size_bytes);

#endif
