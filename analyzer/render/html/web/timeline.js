// The phases of each process, and under them its threads with their ranges, calls and ioctls.
import { Tabs, element, hint, legend, section, toolbar } from "./dom.js";
import { Surface } from "./surface.js";
import { TimeScale } from "./time_view.js";
import { duration, moment, percent, plural } from "./units.js";

const AXIS_HEIGHT = 20;
const LANE_HEIGHT = 17;
const PHASE_HEIGHT = 22;
const BUSY_HEIGHT = 14;
const ROW_GAP = 5;
const TIMELINE_MAX_HEIGHT = 480;
const MANY_PROCESSES = 8;
const SPAN_KINDS = ["call", "ioctl", "range"];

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
    colour: SPAN_KINDS[kind],
    name: [names[name], names[detail]].filter(Boolean).join(" "),
    callers: sites[site]?.map(place => names[place]),
    failed: Boolean(failed),
  }));
  if (thread.inside) {
    const endNs = thread.end_ns || timeline.duration_ns;
    const { call, ioctl, ns } = thread.inside;
    const name = `${[call, ioctl].filter(Boolean).join(" → ")} (never returned)`;
    spans.push({ startNs: Math.max(0, endNs - ns), endNs, colour: call ? "call" : "ioctl", name, isStuck: true });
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

function processRow(process) {
  const phases = process.phases.map(([name, startNs, endNs, wallNs]) =>
    ({ name, colour: name, startNs, endNs, wallNs }));
  const rank = process.rank === undefined ? "" : `rank ${process.rank} `;
  return {
    isProcess: true,
    label: `${process.launcher ? "launcher " : rank}${process.command ?? ""}`,
    id: process.pid,
    about: [process.command ?? "process", `Process ${process.pid}`, rank, process.host],
    lanes: [phases],
    laneHeight: PHASE_HEIGHT,
    busy: new Map(),
  };
}

function threadRow(timeline, thread) {
  const spans = threadSpans(timeline, thread);
  return {
    label: thread.name ?? "",
    id: thread.tid,
    about: [thread.name ?? "thread", `Thread ${thread.tid}`],
    lanes: [true, false].flatMap(isRange => intoLanes(spans.filter(span => (span.colour === "range") === isRange))),
    laneHeight: LANE_HEIGHT,
    busy: busyBins(thread),
    life: [thread.start_ns, thread.end_ns || timeline.duration_ns],
  };
}

class Timeline {
  constructor(timeline, view, isTime) {
    this.view = view;
    this.binNs = timeline.bin_ns;
    this.isTime = isTime;
    this.allRows = timeline.processes.flatMap(process =>
      [processRow(process), ...process.threads.map(thread => threadRow(timeline, thread))]);
    // A thread that ran all the time fills its strip. Other events have no such limit.
    this.fullBin = isTime ? this.binNs : Math.max(1, ...this.allRows.map(row => Math.max(0, ...row.busy.values())));
    this.surface = new Surface(this, "Timeline", TIMELINE_MAX_HEIGHT);
    this.scale = new TimeScale(view, this.surface, point => this.zoomTo(this.spanAt(point)));
  }

  layOut(showsThreads) {
    this.showsThreads = showsThreads;
    this.rows = this.allRows.filter(row => showsThreads || row.isProcess);
    let y = AXIS_HEIGHT;
    for (const row of this.rows) {
      row.y = y;
      row.lanesY = y + ROW_GAP + (row.isProcess ? 0 : BUSY_HEIGHT + 2);
      y = row.lanesY + row.lanes.length * row.laneHeight + (row.isProcess ? 0 : ROW_GAP);
      row.height = y - row.y;
    }
    this.surface.setHeight(y + ROW_GAP);
    this.surface.draw();
  }

  draw(surface) {
    const { top, height, width } = surface;
    this.scale.gutter = Math.min(200, Math.round(width / 4));
    const ticks = this.view.ticks(this.scale.width);
    for (const { ns } of ticks) surface.fill("line", { x: Math.round(this.scale.xOf(ns)), y: top, width: 1, height });
    for (const row of this.rows) {
      if (surface.shows(row.y, row.height)) this.drawRow(row);
    }
    surface.fill("card", { x: 0, y: top, width, height: AXIS_HEIGHT });
    for (const { ns, text } of ticks) {
      const x = Math.round(this.scale.xOf(ns));
      const room = (text.length + 2) * surface.letterWidth;
      surface.fill("line", { x, y: top + 3, width: 1, height: AXIS_HEIGHT - 3 });
      if (x + room < width) surface.label(text, { x, y: top, width: room, height: AXIS_HEIGHT }, "muted");
    }
    this.scale.drawDrag();
  }

  drawRow(row) {
    const { surface } = this;
    const y = row.y + ROW_GAP;
    const height = row.isProcess ? PHASE_HEIGHT : BUSY_HEIGHT;
    const indent = row.isProcess ? 0 : 12;
    const idWidth = (String(row.id).length + 2) * surface.letterWidth;
    const idX = this.scale.gutter - idWidth;
    if (!row.isProcess) this.drawBusy(row, y);
    else if (this.showsThreads) surface.fill("line", { x: 0, y: row.y, width: surface.width, height: 1 });
    surface.label(row.label, { x: indent, y, width: idX - indent, height }, row.isProcess ? "text" : "muted");
    surface.label(String(row.id), { x: idX, y, width: idWidth, height }, "muted");
    row.lanes.forEach((lane, place) => this.drawLane(lane, row.lanesY + place * row.laneHeight, row.laneHeight - 1));
  }

  drawBusy(row, y) {
    const life = this.scale.box(...row.life, y, BUSY_HEIGHT);
    if (life) this.surface.fill("sunken", life);
    for (const [bin, weight] of row.busy) {
      const height = Math.max(1, Math.min(1, weight / this.fullBin) * BUSY_HEIGHT);
      const box = this.scale.box(bin * this.binNs, (bin + 1) * this.binNs, y + BUSY_HEIGHT - height, height);
      if (box) this.surface.fill("busy", { ...box, x: Math.floor(box.x), width: Math.ceil(box.width + box.x % 1) });
    }
  }

  drawLane(lane, y, height) {
    if (!this.surface.shows(y, height)) return;
    let paintedX = -1;
    for (const span of lane) {
      const box = this.scale.box(span.startNs, span.endNs, y, height);
      const isMarked = span.failed || span.isStuck;
      if (!box || (box.x + box.width < paintedX + 0.5 && !isMarked)) continue;
      paintedX = box.x + box.width;
      if (box.width > 3) box.width -= 1;
      this.surface.fill(span.colour, box);
      if (isMarked) this.surface.fill("bad", { ...box, y: y + height - 3, height: 3 });
      this.surface.label(span.name, box);
    }
  }

  rowAt({ y }) {
    const isOnAxis = y < this.surface.top + AXIS_HEIGHT;
    return isOnAxis ? undefined : this.rows.find(row => y >= row.y && y < row.y + row.height);
  }

  // The nearest within a few pixels, since a short call is a hairline.
  spanAt(point) {
    const row = this.rowAt(point);
    const lane = point.x >= this.scale.gutter && row?.lanes[Math.floor((point.y - row.lanesY) / row.laneHeight)];
    let [nearest, least] = [undefined, 3];
    for (const span of lane || []) {
      const distance = Math.max(this.scale.xOf(span.startNs) - point.x, point.x - this.scale.xOf(span.endNs), 0);
      if (distance < least) [nearest, least] = [span, distance];
    }
    return nearest;
  }

  zoomTo(span) {
    if (!span) return;
    const lengthNs = span.endNs - span.startNs;
    this.view.show(span.startNs - lengthNs * 0.05, lengthNs * 1.1);
  }

  describe(point) {
    const span = this.spanAt(point);
    const row = this.rowAt(point);
    if (span) {
      const lengthNs = span.wallNs ?? span.endNs - span.startNs;
      return [
        span.name,
        `${duration(lengthNs)}, from ${moment(span.startNs, Math.max(1, Math.min(lengthNs, span.startNs) / 100))}`,
        span.failed && element("span", { class: "bad" }, "Failed"),
        ...(span.callers ?? []).map(name => element("code", { class: "muted" }, `← ${name.slice(0, 160)}`)),
      ];
    }
    if (!row || point.x < this.scale.gutter) return row?.about;
    const weight = point.y < row.lanesY && row.busy.get(Math.floor(this.scale.timeAt(point.x) / this.binNs));
    if (!weight) return null;
    const slice = `${duration(this.binNs)} slice`;
    const share = `Samples stand for ${percent(weight / this.binNs * 100, 0)} of this ${slice}`;
    return [row.label, this.isTime ? share : `Samples stand for ${plural(weight, "event")} in this ${slice}`];
  }
}

function omissions({ processes, threads, spans }) {
  const parts = [
    spans > 0 && `${plural(spans, "short call, ioctl or range", "short calls, ioctls and ranges")}`,
    threads > 0 && plural(threads, "quiet thread"),
    processes > 0 && plural(processes, "process", "processes"),
  ].filter(Boolean);
  return parts.length > 0 && ` Counted in the tables but not drawn: ${parts.join("; ")}.`;
}

export function timelineSection(timeline, view, { is_time: isTime, event }) {
  const drawing = new Timeline(timeline, view, isTime);
  const detail = new Tabs(({ name }) => drawing.layOut(name === "threads"));
  detail.offer([{ name: "threads" }, { name: "phases only" }]);
  if (timeline.processes.length > MANY_PROCESSES) detail.choose("phases only");
  const shown = element("span", { class: "shown muted", "aria-live": "polite" });
  const showStretch = () => {
    shown.textContent = [view.startNs, view.endNs].map(ns => moment(ns, view.lengthNs / 100, view.endNs)).join(" to ");
  };
  view.listeners.push(showStretch);
  showStretch();
  const samples = drawing.allRows.some(row => row.busy.size) ? [["busy", isTime ? "sampled on a CPU" : event]] : [];
  const kinds = legend([...samples, ["range", "NVTX range"], ["call", "CUDA call"], ["ioctl", "ioctl"],
    ["bad", "failed"]]);
  return section("timeline", "Timeline",
    toolbar("Timeline", timeline.processes.length > 1 && detail.node, [shown, view.buttons()]), drawing.surface.node,
    element("div", { class: "caption" },
      hint("Drag across a stretch, click a phase or a call, or turn the wheel with Ctrl to zoom.",
        omissions(timeline.omitted)), kinds));
}
