/* Plays a host that greets the collector with anything, and writes anything anywhere in the shared memory.
 * The input is a list of steps: a letter, a 3-byte place, a 2-byte length, and that many bytes. */
#include <fcntl.h>
#include <stdio.h>

#include "daemon/daemon.h"

#define STEP_BYTES 6
/* No process has this id, so nothing but the input reaches the collector. */
#define HOST_PID ((pid_t)GP_MOST_PIDS - 1)

struct fake_host {
	struct gp_daemon daemon;
	struct gp_daemon_process *process;
	struct gp_slot *slot;
	struct gp_ring_end ring;
};

static char folder_path[] = "/tmp/gpuprof-fuzz-XXXXXX";

static void remove_folder(void)
{
	rmdir(folder_path);
}

static int scratch_folder(void)
{
	static int folder = -1;

	if (folder < 0 && mkdtemp(folder_path) && !atexit(remove_folder))
		folder = open(folder_path, O_RDONLY | O_DIRECTORY);
	return folder;
}

static void unmap_slot(struct fake_host *host)
{
	if (host->slot)
		munmap(host->slot, GP_SLOT_HEAD_BYTES + host->ring.size_bytes);
}

static void greet(struct fake_host *host, const uint8_t *bytes, size_t size_bytes)
{
	struct gp_channel *channel = &host->process->channel;
	struct gp_hello hello = { .own_pid = HOST_PID };
	int ends[2];

	if (size_bytes)
		memcpy(&hello, bytes, size_bytes < sizeof(hello) ? size_bytes : sizeof(hello));
	hello.layout = GP_SESSION_LAYOUT;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) || send(ends[0], &hello, sizeof(hello), 0) < 0 ||
	    gp_hello_receive(ends[1], &hello, NULL) != 1 ||
	    gp_host_attach(&host->daemon, host->process, &hello))
		abort();
	close(ends[0]);
	close(ends[1]);
	unmap_slot(host);
	host->slot = gp_slot_map(channel->control, 0, channel->ring_bytes);
	if (!host->slot)
		abort();
	host->ring = gp_slot_ring(host->slot, channel->ring_bytes);
	channel->control->slots_used = 1;
	channel->control->owners[0] = HOST_PID;
}

static void begin(struct fake_host *host)
{
	struct gp_collector *collector = &host->daemon.collector;
	struct gp_writer_options files = { .directory_fd = scratch_folder(),
					   .single_file = true,
					   .start_ns = 1 };

	collector->options = (struct gp_options){ .frequency_hz = 99,
						  .highest_level = GP_LEVEL_TIMER,
						  .gpu_sources = GP_GPU_TRACE };
	if (gp_collector_open(collector, gp_mode_record.sources, sizeof(*host->process)) ||
	    gp_writer_open(&collector->writer, &files) || gp_collector_open_unwinder(collector))
		abort();
	collector->cpu_count = 4;
	host->daemon.owes_closing_line = true;
	collector->run = gp_writer_run(collector->writer);
	host->process = gp_daemon_process_of(gp_process_get(collector, HOST_PID, 1, 1));
	/* Stands for a pidfd that never fires. */
	host->process->pidfd = dup(collector->epoll_fd);
	host->process->has_pidfd = true;
	gp_thread_get(collector, &host->process->process, HOST_PID, 1);
	GP_TELL_SOURCES(start, collector, &host->process->process);
	greet(host, NULL, 0);
}

static void end(struct fake_host *host)
{
	struct gp_collector *collector = &host->daemon.collector;

	while (collector->processes.count)
		gp_process_retire(&host->daemon, gp_daemon_process_of(collector->processes.items[0]));
	GP_TELL_SOURCES(stop, collector);
	gp_unwinder_close(collector->unwinder);
	if (gp_writer_close(collector->writer, gp_now_ns()) || gp_earlier_remove(scratch_folder()))
		abort();
	unmap_slot(host);
	gp_collector_close(collector);
}

static void take_turn(struct fake_host *host)
{
	struct gp_daemon *daemon = &host->daemon;

	gp_host_read_marks(daemon, host->process);
	GP_TELL_SOURCES(poll, &daemon->collector, gp_now_ns());
	gp_host_read_rings(daemon, host->process);
	gp_host_begin_exit(daemon, host->process);
	gp_process_retire_threads(&daemon->collector, &host->process->process, UINT64_MAX);
	gp_daemon_flush(daemon);
	gp_host_answer(daemon, host->process);
}

static void overwrite(void *object, size_t object_bytes, size_t place, const uint8_t *bytes,
		      size_t size_bytes)
{
	place %= object_bytes;
	memcpy((char *)object + place, bytes,
	       size_bytes < object_bytes - place ? size_bytes : object_bytes - place);
}

static void send_message(struct fake_host *host, size_t place, const uint8_t *bytes, size_t size_bytes)
{
	struct gp_message *message = gp_ring_reserve(&host->ring, sizeof(*message) + size_bytes, true);

	if (!message)
		return;
	message->type = (uint16_t)place;
	message->cpu = (uint16_t)(place >> 16);
	memcpy(message + 1, bytes, size_bytes);
	gp_ring_commit(&host->ring, message);
}

static void take_step(struct fake_host *host, int letter, size_t place, const uint8_t *bytes,
		      size_t size_bytes)
{
	struct gp_control *control = host->process->channel.control;

	if (letter == 'c')
		overwrite(control, offsetof(struct gp_control, owners[8]), place, bytes, size_bytes);
	else if (letter == 'p')
		overwrite(&control->shared, sizeof(control->shared), place, bytes, size_bytes);
	else if (letter == 's')
		overwrite(host->slot, sizeof(*host->slot), place, bytes, size_bytes);
	else if (letter == 'r')
		overwrite(host->ring.data, 4096, place, bytes, size_bytes);
	else if (letter == 'm')
		send_message(host, place, bytes, size_bytes);
	else if (letter == 'h')
		greet(host, bytes, size_bytes);
	else if (letter == 't')
		take_turn(host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct fake_host host = { 0 };

	begin(&host);
	while (size_bytes >= STEP_BYTES) {
		size_t length = data[4] | data[5] << 8;

		length = length < size_bytes - STEP_BYTES ? length : size_bytes - STEP_BYTES;
		take_step(&host, data[0], data[1] | data[2] << 8 | data[3] << 16, data + STEP_BYTES, length);
		data += STEP_BYTES + length;
		size_bytes -= STEP_BYTES + length;
	}
	end(&host);
	return 0;
}
