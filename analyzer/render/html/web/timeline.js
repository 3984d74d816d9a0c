// The phases of each process, and under them its further lanes, and its threads with their ranges, calls and ioctls.
import { Tabs, element, hint, legend, onKeys, replace, rowKeys, section, stepThrough, toolbar } from "./dom.js";
import { Surface } from "./surface.js";
import { TimeScale } from "./time_view.js";
import { DetailPanel, spanLines } from "./timeline_details.js";
import { timelineRows } from "./timeline_rows.js";
import { duration, moment, percent, plural } from "./units.js";

const AXIS_HEIGHT = 20;
const BUSY_HEIGHT = 14;
const ROW_GAP = 5;
// The panel beneath must fit in the window too.
const TIMELINE_MAX_HEIGHT = Math.max(240, Math.min(600, Math.round(innerHeight / 2)));
const MANY_PROCESSES = 8;
const LEAST_SPAN = 3;
const TIP_CALLERS = 6;
// How far a pointer may miss, in pixels: a short call is a hairline.
const REACH = { mouse: 3, touch: 16 };

function nearestSpan(spans, ns) {
  const distance = span => Math.max(span.startNs - ns, ns - span.endNs, 0);
  return spans.reduce((best, span) => distance(span) < distance(best) ? span : best);
}

class Timeline {
  constructor(timeline, view, isTime) {
    this.view = view;
    this.binNs = timeline.bin_ns;
    this.isTime = isTime;
    this.allRows = timelineRows(timeline);
    // A thread that ran all the time fills its strip. Other events have no such limit.
    const peakOf = row => Math.max(0, ...row.busy?.values() ?? []);
    this.fullBin = isTime ? this.binNs : Math.max(1, ...this.allRows.map(peakOf));
    this.surface = new Surface(this, "Timeline", TIMELINE_MAX_HEIGHT);
    this.scale = new TimeScale(view, this.surface, (point, pointer) => this.select(this.hit(point, REACH[pointer])));
    const actions = {
      ...rowKeys(step => this.moveAlong(step)),
      ArrowUp: () => this.moveAcross(-1),
      ArrowDown: () => this.moveAcross(1),
      Enter: () => this.zoomToSelected(),
    };
    onKeys(this.surface.canvas, actions);
    this.surface.canvas.addEventListener("dblclick", actions.Enter);
    this.panel = new DetailPanel(actions);
  }

  layOut(showsAll) {
    this.showsAll = showsAll;
    this.rows = this.allRows.filter(row => showsAll || row.isProcess);
    this.lanes = [];
    let y = AXIS_HEIGHT;
    for (const row of this.rows) {
      row.y = y;
      y += ROW_GAP + (row.busy ? BUSY_HEIGHT + 2 : 0);
      for (const spans of row.lanes) {
        if (spans.length) this.lanes.push({ row, spans, y, height: row.laneHeight - 1 });
        y += row.laneHeight;
      }
      y += row.busy ? ROW_GAP : 0;
      row.height = y - row.y;
    }
    this.surface.setHeight(y + ROW_GAP);
    this.select();
  }

  select(selected) {
    this.selected = selected;
    this.view.anchorNs = selected?.span.startNs;
    this.panel.show(selected?.span, selected?.lane.row);
    this.surface.draw();
  }

  // Selects a span, and brings it into view.
  moveTo(lane, span) {
    const { view } = this;
    this.surface.reveal(lane.y, lane.height, AXIS_HEIGHT);
    if (span.endNs <= view.startNs || span.startNs >= view.endNs) {
      view.show(span.startNs - view.lengthNs / 4, view.lengthNs);
    }
    this.select({ lane, span });
  }

  moveAlong(step) {
    const { lane, span } = this.selected ?? {};
    if (lane) this.moveTo(lane, stepThrough(lane.spans, span, step));
    else this.moveAcross(0);
  }

  // Downwards to the first span that starts inside the selected one, or else to the nearest to its start.
  moveAcross(step) {
    const { lane: from, span } = this.selected ?? {};
    const lane = this.lanes[from ? this.lanes.indexOf(from) + step : 0];
    const ns = Math.max(span?.startNs ?? 0, this.view.startNs);
    const inner = step > 0 && lane?.spans.find(({ startNs }) => startNs >= ns && startNs < span?.endNs);
    if (lane) this.moveTo(lane, inner || nearestSpan(lane.spans, ns + 1));
  }

