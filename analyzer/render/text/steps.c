/* The text report's steps. */
#include <math.h>

#include "model/loop.h"
#include "render/text/parts.h"

static void put_part(struct gp_page *page, const char *name, const char *count, uint64_t wall_ns,
		     uint64_t whole_ns)
{
	if (!wall_ns)
		return;
	CELL(page, "%s", name);
	CELL(page, "%s", count);
	CELL(page, "%s", TIME(wall_ns));
	CELL(page, "%.1f%%", gp_percent((double)wall_ns, (double)whole_ns));
}

static void print_parts(struct gp_page *page, const struct gp_loop *loop)
{
	const struct gp_step_figures *figures = &loop->figures;
	const struct gp_profile_process *process = &page->profile->processes.items[loop->process];
	uint64_t whole_ns = figures->before_ns + figures->warmup_ns + figures->rest_ns + figures->outside_ns;
	struct gp_sentence whose = { "" };

	if (page->profile->loops.count > 1)
		whose = process->rank != GP_NONE ? gp_sentence(" of rank %u", process->rank)
						 : gp_sentence(" of process %u", process->pid);
	gp_page_begin(page, "Part of steady|>Steps|>Wall|>Share");
	put_part(page, "before the first step", "", figures->before_ns, whole_ns);
	put_part(page, "warm-up", COUNT(figures->warmup_count), figures->warmup_ns, whole_ns);
	put_part(page, figures->warmup_count ? "after the warm-up" : "steps",
		 gp_sentence("%s%s", gp_page_mark(page, figures->interpolated), COUNT(figures->rest_count))
			 .text,
		 figures->rest_ns, whole_ns);
	put_part(page, "between and after the steps", "", figures->outside_ns, whole_ns);
	gp_page_end(page,
		    gp_sentence("Steps%s, from %s", whose.text,
				loop->is_from_ranges ? "NVTX ranges" : "the order of the calls")
			    .text,
		    0);
}

static struct gp_sentence counted(double count, const char *one, const char *several)
{
	return gp_sentence("%s %s", COUNT((uint64_t)fmin(count, 1e18)), count == 1 ? one : several);
}

void gp_text_steps(struct gp_page *page)
{
	const struct gp_loop *loop = gp_leading_loop(page->profile);

	if (!loop)
		return;

	const struct gp_step_figures *figures = &loop->figures;
	struct gp_sentence drift = { "" }, work = { "" };

	print_parts(page, loop);
	if (isnan(figures->median_ns))
		return;
	if (isfinite(figures->drift_percent))
		drift = gp_sentence(", drift %+.1f%%", figures->drift_percent);
	if (!isnan(figures->launches))
		work = gp_sentence(" A usual step has %s, %s and %s.",
				   counted(figures->launches, "launch", "launches").text,
				   counted(figures->copies, "copy", "copies").text,
				   counted(figures->waits, "synchronisation", "synchronisations").text);
	gp_page_paragraph(page, "  ", "Median %s, p99 %s, longest %s%s.%s", TIME(figures->median_ns),
			  TIME(figures->p99_ns), TIME(figures->max_ns), drift.text, work.text);
	gp_page_table(page, &gp_slow_steps, gp_sentence("Slow steps (%s)", COUNT(figures->slow_count)).text);
}
