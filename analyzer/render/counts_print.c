#include "render/counts_print.h"

#include "base/table.h"
#include "base/units.h"
#include "render/json.h"

struct printer {
	const struct gp_counts *counts;
	struct gp_text_table table;
	char owner[128]; /* for the next row alone */
	bool has_interpolated;
	bool has_estimate;
	bool has_user_only;
};

static bool has_bit(unsigned bits, unsigned phase)
{
	return bits >> phase & 1;
}

static void add_value(struct printer *printer, const struct gp_counted_event *event, const char *mark,
		      double value)
{
	const char *space = *event->unit ? " " : "";

	if (event->flags & GP_EVENT_TIME)
		gp_text_table_cell(&printer->table, "%s%.3f ms", mark, value / 1e6);
	else if (value == floor(value) && value < 0x1p64)
		gp_text_table_cell(&printer->table, "%s%s%s%s", mark, gp_count_text((uint64_t)value).text,
				   space, event->unit);
	else
		gp_text_table_cell(&printer->table, "%s%.6g%s%s", mark, value, space, event->unit);
}

static void add_row(struct printer *printer, const struct gp_counted_event *event, const char *instance,
		    const struct gp_amount *amount)
{
	const char *total_mark = amount->is_estimate ? "*" : "";
	bool is_user_only = event->flags & GP_EVENT_USER_ONLY;
	bool is_gauge = event->flags & GP_EVENT_GAUGE;

	gp_text_table_cell(&printer->table, "%s", printer->owner);
	printer->owner[0] = '\0';
	if (instance)
		gp_text_table_cell(&printer->table, "  %s", instance);
	else
		gp_text_table_cell(&printer->table, "%s%s%s", event->name, is_user_only ? " (user)" : "",
				   is_gauge ? " (highest)" : "");
	if (amount->measured_phases)
		add_value(printer, event, total_mark, amount->total);
	else
		gp_text_table_cell(&printer->table, "not measured");
	for (unsigned phase = 0; phase < GP_PHASE_COUNT; phase++) {
		bool is_interpolated = has_bit(amount->interpolated_phases, phase);

		if (!has_bit(printer->counts->phases, phase))
			continue;
		if (has_bit(amount->measured_phases, phase))
			add_value(printer, event, is_interpolated && !amount->is_estimate ? "~" : total_mark,
				  amount->phases[phase]);
		else
			gp_text_table_cell(&printer->table, "-");
		printer->has_interpolated |= is_interpolated && !amount->is_estimate;
	}
	printer->has_estimate |= amount->is_estimate;
	printer->has_user_only |= is_user_only;
}

static void add_sums(struct printer *printer, bool of_machine)
{
	gp_each(event, &printer->counts->events) {
		if (!!(event->flags & GP_EVENT_MACHINE) != of_machine)
			continue;
		add_row(printer, event, NULL, &event->amount);
		gp_each(instance, &event->instances)
			add_row(printer, event, instance->key.name, &instance->amount);
	}
}

static void name_thread(struct printer *printer, const struct gp_counted_thread *thread)
{
	snprintf(printer->owner, sizeof(printer->owner), "%s %u", thread->key.name, thread->tid);
}

static void add_thread(struct printer *printer, const struct gp_counted_thread *thread)
{
	const struct gp_counts *counts = printer->counts;

	name_thread(printer, thread);
	for (size_t i = 0; i < counts->events.count; i++) {
		const struct gp_counted_event *event = &counts->events.items[i];

		if (event->amount.measured_phases && !(event->flags & GP_EVENT_MACHINE))
			add_row(printer, event, NULL, &thread->amounts[i]);
	}
}

