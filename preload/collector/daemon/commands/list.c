/* gpuprof-collector list text|json offered|all [PATTERN...]
 *
 * Prints the counters of this machine, and whether this user may open each. */
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/commands/commands.h"
#include "daemon/commands/json.h"
#include "events/probe.h"
#include "events/resolvers.h"
#include "events/statistics.h"
#include "sources/devices/mali.h"

#define NAME_BYTES 256

struct listing {
	json_t *rows; /* NULL for text */
	bool shows_absent;
	char *const *patterns; /* NULL-terminated */
	const char *kind;
	const char *heading; /* until it has been printed */
	const char *folder;  /* the PMU, tracepoint system or driver being visited */
	const struct gp_pmu *pmu;
	struct gp_event_probe tracepoints;
	size_t shown;
	size_t absent;
	char refusals[2][GP_EVENT_ERROR_BYTES]; /* one for a thread's event, one for the machine's */
	bool has_user_only;
};

struct row {
	const char *name;
	const char *description;
	enum gp_event_access access;
	const char *reason; /* or NULL */
};

static bool is_wanted(const struct listing *listing, const char *name)
{
	for (char *const *pattern = listing->patterns; *pattern; pattern++)
		if (strcasestr(name, *pattern) || !fnmatch(*pattern, name, FNM_CASEFOLD) ||
		    !strcmp(*pattern, listing->kind))
			return true;
	return !*listing->patterns;
}

static void begin(struct listing *listing, const char *kind, const char *heading)
{
	listing->kind = kind;
	listing->heading = heading;
}

static void show(struct listing *listing, const struct row *row)
{
	static const char *const access_names[] = { "absent", "refused", "user", "yes" };

	if (row->access == GP_ACCESS_ABSENT && !listing->shows_absent) {
		listing->absent++;
		return;
	}
	listing->has_user_only |= row->access == GP_ACCESS_USER_ONLY;
	if (listing->rows) {
		json_array_append_new(listing->rows,
				      json_pack("{s:o, s:s, s:s, s:o, s:o}", "name", gp_json_text(row->name),
						"kind", listing->kind, "access", access_names[row->access],
						"reason",
						row->reason ? gp_json_text(row->reason) : json_null(),
						"description", gp_json_text(row->description)));
		return;
	}
	if (listing->heading)
		printf("%s%s\n", listing->shown ? "\n" : "", listing->heading);
	listing->heading = NULL;
	listing->shown++;
	if (*row->description)
		printf("  %-7s  %-26s  %s\n", access_names[row->access], row->name, row->description);
	else
		printf("  %-7s  %s\n", access_names[row->access], row->name);
}

/* Shows name, with the access that the event called probed has. */
static void show_event(struct listing *listing, const char *name, const char *probed, const char *description)
{
	char error[GP_EVENT_ERROR_BYTES];
	struct gp_event_spec spec;
	struct row row = { name, description, GP_ACCESS_ABSENT, error };

	if (!is_wanted(listing, name))
		return;
	if (!gp_event_resolve(&spec, probed, error)) {
		bool is_tracepoint = spec.instances.items[0].attr.type == PERF_TYPE_TRACEPOINT;
		/* Closing a tracepoint takes tens of milliseconds, and one answers for all. */
		struct gp_event_probe probe = is_tracepoint && listing->tracepoints.access
						      ? listing->tracepoints
						      : gp_event_probe(&spec, 0);

		if (is_tracepoint)
			listing->tracepoints = probe;
		row.access = probe.access == GP_ACCESS_USER_ONLY && gp_event_is_in_kernel(&spec)
				     ? GP_ACCESS_REFUSED
				     : probe.access;
		if (row.access >= GP_ACCESS_USER_ONLY)
			row.reason = NULL;
		else
			gp_event_explain(&spec, probe.error_number, error);
		if (row.access == GP_ACCESS_REFUSED && !listing->refusals[spec.machine_wide][0])
			memcpy(listing->refusals[spec.machine_wide], error, sizeof(error));
		gp_event_spec_free(&spec);
	}
	show(listing, &row);
}

