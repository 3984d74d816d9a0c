/* Calls, their sites, ioctls, and the calls that had not returned. */
#include "tables/report.h"

/* clang-format off */
#define COUNT_COLUMN(X, totals) \
	X("count", COUNT, true, (totals).count, GP_TOTAL | GP_ESTIMATE, "Count")
#define ERROR_COLUMN(X, totals) X("errors", COUNT, true, (totals).errors, GP_TOTAL | GP_QUIET, "Errors")
#define ABANDONED_COLUMN(X, totals) \
	X("abandoned", COUNT, GP_HAS(GP_HAS_ABANDONED), gp_totals_abandoned(&(totals)), GP_TOTAL | GP_QUIET)
#define TIME_COLUMNS(X, totals, is_timed) \
	X("wall_ns", NS, is_timed, (totals).wall_ns, GP_TOTAL, "Wall") \
	X("max_ns", NS, is_timed, (totals).max_ns, GP_HIGHEST | GP_ZERO, "Longest") \
	X("interpolated", FLAG, true, (totals).interpolated, 0)

#define CALL_COLUMNS(X) \
	X("name", TEXT, true, call->key.name, GP_NAME, "Call", .width = 40) \
	GP_PHASE_COLUMN(X, call->key.phase) \
	COUNT_COLUMN(X, call->totals) \
	ERROR_COLUMN(X, call->totals) \
	TIME_COLUMNS(X, call->totals, has_time(&call->totals)) \
	X("result", ID, call->totals.errors, call->result, 0) \
	X("expected", COUNT, GP_HAS(GP_HAS_EXPECTED), call->totals.expected, GP_TOTAL) \
	ABANDONED_COLUMN(X, call->totals) \
	X("site", TEXT, true, gp_main_caller_text(rows->profile, call).text, GP_TEXT_ONLY, "Mostly from")

#define SITE_COLUMNS(X) \
	X("name", TEXT, true, site->key.name, GP_NAME) \
	X("stack", STACK, true, site->key.stack, 0) \
	COUNT_COLUMN(X, site->totals) \
	ERROR_COLUMN(X, site->totals) \
	TIME_COLUMNS(X, site->totals, true) \
	GP_LINES_COLUMN(X, site->key.stack)

#define IOCTL_COLUMNS(X) \
	X("name", TEXT, true, ioctl->key.name, GP_NAME) \
	X("detail", TEXT, true, gp_unless_empty(ioctl->key.detail), GP_NAME) \
	GP_PHASE_COLUMN(X, ioctl->key.phase) \
	X("call", TEXT, true, gp_unless_empty(ioctl->key.call), 0) \
	X("outer_call", TEXT, true, gp_unless_empty(ioctl->key.outer_call), 0) \
	X("device", TEXT, true, device_name(ioctl->key.family), 0) \
	COUNT_COLUMN(X, ioctl->totals) \
	ERROR_COLUMN(X, ioctl->totals) \
	TIME_COLUMNS(X, ioctl->totals, !(ioctl->flags & GP_IOCTL_UNTIMED) && has_time(&ioctl->totals)) \
	X("cpu_ns", NS, ioctl->flags & GP_IOCTL_CPU_TIME, ioctl->cpu_ns, GP_TOTAL, "CPU") \
	X("status_read", FLAG, true, ioctl->flags & GP_IOCTL_STATUS, 0) \
	X("failure", TEXT, true, gp_unless_empty(ioctl->failure), 0) \
	ABANDONED_COLUMN(X, ioctl->totals) \
	X("request", TEXT, true, request_of(ioctl).text, GP_TEXT_ONLY, "Request")

#define IN_PROGRESS_COLUMNS(X) \
	X("pid", ID, true, rows->profile->processes.items[thread->process].pid, 0, "PID") \
	X("tid", ID, true, thread->tid, 0, "TID") \
	X("thread", TEXT, true, thread->name, 0, "Thread", .width = 24) \
	X("call", TEXT, true, gp_unless_empty(thread->call), GP_NAME) \
	X("outer_call", TEXT, true, gp_unless_empty(thread->outer_call), 0) \
	X("ioctl", TEXT, true, gp_unless_empty(thread->request), 0) \
	X("detail", TEXT, true, gp_unless_empty(thread->request_detail), 0) \
	X("wall_ns", NS, true, thread->inside_ns, GP_HIGHEST, "For") \
	X("inside", TEXT, true, \
	  chain(thread->outer_call, thread->call, thread->request, thread->request_detail).text, GP_TEXT_ONLY, \
	  "Inside")
/* clang-format on */

static bool has_time(const struct gp_totals *totals)
{
	return !totals->count || gp_totals_abandoned(totals) < totals->count;
}

