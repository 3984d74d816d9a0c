/* The text report's phases, processes and ranks. */
#include <sys/wait.h>

#include "base/terminal.h"
#include "model/standing.h"
#include "model/waits.h"
#include "render/text/parts.h"

#define BAR_COLUMNS 72
#define PROCESS_ROWS 6

/* The marks differ, so that the bar reads without colour. */
static const struct {
	char mark;
	const char *colour;
} looks[GP_PHASE_COUNT] = {
	{ '.', "\033[36m" }, { '#', "\033[33m" }, { '=', "\033[32m" },
	{ '+', "\033[35m" }, { 'x', "\033[31m" }, { '?', GP_STYLE_DIM },
};

static void print_bar(struct gp_page *page)
{
	double percent = 0;
	int column = 0;

	fputs("\n  [", page->out);
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		percent += gp_measured(page->profile, GP_HAS_TIMES)
				   ? gp_summary_wall_percent(page->summary, phase)
				   : page->summary->phases[phase].percent;
		fputs(gp_style(page->out, looks[phase].colour), page->out);
		for (; column < BAR_COLUMNS && column + 0.5 < percent * BAR_COLUMNS / 100; column++)
			fputc(looks[phase].mark, page->out);
		fputs(gp_style(page->out, GP_STYLE_PLAIN), page->out);
	}
	fprintf(page->out, "%*s]\n", BAR_COLUMNS - column, "");
}

/* The function with the most samples in a phase. */
static void main_function_cell(struct gp_page *page, enum gp_phase phase)
{
	const struct gp_profile *profile = page->profile;
	double *weights = gp_page_need(page, calloc(profile->functions.count + 1, sizeof(*weights)));
	size_t most = profile->functions.count;

	gp_each(row, &profile->samples) {
		if (!weights || row->key.phase != phase || row->key.stack == GP_NONE ||
		    !profile->events.items[row->key.event].selected)
			continue;
		uint32_t function = profile->frames.items[row->key.stack].key.function;

		weights[function] += row->weight;
		most = weights[function] > weights[most] ? function : most;
	}
	if (most < profile->functions.count)
		CELL(page, "%s %.0f%%", gp_text_clip(profile->functions.items[most].key.name, 40).text,
		     gp_percent(weights[most], page->summary->phases[phase].weight));
	else
		CELL(page, "%s", "");
	free(weights);
}

/* What most of a phase's samples were doing. */
static void main_activity_cell(struct gp_page *page, enum gp_phase phase)
{
	const struct gp_phase_summary *figures = &page->summary->phases[phase];
	const struct gp_activity_summary *most = NULL;

	gp_each(activity, &page->summary->activities)
		if (activity->phase_percent[phase] > (most ? most->phase_percent[phase] : 0))
			most = activity;
	if (!most || !gp_summary_has_telling_samples(page->summary, phase))
		CELL(page, "%s", "");
	else if (most->name == page->summary->rules.names.items[GP_ACTIVITY_OTHER])
		main_function_cell(page, phase);
	else
		CELL(page, "%s %.0f%%", most->name, gp_percent(most->phase_percent[phase], figures->percent));
}

static void phase_cells(struct gp_page *page, enum gp_phase phase)
{
	const struct gp_phase_summary *figures = &page->summary->phases[phase];

	CELL(page, "%c %s", looks[phase].mark, gp_phase_name(phase));
	if (!gp_measured(page->profile, GP_HAS_TIMES)) {
		CELL(page, "%.2f%%", figures->percent);
	} else {
		CELL(page, "%s", figures->has_wall ? TIME(figures->wall_ns) : GP_NOT_MEASURED);
		if (figures->has_wall)
			CELL(page, "%.1f%%", gp_summary_wall_percent(page->summary, phase));
		else
			CELL(page, GP_NOT_MEASURED);
		CELL(page, "%s%s", gp_page_mark(page, figures->has_cpu && figures->cpu_interpolated),
		     figures->has_cpu ? TIME(figures->cpu_ns) : GP_NOT_MEASURED);
		CELL(page, "%s",
		     gp_measured(page->profile, GP_HAS_SAMPLES) && !figures->is_unsampled
			     ? COUNT(figures->samples)
			     : GP_NOT_MEASURED);
	}

	struct gp_stall stall = gp_find_stall(page->profile, phase);

	if (stall.percent >= 50)
		CELL(page, "waiting %.0f%%", stall.percent);
	else
		main_activity_cell(page, phase);
}