static void visit_named(void *context, const char *name, const char *description)
{
	show_event(context, name, name, description);
}

/* An event that wants parameters (field=?) is shown with them, and tried with each at 0. */
static void visit_pmu_event(void *context, const char *event)
{
	struct listing *listing = context;
	char definition[GP_SYSFS_VALUE_BYTES];
	char unit[GP_SYSFS_VALUE_BYTES];
	char name[NAME_BYTES];
	char probed[NAME_BYTES];

	snprintf(name, sizeof(name), "events/%.200s", event);
	if (!gp_pmu_file_is_event(event) || !gp_pmu_read(listing->pmu, name, definition))
		return;
	snprintf(name, sizeof(name), "events/%.200s.unit", event);
	gp_pmu_read(listing->pmu, name, unit);

	int length = snprintf(name, sizeof(name), "%s/%.100s", listing->pmu->name, event);

	for (char *terms = definition, *term; (term = strsep(&terms, ",")) && length < NAME_BYTES - 40;)
		if (strchr(term, '?'))
			length += snprintf(name + length, sizeof(name) - length, ",%.32s", term);
	strcpy(name + length, "/");
	strcpy(probed, name);
	for (char *mark = probed; (mark = strchr(mark, '?'));)
		*mark = '0';
	show_event(listing, name, probed, unit);
}

static void append_field(void *context, const char *field)
{
	char *fields = context;
	size_t length = strlen(fields);

	snprintf(fields + length, NAME_BYTES - length, " %s", field);
}

static void list_pmus(struct listing *listing)
{
	gp_pmu_list pmus = { 0 };

	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus) {
		bool is_machine_wide = gp_pmu_is_machine_wide(pmu);
		char fields[NAME_BYTES] = "";
		char heading[2 * NAME_BYTES];

		gp_visit_directory(append_field, fields, "%s/bus/event_source/devices/%s/format",
				   gp_sysfs_root(), pmu->name);
		snprintf(heading, sizeof(heading), "The %s PMU, which counts %s (fields:%s)", pmu->name,
			 is_machine_wide ? "the whole machine" : "for each thread",
			 *fields ? fields : " none");
		begin(listing, is_machine_wide ? "machine" : "core", heading);
		listing->pmu = pmu;
		gp_visit_directory(visit_pmu_event, listing, "%s/bus/event_source/devices/%s/events",
				   gp_sysfs_root(), pmu->name);
	}
	begin(listing, "", NULL);
	gp_vec_free(&pmus);
}

static void list_classic(struct listing *listing)
{
	begin(listing, "classic", "uprofile's classic statistics");
	for (const struct gp_classic_statistic *classic = gp_classic_statistics; classic->name; classic++) {
		struct gp_statistic statistic = { .word = classic->name };
		char error[GP_EVENT_ERROR_BYTES];
		char description[2 * NAME_BYTES];

		if (!is_wanted(listing, classic->name))
			continue;
		int err = gp_statistic_choose(&statistic, GP_LEVEL_SYSTEM, error);

		if (err) {
			show(listing,
			     &(struct row){ classic->name, classic->meaning,
					    err == -ENOENT ? GP_ACCESS_ABSENT : GP_ACCESS_REFUSED, error });
			continue;
		}
		snprintf(description, sizeof(description), "%s, as %s", classic->meaning, statistic.event);
		show_event(listing, classic->name, statistic.event, description);
	}
}

static void visit_tracepoint(void *context, const char *event)
{
	struct listing *listing = context;
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "%.100s:%.100s", listing->folder, event);
	if (strcmp(event, "enable") != 0 && strcmp(event, "filter") != 0)
		show_event(listing, name, name, "");
}

static void visit_tracepoint_system(void *context, const char *system)
{
	struct listing *listing = context;

	listing->folder = system;
	if (strcmp(system, "ftrace") != 0)
		gp_visit_directory(visit_tracepoint, listing, "%s/kernel/tracing/events/%s", gp_sysfs_root(),
				   system);
}