/* Failures are worth a row however fast they were. */
static enum gp_interest interest_in(const struct gp_totals *totals)
{
	return totals->errors || gp_totals_abandoned(totals) ? GP_NOTABLE : GP_ORDINARY;
}

static void fill_calls(struct gp_rows *rows)
{
	gp_each(call, &rows->summary->calls)
		GP_ADD_ROW(CALL_COLUMNS, interest_in(&call->totals));
}

const struct gp_schema gp_calls = {
	GP_COLUMNS(CALL_COLUMNS),
	.fill = fill_calls,
	.other_name = gp_row_call_as_written,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.vocabulary = GP_CALL_NAMES,
	.text = { "Calls", GP_NAMES("wall_ns", "count", "errors", "phase", "name", "site"), 8 },
	.tab = "calls",
	.csv_first = GP_NAMES("name", "phase", "count", "errors", "wall_ns", "max_ns"),
	.compared = { "call", GP_NAMES("wall_ns", "count", "errors") },
};

static void fill_sites(struct gp_rows *rows)
{
	gp_each(site, &rows->summary->sites)
		GP_ADD_ROW(SITE_COLUMNS, GP_ORDINARY);
}

/* Only some calls get a site, so an absent site does not mean an absent call: it has no vocabulary. */
const struct gp_schema gp_sites = {
	GP_COLUMNS(SITE_COLUMNS),
	.fill = fill_sites,
	.other_name = gp_row_call_as_written,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("sites-skipped"),
	.tab = "sites",
	.csv_first = GP_NAMES("name", "stack", "count", "wall_ns"),
};

/* cudaSetDevice -> cuInit -> NV_ESC_RM_ALLOC NV01_ROOT, without the parts that are NULL. */
static struct gp_sentence chain(const char *outer_call, const char *call, const char *request,
				const char *detail)
{
	return gp_sentence("%s%s%s%s%s%s%s", gp_text_clip(outer_call ?: "", 60).text,
			   outer_call ? GP_ARROW : "", gp_text_clip(call ?: "", 60).text,
			   call && request ? GP_ARROW : "", request ?: "", detail ? " " : "", detail ?: "");
}

static struct gp_sentence request_of(const struct gp_ioctl_row *ioctl)
{
	const char *name = ioctl->key.name, *detail = ioctl->key.detail;

	/* The number adds nothing to a plain name. */
	if (ioctl->key.family == GP_DEVICE_NONE) {
		name = detail ?: name;
		detail = detail ? NULL : "(not sent to a GPU)";
	}
	struct gp_sentence request = chain(ioctl->key.outer_call, ioctl->key.call, name, detail);

	return ioctl->failure ? gp_sentence("%s (%s)", request.text, ioctl->failure) : request;
}

static const char *device_name(enum gp_device_family family)
{
	static const char *const names[] = {
		"none", "nvidia", "nvidia-uvm", "nvidia-modeset", "drm", "mali"
	};

	return family < GP_COUNT(names) ? names[family] : "unknown";
}

/* Terminals' and sockets' ioctls matter only when the driver sent them. */
static void fill_ioctls(struct gp_rows *rows)
{
	gp_each(ioctl, &rows->summary->ioctls)
		GP_ADD_ROW(IOCTL_COLUMNS, ioctl->key.family == GP_DEVICE_NONE && !ioctl->key.call
						  ? GP_WITH_TOP
						  : interest_in(&ioctl->totals));
}

static const char *gpu_or_null(const json_t *row)
{
	return gp_row_is(row, "device", "none") ? NULL : "gpu";
}

const struct gp_schema gp_ioctls = {
	GP_COLUMNS(IOCTL_COLUMNS),
	.fill = fill_ioctls,
	.other_name = gpu_or_null,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.vocabulary = GP_IOCTL_NAMES,
	.text = { "ioctls", GP_NAMES("wall_ns", "cpu_ns", "count", "errors", "phase", "request"), 6 },
	.tab = "ioctls",
	.csv_first = GP_NAMES("name", "detail", "phase", "count", "errors", "wall_ns", "cpu_ns"),
	.compared = { "ioctl", GP_NAMES("wall_ns", "cpu_ns", "count", "errors") },
};

static void fill_in_progress(struct gp_rows *rows)
{
	gp_each(thread, &rows->profile->threads)
		if (thread->selected && (thread->call || thread->request))
			GP_ADD_ROW(IN_PROGRESS_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_in_progress = {
	GP_COLUMNS(IN_PROGRESS_COLUMNS),
	.fill = fill_in_progress,
	.other_name = gp_row_call_as_written,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.vocabulary = GP_CALL_NAMES,
	.text = { "Calls that had not returned", GP_NAMES("pid", "tid", "thread", "wall_ns", "inside"), 16 },
	.tab = "in progress",
};