void gp_text_phases(struct gp_page *page)
{
	if (!gp_measured(page->profile, GP_HAS_TIMES) || page->summary->wall_ns)
		print_bar(page);
	gp_page_begin(page, gp_measured(page->profile, GP_HAS_TIMES)
				    ? "  Phase|>Wall|>Of wall|>CPU|>Samples|Mostly"
				    : "  Phase|>Samples|Mostly");
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (gp_summary_shows_phase(page->summary, NULL, phase))
			phase_cells(page, phase);
	gp_page_end(page, NULL, 0);

	size_t process_count = 0;

	gp_each(process, &page->profile->processes)
		process_count += process->selected && gp_process_is_ours(process);
	if (process_count > 1 && gp_measured(page->profile, GP_HAS_TIMES))
		gp_page_paragraph(page, "  ", "Wall follows %s; CPU and samples are sums over all %s.",
				  page->profile->is_in_ranges ? "the process that was longest in the ranges"
				  : page->summary->standing == GP_STANDING_WORKER
					  ? "the processes that submitted work"
				  : page->summary->used_cuda ? "the processes that used CUDA"
							     : "the processes",
				  COUNT(process_count));
}

void gp_text_ranks(struct gp_page *page)
{
	const struct gp_rank_summary *ranks = &page->summary->ranks;

	if (ranks->count < 2 && !ranks->missing.count)
		return;
	gp_page_table(page, &gp_rank_phases, gp_sentence("Ranks (%s)", COUNT(ranks->count)).text);
	gp_page_table(page, &gp_rank_ranges,
		      page->top ? "NVTX ranges by rank" : "NVTX ranges on the fastest and slowest rank");
}

static void ending_cell(struct gp_page *page, const struct gp_profile_process *process)
{
	int status = (int)process->wait_status;

	if (!(process->flags & GP_PROCESS_STATUS))
		CELL(page, "%s", process->ended ? GP_NOT_MEASURED : "running");
	else if (WIFSIGNALED(status))
		CELL(page, "signal %d", WTERMSIG(status));
	else
		CELL(page, "%d", WEXITSTATUS(status));
}

static int most_notable_first(const void *left, const void *right)
{
	const struct gp_profile_process *a = *(const struct gp_profile_process *const *)left;
	const struct gp_profile_process *b = *(const struct gp_profile_process *const *)right;
	int order = GP_ORDER(gp_process_weight(b), gp_process_weight(a));

	return order ? order : GP_ORDER(a, b);
}

void gp_text_processes(struct gp_page *page)
{
	GP_VEC(const struct gp_profile_process *) listed = { 0 };
	size_t shown_count = 0;

	if (!gp_measured(page->profile, GP_HAS_PROCESSES) || (page->summary->ranks.count > 1 && !page->top))
		return;
	gp_each(process, &page->profile->processes)
		if (process->selected && gp_process_is_ours(process) &&
		    gp_page_need(page, gp_vec_push(&listed)))
			listed.items[listed.count - 1] = process;
	gp_vec_sort(&listed, most_notable_first);
	gp_page_begin(page, ">PID|Command|>Startup|>Init|>Steady|>Teardown|>Exit|>Status");
	for (; listed.count > 1 && shown_count < listed.count && gp_page_has_room(page, PROCESS_ROWS);
	     shown_count++) {
		const struct gp_profile_process *process = listed.items[shown_count];

		CELL(page, "%u", process->pid);
		if (process->is_launcher)
			CELL(page, "%s (launcher)", gp_text_clip(process->command, 24).text);
		else if (process->rank == GP_NONE)
			gp_page_name_cell(page, process->command, 24);
		else
			CELL(page, "%s (rank %u)", gp_text_clip(process->command, 24).text, process->rank);
		for (enum gp_phase phase = 0; phase <= GP_PHASE_EXIT; phase++)
			CELL(page, "%s",
			     process->phases[phase].known ? TIME(process->phases[phase].wall_ns)
			     : gp_summary_shows_phase(page->summary, process, phase) ? GP_NOT_MEASURED
										     : "");
		ending_cell(page, process);
	}
	gp_page_end(page, "Processes", listed.count - shown_count);
	gp_vec_free(&listed);
}
