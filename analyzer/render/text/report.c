#include <math.h>
#include <sys/wait.h>

#include "base/terminal.h"
#include "model/findings.h"
#include "render/text/parts.h"

#define BULLET "  * "
#define NOTE_ROWS 8

static const struct gp_profile_process *main_process(const struct gp_profile *profile)
{
	const struct gp_profile_process *most = NULL;

	gp_each(process, &profile->processes)
		if (process->selected && gp_process_is_ours(process) &&
		    (!most || gp_process_weight(process) > gp_process_weight(most)))
			most = process;
	return most;
}

static void print_title(struct gp_page *page)
{
	const struct gp_summary *summary = page->summary;
	const struct gp_profile_process *process =
		gp_measured(page->profile, GP_HAS_PROCESSES) ? main_process(page->profile) : NULL;
	double rate_hz = gp_summary_rate_hz(summary);
	FILE *out = page->out;

	fprintf(out, "%s%s%s", gp_style(out, GP_STYLE_BOLD),
		process			    ? process->command
		: page->profile->runs.count ? page->profile->runs.items[0].path
					    : "",
		gp_style(out, GP_STYLE_PLAIN));
	if (!gp_measured(page->profile, GP_HAS_COLLECTOR))
		fprintf(out, ": %s text", page->profile->form);
	else
		fprintf(out, ": %s%s, sampler %s", TIME(summary->wall_ns),
			page->profile->is_whole_run ? "" : " selected", gp_level_name(summary->level));
	if (gp_measured(page->profile, GP_HAS_SAMPLES | GP_HAS_COUNTS))
		fprintf(out, ", %s sample%s", COUNT(summary->samples), summary->samples == 1 ? "" : "s");
	if (!isnan(rate_hz))
		fprintf(out, " at %.0f Hz", rate_hz);
	else if (summary->event && *summary->event->key.name)
		fprintf(out, ", event %s", summary->event->key.name);
	if (gp_measured(summary->profile, GP_HAS_CALLS))
		fprintf(out, ", %s CUDA call%s", COUNT(summary->call_count),
			summary->call_count == 1 ? "" : "s");
	if (process && process->flags & GP_PROCESS_STATUS && WIFSIGNALED((int)process->wait_status))
		fprintf(out, ", killed by signal %d", WTERMSIG((int)process->wait_status));
	fprintf(out, "%s\n", summary->complete ? "" : ", INCOMPLETE");
}

static void print_findings(struct gp_page *page)
{
	size_t count = 0;

	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++) {
		struct gp_sentence message = kind->find(page->summary);

		if (!*message.text)
			continue;
		if (!count++)
			gp_page_heading(page, "Findings");
		gp_page_paragraph(page, BULLET, "%s", message.text);
	}
}

static void print_blind_spot(struct gp_page *page)
{
	enum gp_level level = page->summary->level;
	const char *reason = "";

	if (!gp_measured(page->profile, GP_HAS_SAMPLES))
		gp_page_paragraph(page, BULLET, "No samples were taken, so functions were not measured.");
	if (!gp_measured(page->profile, GP_HAS_SAMPLES) || !gp_level_blind_spot(level))
		return;
	gp_each(run, &page->profile->runs)
		reason = run->rec.level == level && !*reason ? run->level_reason : reason;
	gp_page_paragraph(page, BULLET, "%s 'gpuprof doctor' tells how to see more%s%s%s.",
			  gp_level_blind_spot(level), *reason ? " (" : "", reason, *reason ? ")" : "");
}

static void print_abandoned(struct gp_page *page)
{
	uint64_t call_count = 0, ioctl_count = 0, most = 0;
	const char *name = NULL;

	gp_each(call, &page->summary->calls) {
		uint64_t count = gp_totals_abandoned(&call->totals);

		call_count += count;
		name = count > most ? call->key.name : name;
		most = gp_max(most, count);
	}
	gp_each(ioctl, &page->summary->ioctls)
		ioctl_count += gp_totals_abandoned(&ioctl->totals);
	if (call_count || ioctl_count)
		gp_page_paragraph(
			page, BULLET,
			"Left by an exception, a jump or a cancellation, and so counted but not timed: "
			"%s of the calls%s%s%s and %s of the ioctls.",
			COUNT(call_count), name ? " (most often " : "", gp_text_clip(name ?: "", 60).text,
			name ? ")" : "", COUNT(ioctl_count));
}

