#include "render/text/top.h"

#include <math.h>
#include <sys/wait.h>

#include "base/short_name.h"
#include "base/terminal.h"
#include "gp_clock.h"
#include "model/idle.h"
#include "model/loop.h"
#include "model/standing.h"
#include "render/text/parts.h"

#define RANK_COLUMNS 9
#define RANK_PITCH (RANK_COLUMNS + 2U)
#define LEAST_NAME_COLUMNS 18U
#define MOST_NAME_COLUMNS 56U
/* A narrower window has no room for the report's own tables. */
#define REPORT_COLUMNS 80U
/* A call or a lull that lasts this long is worth a line. */
#define LONG_NS GP_SECOND

struct sheet {
	struct gp_page page;
	struct gp_live_rank *ranks;
	size_t count;
	unsigned name_columns;
};

#define each_rank(rank, sheet) \
	for (const struct gp_live_rank *rank = (sheet)->ranks; rank < (sheet)->ranks + (sheet)->count; rank++)

#define NO_FIGURE gp_sentence(GP_NOT_MEASURED)
#define NO_LINE gp_sentence("%s", "")

/* Of a script's programs, the one that runs. */
static const struct gp_profile_process *current_process(const struct gp_live_rank *rank)
{
	const struct gp_profile_process *best = NULL;

	gp_each(process, &rank->profile.processes)
		if (process->selected && gp_process_is_ours(process) &&
		    (!best ||
		     (GP_ORDER(process->used_cuda && !process->ended, best->used_cuda && !best->ended)
			      ?: GP_ORDER(gp_process_weight(process), gp_process_weight(best))) > 0))
			best = process;
	return best;
}

static bool has_ended(const struct gp_live_rank *rank)
{
	return !rank->has_process_left ||
	       (gp_tail_is_over(rank->tail) && rank->tail->last_flags & GP_CHUNK_FINISHING);
}

static struct gp_sentence state_of(const struct gp_live_rank *rank)
{
	const struct gp_profile_process *process = current_process(rank);
	int status = (int)process->wait_status;

	if (has_ended(rank))
		return !(process->flags & GP_PROCESS_STATUS) ? gp_sentence("ended")
		       : WIFSIGNALED(status)		     ? gp_sentence("signal %d", WTERMSIG(status))
							     : gp_sentence("exit %d", WEXITSTATUS(status));
	return gp_sentence("%s", gp_tail_is_over(rank->tail)	  ? "cut short"
				 : gp_tail_silence_ns(rank->tail) ? "silent"
				 : rank->is_paused		  ? "paused"
								  : "running");
}

static struct gp_sentence phase_of(const struct gp_live_rank *rank)
{
	const struct gp_profile_process *process = current_process(rank);
	enum gp_phase phase = GP_PHASE_EXIT;

	if (has_ended(rank) || !(process->flags & GP_PROCESS_HOOKED))
		return NO_FIGURE;
	while (phase && process->phases[phase].start_ns == process->phases[phase].end_ns)
		phase--;
	return gp_sentence("%s", process->used_cuda ? gp_phase_name(phase) : "no CUDA");
}

static const struct gp_loop *current_loop(const struct gp_live_rank *rank)
{
	gp_each(loop, &rank->profile.loops)
		if (&rank->profile.processes.items[(*loop)->process] == current_process(rank) &&
		    (*loop)->count)
			return *loop;
	return gp_leading_loop(&rank->profile);
}

static struct gp_sentence median_step(const struct gp_live_rank *rank)
{
	const struct gp_loop *loop = current_loop(rank);

	return loop && loop->figures.count && !isnan(loop->figures.median_ns)
		       ? gp_sentence("%s", TIME(loop->figures.median_ns))
		       : NO_FIGURE;
}

static struct gp_sentence longest_step(const struct gp_live_rank *rank)
{
	const struct gp_loop *loop = current_loop(rank);

	return loop && loop->figures.count ? gp_sentence("%s", TIME(loop->figures.max_ns)) : NO_FIGURE;
}

/* For steps that are longer than the window, or have stopped. */
static struct gp_sentence last_step(const struct gp_live_rank *rank)
{
	const struct gp_loop *loop = current_loop(rank);
	const struct gp_step_row *last = loop ? &loop->rows.items[loop->rows.count - 1] : NULL;

