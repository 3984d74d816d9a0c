// The top of the report: what was recorded, how long each phase took, and the findings.
import { button, colourStyle, element, facts, hint, notice, section, swatch, toolbar } from "./dom.js";
import { NOT_MEASURED, bytes, count, duration, percent, plural } from "./units.js";

const PHASE_MEANINGS = {
  startup: "until the first CUDA call",
  init: "until the first work is submitted",
  steady: "until the last work or wait returns",
  teardown: "until the program's last code has run",
  exit: "until the kernel has released the process",
  unknown: "samples whose phase is not known",
};
const TOP_ACTIVITIES = 3;
const LISTED_RANKS = 32;
const LISTED_WARNINGS = 3;

function filterText([option, value]) {
  return `--${option} ${typeof value === "number" ? duration(value) : String(value)}`.trim();
}

function phaseCard(phase, activities, showPhase) {
  const isTimed = phase.wall_ns !== null;
  const share = phase.percent === null ? NOT_MEASURED : percent(phase.percent);
  const cpu = phase.cpu_ns !== null && `${phase.interpolated ? "~" : ""}${duration(phase.cpu_ns)} CPU`;
  const line = (name, figure) =>
    element("div", { class: "share" }, element("span", {}, name), element("span", {}, figure));
  const name = [swatch(phase.phase), phase.phase];
  return element("div", { class: "phase-card", "data-phase": phase.phase, title: PHASE_MEANINGS[phase.phase] },
    element("div", {}, phase.percent > 0 ? button(name, () => showPhase(phase.phase), { class: "link" })
      : element("span", { class: "link" }, name)),
    element("div", {},
      element("span", { class: "figure" }, isTimed ? duration(phase.wall_ns) : share),
      element("span", { class: "muted" }, isTimed ? cpu : "of the samples")),
    activities.sort(([, one], [, other]) => other - one).slice(0, TOP_ACTIVITIES)
      .map(([activity, ofPhase]) => line(activity, percent(ofPhase, 0))));
}

export function phasesSection({ report, activities }, showPhase) {
  const phases = report.phases.filter(phase => phase.wall_ns > 0 || phase.percent > 0);
  if (!phases.length) return null;
  const isTimed = phases.some(phase => phase.wall_ns > 0);
  const size = phase => (isTimed ? phase.wall_ns : phase.percent) ?? 0;
  const unlisted = isTimed ? 0 : report.unlisted_percent ?? 0;
  const whole = phases.reduce((sum, phase) => sum + size(phase), unlisted);
  const bar = element("div", { class: "phase-bar" }, phases.filter(size).map(phase => element("span", {
    style: `${colourStyle(phase.phase)}; flex: ${size(phase) / whole * 100}`,
    title: `${phase.phase}: ${percent(size(phase) / whole * 100)}`,
  })), unlisted > 0 && element("span", { style: `${colourStyle("sunken")}; flex: ${unlisted}`, title: "not listed" }));
  const basis = isTimed ? "wall time, and each phase's main activities as shares of its samples"
    : "shares of the whole profile, and each phase's main activities as shares of that phase";
  const cards = phases.map(phase => phaseCard(phase, activities[phase.phase] ?? [], showPhase));
  return section("phases", "Phases", toolbar("Phases", element("span", { class: "muted" }, basis)), bar,
    element("div", { class: "phase-cards" }, cards));
}

export function findingsSection(findings) {
  const items = findings.map(({ id, message }) => element("li", {}, message, element("code", {}, id)));
  return section("findings", "Findings", toolbar("Findings"),
    items.length ? element("ul", { class: "findings" }, items) : hint("None of gpuprof's checks found anything."));
}

function stuckText({ thread, tid, call, ioctl, wall_ns: wallNs }) {
  const inside = [call, ioctl].filter(Boolean).join(" → ");
  return `When last seen, thread ${tid} (${thread}) had been inside ${inside} for ${duration(wallNs)}.`;
}

function warnings(report, omitted) {
  const missing = report.ranks?.missing ?? [];
  const missingCount = missing.length + (omitted["ranks.missing"] ?? 0);
  const lost = Object.entries(report.lost ?? {}).filter(([, number]) => number > 0);
  return [
    report.complete === false && "This recording is incomplete, so its figures cover only a part of the run.",
    lost.length > 0 && `Lost while recording: ${lost.map(([what, number]) => `${count(number)} ${what}`).join(", ")}.`,
    missingCount > 0 && `No recording of ${plural(missingCount, "rank")}: ${missing.slice(0, LISTED_RANKS).join(", ")}${
      missingCount > LISTED_RANKS ? "…" : "."}`,
    ...report.in_progress.slice(0, LISTED_WARNINGS).map(stuckText),
  ].filter(Boolean);
}

export function heading({ report, about, filters, omitted }) {
  const notes = report.notes.map(note => element("div", {}, note.message));
  return [
    element("h1", {}, about.title),
    facts([
      ["Input", about.path],
      ["Host", about.host],
      ["Driver", about.driver],
      ["Wall time", report.wall_ns > 0 && duration(report.wall_ns)],
      ["Sampler", report.sampler],
      ["Samples", report.samples !== null && count(report.samples)],
      ["Whole stacks", about.whole_percent !== null && percent(about.whole_percent)],
      ["Not listed in the input", report.unlisted_percent > 0 && percent(report.unlisted_percent, 2)],
      ["Merged", about.ranks > 1 && plural(about.ranks, "rank")],
      ["Filters", Object.entries(filters).map(filterText).join(" ")],
    ]),
    warnings(report, omitted).map(message => notice(message)),
    notes.length > LISTED_WARNINGS
      ? element("details", { class: "notice" }, element("summary", {}, plural(notes.length, "note")), notes)
      : notes.map(note => notice(note)),
  ];
}

// What the figures cannot show, and what taking them cost.
export function measurementSection({ report }) {
  const { overhead: cost, runs: [run] } = report;
  if (!cost) return null;
  const known = (value, format) => value === null ? "not measured" : format(value);
  return section("measurement", "Measurement", toolbar("Measurement"),
    facts([
      ["Sampler", report.sampler ?? "none"],
      ["Event", report.event?.name],
      ["True rate", report.rate_hz && `${count(Math.round(report.rate_hz))} Hz`],
      ["CPU time", known(report.cpu_ns, duration)],
      ["CPU time in no sample", known(report.unsampled_ns, duration)],
      ["Polling the GPU's firmware", known(report.firmware_polling?.percent ?? null, percent)],
    ]),
    report.unseen && hint(report.unseen, run?.sampler_reason && ` (${run.sampler_reason})`),
    element("h3", {}, "gpuprof's own cost"),
    facts([
      ["Wait at the start", duration(cost.start_wait_ns)],
      ["Wait at the end", duration(cost.end_wait_ns)],
      ["In hooks", known(cost.hooks_ns, duration)],
      ["Collector's CPU", known(cost.collector_cpu_ns, duration)],
      ["Collector's memory", known(cost.collector_peak_bytes, bytes)],
      ["Files", bytes(cost.file_bytes)],
    ]));
}
