#include "study/journal.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "render/output.h"
#include "study/matrix.h"
#include "study/options.h"

#define PLAN_NAME "sweep.json"
#define RESULT_NAME "run.json"
#define LONGEST_CASE_BYTES 160
#define PLAIN_CHARACTERS "_-+.,:/={}@%"

static int join(char path[PATH_MAX], const char *directory, const char *name)
{
	size_t length = strlen(directory);

	while (length && directory[length - 1] == '/')
		length--;
	if (snprintf(path, PATH_MAX, "%.*s/%s", (int)length, directory, name) < PATH_MAX)
		return 0;
	return gp_fail("%s: the path is too long; choose a shorter one", directory);
}

static bool has_file(const char *directory, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", directory, name) < PATH_MAX && !access(path, F_OK);
}

bool gp_journal_exists(const char *directory)
{
	return has_file(directory, PLAN_NAME);
}

static int make_directories(const char *directory)
{
	char path[PATH_MAX];
	int err = join(path, directory, "");

	for (char *slash = path; !err && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			err = gp_fail("cannot create %s: %s; choose another directory with -o", path,
				      strerror(errno));
		*slash = '/';
	}
	return err;
}

/* Takes over document. */
static int save(const char *directory, const char *name, json_t *document)
{
	char path[PATH_MAX];
	struct gp_output output;
	int err = document ? join(path, directory, name) : gp_fail_memory();

	if (!err)
		err = gp_output_open(&output, path);
	if (!err) {
		json_dumpf(document, output.file, JSON_INDENT(1));
		fputc('\n', output.file);
		err = gp_output_close(&output, 0);
	}
	json_decref(document);
	return err;
}

static bool is_string_list(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!json_is_string(json_array_get(list, i)))
			return false;
	return json_is_array(list);
}

static bool is_plan(const json_t *plan)
{
	const json_t *parameters = json_object_get(plan, "parameters");
	json_int_t repeats = json_integer_value(json_object_get(plan, "repeats"));

	for (size_t i = 0; i < json_array_size(parameters); i++) {
		const json_t *values = json_object_get(json_array_get(parameters, i), "values");

		if (!json_is_string(json_object_get(json_array_get(parameters, i), "name")) ||
		    !is_string_list(values) || !json_array_size(values))
			return false;
	}
	return json_integer_value(json_object_get(plan, "schema")) == 1 && repeats >= 1 &&
	       repeats <= GP_MAX_REPEATS && json_is_array(parameters) &&
	       is_string_list(json_object_get(plan, "command")) &&
	       is_string_list(json_object_get(plan, "columns"));
}

/* Returns NULL after a message. */
static json_t *load_plan(const char *directory)
{
	char path[PATH_MAX];
	json_error_t error;

	if (join(path, directory, PLAN_NAME))
		return NULL;

	json_t *plan = json_load_file(path, 0, &error);

	if (is_plan(plan))
		return plan;
	gp_say("%s: %s; remove it, and give the sweep's command again to resume", path,
	       plan ? "not a sweep that this version wrote" : error.text);
	json_decref(plan);
	return NULL;
}

static void append_text(struct gp_study *study, json_t *list, const char *text)
{
	if (json_array_append_new(list, json_string(gp_study_text(study, "%s", text))))
		study->out_of_memory = true;
}

static json_t *make_plan(struct gp_study *study, const struct gp_launch *launch, size_t repeats)
{
	json_t *command = json_array(), *parameters = json_array(), *columns = json_array();
	const char *settings = gp_study_text(
		study, "-F '%s' -e '%s' --sampler '%s'%s%s", launch->frequency ?: "", launch->events ?: "",
		launch->sampler ?: "", launch->gpu ? " --gpu " : "", launch->gpu ?: "");

	for (char *const *word = launch->command; *word; word++)
		append_text(study, command, *word);
	gp_each(parameter, &study->parameters) {
		json_t *values = json_array();

		gp_each(value, &parameter->values)
			append_text(study, values, *value);
		if (json_array_append_new(parameters,
					  json_pack("{s:s, s:o}", "name", parameter->name, "values", values)))
			study->out_of_memory = true;
	}
	gp_each(column, &study->columns)
		append_text(study, columns,
			    gp_study_text(study, "%s=%s:%s", column->name,
					  column->is_total ? "total" : "self", column->glob));
	return json_pack("{s:i, s:o, s:s, s:o, s:I, s:s?, s:o}", "schema", 1, "command", command, "settings",
			 settings, "parameters", parameters, "repeats", (json_int_t)repeats, "scale",
			 study->scale_name ? gp_study_text(study, "%s", study->scale_name) : NULL, "columns",
			 columns);
}

/* Runs are kept by their values, so a sweep may gain values and repeats. Anything else makes another sweep.
 */