	return last && !loop->figures.count ? gp_sentence("%s%s", last->count > 1 ? "~" : "",
							  TIME((double)last->wall_ns / last->count))
					    : NO_LINE;
}

static uint64_t lull_ns(const struct gp_live_rank *rank)
{
	uint64_t now_ns = rank->tail->recent.now_ns;

	return rank->last_work_ns && !has_ended(rank) ? now_ns - gp_min(now_ns, rank->last_work_ns) : 0;
}

static struct gp_sentence lull_of(const struct gp_live_rank *rank)
{
	return lull_ns(rank) >= LONG_NS ? gp_sentence("%s", TIME(lull_ns(rank))) : NO_LINE;
}

/* A gap is recorded when it ends, so one that still lasts is missing. */
static struct gp_sentence idle_of(const struct gp_live_rank *rank)
{
	const struct gp_idle_time *idle = gp_idle_leading(&rank->profile);

	if (!idle || !idle->steady_ns ||
	    lull_ns(rank) >= gp_min(idle->steady_ns / 2, LONG_NS + idle->wall_ns))
		return NO_FIGURE;
	return gp_sentence("%s%.1f%%",
			   idle->is_lower_bound || lull_ns(rank) > idle->steady_ns / 100 ? "\u2265" : "",
			   gp_idle_percent(idle));
}

static struct gp_sentence cpu_of(const struct gp_live_rank *rank)
{
	struct gp_cpu_time time = gp_summary_cpu_time(&rank->summary);
	uint64_t wall_ns = gp_min(rank->tail->recent.window_ns, rank->profile.duration_ns);

	/* A count that stands still has no record. */
	gp_each(event, &rank->profile.events)
		time.measured |= !rank->profile.counters.count &&
				 !strcmp(event->key.name, GP_CPU_TIME_EVENT) &&
				 !(event->flags & GP_EVENT_SAMPLED);
	return time.measured ? gp_sentence("%.0f%%", gp_percent((double)time.total_ns, (double)wall_ns))
			     : NO_FIGURE;
}

static struct gp_sentence silence_of(const struct gp_live_rank *rank)
{
	uint64_t silence_ns = gp_tail_is_over(rank->tail) ? 0 : gp_tail_silence_ns(rank->tail);

	return silence_ns ? gp_sentence("%s", TIME(silence_ns)) : NO_LINE;
}

/* One that no rank has a text for is left out. */
static const struct figure {
	const char *title;
	struct gp_sentence (*text)(const struct gp_live_rank *rank);
} figures[] = {
	{ "State", state_of },		{ "Silent for", silence_of },	  { "Phase", phase_of },
	{ "Median step", median_step }, { "Longest step", longest_step }, { "Last step", last_step },
	{ "GPU idle", idle_of },	{ "No work for", lull_of },	  { "CPU", cpu_of },
};

static const struct section {
	const struct gp_schema *schema;
	const char *heading;
	const char *side_heading; /* where ranks are side by side */
	const char *figure;
	const char *name;
	const char *prefix; /* a column that goes before the name */
	unsigned needs;
	bool is_sampled;
} sections[] = {
	{ &gp_in_progress, "Calls that have not returned", "Not returned for", "wall_ns", "inside", NULL,
	  GP_HAS_CALLS, false },
	{ &gp_calls, "Calls", "Calls, wall", "wall_ns", "name", NULL, GP_HAS_CALLS, false },
	{ &gp_kernels, "Kernel launches", "Kernels, launches", "count", "kernel", NULL, GP_HAS_WORK, false },
	{ &gp_functions, "Functions", "Functions, self", "self_percent", "name", NULL, GP_HAS_SAMPLES, true },
	{ &gp_waits, "Waits", "Waits, wall", "lead_ns", "where", "reason", GP_HAS_WAITS, true },
};

static const struct section traced_kernels = { &gp_kernels, NULL, "Kernels, on GPU", "gpu_ns",
					       "kernel",    NULL, GP_HAS_GPU_TIMES,  false };

static bool has_long_call(const struct sheet *sheet)
{
	each_rank(rank, sheet)
		gp_each(thread, &rank->profile.threads)
			if (thread->selected && thread->inside_ns >= LONG_NS)
				return true;
	return false;
}

