/* Finds where a thread is blocked. Its stack stands still, so it can be read from outside. */
#include "sources/waits/waits.h"

#define STAT_FLAGS 9
#define PF_EXITING 4U
/* A system call's arguments, then the stack pointer and the address. Outside one there are only the last two.
 */
#define MOST_WORDS 8

static bool is_asleep(const struct gp_thread *thread)
{
	char text[1024];
	uint64_t flags = 0;

	gp_kernel_read(text, sizeof(text), "/proc/%u/task/%u/stat", thread->process->rec.pid,
		       thread->rec.tid);
	gp_kernel_stat_field(text, STAT_FLAGS, &flags);

	const char *state = strrchr(text, ')');

	return state && (!strncmp(state, ") S", 3) || !strncmp(state, ") D", 3)) && !(flags & PF_EXITING);
}

static struct gp_wait_place place_unread(struct gp_collector *collector, const struct gp_thread *thread)
{
	if (gp_kernel_proc_is_ours() && !is_asleep(thread))
		return (struct gp_wait_place){ 0 };
	gp_collector_note(
		collector, "wait-stacks-unread",
		"some blocked time has no stack, and its reason is 'other': /proc/PID/syscall cannot be "
		"read, as under gVisor or without the right to trace the process");
	return (struct gp_wait_place){ .reason = GP_WAIT_OTHER, .is_known = true };
}

static struct gp_wait_place place_of(struct gp_collector *collector, struct gp_thread *thread, char *text)
{
	uint64_t words[MOST_WORDS] = { 0 };
	size_t count = 0;
	long number = strtol(text, &text, 10);

	while (count < MOST_WORDS && *text == ' ')
		words[count++] = strtoull(text, &text, 16);
	/* The file says "running", or the thread has no memory left. */
	if (count < 2 || !words[count - 1])
		return (struct gp_wait_place){ 0 };

	/* Outside a system call, it waits for a page, or has been stopped. */
	enum gp_wait_reason reason = number >= 0	 ? gp_system_call_reason(number, words)
				     : is_asleep(thread) ? GP_WAIT_IO
							 : GP_WAIT_OTHER;
	struct gp_registers registers = {
		.value = { [GP_REGISTER_SP] = words[count - 2], [GP_REGISTER_IP] = words[count - 1] }
	};
	struct gp_capture capture = { .tid = (pid_t)thread->rec.tid,
				      .registers = &registers,
				      .is_blocked = true };

	return (struct gp_wait_place){ gp_unwind(collector->unwinder, thread->process->space, &capture).stack,
				       reason, true };
}

struct gp_wait_place gp_look_at_thread(struct gp_collector *collector, struct gp_thread *thread)
{
	char text[256];
	bool waits_for_gpu = false;
	bool is_read = gp_kernel_read(text, sizeof(text), "/proc/%u/task/%u/syscall",
				      thread->process->rec.pid, thread->rec.tid);

	GP_TELL_SOURCES(find_gpu_wait, collector, thread, &waits_for_gpu);

	struct gp_wait_place place =
		is_read ? place_of(collector, thread, text) : place_unread(collector, thread);

	if (waits_for_gpu)
		place.reason = GP_WAIT_GPU;
	return place;
}
