/* The text report's wall time and waits, and the stacks of threads that had not ended. */
#include "model/waits.h"

#include "base/short_name.h"
#include "render/text/parts.h"

#define NAME_COLUMNS 60
#define LISTED_THREADS 8

/* The phase and thread that were held up. */
static void print_division(struct gp_page *page, const struct gp_wait_row *row)
{
	const struct gp_profile_thread *thread = &page->profile->threads.items[row->key.thread];
	const struct gp_wall_time *time = &thread->times[row->key.phase];

	gp_page_heading(page, "Wall time");
	gp_page_paragraph(page, "  ",
			  "In %s, thread %u (%s) ran for %s, was preempted for %s, and waited %s%s.",
			  gp_phase_name(row->key.phase), thread->tid, NAME(thread->name),
			  TIME(gp_wall_running_ns(time)),
			  gp_profile_find_note(page->profile, "preemption-unseen") ? "an unknown time"
										   : TIME(time->preempted_ns),
			  TIME(time->blocked_ns),
			  time->gpu_ns ? gp_sentence(", %s of it for the GPU", TIME(time->gpu_ns)).text : "");
}

void gp_text_stall(struct gp_page *page)
{
	struct gp_stall stall = gp_find_stall(page->profile, GP_ALL_PHASES);

	if (!stall.row)
		return;
	print_division(page, stall.row);
	gp_page_table(page, &gp_waits, NULL);
}

void gp_text_waits(struct gp_page *page)
{
	if (!gp_find_stall(page->profile, GP_ALL_PHASES).row)
		gp_page_table(page, &gp_waits, "Waits");
	if (page->top && gp_measured(page->profile, GP_HAS_WAITS))
		gp_page_table(page, &gp_threads, "Wall time by thread");
}

static bool stand_alike(const struct gp_profile_thread *a, const struct gp_profile_thread *b)
{
	return b->is_unfinished && a->process == b->process && a->last_seen.stack == b->last_seen.stack &&
	       gp_sighting_state(&a->last_seen) == gp_sighting_state(&b->last_seen) &&
	       !a->last_seen.time_ns == !b->last_seen.time_ns;
}

static void print_frames(struct gp_page *page, uint32_t stack)
{
	const struct gp_profile *profile = page->profile;

	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller) {
		const char *name = gp_frame_function(profile, stack)->key.name;
		const struct gp_code_line *line = gp_frame_line(profile, stack);

		fprintf(page->out, "      %s%s%s\n",
			page->top == GP_ALL_ROWS ? name : gp_short_name(name, NAME_COLUMNS).text,
			line ? ", " : "", line ? line->place : "");
	}
}

/* Threads that stand in one place, as a pool's do, share one stack. */
static void print_group(struct gp_page *page, size_t first, bool *is_printed)
{
	const struct gp_profile *profile = page->profile;
	const struct gp_profile_thread *thread = &profile->threads.items[first];
	const struct gp_sighting *last = &thread->last_seen;
	struct gp_sentence others = { "" };
	uint64_t count = 0, since_ns = last->time_ns;

	for (size_t i = first + 1; i < profile->threads.count; i++) {
		if (is_printed[i] || !stand_alike(thread, &profile->threads.items[i]))
			continue;
		is_printed[i] = true;
		since_ns = gp_max(since_ns, profile->threads.items[i].last_seen.time_ns);
		if (++count < LISTED_THREADS)
			others = gp_sentence("%s, %u", others.text, profile->threads.items[i].tid);
	}
	if (count >= LISTED_THREADS)
		others = gp_sentence("%s and %s more", others.text, COUNT(count + 1 - LISTED_THREADS));

	uint64_t wall_ns = thread->end_ns - gp_min(since_ns, thread->end_ns);

	gp_page_paragraph(
		page, "  ", "Thread%s %u (%s)%s of process %u: %s", count ? "s" : "", thread->tid,
		NAME(thread->name), others.text, profile->processes.items[thread->process].pid,
		!last->time_ns ? "no stack was seen"
		: last->is_blocked
			? gp_sentence("waiting (%s) for %s", gp_sighting_state(last), TIME(wall_ns)).text
		: last->reason == GP_NONE ? gp_sentence("running, %s before the end", TIME(wall_ns)).text
					  : gp_sentence("in a short wait (%s), %s before the end",
							gp_sighting_state(last), TIME(wall_ns))
						    .text);
	print_frames(page, last->time_ns ? last->stack : GP_NONE);
}

void gp_text_last_stacks(struct gp_page *page)
{
	const struct gp_profile *profile = page->profile;
	bool *is_printed = gp_page_need(page, calloc(profile->threads.count + 1, sizeof(*is_printed)));
	size_t group_count = 0;

	for (size_t i = 0; is_printed && i < profile->threads.count; i++) {
		if (!profile->threads.items[i].is_unfinished || is_printed[i])
			continue;
		if (!group_count++)
			gp_page_heading(page, "Threads that had not ended (innermost frame first)");
		print_group(page, i, is_printed);
	}
	free(is_printed);
}
