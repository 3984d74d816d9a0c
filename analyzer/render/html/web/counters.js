// One small chart for each counter, over the stretch of time that the timeline shows.
import { element, hint, onKeys, replace, rowKeys, section, statusLine, stepThrough, toolbar } from "./dom.js";
import { Surface } from "./surface.js";
import { TimeScale } from "./time_view.js";
import { amountIn, duration, moment, percent, plural } from "./units.js";

const CHART_HEIGHT = 116;
const CHART_TOP = 16;
const CHART_FLOOR = 94;

// A count becomes a rate, and a time a share of its slice, so that the size of the slices does not matter.
function meaningOf(counter) {
  const amount = amountIn(counter.unit);
  if (counter.is_gauge) return { of: value => value, text: amount, note: "level" };
  if (counter.is_time) return { of: (ns, sliceNs) => ns / sliceNs * 100, text: percent, note: "share of wall time" };
  return { of: (value, sliceNs) => value / sliceNs * 1e9, text: value => `${amount(value)}/s`, note: "per second" };
}

class CounterChart {
  cursor = "crosshair";

  constructor(counter, timeline, view) {
    this.name = counter.instance ? `${counter.instance}/${counter.name}` : counter.name;
    this.view = view;
    this.meaning = meaningOf(counter);
    this.phases = timeline.processes.length === 1 ? timeline.processes[0].phases : [];
    this.slices = counter.values.map((value, bin) => {
      const startNs = bin * timeline.bin_ns;
      const leftNs = timeline.duration_ns - startNs;
      // A sample's weight lies before it, so a sliver at the end would make a false peak of it.
      const lengthNs = leftNs > 0 && !counter.is_sampled ? Math.min(timeline.bin_ns, leftNs) : timeline.bin_ns;
      return { startNs, endNs: startNs + lengthNs, value: value === null ? null : this.meaning.of(value, lengthNs) };
    });
    this.surface = new Surface(this, `${this.name} over time`, CHART_HEIGHT);
    this.surface.setHeight(CHART_HEIGHT);
    this.scale = new TimeScale(view, this.surface, point => this.select(this.sliceAt(point)));
    this.status = statusLine();
    onKeys(this.surface.canvas, rowKeys(step => this.select(stepThrough(this.shown, this.selected, step))));
    const notes = [this.meaning.note, counter.is_sampled && "from samples", counter.is_machine && "whole machine"];
    this.node = element("figure", {}, element("figcaption", {}, element("b", {}, this.name), " ",
      element("span", { class: "muted" }, notes.filter(Boolean).join(", "))), this.surface.node, this.status);
  }

  get shown() {
    return this.slices.filter(({ startNs, endNs, value }) =>
      value !== null && endNs > this.view.startNs && startNs < this.view.endNs);
  }

  select(slice) {
    this.selected = slice;
    replace(this.status, slice && this.linesOf(slice).filter(Boolean).join(" · "));
    this.surface.draw();
  }

  draw(surface) {
    const { width } = surface;
    const { shown } = this;
    const peak = Math.max(0, ...shown.map(slice => slice.value));
    for (const slice of shown) {
      const height = slice.value > 0 ? Math.max(1, slice.value / peak * (CHART_FLOOR - CHART_TOP)) : 0;
      const box = this.scale.box(slice.startNs, slice.endNs, CHART_FLOOR - height, height);
      surface.fill("busy", { ...box, x: Math.floor(box.x), width: Math.ceil(box.width + box.x % 1) });
    }
    for (const y of [CHART_TOP - 1, CHART_FLOOR]) surface.fill("line", { x: 0, y, width, height: 1 });
    surface.label(shown.length ? `peak ${this.meaning.text(peak)}` : "nothing recorded here",
      { x: -4, y: 0, width, height: CHART_TOP - 2 }, "muted");
    const { startNs, endNs } = this.selected ?? {};
    const chosen = this.selected && this.scale.box(startNs, endNs, CHART_TOP, CHART_FLOOR - CHART_TOP);
    if (chosen) surface.outline(chosen);
    this.drawAxis(surface);
    this.scale.drawDrag();
  }

  drawAxis(surface) {
    for (const [name, startNs, endNs] of this.phases) {
      const box = this.scale.box(startNs, endNs, CHART_FLOOR + 2, 4);
      if (box) surface.fill(name, box);
    }
    for (const { ns, text } of this.view.ticks(surface.width)) {
      const x = Math.round(this.scale.xOf(ns));
      const width = (text.length + 2) * surface.letterWidth;
      surface.fill("line", { x, y: CHART_FLOOR + 7, width: 1, height: 12 });
      if (x + width < surface.width) surface.label(text, { x, y: CHART_FLOOR + 8, width, height: 14 }, "muted");
    }
  }

  sliceAt({ x }) {
    const ns = this.scale.timeAt(x);
    return this.slices.find(({ startNs, endNs }) => ns >= startNs && ns < endNs);
  }

  describe(point) {
    const slice = this.sliceAt(point);
    return slice && this.linesOf(slice);
  }

  linesOf(slice) {
    const lengthNs = slice.endNs - slice.startNs;
    return [
      `${this.name}: ${slice.value === null ? "nothing recorded" : this.meaning.text(slice.value)}`,
      `${duration(lengthNs)}, from ${moment(slice.startNs, lengthNs)}`,
      this.phases.find(([, startNs, endNs]) => slice.startNs >= startNs && slice.startNs < endNs)?.[0],
    ];
  }
}

export function countersSection(timeline, view) {
  if (!timeline.counters.length) return null;
  const omitted = timeline.omitted.counters;
  return section("counters", "Counters", toolbar("Counters over time", null, view.buttons()),
    element("div", { class: "charts" },
      timeline.counters.map(counter => new CounterChart(counter, timeline, view).node)),
    hint("Summed over the processes, and spread evenly between two readings. They zoom with the timeline. ",
      "A click, a tap, or ← and → read a slice.",
      omitted > 0 && ` ${plural(omitted, "further counter")} did not fit in this page.`));
}