static int print_counts(struct printer *printer, FILE *out)
{
	gp_text_table_column(&printer->table, "thread", false);
	gp_text_table_column(&printer->table, "event", false);
	gp_text_table_column(&printer->table, "total", true);
	for (unsigned phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (has_bit(printer->counts->phases, phase))
			gp_text_table_column(&printer->table, gp_phase_name((enum gp_phase)phase), true);
	if (printer->counts->threads.count == 1) {
		name_thread(printer, printer->counts->threads.items);
	} else {
		gp_each(thread, &printer->counts->threads)
			add_thread(printer, thread);
		strcpy(printer->owner, "all threads");
	}
	add_sums(printer, false);
	strcpy(printer->owner, "whole machine");
	add_sums(printer, true);
	return gp_text_table_print(&printer->table, GP_FORM_TEXT, out);
}

static void print_passes(const struct gp_counts *counts, FILE *out)
{
	for (size_t number = 1; number <= counts->passes.count; number++) {
		const struct gp_pass *pass = &counts->passes.items[number - 1];
		const char *separator = ": ";

		fprintf(out, "Pass %zu took %s and ended with status %d", number,
			gp_duration_text((double)pass->wall_ns).text, gp_pass_status(pass));
		gp_each(event, &counts->events)
			if (event->pass == number && counts->passes.count > 1) {
				fprintf(out, "%s%s", separator, event->name);
				separator = ", ";
			}
		fputs(".\n", out);
	}
}

int gp_counts_print(const struct gp_counts *counts, FILE *out)
{
	struct printer printer = { .counts = counts };
	int err = print_counts(&printer, out);

	fputc('\n', out);
	if (printer.has_interpolated)
		fputs("~ is interpolated: a reading spanned two phases, and was split by time.\n", out);
	if (printer.has_estimate)
		fputs("* is an estimate: the event had a counter for a part of the time, and was scaled up.\n",
		      out);
	if (printer.has_user_only)
		fputs("(user) leaves out the kernel's part.\n", out);
	if (counts->phases)
		fputs("What loading libgpuprof.so costs is counted too; --no-phases leaves it out.\n", out);
	print_passes(counts, out);
	return err;
}

static json_t *amount_json(const struct gp_counts *counts, const struct gp_amount *amount)
{
	if (!amount->measured_phases)
		return json_pack("{s:n, s:b, s:n}", "value", "scaled", false, "phases");

	json_t *phases = json_array();

	for (unsigned phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (has_bit(counts->phases, phase))
			json_array_append_new(
				phases,
				json_pack("{s:s, s:o, s:b}", "phase", gp_phase_name((enum gp_phase)phase),
					  "value",
					  gp_json_number_if(has_bit(amount->measured_phases, phase),
							    amount->phases[phase]),
					  "interpolated", has_bit(amount->interpolated_phases, phase)));
	return json_pack("{s:o, s:b, s:o}", "value", gp_json_number_if(true, amount->total), "scaled",
			 amount->is_estimate, "phases", phases);
}

static json_t *event_json(const struct gp_counts *counts, const struct gp_counted_event *event)
{
	json_t *instances = json_array();
	json_t *object =
		json_pack("{s:s, s:o, s:o, s:s, s:b, s:b}", "name", event->name, "unit",
			  gp_json_text(event->unit), "pass", gp_json_count_if(event->pass, event->pass),
			  "scope", event->flags & GP_EVENT_MACHINE ? "machine" : "thread", "user_only",
			  event->flags & GP_EVENT_USER_ONLY, "gauge", event->flags & GP_EVENT_GAUGE);

	json_object_update_new(object, amount_json(counts, &event->amount));
	gp_each(instance, &event->instances) {
		json_t *row = json_pack("{s:s}", "instance", instance->key.name);

		json_object_update_new(row, amount_json(counts, &instance->amount));
		json_array_append_new(instances, row);
	}
	json_object_set_new(object, "instances", instances);
	return object;
}

static json_t *thread_json(const struct gp_counts *counts, const struct gp_counted_thread *thread)
{
	json_t *counters = json_object();

	for (size_t i = 0; i < counts->events.count; i++)
		if (!(counts->events.items[i].flags & GP_EVENT_MACHINE))
			json_object_set_new(counters, counts->events.items[i].name,
					    amount_json(counts, &thread->amounts[i]));
	return json_pack("{s:I, s:I, s:s, s:s, s:o}", "pid", (json_int_t)thread->pid, "tid",
			 (json_int_t)thread->tid, "command", thread->key.command, "name", thread->key.name,
			 "counters", counters);
}

static json_t *pass_json(const struct gp_counts *counts, size_t number)
{
	const struct gp_pass *pass = &counts->passes.items[number - 1];
	json_t *names = json_array();

	gp_each(event, &counts->events)
		if (event->pass == number)
			json_array_append_new(names, json_string(event->name));
	return json_pack("{s:I, s:o, s:I, s:i}", "pass", (json_int_t)number, "events", names, "wall_ns",
			 (json_int_t)pass->wall_ns, "status", gp_pass_status(pass));
}

int gp_counts_print_json(const struct gp_counts *counts, FILE *out)
{
	json_t *passes = json_array();
	json_t *events = json_array();
	json_t *threads = json_array();
	json_t *warnings = json_array();

	for (size_t number = 1; number <= counts->passes.count; number++)
		json_array_append_new(passes, pass_json(counts, number));
	gp_each(event, &counts->events)
		json_array_append_new(events, event_json(counts, event));
	gp_each(thread, &counts->threads)
		json_array_append_new(threads, thread_json(counts, thread));
	gp_each(warning, &counts->warnings)
		json_array_append_new(warnings, json_string(*warning));
	return gp_json_write(json_pack("{s:i, s:o, s:o, s:o, s:o}", "schema", 1, "passes", passes, "events",
				       events, "threads", threads, "warnings", warnings),
			     out);
}
