#include "render/report_json.h"

#include "base/numbers.h"
#include "model/findings.h"
#include "render/json_parts.h"

#define SCHEMA 1

static json_t *sampled_event(const struct gp_summary *summary)
{
	if (!summary->event)
		return json_null();
	return json_pack(
		"{ss so so}", "name", summary->event->key.name, "unit",
		gp_json_text(gp_event_unit(summary->event)), "weight",
		gp_json_number_if(gp_measured(summary->profile, GP_HAS_WEIGHTS), summary->whole_weight));
}

static void add_overview(json_t **report, const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	uint64_t cut_stacks = summary->user_stacks - summary->whole_stacks;
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);

	gp_json_put(report, "form", json_string(profile->form));
	gp_json_put(report, "sampler", gp_json_text(summary->level ? gp_level_name(summary->level) : NULL));
	gp_json_put(report, "unseen", gp_json_text(gp_level_blind_spot(summary->level)));
	gp_json_put(report, "complete", json_boolean(summary->complete));
	gp_json_put(report, "measured",
		    json_pack("{sb sb}", "samples", gp_measured(profile, GP_HAS_SAMPLES), "calls",
			      gp_measured(profile, GP_HAS_CALLS)));
	gp_json_put(report, "event", sampled_event(summary));
	gp_json_put(report, "samples",
		    gp_json_count_if(gp_measured(profile, GP_HAS_SAMPLES | GP_HAS_COUNTS), summary->samples));
	gp_json_put(report, "complete_stacks",
		    gp_json_count_if(gp_measured(profile, GP_HAS_UNWINDING), summary->samples - cut_stacks));
	gp_json_put(report, "rate_hz", gp_json_real_if(true, gp_summary_rate_hz(summary)));
	gp_json_put(report, "lost",
		    json_pack("{so so so}", "samples",
			      gp_json_count_if(gp_measured(profile, GP_HAS_COLLECTOR), summary->lost_samples),
			      "calls",
			      gp_json_count_if(gp_measured(profile, GP_HAS_CALLS), summary->lost_calls),
			      "details",
			      gp_json_count_if(gp_measured(profile, GP_HAS_CALLS), summary->lost_details)));
	gp_json_put(report, "wall_ns",
		    gp_json_count_if(gp_measured(profile, GP_HAS_TIMES) && profile->processes.count,
				     summary->wall_ns));
	gp_json_put(report, "cpu_ns", gp_json_count_if(cpu.measured, cpu.total_ns));
	gp_json_put(report, "unsampled_ns", gp_json_count_if(cpu.has_unsampled, cpu.unsampled_ns));
	gp_json_put(report, "unlisted_percent",
		    gp_json_real_if(gp_measured(profile, GP_HAS_UNLISTED), summary->unlisted_percent));
	gp_json_put(report, "call_count",
		    gp_json_count_if(gp_measured(profile, GP_HAS_CALLS), summary->call_count));
	gp_json_put(report, "errors",
		    gp_json_count_if(gp_measured(profile, GP_HAS_CALLS), summary->call_errors));
	gp_json_put(
		report, "expected",
		gp_json_count_if(gp_measured(profile, GP_HAS_CALLS) && gp_measured(profile, GP_HAS_EXPECTED),
				 summary->call_answers));
}

static int by_cpu(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_cpu_row *)a)->key.cpu, ((const struct gp_cpu_row *)b)->key.cpu);
}

static json_t *cpu_rows(const struct gp_profile *profile)
{
	GP_VEC(struct gp_cpu_row) cpus = { 0 };
	json_t *rows = gp_vec_extend(&cpus, profile->cpus.count) ? json_array() : NULL;

	for (size_t i = 0; i < cpus.count; i++)
		cpus.items[i] = profile->cpus.items[i];
	gp_vec_sort(&cpus, by_cpu);
	gp_each(cpu, &cpus)
		gp_json_append(&rows, json_pack("{sI so}", "cpu", (json_int_t)cpu->key.cpu, "samples",
						gp_json_count_if(gp_measured(profile, GP_HAS_COUNTS),
								 cpu->samples)));
	gp_vec_free(&cpus);
	return rows;
}

static json_t *function_rows(const struct gp_profile *profile, const gp_function_list *functions)
{
	static const char *const kinds[] = { "program", "driver", "kernel", "label" };
	json_t *rows = json_array();

	gp_each(row, functions) {
		const struct gp_function *function = &profile->functions.items[row->function];

		gp_json_append(
			&rows,
			json_pack("{ss ss ss so so so}", "name", function->key.name, "module",
				  function->key.module, "kind", kinds[function->kind], "self_percent",
				  gp_json_real_if(true, row->self_percent), "total_percent",
				  gp_json_real_if(true, row->total_percent), "self_samples",
				  gp_json_count_if(gp_measured(profile, GP_HAS_COUNTS), row->self_samples)));
	}
	return rows;
}

static json_t *percent_by_phase(const struct gp_summary *summary, const double *percents)
{
	json_t *rows = json_array();

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (gp_summary_shows_phase(summary, NULL, phase))
			gp_json_append(&rows, json_pack("{ss so}", "phase", gp_phase_name(phase), "percent",
							gp_json_real_if(true, percents[phase])));
	return rows;
}