static void print_losses(struct gp_page *page)
{
	const struct gp_summary *summary = page->summary;
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);
	uint64_t cut_count = summary->user_stacks - summary->whole_stacks;
	uint64_t unhooked_count = 0;

	if (summary->lost_samples || summary->lost_calls || summary->lost_details)
		gp_page_paragraph(
			page, BULLET,
			"Lost: %s samples and %s calls, and the details of %s calls that were still counted.",
			COUNT(summary->lost_samples), COUNT(summary->lost_calls),
			COUNT(summary->lost_details));
	else
		gp_page_paragraph(page, BULLET, "No sample or call was dropped.");
	print_abandoned(page);
	if (gp_measured(summary->profile, GP_HAS_UNWINDING) && cut_count)
		gp_page_paragraph(page, BULLET, "%s of %s stacks (%.1f%%) do not reach their thread's entry.",
				  COUNT(cut_count), COUNT(summary->user_stacks),
				  gp_percent((double)cut_count, (double)summary->user_stacks));
	if (cpu.has_unsampled && cpu.unsampled_ns > cpu.total_ns / 20)
		gp_page_paragraph(
			page, BULLET,
			"%s of the %s of CPU time is in no sample: %sshort threads, or the time before sampling began.%s",
			TIME(cpu.unsampled_ns), TIME(cpu.total_ns),
			summary->level == GP_LEVEL_USER ? "the kernel, " : "",
			summary->level == GP_LEVEL_USER || summary->level == GP_LEVEL_KERNEL
				? " GPUPROF_SAMPLER=timer samples short threads."
				: "");
	gp_each(process, &page->profile->processes)
		unhooked_count += process->selected && gp_process_is_ours(process) &&
				  !(process->flags & GP_PROCESS_HOOKED);
	if (unhooked_count && gp_measured(summary->profile, GP_HAS_CALLS))
		gp_page_paragraph(
			page, BULLET,
			"%s process%s ran without the library, so any CUDA calls there were not counted.",
			COUNT(unhooked_count), unhooked_count == 1 ? "" : "es");
	else if (unhooked_count)
		gp_page_paragraph(page, BULLET, "CUDA calls were not looked for.");
}

static void print_cost(struct gp_page *page)
{
	const struct gp_cost *cost = &page->summary->cost;

	gp_page_paragraph(
		page, BULLET,
		"gpuprof's own cost: waits of %s at the start and %s at the end (in no phase)%s%s%s; the collector took %s of CPU and %s; the files hold %s.%s",
		TIME(cost->start_wait_ns), TIME(cost->end_wait_ns), cost->hooks_ns ? ", about " : "",
		cost->hooks_ns ? TIME(cost->hooks_ns) : "", cost->hooks_ns ? " in hooks" : "",
		cost->collector_cpu_ns ? TIME(cost->collector_cpu_ns) : "an unmeasured amount",
		cost->collector_peak_bytes ? BYTES(cost->collector_peak_bytes)
					   : "an unmeasured amount of memory",
		BYTES(cost->file_bytes),
		page->summary->samples ? " The kernel's time to take each sample is not measured." : "");
}

static void print_limits(struct gp_page *page)
{
	size_t note_count = gp_min(page->profile->notes.count, page->top ? page->top : NOTE_ROWS);

	gp_page_heading(page, "Limits");
	for (size_t i = 0; i < note_count; i++)
		gp_page_paragraph(page, BULLET, "%s", page->profile->notes.items[i].key.message);
	if (note_count < page->profile->notes.count)
		gp_page_paragraph(page, BULLET, "... %s more notes",
				  COUNT(page->profile->notes.count - note_count));
	if (!gp_measured(page->profile, GP_HAS_TIMES)) {
		gp_page_paragraph(page, BULLET,
				  "A text has no times or calls, so its phases come from its stacks.");
		if (page->summary->unlisted_percent >= 0.005)
			gp_page_paragraph(
				page, BULLET,
				"%.2f%% of the samples are unlisted in the text; percentages are of the original whole.",
				page->summary->unlisted_percent);
		return;
	}
	print_blind_spot(page);
	print_losses(page);
	gp_page_paragraph(page, BULLET,
			  "%s'" GP_NOT_MEASURED
			  "' was not measured. --all shows every row, and --callers NAME who called one.",
			  page->has_estimates ? "'~' is interpolated or scaled, and " : "");
	print_cost(page);
}

static void print_in_progress(struct gp_page *page)
{
	gp_page_table(page, &gp_in_progress, NULL);
}

/* Those that have no place of their own. */
static void print_tables(struct gp_page *page)
{
	gp_each_column(column, &gp_report_schema)
		if (column->type == GP_TYPE_ROWS && column->inner->text.heading &&
		    column->inner != &gp_in_progress)
			gp_page_table(page, column->inner, NULL);
}

int gp_report_text(const struct gp_summary *summary, size_t top, FILE *out)
{
	static void (*const sections[])(struct gp_page *) = {
		print_title,	gp_text_phases,	 print_in_progress,  print_findings,
		gp_text_steps,	gp_text_stall,	 gp_text_ranks,	     gp_text_processes,
		print_tables,	gp_text_waits,	 gp_text_activities, gp_text_driver_threads,
		gp_text_memory, gp_text_threads, gp_text_counters,   gp_text_last_stacks,
		print_limits,
	};
	struct gp_page page = { .summary = summary, .profile = summary->profile, .out = out, .top = top };

	for (size_t i = 0; !page.error && i < GP_COUNT(sections); i++)
		sections[i](&page);
	return page.error;
}