static int check_resumable(const char *directory, const json_t *plan)
{
	static const char *const fixed_keys[] = { "command", "settings" };

	if (!gp_journal_exists(directory))
		return has_file(directory, "report.md") && !has_file(directory, "runs")
			       ? gp_fail("%s holds a report.md that no sweep wrote; choose another directory with -o",
					 directory)
			       : 0;

	json_t *old = load_plan(directory);
	int err = old ? 0 : -EINVAL;

	for (size_t i = 0; !err && i < GP_COUNT(fixed_keys); i++)
		if (!json_equal(json_object_get(old, fixed_keys[i]), json_object_get(plan, fixed_keys[i])))
			err = gp_fail("%s holds a sweep that differs in its %s (see its " PLAN_NAME
				      "); give the same to resume it, or choose another directory with -o",
				      directory, fixed_keys[i]);
	json_decref(old);
	return err;
}

static int lock(const char *directory)
{
	int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (descriptor < 0)
		return gp_fail("cannot open %s: %s; choose another directory with -o", directory,
			       strerror(errno));
	/* Some network file systems have no locks, which is no reason to stop. */
	if (!flock(descriptor, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
		return descriptor;
	close(descriptor);
	return gp_fail("another sweep is running in %s; wait for it, or choose another directory with -o",
		       directory);
}

int gp_journal_open(struct gp_study *study, const char *directory, const struct gp_launch *launch,
		    size_t repeats)
{
	int err = make_directories(directory);
	int descriptor = err ? err : lock(directory);

	if (descriptor < 0)
		return descriptor;

	json_t *plan = make_plan(study, launch, repeats);

	if (!plan || study->out_of_memory)
		err = gp_fail_memory();
	else if (has_file(directory, "runs") || !gp_journal_exists(directory))
		err = check_resumable(directory, plan);
	if (!err)
		err = save(directory, PLAN_NAME, json_incref(plan));
	json_decref(plan);
	if (err)
		close(descriptor);
	return err ? err : descriptor;
}

static int take_parameter(struct gp_study *study, const json_t *parameter)
{
	const json_t *values = json_object_get(parameter, "values");
	int err = gp_matrix_add_parameter(study, json_string_value(json_object_get(parameter, "name")));

	for (size_t i = 0; !err && i < json_array_size(values); i++)
		err = gp_matrix_add_value(study, json_string_value(json_array_get(values, i)));
	return err;
}

int gp_journal_load(struct gp_study *study, const char *directory)
{
	json_t *plan = load_plan(directory);
	const json_t *parameters = json_object_get(plan, "parameters");
	const json_t *columns = study->columns.count ? NULL : json_object_get(plan, "columns");
	const char *scale = json_string_value(json_object_get(plan, "scale"));
	int err = plan ? 0 : -EINVAL;

	study->is_sweep = true;
	if (scale && !study->scale_name)
		study->scale_name = gp_study_text(study, "%s", scale);
	for (size_t i = 0; !err && i < json_array_size(parameters); i++)
		err = take_parameter(study, json_array_get(parameters, i));
	for (size_t i = 0; !err && i < json_array_size(columns); i++)
		err = gp_study_add_column(study, json_string_value(json_array_get(columns, i)));
	json_decref(plan);
	return err ? err : gp_matrix_add_cases(study);
}

/* One file name, whatever the values hold. */
static const char *case_file_name(struct gp_study *study, uint32_t study_case)
{
	const char *full_name = study->cases.items[study_case].name;
	char name[LONGEST_CASE_BYTES + 4] = "";
	int used = 0;

	for (uint32_t i = 0; i < study->parameters.count && used < LONGEST_CASE_BYTES; i++) {
		const struct gp_parameter *parameter = &study->parameters.items[i];
		const char *at = parameter->values.items[gp_matrix_value_index(study, study_case, i)];

		used += snprintf(name + used, sizeof(name) - used, "%s%s=", i ? "," : "", parameter->name);
		for (; *at && used < LONGEST_CASE_BYTES; at++)
			used += sprintf(name + used,
					isalnum((unsigned char)*at) || strchr("._-", *at) ? "%c" : "%%%02X",
					(unsigned char)*at);
	}
	if (used >= LONGEST_CASE_BYTES)
		return gp_study_text(study, "%s~%" PRIx64, name, gp_hash(full_name, strlen(full_name)));
	return gp_study_text(study, "%s", used ? name : "all");
}

int gp_journal_find_run(struct gp_journal_run *run, struct gp_study *study, const char *directory,
			uint32_t study_case, size_t repeat)
{
	int err = join(run->directory, directory,
		       gp_study_text(study, "runs/%s/%zu", case_file_name(study, study_case), repeat + 1));

	if (study->out_of_memory)
		return gp_fail_memory();
	return err ? err : join(run->log_path, run->directory, "output.log");
}

/* NULL for a run that has not ended. */
static json_t *load_result(const struct gp_journal_run *run)
{
	char path[PATH_MAX];

	return join(path, run->directory, RESULT_NAME) ? NULL : json_load_file(path, 0, NULL);
}

bool gp_journal_has_succeeded(const struct gp_journal_run *run)
{
	json_t *result = load_result(run);
	bool has_succeeded = json_is_null(json_object_get(result, "failure"));

	json_decref(result);
	return has_succeeded;
}

int gp_journal_begin_run(const struct gp_journal_run *run)
{
	char path[PATH_MAX];
	int err = make_directories(run->directory);

	if (!err)
		err = join(path, run->directory, RESULT_NAME);
	if (!err && unlink(path) && errno != ENOENT)
		err = gp_fail("cannot replace %s: %s; choose another directory with -o", path,
			      strerror(errno));
	return err;
}

void gp_journal_forget_run(const struct gp_journal_run *run)
{
	struct gp_journal_run copy = *run;

	unlink(run->log_path);
	/* runs/CASE/REPEAT, as far as it is empty. */
	for (int level = 0; level < 3 && !rmdir(copy.directory); level++)
		*strrchr(copy.directory, '/') = '\0';
}

/* The recorder takes a folder below ours if an interrupted run still records here. */
static const char *subfolder(const struct gp_journal_run *run, const char *recording)
{
	struct stat ours, used;
	const char *slash = strrchr(recording, '/');

	if (!slash || stat(run->directory, &ours) || stat(recording, &used) || ours.st_ino == used.st_ino)
		return NULL;
	return slash + 1;
}

int gp_journal_end_run(struct gp_study *study, const struct gp_journal_run *run, const char *recording,
		       const char *failure)
{
	const char *folder = failure ? NULL : subfolder(run, recording);

	return save(run->directory, RESULT_NAME,
		    json_pack("{s:s?, s:s*}", "failure", failure, "folder",
			      folder ? gp_study_text(study, "%s", folder) : NULL));
}

/* As a shell would need it. */
static const char *command_text(struct gp_study *study, const json_t *command)
{
	const char *text = "";

	for (size_t i = 0; i < json_array_size(command); i++) {
		const char *word = json_string_value(json_array_get(command, i));
		bool is_plain = *word;

		for (const char *at = word; *at; at++)
			is_plain &= isalnum((unsigned char)*at) || strchr(PLAIN_CHARACTERS, *at);
		text = gp_study_text(study,
				     is_plain		  ? "%s%s%s"
				     : strchr(word, '\'') ? "%s%s\"%s\""
							  : "%s%s'%s'",
				     text, i ? " " : "", word);
	}
	return text;
}

struct tally {
	size_t missing;
	size_t readable;
	size_t unreadable;
};

static int read_run(struct gp_study *study, const struct gp_journal_run *run, uint32_t study_case,
		    struct tally *tally)
{
	json_t *result = load_result(run);
	const char *failure = json_string_value(json_object_get(result, "failure"));
	const char *folder = json_string_value(json_object_get(result, "folder"));
	const char *where = run->log_path;
	char path[PATH_MAX];
	int err = folder ? join(path, run->directory, folder) : 0;

	tally->missing += !result;
	if (!err && result && !failure) {
		where = folder ? path : run->directory;
		err = gp_study_add_run(study, study_case, where);
		failure = err ? "its recording cannot be read; 'gpuprof report' on it says why" : NULL;
		++*(err ? &tally->unreadable : &tally->readable);
	}
	if (failure)
		gp_study_append(study, &study->failures,
				{ study->cases.items[study_case].name, gp_study_text(study, "%s", where),
				  gp_study_text(study, "%s", failure) });
	json_decref(result);
	return err == -ENOMEM ? err : 0;
}

int gp_journal_read_runs(struct gp_study *study, const char *directory)
{
	json_t *plan = load_plan(directory);
	size_t repeats = json_integer_value(json_object_get(plan, "repeats"));
	struct tally tally = { 0 };
	struct gp_journal_run run;
	int err = plan ? 0 : -EINVAL;

	gp_study_add_fact(study, "command", command_text(study, json_object_get(plan, "command")));
	gp_study_add_fact(study, "repeats", gp_study_text(study, "%zu", repeats));
	json_decref(plan);
	for (uint32_t i = 0; i < study->cases.count; i++)
		for (size_t repeat = 0; !err && repeat < repeats; repeat++)
			if (!(err = gp_journal_find_run(&run, study, directory, i, repeat)))
				err = read_run(study, &run, i, &tally);
	if (!err && tally.unreadable && !tally.readable)
		return gp_fail(
			"no run of %s can be read; check the filters, or remove %s/runs to repeat them",
			directory, directory);
	if (tally.missing)
		gp_study_add_note(
			study,
			gp_study_text(study,
				      "%zu of %zu runs are still to do: give the sweep's command again.",
				      tally.missing, repeats * study->cases.count));
	return err;
}
