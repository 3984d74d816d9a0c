#include "daemon/channel.h"

#include <fcntl.h>
#include <sys/shm.h>

/* Address space alone: a ring takes memory only as far as a burst has filled it. */
#define RING_BYTES (4U << 20)
#define SMALL_RING_BYTES (256U << 10)

static int open_file(struct gp_shared_object *object, const char *name, size_t size_bytes)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *start = MAP_FAILED;

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, (off_t)size_bytes) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		start = mmap(NULL, object->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (start == MAP_FAILED) {
		int err = -errno;

		close(fd);
		return err;
	}
	object->fd = fd;
	object->start = start;
	return 0;
}

static int open_segment(struct gp_shared_object *object, size_t size_bytes)
{
	int segment = shmget(IPC_PRIVATE, size_bytes, IPC_CREAT | SHM_NORESERVE | 0600);
	char *start = segment < 0 ? MAP_FAILED : shmat(segment, NULL, 0);
	int err = -errno;

	/* Linux lets a removed segment be attached for as long as anyone has it. */
	if (segment >= 0)
		shmctl(segment, IPC_RMID, NULL);
	if (start == MAP_FAILED)
		return err;
	if (size_bytes > object->mapped_bytes)
		munmap(start + object->mapped_bytes, size_bytes - object->mapped_bytes);
	object->segment = segment;
	object->start = start;
	return 0;
}

int gp_shared_object_open(struct gp_shared_object *object, const char *name, size_t size_bytes,
			  size_t mapped_bytes)
{
	*object = (struct gp_shared_object){ .mapped_bytes = mapped_bytes, .fd = -1, .segment = -1 };
	/* RLIMIT_FSIZE bounds a memfd, and no System V segment. */
	return open_file(object, name, size_bytes) ? open_segment(object, size_bytes) : 0;
}

void gp_shared_object_close(struct gp_shared_object *object)
{
	if (!object->start)
		return;
	munmap(object->start, object->mapped_bytes);
	if (object->fd >= 0)
		close(object->fd);
	object->start = NULL;
}

int gp_channel_open(struct gp_channel *channel, bool short_of_space)
{
	*channel = (struct gp_channel){ .slot_count = short_of_space ? GP_MAX_SLOTS / 8 : GP_MAX_SLOTS,
					.ring_bytes = short_of_space ? SMALL_RING_BYTES : RING_BYTES };

	int err = gp_shared_object_open(&channel->memory, "gpuprof",
					gp_slot_offset(channel->slot_count, channel->ring_bytes),
					GP_CONTROL_BYTES);

	channel->control = channel->memory.start;
	return err;
}

void gp_channel_close(struct gp_channel *channel)
{
	gp_each(slot, &channel->slots)
		if (slot->shared)
			munmap(slot->shared, GP_SLOT_HEAD_BYTES + channel->ring_bytes);
	gp_vec_free(&channel->slots);
	gp_shared_object_close(&channel->memory);
	channel->control = NULL;
}

struct gp_control *gp_channel_keep_control(const struct gp_channel *channel)
{
	void *start = mremap(channel->control, 0, GP_CONTROL_BYTES, MREMAP_MAYMOVE);

	return start == MAP_FAILED ? NULL : start;
}

void gp_channel_grow(struct gp_channel *channel)
{
	uint32_t used = atomic_load(&channel->control->slots_used);

	used = used < channel->slot_count ? used : channel->slot_count;
	if (used > channel->slots.count)
		gp_vec_extend(&channel->slots, used - channel->slots.count);
}

pid_t gp_channel_owner(struct gp_channel *channel, uint32_t index)
{
	struct gp_channel_slot *slot = &channel->slots.items[index];
	/* Pairs with the store in the library's take_slot. */
	uint32_t owner = atomic_load(&channel->control->owners[index]);

	if (!owner || owner > GP_MOST_PIDS)
		return 0;
	if (!slot->shared && !(slot->shared = gp_slot_map(channel->control, index, channel->ring_bytes)))
		return 0;
	slot->ring = gp_slot_ring(slot->shared, channel->ring_bytes);
	return (pid_t)owner;
}

void gp_channel_free_slot(struct gp_channel *channel, uint32_t index)
{
	struct gp_channel_slot *slot = &channel->slots.items[index];
	size_t page_bytes = (size_t)getpagesize();
	size_t rest_bytes = GP_SLOT_HEAD_BYTES + channel->ring_bytes - page_bytes;
	/* The first page stays, since the next thread is sure to need it. */
	bool is_returned = !madvise((char *)slot->shared + page_bytes, rest_bytes, MADV_REMOVE);

	memset(slot->shared, 0, is_returned ? page_bytes : sizeof(*slot->shared));
	slot->thread = NULL;
	slot->is_damaged = false;
	atomic_store(&channel->control->owners[index], 0);
}