static bool is_wanted(const struct sheet *sheet, const struct figure *figure)
{
	each_rank(rank, sheet)
		if (*figure->text(rank).text)
			return true;
	return false;
}

static void print_alone(struct sheet *sheet)
{
	struct gp_page *page = &sheet->page;

	for (const struct figure *figure = figures; figure < figures + GP_COUNT(figures); figure++) {
		if (!is_wanted(sheet, figure))
			continue;
		gp_text_table_column(&page->table, figure->title, false);
		CELL(page, "%s", figure->text(sheet->ranks).text);
	}
	gp_page_end(page, NULL, 0);
	for (const struct section *section = sections + !has_long_call(sheet);
	     section < sections + GP_COUNT(sections); section++)
		gp_page_table(page, section->schema, section->heading);
}

/* Every table has the same widths, so that a rank's figures stand under one another. */
static void begin_side_by_side(struct sheet *sheet, const char *heading)
{
	gp_text_table_column(&sheet->page.table, gp_sentence("%-*s", (int)sheet->name_columns, heading).text,
			     false);
	each_rank(rank, sheet)
		gp_text_table_column(
			&sheet->page.table,
			gp_sentence("%*s", RANK_COLUMNS,
				    rank->rank == GP_NONE ? "" : gp_sentence("rank %u", rank->rank).text)
				.text,
			true);
}

static void end_side_by_side(struct sheet *sheet)
{
	if (sheet->page.table.cells.count)
		fputc('\n', sheet->page.out);
	gp_page_end(&sheet->page, NULL, 0);
}

/* Adds one rank's figures to an object of lines, each an array with a number for each rank. */
static void gather(struct sheet *sheet, const struct section *section, size_t index, json_t *lines)
{
	struct gp_rows rows = { .schema = section->schema,
				.summary = &sheet->ranks[index].summary,
				.is_for_text = true,
				.top = GP_ALL_ROWS - 1 };
	json_t *list = gp_page_need(&sheet->page, gp_rows_build(&rows));
	bool takes_highest = gp_schema_column(section->schema, section->figure)->flags & GP_HIGHEST;

	gp_each_row(row, list) {
		double value = json_number_value(json_object_get(row, section->figure));
		const char *name = gp_row_text(row, section->name);
		struct gp_sentence led =
			gp_sentence("%s%s%s", section->prefix ? gp_row_text(row, section->prefix) : "",
				    *name ? ": " : "", gp_text_clip(name, 120).text);
		const char *key = section->prefix ? led.text : name;
		json_t *line = json_object_get(lines, key);

		if (!(value > (takes_highest ? LONG_NS : 0)))
			continue;
		if (!line && json_object_set_new(lines, key, line = json_array()))
			line = NULL;
		for (size_t i = json_array_size(line); i < sheet->count; i++)
			json_array_append_new(line, json_real(0));

		json_t *cell = gp_page_need(&sheet->page, json_array_get(line, index));

		json_real_set(cell, takes_highest ? fmax(json_real_value(cell), value)
						  : json_real_value(cell) + value);
	}
	json_decref(list);
}

/* By the rank that has most, so that what one alone does is not lost among the others'. NULL if none is left.
 */
static const char *leading_line(json_t *lines)
{
	const char *name, *leader = NULL;
	double most = 0;
	json_t *line;

	json_object_foreach(lines, name, line)
		gp_each_row(cell, line) {
			leader = json_real_value(cell) > most ? name : leader;
			most = fmax(most, json_real_value(cell));
		}
	return leader;
}

static void print_section(struct sheet *sheet, const struct section *section)
{
	struct gp_page *page = &sheet->page;
	enum gp_type type = gp_schema_column(section->schema, section->figure)->type;
	json_t *lines = gp_page_need(page, json_object());

	for (size_t i = 0; i < sheet->count; i++)
		gather(sheet, section, i, lines);
	begin_side_by_side(sheet, section->side_heading);
	for (const char *name; gp_page_has_room(page, 0) && (name = leading_line(lines));
	     json_object_del(lines, name)) {
		CELL(page, "%s",
		     section->schema == &gp_functions && gp_text_width(name) > sheet->name_columns
			     ? gp_short_name(name, sheet->name_columns).text
			     : gp_text_clip(name, sheet->name_columns).text);
		each_rank(rank, sheet) {
			double value = json_real_value(
				json_array_get(json_object_get(lines, name), (size_t)(rank - sheet->ranks)));
			bool is_measured = gp_measured(&rank->profile, section->needs) &&
					   !(section->is_sampled &&
					     gp_profile_was_all_paused(&rank->profile, GP_PHASE_COUNT));

			CELL(page, "%s",
			     !is_measured ? GP_NOT_MEASURED
			     : value > 0  ? gp_type_text(type, value).text
					  : "0");
		}
	}
	end_side_by_side(sheet);
	json_decref(lines);
}

