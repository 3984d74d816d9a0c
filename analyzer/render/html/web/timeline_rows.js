// The timeline's rows, from the data of timeline.c. A row has lanes, and a lane has spans that do not overlap.
import { amountIn } from "./units.js";

const SPAN_KINDS = [["call", "CUDA call"], ["ioctl", "ioctl"], ["range", "NVTX range"]];
const LANE_COLOURS = 5;
const HEIGHTS = { phases: 22, spans: 17, values: 30 };
const LEADING_LANES = 4;

// Spans come by start, the longer first. Each goes under all that are still open, in the first free lane.
function intoLanes(spans) {
  const lanes = [];
  for (const span of spans) {
    const isOpen = lane => lane.at(-1).endNs > span.startNs;
    let place = lanes.findLastIndex(lane => isOpen(lane) && lane.at(-1).endNs >= span.endNs) + 1;
    while (place < lanes.length && isOpen(lanes[place])) place += 1;
    (lanes[place] ??= []).push(span);
  }
  return lanes;
}

function threadSpans(timeline, thread) {
  const { names, sites } = timeline;
  const spans = thread.spans.map(([startNs, lengthNs, kind, name, detail, site, failed]) => ({
    startNs,
    endNs: startNs + lengthNs,
    colour: SPAN_KINDS[kind][0],
    kind: SPAN_KINDS[kind][1],
    name: [names[name], names[detail]].filter(Boolean).join(" "),
    callers: sites[site]?.map(place => names[place]),
    mark: failed ? "failed" : null,
  }));
  if (thread.inside) {
    const endNs = thread.end_ns || timeline.duration_ns;
    const { call, ioctl, ns } = thread.inside;
    const [colour, kind] = SPAN_KINDS[call ? 0 : 1];
    const name = [call, ioctl].filter(Boolean).join(" → ");
    spans.push({ startNs: Math.max(0, endNs - ns), endNs, colour, kind, name, mark: "never returned" });
    spans.sort((one, other) => one.startNs - other.startNs || other.endNs - one.endNs);
  }
  return spans;
}

function busyBins(thread) {
  const bins = new Map();
  for (let at = 0; at < thread.busy.length; at += 2) {
    bins.set(thread.busy[at], (bins.get(thread.busy[at]) ?? 0) + thread.busy[at + 1]);
  }
  return bins;
}

// `labels` are those for the gutter, the longest first: it shows the first that fits.
function processRow(process) {
  const command = process.command ?? "process";
  const role = process.launcher ? "launcher" : process.rank !== undefined && `rank ${process.rank}`;
  const phases = process.phases.map(([name, startNs, endNs, wallNs]) =>
    ({ name, colour: name, kind: "phase", startNs, endNs, wallNs }));
  const title = [role, command].filter(Boolean).join(" ");
  return {
    isProcess: true,
    process,
    labels: [`${title} ${process.pid}`, title, role || command],
    place: `${title}, process ${process.pid}${process.host ? ` on ${process.host}` : ""}`,
    lanes: [phases],
    laneHeight: HEIGHTS.phases,
  };
}

function threadRow(timeline, thread, owner) {
  const spans = threadSpans(timeline, thread);
  const name = thread.name || "thread";
  return {
    labels: [`${name} ${thread.tid}`, name],
    place: `thread ${thread.tid} (${name}) of ${owner.place}`,
    lanes: [true, false].flatMap(isRange => intoLanes(spans.filter(span => (span.colour === "range") === isRange))),
    laneHeight: HEIGHTS.spans,
    busy: busyBins(thread),
    life: [thread.start_ns, thread.end_ns || timeline.duration_ns],
  };
}

// One of model/lanes.h. A span with a value has a level too: the share of the lane's height that it fills.
function laneRow({ names, sites }, lane, owner, colour) {
  const hasValues = lane.unit !== null;
  const full = lane.items.reduce((most, [, , value]) => Math.max(most, value), lane.full);
  const spans = lane.items.map(([startNs, lengthNs, value, name, detail, site, isMarked, count, coveredNs]) => ({
    startNs,
    endNs: startNs + lengthNs,
    colour,
    kind: lane.kind,
    name: hasValues ? `${lane.name}: ${amountIn(lane.unit)(value)}` : names[name] ?? lane.kind,
    detail: names[detail],
    callers: sites[site]?.map(place => names[place]),
    mark: isMarked ? lane.mark : null,
    level: hasValues ? value / full || 0 : undefined,
    joined: count > 1 ? { count, coveredNs } : undefined,
  }));
  return {
    labels: [lane.name],
    process: owner?.process,
    showsDensity: true,
    scale: hasValues && `0–${amountIn(lane.unit)(full)}`,
    place: [lane.name, owner?.place].filter(Boolean).join(" of "),
    lanes: hasValues ? [spans] : intoLanes(spans),
    laneHeight: hasValues ? HEIGHTS.values : HEIGHTS.spans,
  };
}

export function timelineRows(timeline) {
  const kinds = [...new Set([timeline, ...timeline.processes].flatMap(({ lanes }) => lanes.map(lane => lane.kind)))];
  const laneRows = (lanes, owner) => lanes.map(lane =>
    laneRow(timeline, lane, owner, lane.unit === null ? `lane-${kinds.indexOf(lane.kind) % LANE_COLOURS}` : "level"));
  const ofProcesses = timeline.processes.flatMap(process => {
    const row = processRow(process);
    return [row, ...laneRows(process.lanes, row), ...process.threads.map(thread => threadRow(timeline, thread, row))];
  });
  // The lanes of several GPUs would push every process out of view.
  const ofMachine = laneRows(timeline.lanes);
  return ofMachine.length > LEADING_LANES ? [...ofProcesses, ...ofMachine] : [...ofMachine, ...ofProcesses];
}