static void visit_drm_node(void *context, const char *node)
{
	static const char *const drivers[] = { "panfrost", "panthor", "amdgpu", "i915", "xe", "msm", "v3d" };
	struct listing *listing = context;
	char path[PATH_MAX];
	char target[PATH_MAX] = "";
	char setting[GP_SYSFS_VALUE_BYTES];
	char description[GP_MALI_ADVICE_BYTES] = "busy time and memory";

	snprintf(path, sizeof(path), "%s/class/drm/%s/device/driver", gp_sysfs_root(), node);
	if (strncmp(node, "renderD", strlen("renderD")) != 0 ||
	    readlink(path, target, sizeof(target) - 1) < 0)
		return;
	const char *driver = basename(target);
	bool is_known = false;

	/* Qualcomm's driver is bound as msm_dpu, msm-mdss or adreno. */
	if (!strncmp(driver, "msm", strlen("msm")) || !strcmp(driver, "adreno"))
		driver = "msm";
	for (size_t i = 0; i < GP_COUNT(drivers); i++)
		is_known |= !strcmp(driver, drivers[i]);
	if (!is_known)
		strcpy(description, "whatever this driver puts in fdinfo, which may be nothing");
	if (gp_read_value(setting, "%s/class/drm/%s/device/profiling", gp_sysfs_root(), node) &&
	    gp_mali_setting_is_off(driver, setting))
		gp_mali_advise(driver, description);
	snprintf(path, sizeof(path), "%.64s (%.64s)", driver, node);
	if (is_wanted(listing, path))
		show(listing, &(struct row){ path, description, GP_ACCESS_FULL, NULL });
}

static void print_legend(const struct listing *listing)
{
	if (listing->shown)
		puts("\nThe first column says whether you may open each.");
	else
		puts("No counter of this machine matches.");
	if (listing->has_user_only)
		puts("user: without the kernel's part, which needs root, CAP_PERFMON or "
		     "kernel.perf_event_paranoid of 1 or less.");
	for (size_t i = 0; i < GP_COUNT(listing->refusals); i++)
		if (listing->refusals[i][0])
			printf("refused: for example, %s.\n", listing->refusals[i]);
	if (listing->has_user_only || listing->refusals[0][0])
		puts("Every recording still counts task-clock, page-faults, context-switches and cpu-migrations.");
	if (listing->absent)
		printf("This machine lacks %zu more that gpuprof knows; --all shows them%s.\n",
		       listing->absent, *listing->patterns ? "" : ", and the kernel's tracepoints");
}

int gp_collector_list_main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("Usage: gpuprof-collector list text|json offered|all [PATTERN...]\n", stderr);
		return 2;
	}
	bool is_json = !strcmp(argv[1], "json");
	struct listing listing = { .rows = is_json ? json_array() : NULL,
				   .shows_absent = !strcmp(argv[2], "all"),
				   .patterns = argv + 3 };

	begin(&listing, "generic", "Events of each thread");
	gp_visit_generic_names(visit_named, &listing);
	list_classic(&listing);
	begin(&listing, "libpfm", "The processor's own events, by libpfm4's names");
	gp_visit_libpfm_names(visit_named, &listing);
	list_pmus(&listing);
	begin(&listing, "drm", "GPUs whose use by the program is recorded unasked, from DRM's fdinfo");
	gp_visit_directory(visit_drm_node, &listing, "%s/class/drm", gp_sysfs_root());
	begin(&listing, "tracepoint", "The kernel's tracepoints");
	if (listing.shows_absent || *listing.patterns)
		gp_visit_directory(visit_tracepoint_system, &listing, "%s/kernel/tracing/events",
				   gp_sysfs_root());
	if (is_json)
		return gp_json_print("counters", listing.rows);
	print_legend(&listing);
	if (fflush(stdout) || ferror(stdout)) {
		perror("gpuprof: cannot write the output");
		return 2;
	}
	return 0;
}
