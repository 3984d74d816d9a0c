// What steady was made of: its steps, and the time in which the GPU had no work.
import { button, element, facts, hint, section, toolbar } from "./dom.js";
import { count, duration, percent, plural } from "./units.js";

const LISTED = 3;

function timeIf(ns) {
  return ns > 0 && duration(ns);
}

// showStep(steps, ns) selects a step on the timeline.
export function stepsSection({ steps, processes }, showStep) {
  if (!steps) return null;
  const whose = processes.length > 1 && (steps.rank === null ? `of process ${steps.pid}, ` : `of rank ${steps.rank}, `);
  const source = steps.source === "nvtx" ? "NVTX ranges" : "the order of the calls";
  const { drift_percent: drift, launches, copies, waits } = steps;
  const slow = steps.slow.slice(0, LISTED).map(step => element("li", {},
    button(`Step ${step.index}`, () => showStep(steps, step.at_ns), { class: "link" }),
    ` took ${duration(step.wall_ns)}: ${step.cause}`));
  return section("steps", "Steps", toolbar("Steps", element("span", { class: "muted" }, whose, `from ${source}`)),
    facts([
      ["Steps", `${steps.interpolated ? "~" : ""}${count(steps.count)}`],
      ["Median", timeIf(steps.median_ns)],
      ["p99", timeIf(steps.p99_ns)],
      ["Longest", timeIf(steps.max_ns)],
      ["Drift", drift !== null && `${drift < 0 ? "−" : "+"}${percent(Math.abs(drift))}`],
      ["Slow steps", steps.slow_count !== null && count(steps.slow_count)],
    ]),
    facts([
      ["Before the first step", timeIf(steps.before_ns)],
      ["Warm-up", steps.warmup_count > 0 && `${duration(steps.warmup_ns)} in ${plural(steps.warmup_count, "step")}`],
      [steps.warmup_count > 0 ? "After the warm-up" : "In steps", timeIf(steps.wall_ns)],
      ["Between and after the steps", timeIf(steps.outside_ns)],
    ]),
    launches !== null && hint(`A usual step has ${plural(launches, "launch", "launches")}, `,
      `${plural(copies, "copy", "copies")} and ${plural(waits, "synchronisation")}.`),
    slow.length > 0 && element("ul", { class: "causes" }, slow));
}

export function idleSection({ gpu_idle: idle, ranks }) {
  if (!(idle?.percent >= 1)) return null;
  const places = new Map();
  for (const { reason, stack, wall_ns: wallNs } of idle.causes) {
    const place = [reason, stack ? `in ${stack[0] || stack[1]}` : "no stack was seen"].filter(Boolean).join(", ");
    places.set(place, (places.get(place) ?? 0) + wallNs);
  }
  const causes = [...places].sort(([, one], [, other]) => other - one).slice(0, LISTED);
  return section("idle", "GPU idle", toolbar("GPU idle"),
    element("p", {}, element("b", {}, !idle.exact && "At least ", idle.interpolated && "~", duration(idle.wall_ns)),
      ` (${percent(idle.percent)} of steady)`,
      ranks?.count > 1 && idle.rank !== null && ` on rank ${idle.rank}, which has the most`, ".",
      !idle.exact && " Only the time from a wait for all work to the next submission is certain."),
    element("ul", { class: "causes" }, causes.map(([place, wallNs]) =>
      element("li", {}, `${duration(wallNs)}: ${place}`))));
}
