#include <math.h>
#include <sys/wait.h>

#include "base/terminal.h"
#include "model/caveats.h"
#include "render/text/parts.h"

#define BULLET "  * "
#define NOTE_ROWS 8

static void print_title(struct gp_page *page)
{
	const struct gp_summary *summary = page->summary;
	const struct gp_profile_process *process = gp_main_process(page->profile);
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
			page->profile->is_whole_run ? "" : " selected", gp_summary_sampler(summary));
	if (gp_measured(page->profile, GP_HAS_SAMPLES | GP_HAS_COUNTS))
		fprintf(out, ", %s sample%s", COUNT(summary->samples), summary->samples == 1 ? "" : "s");
	if (!isnan(rate_hz))
		fprintf(out, " at %.0f Hz", rate_hz);
	else if (summary->event && *summary->event->key.name)
		fprintf(out, ", event %s", summary->event->key.name);
	if (gp_measured(summary->profile, GP_HAS_CALLS))
		fprintf(out, ", %s%s CUDA call%s", gp_page_mark(page, summary->calls_interpolated),
			COUNT(summary->call_count), summary->call_count == 1 ? "" : "s");
	if (process && process->flags & GP_PROCESS_STATUS && WIFSIGNALED((int)process->wait_status))
		fprintf(out, ", killed by signal %d", WTERMSIG((int)process->wait_status));
	fprintf(out, "%s\n", summary->complete ? "" : ", INCOMPLETE");
}

/* The heading, if there is one, comes with the first sentence. */
static void print_sentences(struct gp_page *page, const char *heading, const struct gp_finding_kind *kinds)
{
	for (const struct gp_finding_kind *kind = kinds; kind->id; kind++) {
		struct gp_sentence message = kind->find(page->summary);

		if (!*message.text)
			continue;
		if (heading)
			gp_page_heading(page, heading);
		heading = NULL;
		gp_page_paragraph(page, BULLET, "%s", message.text);
	}
}

static void print_warnings(struct gp_page *page)
{
	print_sentences(page, "Warnings", gp_warning_kinds);
}

static void print_findings(struct gp_page *page)
{
	print_sentences(page, "Findings", gp_finding_kinds);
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
	print_sentences(page, NULL, gp_limit_kinds);
	if (!gp_measured(page->profile, GP_HAS_TIMES))
		return;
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
		print_title,	    print_warnings,	    gp_text_phases, print_in_progress,
		print_findings,	    gp_text_steps,	    gp_text_stall,  gp_text_idle,
		gp_text_ranks,	    gp_text_processes,	    print_tables,   gp_text_waits,
		gp_text_activities, gp_text_driver_threads, gp_text_memory, gp_text_threads,
		gp_text_counters,   gp_text_last_stacks,    print_limits,
	};
	struct gp_page page = { .summary = summary, .profile = summary->profile, .out = out, .top = top };

	for (size_t i = 0; !page.error && i < GP_COUNT(sections); i++)
		sections[i](&page);
	return page.error;
}