static void print_side_by_side(struct sheet *sheet)
{
	bool is_traced = true;

	begin_side_by_side(sheet, "Now");
	for (const struct figure *figure = figures; figure < figures + GP_COUNT(figures); figure++) {
		if (!is_wanted(sheet, figure))
			continue;
		CELL(&sheet->page, "%s", figure->title);
		each_rank(rank, sheet)
			CELL(&sheet->page, "%s", figure->text(rank).text);
	}
	end_side_by_side(sheet);
	each_rank(rank, sheet)
		is_traced &= gp_measured(&rank->profile, GP_HAS_GPU_TIMES);
	for (const struct section *section = sections; section < sections + GP_COUNT(sections); section++)
		print_section(sheet, is_traced && section->schema == &gp_kernels ? &traced_kernels : section);
}

static void print_title(const struct sheet *sheet, const struct gp_live_job *job)
{
	const struct gp_live_rank *last = &sheet->ranks[sheet->count - 1];
	uint64_t age_ns = 0;
	bool is_paused = false, has_lost = false, is_damaged = false;

	each_rank(rank, sheet) {
		age_ns = gp_max(age_ns, rank->profile.duration_ns);
		is_paused |= rank->is_paused && !has_ended(rank);
		is_damaged |= rank->tail->is_damaged;
		has_lost |= rank->summary.lost_calls || rank->summary.lost_samples;
	}
	fprintf(sheet->page.out, "%s at %u:%02u:%02u, the last %s",
		NAME(current_process(sheet->ranks)->command), (unsigned)(age_ns / GP_SECOND / 3600),
		(unsigned)(age_ns / GP_SECOND / 60 % 60), (unsigned)(age_ns / GP_SECOND % 60),
		TIME(gp_min(age_ns, job->window_ns)));
	if (sheet->count < job->ranks.count)
		fprintf(sheet->page.out, ", ranks %u-%u of %zu (\u2190 \u2192)", sheet->ranks->rank,
			last->rank, job->ranks.count);
	else if (sheet->count == 1 && last->rank != GP_NONE)
		fprintf(sheet->page.out, ", rank %u", last->rank);
	fprintf(sheet->page.out, ", sampler %s%s%s\n", gp_summary_sampler(&last->summary),
		is_damaged ? ", DAMAGED" : "", has_lost ? ", has lost records" : "");
	if (is_paused)
		fputs("  While paused, no functions or waits are recorded; see 'gpuprof resume'.\n",
		      sheet->page.out);
}

int gp_top_text(struct gp_top_view *view, FILE *out)
{
	struct gp_live_job *job = view->job;
	uint64_t room =
		view->columns ? gp_max(view->columns, 2 + LEAST_NAME_COLUMNS + RANK_PITCH) - 2 : UINT32_MAX;
	size_t count = gp_min(job->ranks.count, (room - LEAST_NAME_COLUMNS) / RANK_PITCH);

	view->first_rank = gp_min(view->first_rank, job->ranks.count - count);

	struct gp_live_rank *first = &job->ranks.items[view->first_rank];
	struct sheet sheet = { { &first->summary, &first->profile, out, view->top, .hides_omitted = true },
			       first,
			       count,
			       (unsigned)gp_min(room - count * RANK_PITCH, MOST_NAME_COLUMNS) };

	for (size_t i = 0; !sheet.page.error && i < count; i++)
		sheet.page.error = gp_live_rank_read(&first[i]);
	if (sheet.page.error)
		return sheet.page.error;
	print_title(&sheet, job);
	(job->ranks.count == 1 && room + 2 >= REPORT_COLUMNS ? print_alone : print_side_by_side)(&sheet);
	return sheet.page.error;
}
