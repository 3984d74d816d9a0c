// The top of the report: what was recorded, how long each phase took, and the findings.
import { button, colourStyle, element, facts, hint, notice, section, swatch, toolbar, warning } from "./dom.js";
import { NOT_MEASURED, bytes, count, duration, percent, plural } from "./units.js";

const PHASE_MEANINGS = {
  startup: "until the first CUDA call",
  init: "until the first work is submitted",
  steady: "until the last work or wait ends",
  teardown: "until the program's last code",
  exit: "until the kernel releases the process",
  unknown: "samples whose phase is not known",
};
const TOP_ACTIVITIES = 3;
const LISTED_WARNINGS = 3;

function filterText([option, value]) {
  return `--${option} ${typeof value === "number" ? duration(value) : String(value)}`.trim();
}

function phaseCard(phase, { waiting, shares }, showPhase) {
  const isTimed = phase.wall_ns !== null;
  const share = phase.percent === null ? NOT_MEASURED : percent(phase.percent);
  const cpu = phase.cpu_ns !== null && `${phase.interpolated ? "~" : ""}${duration(phase.cpu_ns)} CPU`;
  const line = (name, figure) =>
    element("div", { class: "share" }, element("span", {}, name), element("span", {}, figure));
  const name = [swatch(phase.phase), phase.phase];
  return element("div", { class: "phase-card", "data-phase": phase.phase },
    element("div", {}, phase.percent > 0 ? button(name, () => showPhase(phase.phase), { class: "link" })
      : element("span", { class: "link" }, name)),
    element("div", { class: "muted meaning" }, PHASE_MEANINGS[phase.phase]),
    element("div", {},
      element("span", { class: "figure" }, isTimed ? duration(phase.wall_ns) : share),
      element("span", { class: "muted" }, isTimed ? cpu : "of the samples")),
    waiting >= 50 && line(element("b", {}, "waiting"), `${percent(waiting, 0)} of wall time`),
    shares.sort(([, one], [, other]) => other - one).slice(0, TOP_ACTIVITIES)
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
  const cards = phases.map(phase => phaseCard(phase, activities[phase.phase], showPhase));
  return section("phases", "Phases", toolbar("Phases", element("span", { class: "muted" }, basis)), bar,
    element("div", { class: "phase-cards" }, cards), isTimed && report.processes.length > 1 &&
    hint("Wall time follows the leading processes. CPU time and samples are sums over all."));
}

export function findingsSection({ findings, warnings }) {
  if (!findings.length && warnings.length) return null;
  const items = findings.map(({ id, message }) => element("li", {}, message, element("code", {}, id)));
  return section("findings", "Findings", toolbar("Findings"),
    items.length ? element("ul", { class: "findings" }, items) : hint("No findings in what was measured."));
}

function stuckText({ thread, tid, call, ioctl, wall_ns: wallNs }) {
  const inside = [call, ioctl].filter(Boolean).join(" → ");
  return `When last seen, thread ${tid} (${thread}) had been inside ${inside} for ${duration(wallNs)}.`;
}

// In the phase where a rank is furthest behind the median.
function slowestRank(ranks) {
  const lag = phase => phase.max_ns - phase.median_ns;
  const worst = ranks?.count > 1 && [...ranks.phases].sort((one, other) => lag(other) - lag(one))[0];
  if (!worst || !lag(worst)) return null;
  return element("p", { class: "slowest" }, `Slowest of ${plural(ranks.count, "rank")}: `,
    element("b", {}, `rank ${worst.slowest_rank}`, worst.slowest_host && ` on ${worst.slowest_host}`),
    `. Its ${worst.phase} took ${duration(worst.max_ns)}, against a median of ${duration(worst.median_ns)}.`);
}

export function heading({ report, about, filters }) {
  const notes = report.notes.map(note => element("div", {}, note.message));
  return [
    element("h1", {}, about.title),
    facts([
      ["Input", about.path],
      ["Host", about.host],
      ["Driver", about.driver],
      ["Wall time", report.wall_ns > 0 && duration(report.wall_ns)],
      ["Sampler", about.sampler],
      ["Samples", report.samples !== null && count(report.samples)],
      ["Whole stacks", about.whole_percent !== null && percent(about.whole_percent)],
      ["Not listed in the input", report.unlisted_percent > 0 && percent(report.unlisted_percent, 2)],
      ["CUDA calls", report.call_count !== null && count(report.call_count)],
      ["Merged", report.ranks?.count > 1 && plural(report.ranks.count, "rank")],
      ["Filters", Object.entries(filters).map(filterText).join(" ")],
    ]),
    report.warnings.map(({ message }) => warning(message)),
    report.in_progress.slice(0, LISTED_WARNINGS).map(thread => warning(stuckText(thread))),
    slowestRank(report.ranks),
    notes.length > LISTED_WARNINGS
      ? element("details", { class: "notice" }, element("summary", {}, plural(notes.length, "note")), notes)
      : notes.map(note => notice(note)),
  ];
}

// What the figures cannot show, and what taking them cost.
export function measurementSection({ report, about }) {
  const { overhead: cost } = report;
  const limits = element("ul", { class: "limits" }, about.limits.map(({ message }) => element("li", {}, message)));
  if (!cost) return section("measurement", "Limits", toolbar("Limits"), limits);
  const known = (value, format) => value === null ? "not measured" : format(value);
  return section("measurement", "Limits", toolbar("Limits"), limits,
    facts([
      ["Event", report.measured.samples && report.event?.name],
      ["True rate", report.rate_hz && `${count(Math.round(report.rate_hz))} Hz`],
      ["CPU time", known(report.cpu_ns, duration)],
      ["CPU time in no sample", known(report.unsampled_ns, duration)],
      ["Polling the GPU's firmware", known(report.firmware_polling?.percent ?? null, percent)],
    ]),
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