static json_t *activity_rows(const struct gp_summary *summary)
{
	json_t *rows = json_array();

	gp_each(activity, &summary->activities)
		gp_json_append(&rows, json_pack("{ss so so}", "name", activity->name, "percent",
						gp_json_real_if(true, activity->percent), "phases",
						percent_by_phase(summary, activity->phase_percent)));
	return rows;
}

static json_t *firmware_polling(const struct gp_summary *summary)
{
	double percent = 0;

	if (summary->whole_weight <= 0 || !gp_measured(summary->profile, GP_HAS_KERNEL))
		return json_null();
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		percent += summary->firmware_percent[phase];
	return json_pack("{so so}", "percent", gp_json_real_if(true, percent), "phases",
			 percent_by_phase(summary, summary->firmware_percent));
}

static json_t *driver_threads(const struct gp_summary *summary)
{
	const struct gp_driver_summary *driver = &summary->driver;

	if (!gp_measured(summary->profile, GP_HAS_DRIVER_THREADS))
		return json_null();

	json_t *threads = json_array(), *activities = json_array();

	gp_each(row, &driver->threads)
		gp_json_append(&threads,
			       json_pack("{ss so so}", "name", row->key, "samples",
					 gp_json_count(row->samples), "percent",
					 gp_json_real_if(true, gp_percent(row->weight, driver->weight))));
	gp_each(row, &driver->activities)
		gp_json_append(&activities,
			       json_pack("{ss so}", "name", row->key, "percent",
					 gp_json_real_if(true, gp_percent(row->weight, driver->weight))));
	return json_pack("{so so so so so}", "samples", gp_json_count(driver->samples), "sampled_ns",
			 gp_json_number_if(gp_summary_samples_time(summary), driver->weight), "threads",
			 threads, "activities", activities, "functions",
			 function_rows(summary->profile, &driver->functions));
}

static json_t *finding_rows(const struct gp_summary *summary)
{
	json_t *rows = json_array();

	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++) {
		struct gp_sentence message = kind->find(summary);

		if (*message.text)
			gp_json_append(&rows, json_pack("{ss ss}", "id", kind->id, "message", message.text));
	}
	return rows;
}

static json_t *overhead(const struct gp_summary *summary)
{
	const struct gp_cost *cost = &summary->cost;

	if (!gp_measured(summary->profile, GP_HAS_COLLECTOR))
		return json_null();
	return json_pack("{so so so so so so}", "start_wait_ns", gp_json_count(cost->start_wait_ns),
			 "end_wait_ns", gp_json_count(cost->end_wait_ns), "hooks_ns",
			 gp_json_count_if(cost->hooks_ns || (gp_measured(summary->profile, GP_HAS_CALLS) &&
							     !summary->call_count),
					  cost->hooks_ns),
			 "collector_cpu_ns", gp_json_count_if(cost->collector_cpu_ns, cost->collector_cpu_ns),
			 "collector_peak_bytes",
			 gp_json_count_if(cost->collector_peak_bytes, cost->collector_peak_bytes),
			 "file_bytes", gp_json_count(cost->file_bytes));
}

static json_t *run_row(const struct gp_profile *profile, const struct gp_run *run)
{
	return json_pack(
		"{so so so so so so so so sb sb}", "path", gp_json_text(run->path), "host",
		gp_json_text(run->host), "kernel", gp_json_text(run->kernel_version), "driver",
		gp_json_text(run->driver_version), "sampler",
		gp_json_text(run->rec.level ? gp_level_name(run->rec.level) : NULL), "sampler_reason",
		gp_json_text(run->level_reason), "frequency_hz",
		gp_json_count_if(gp_measured(profile, GP_HAS_COLLECTOR), run->rec.frequency_hz), "origin_ns",
		gp_measured(profile, GP_HAS_TIMES) ? json_integer((json_int_t)run->origin_ns) : json_null(),
		"complete", run->complete, "live", run->live);
}

static void add_provenance(json_t **report, const struct gp_summary *summary)
{
	json_t *notes = json_array(), *runs = json_array();

	gp_each(note, &summary->profile->notes)
		gp_json_append(&notes,
			       json_pack("{ss ss}", "id", note->key.code, "message", note->key.message));
	gp_each(run, &summary->profile->runs)
		gp_json_append(&runs, run_row(summary->profile, run));
	gp_json_put(report, "notes", notes);
	gp_json_put(report, "overhead", overhead(summary));
	gp_json_put(report, "runs", runs);
}

json_t *gp_report_json(const struct gp_summary *summary)
{
	json_t *report = json_pack("{si}", "schema", SCHEMA);

	add_overview(&report, summary);
	gp_json_put(&report, "findings", finding_rows(summary));
	gp_json_add_processes(&report, summary);
	gp_json_put(&report, "cpus", cpu_rows(summary->profile));
	gp_json_add_calls(&report, summary);
	gp_json_put(&report, "functions", function_rows(summary->profile, &summary->functions));
	gp_json_put(&report, "activities", activity_rows(summary));
	gp_json_put(&report, "firmware_polling", firmware_polling(summary));
	gp_json_put(&report, "driver_threads", driver_threads(summary));
	gp_json_add_memory(&report, summary);
	gp_json_add_counters(&report, summary);
	add_provenance(&report, summary);
	return report;
}
