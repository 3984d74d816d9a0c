// The page of one input, from the data of report.c.
import { countersSection } from "./counters.js";
import { flameSection } from "./report_flames.js";
import { findingsSection, heading, measurementSection, phasesSection } from "./overview.js";
import { reportTables } from "./report_tables.js";
import { idleSection, stepsSection } from "./steady.js";
import { TimeView } from "./time_view.js";
import { timelineSection } from "./timeline.js";

// Outside the filters nothing was read, which would look as if nothing had happened.
function selectedStretch({ processes, duration_ns: durationNs }, filters) {
  const { from = 0, to = durationNs } = filters;
  const phases = ["phase", "steps", "after-warmup"].some(name => name in filters)
    ? processes.flatMap(process => process.phases) : [];
  if (!phases.length) return [from, Math.min(to, durationNs)];
  return [Math.max(from, Math.min(...phases.map(([, startNs]) => startNs))),
    Math.min(to, Math.max(...phases.map(([, , endNs]) => endNs)))];
}

export function reportPage(data) {
  const { timeline, flames } = data;
  const flame = flameSection(flames);
  const view = timeline?.duration_ns > 0 && new TimeView(...selectedStretch(timeline, data.filters));
  const drawing = view ? timelineSection(timeline, view, flames) : {};
  const parts = [
    heading(data),
    phasesSection(data, flame.showPhase),
    findingsSection(data.report),
    stepsSection(data.report, drawing.showStep),
    idleSection(data.report),
    drawing.node,
    flame.node,
    view && countersSection(timeline, view),
    reportTables(data, flame.rowOpener),
    measurementSection(data),
  ];
  return { title: data.about.title, parts };
}