  // Selects what a row holds at a time, with its neighbours in view.
  show(isRow, ns) {
    const lane = this.lanes.find(({ row }) => isRow(row));
    if (!lane) return;
    this.moveTo(lane, nearestSpan(lane.spans, ns + 1));
    this.zoomToSelected(1);
    this.surface.canvas.focus({ preventScroll: true });
  }

  // The margin on each side is a share of its length.
  zoomToSelected(margin = 0.05) {
    if (!this.selected) return;
    const { startNs, endNs } = this.selected.span;
    this.view.show(startNs - (endNs - startNs) * margin, (endNs - startNs) * (1 + 2 * margin));
  }

  draw(surface) {
    const { top, height, width } = surface;
    this.scale.gutter = Math.min(200, Math.round(width * 0.3));
    const ticks = this.view.ticks(this.scale.width);
    for (const { ns } of ticks) surface.fill("line", { x: Math.round(this.scale.xOf(ns)), y: top, width: 1, height });
    for (const row of this.rows) {
      if (surface.shows(row.y, row.height)) this.drawRow(row);
    }
    for (const lane of this.lanes) {
      if (surface.shows(lane.y, lane.height)) this.drawLane(lane);
    }
    const { lane, span } = this.selected ?? {};
    const chosen = span && this.scale.box(span.startNs, span.endNs, lane.y, lane.height);
    if (chosen) surface.outline(chosen);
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
    const x = row.isProcess ? 0 : 8;
    const box = { x, y, width: this.scale.gutter - x, height: row.isProcess ? row.laneHeight : BUSY_HEIGHT + 2 };
    if (row.busy) this.drawBusy(row, y);
    if (row.isProcess && this.showsAll) surface.fill("line", { x: 0, y: row.y, width: surface.width, height: 1 });
    surface.label(row.labels.find(text => surface.fits(text, box.width)) ?? row.labels.at(-1), box,
      row.isProcess ? "text" : "muted");
    if (row.scale) surface.label(row.scale, { ...box, y: y + box.height }, "muted");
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

  drawLane({ row, spans, y, height }) {
    const { surface } = this;
    const covers = new Float64Array(surface.width + 1);
    let paintedX = -1;
    for (const span of spans) {
      const box = this.scale.box(span.startNs, span.endNs, y, height);
      if (!box) continue;
      if (span.level !== undefined) {
        const filled = Math.max(1, span.level * height);
        surface.fill("sunken", box);
        surface.fill(span.colour, { ...box, y: y + height - filled, height: filled, width: box.width + 0.5 });
      } else if (row.showsDensity && (span.joined || box.width < LEAST_SPAN)) {
        this.addCover(covers, span);
      } else if (box.x + box.width >= paintedX + 0.5) {
        paintedX = box.x + box.width;
        if (box.width > 3) box.width -= 1;
        surface.fill(span.colour, box);
        surface.label(span.name, box);
      }
    }
    covers.forEach((cover, x) => {
      const filled = Math.max(2, Math.min(cover, 1) * height);
      if (cover > 0) surface.fill(spans[0].colour, { x, y: y + height - filled, width: 1, height: filled });
    });
    for (const span of spans.filter(({ mark }) => mark)) {
      const box = this.scale.box(span.startNs, span.endNs, y + height - 3, 3);
      if (box) surface.fill("bad", box);
    }
  }

  // As hairlines, a thousand brief gaps would make a busy GPU look idle. So each column gets its true share.
  addCover(covers, { startNs, endNs, joined }) {
    const density = joined ? joined.coveredNs / (endNs - startNs || 1) : 1;
    const from = Math.max(this.scale.xOf(startNs), this.scale.gutter);
    const to = Math.min(this.scale.xOf(endNs), this.surface.width);
    for (let x = Math.floor(from); x < to; x += 1) covers[x] += density * (Math.min(to, x + 1) - Math.max(from, x));
  }

  isOnAxis({ y }) {
    return y < this.surface.top + AXIS_HEIGHT;
  }

  hit(point, reach = REACH.mouse) {
    const lane = this.lanes.find(({ y, height }) => point.y >= y && point.y <= y + height);
    if (!lane || this.isOnAxis(point) || point.x < this.scale.gutter) return undefined;
    const span = nearestSpan(lane.spans, this.scale.timeAt(point.x));
    const miss = Math.max(this.scale.xOf(span.startNs) - point.x, point.x - this.scale.xOf(span.endNs));
    return miss < reach ? { lane, span } : undefined;
  }

  describe(point) {
    const span = this.hit(point)?.span;
    if (span) {
      return [...spanLines(span), ...(span.callers ?? []).slice(0, TIP_CALLERS).map(name =>
        element("code", { class: "muted" }, `← ${name.slice(0, 160)}`))];
    }
    const row = !this.isOnAxis(point) && this.rows.find(({ y, height }) => point.y >= y && point.y < y + height);
    if (!row || point.x < this.scale.gutter) return row && [row.place];
    const isOnStrip = point.y < row.y + ROW_GAP + BUSY_HEIGHT + 2;
    const weight = isOnStrip && row.busy?.get(Math.floor(this.scale.timeAt(point.x) / this.binNs));
    if (!weight) return null;
    const amount = this.isTime ? `${percent(Math.min(weight / this.binNs, 1) * 100, 0)} of`
      : `${plural(weight, "event")} in`;
    return [row.labels[0], `Samples stand for ${amount} this ${duration(this.binNs)} slice`];
  }

  // Pairs of a colour and its meaning, for what the rows hold.
  legendEntries(samples) {
    const entries = new Map(this.rows.some(row => row.busy?.size) ? [[samples, "busy"]] : []);
    const spans = this.lanes.flatMap(lane => lane.spans);
    for (const { kind, name, colour, level } of spans) {
      if (level === undefined) entries.set(kind === "phase" ? name : kind, colour);
    }
    const marks = [...new Set(spans.map(span => span.mark).filter(Boolean))];
    if (marks.length) entries.set(marks.join(", or "), "bad");
    return [...entries].map(([meaning, colour]) => [colour, meaning]);
  }
}

function omissions({ processes, threads, spans, lanes }) {
  const parts = [
    spans > 0 && `${plural(spans, "short call, ioctl or range", "short calls, ioctls and ranges")}`,
    threads > 0 && plural(threads, "quiet thread"),
    lanes > 0 && plural(lanes, "lane"),
    processes > 0 && plural(processes, "process", "processes"),
  ].filter(Boolean);
  return parts.length > 0 && ` Counted in the tables but not drawn: ${parts.join("; ")}.`;
}

// Returns the section, and the way in which the steps lead to it.
export function timelineSection(timeline, view, { is_time: isTime, event }) {
  const drawing = new Timeline(timeline, view, isTime);
  const kinds = element("div");
  const detail = new Tabs("Rows", ({ name }) => {
    drawing.layOut(name === "threads");
    replace(kinds, legend(drawing.legendEntries(isTime ? "sampled on a CPU" : event)));
  });
  detail.offer([{ name: "threads" }, { name: "phases only" }]);
  if (timeline.processes.length > MANY_PROCESSES) detail.choose("phases only");
  const shown = element("span", { class: "shown muted", "aria-live": "polite" });
  const showStretch = () => {
    shown.textContent = [view.startNs, view.endNs].map(ns => moment(ns, view.lengthNs / 100, view.endNs)).join(" to ");
  };
  view.listeners.push(showStretch);
  showStretch();
  const node = section("timeline", "Timeline",
    toolbar("Timeline", timeline.processes.length > 1 && detail.node, [shown, view.buttons()]), kinds,
    drawing.surface.node, drawing.panel.node,
    hint("Click or tap to select, and drag across a stretch to zoom. Keys: the arrows, Home and End select; Enter ",
      "zooms to the selection, + and − zoom, Shift with ← or → moves the view, and Escape resets it.",
      omissions(timeline.omitted)));
  const showStep = ({ pid, rank }, ns) => {
    detail.choose("threads");
    drawing.show(({ labels, process }) =>
      labels[0] === "steps" && process?.pid === pid && (process.rank ?? null) === rank, ns);
    node.scrollIntoView();
  };
  return { node, showStep };
}
