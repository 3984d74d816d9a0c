/* Where threads waited, and the stacks of those that had not ended. */
#include "model/waits.h"

#include "base/numbers.h"
#include "tables/report.h"

/* clang-format off */
#define WHO_COLUMNS(X) \
	X("pid", ID, true, profile->processes.items[thread->process].pid, 0, "PID") \
	X("tid", ID, true, thread->tid, GP_NAME, "TID") \
	X("thread", TEXT, true, thread->name, 0, "Thread")

#define WAIT_COLUMNS(X) \
	WHO_COLUMNS(X) \
	GP_PHASE_COLUMN(X, row->key.phase) \
	X("reason", TEXT, true, gp_wait_reason_name(row->key.reason), GP_NAME, "Reason") \
	X("function", TEXT, true, gp_caller_of(profile, row->key.stack).own, GP_NAME) \
	X("wall_ns", NS, true, row->wall_ns, GP_TOTAL | GP_ESTIMATE, "Wall") \
	X("lead_ns", NS, true, thread->leads ? row->wall_ns : 0, GP_TOTAL, "Wall") \
	X("percent", PERCENT, phase_ns, gp_percent((double)row->wall_ns, (double)phase_ns), GP_TOTAL, "Share") \
	X("interpolated", FLAG, true, row->interpolated, 0) \
	X("stack", STACK, true, row->key.stack, 0) \
	X("where", TEXT, true, gp_caller_text(gp_wait_caller(profile, row)).text, GP_TEXT_ONLY, "Where") \
	GP_LINES_COLUMN(X, row->key.stack)

#define LAST_STACK_COLUMNS(X) \
	WHO_COLUMNS(X) \
	X("state", TEXT, last->time_ns, gp_sighting_state(last), GP_NAME) \
	X("wall_ns", NS, last->is_blocked, thread->end_ns - gp_min(last->time_ns, thread->end_ns), GP_HIGHEST) \
	X("stack", STACK, true, last->time_ns ? last->stack : GP_NONE, 0) \
	GP_LINES_COLUMN(X, last->time_ns ? last->stack : GP_NONE)
/* clang-format on */

struct listed {
	struct {
		struct gp_caller caller; /* text has one row for stacks that it would name alike */
		struct gp_wait_key wait;
	} key;
	struct gp_wait_row row;
	bool leads;
};

static int leaders_and_longest_first(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	return GP_ORDER(b->leads, a->leads)		 ?:
	       GP_ORDER(b->row.wall_ns, a->row.wall_ns) ?:
							 memcmp(&a->row.key, &b->row.key, sizeof(a->row.key));
}

static void add_wait(struct gp_rows *rows, const struct gp_wait_row *row)
{
	const struct gp_profile *profile = rows->profile;
	const struct gp_profile_thread *thread = &profile->threads.items[row->key.thread];
	const struct gp_profile_process *process = &profile->processes.items[thread->process];
	uint64_t phase_ns =
		process->phases[row->key.phase].wall_ns - process->phases[row->key.phase].paused_ns;

	GP_ADD_ROW(WAIT_COLUMNS,
		   thread->leads && row->wall_ns >= rows->summary->wall_ns / 50 ? GP_ORDINARY : GP_WITH_TOP);
}

static void fill_waits(struct gp_rows *rows)
{
	GP_TABLE(struct listed) list = { 0 };

	gp_each(row, &rows->profile->waits) {
		GP_KEY(&list) key = { .wait = row->key };

		if (rows->is_for_text) {
			key.caller = gp_wait_caller(rows->profile, row);
			key.wait.stack = 0;
		}

		struct listed *listed = gp_table_get(&list, &key);

		if (!listed) {
			gp_rows_fail(rows);
			break;
		}
		listed->row = (struct gp_wait_row){ row->key, listed->row.wall_ns + row->wall_ns,
						    listed->row.interpolated || row->interpolated };
		listed->leads = rows->profile->threads.items[row->key.thread].leads;
	}
	gp_vec_sort(&list, leaders_and_longest_first);
	gp_each(listed, &list)
		if (listed->row.wall_ns && GP_HAS(GP_HAS_WAITS))
			add_wait(rows, &listed->row);
	gp_table_free(&list);
}

const struct gp_schema gp_waits = {
	GP_COLUMNS(WAIT_COLUMNS),
	.fill = fill_waits,
	.usual = "wall_ns",
	.needs = GP_OF_WAITS,
	.gaps = GP_NAMES("wait-stacks-unread"),
	.vocabulary = GP_WAIT_NAMES,
	.text = { NULL, GP_NAMES("wall_ns", "percent", "phase", "reason", "tid", "where"), 5 },
	.tab = "waits",
	.csv_first = GP_NAMES("pid", "tid", "thread", "phase", "reason", "wall_ns", "stack"),
	.compared = { "wait", GP_NAMES("lead_ns") },
};

static void fill_last_stacks(struct gp_rows *rows)
{
	const struct gp_profile *profile = rows->profile;

	gp_each(thread, &profile->threads) {
		const struct gp_sighting *last = &thread->last_seen;

		if (thread->is_unfinished)
			GP_ADD_ROW(LAST_STACK_COLUMNS, GP_ORDINARY);
	}
}

const struct gp_schema gp_last_stacks = { GP_COLUMNS(LAST_STACK_COLUMNS), .fill = fill_last_stacks,
					  .usual = "count", .needs = GP_OF_WAITS, .tab = "last stacks" };
