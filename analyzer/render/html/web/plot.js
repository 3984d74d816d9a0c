// A scaling plot: each series' medians with their spread, and the straight line fitted to them.
import { colourStyle, element, hideTip, hint, legend, onKeys, replace, rowKeys } from "./dom.js";
import { section, showTip, statusLine, stepThrough, svg, toolbar } from "./dom.js";
import { bytes, count, duration, percent, roundStep, shortCount } from "./units.js";

const PLOT = { width: 400, height: 250, left: 62, right: 380, top: 12, bottom: 208 };
const SERIES_COLOURS = 6;
const LOGARITHMIC_FROM = 30;
const FIT_STEPS = 40;
const FORMATS = { ns: duration, bytes, percent, count: shortCount };

function logarithmicAxis(least, most) {
  const [low, high] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const step = Math.ceil((high - low) / 6);
  const ticks = [];
  for (let power = low; power <= high; power += step) ticks.push(10 ** power);
  return {
    ticks,
    isLogarithmic: true,
    share: value => (Math.log10(value) - low) / (high - low),
    valueAt: share => 10 ** (low + share * (high - low)),
  };
}

function linearAxis(least, most) {
  const step = roundStep((Math.max(most, 0) - Math.min(least, 0)) / 5 || 1);
  const first = Math.floor(Math.min(least, 0) / step);
  const last = Math.max(Math.ceil(Math.max(most, 0) / step), first + 1);
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step),
    share: value => (value / step - first) / (last - first),
    valueAt: share => (first + share * (last - first)) * step,
  };
}

function axisFor(values, mayBeLogarithmic) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const isWide = mayBeLogarithmic && least > 0 && most / least >= LOGARITHMIC_FROM;
  return isWide ? logarithmicAxis(least, most) : linearAxis(least, most);
}

class Plot {
  constructor(plot, series) {
    const points = series.flatMap(line => line.points);
    this.plot = plot;
    this.dots = [];
    this.status = statusLine();
    this.format = FORMATS[plot.unit] ?? shortCount;
    this.across = axisFor(points.map(([x]) => x), true);
    this.up = axisFor(points.flatMap(point => point.slice(1)), plot.unit !== "percent");
  }

  xOf(value) {
    return PLOT.left + this.across.share(value) * (PLOT.right - PLOT.left);
  }

  yOf(value) {
    return PLOT.bottom - this.up.share(value) * (PLOT.bottom - PLOT.top);
  }

  path(points, attributes = {}) {
    const steps = points.map(([x, y], place) => `${place ? "L" : "M"}${this.xOf(x)} ${this.yOf(y)}`);
    return svg("path", { d: steps.join(""), ...attributes });
  }

  axes() {
    const { left, right, top, bottom } = PLOT;
    const tick = value => this.format(value).replace(/\.0+(?=\D|$)/u, "");
    return [
      this.up.ticks.map(value => [
        svg("line", { class: "grid", x1: left, x2: right, y1: this.yOf(value), y2: this.yOf(value) }),
        svg("text", { x: left - 8, y: this.yOf(value) + 4, "text-anchor": "end" }, value ? tick(value) : "0"),
      ]),
      this.across.ticks.map(value => [
        svg("line", { class: "grid", x1: this.xOf(value), x2: this.xOf(value), y1: top, y2: bottom }),
        svg("text", { x: this.xOf(value), y: bottom + 17, "text-anchor": "middle" }, shortCount(value)),
      ]),
      svg("text", { x: (left + right) / 2, y: bottom + 36, "text-anchor": "middle" }, this.plot.xLabel,
        this.across.isLogarithmic && " (logarithmic)"),
    ];
  }

  // On a logarithmic axis a straight line bends.
  fit({ fixed, perUnit }, points) {
    const [from, to] = [points[0], points.at(-1)].map(([x]) => this.across.share(x));
    const line = Array.from({ length: FIT_STEPS + 1 }, (_, step) => {
      const x = this.across.valueAt(from + (to - from) * step / FIT_STEPS);
      return [x, fixed + perUnit * x];
    });
    return this.path(line.filter(([, y]) => this.up.share(y) >= 0 && this.up.share(y) <= 1), { class: "fit" });
  }

  dot(line, [x, median, least, most]) {
    const lines = [
      line.name || this.plot.title,
      `${this.plot.xLabel} = ${count(x)}: ${this.format(median)}`,
      most > least && `From ${this.format(least)} to ${this.format(most)}`,
      line.fit && `Fit: ${this.format(line.fit.fixed)}, plus ${this.format(line.fit.perUnit)} each`,
    ];
    const dot = { lines };
    dot.node = svg("circle", {
      cx: this.xOf(x),
      cy: this.yOf(median),
      r: 3.5,
      pointermove: event => showTip(event, lines),
      pointerleave: hideTip,
      click: () => this.select(dot),
    });
    this.dots.push(dot);
    return [this.path([[x, least], [x, most]]), dot.node];
  }

  select(dot) {
    this.selected = dot;
    for (const { node } of this.dots) node.classList.toggle("selected", node === dot.node);
    replace(this.status, dot.lines.filter(Boolean).join(" · "));
  }

  series(line) {
    return svg("g", { style: colourStyle(line.colour) },
      line.fit ? this.fit(line.fit, line.points) : this.path(line.points),
      line.points.map(point => this.dot(line, point)));
  }
}

// A plot has a title, xLabel, unit and series. A series has a name, points of [x, median, least, most], and may
// have a fit of {fixed, perUnit}.
function figureOf(plot) {
  const series = plot.series.map((line, place) => ({
    ...line,
    colour: `series-${place % SERIES_COLOURS}`,
    points: line.points.filter(point => point.every(Number.isFinite)).sort(([one], [other]) => one - other),
  })).filter(line => line.points.length);
  if (!series.length) return null;
  const drawing = new Plot(plot, series);
  const viewBox = `0 0 ${PLOT.width} ${PLOT.height}`;
  const picture = svg("svg", { class: "plot", role: "application", tabindex: 0, "aria-label": plot.title, viewBox },
    drawing.axes(), series.map(line => drawing.series(line)));
  onKeys(picture, rowKeys(step => drawing.select(stepThrough(drawing.dots, drawing.selected, step))));
  return element("figure", {},
    element("figcaption", {}, element("b", {}, plot.title),
      drawing.up.isLogarithmic && element("span", { class: "muted" }, " logarithmic")),
    picture, legend(series.filter(line => line.name).map(line => [line.colour, line.name])), drawing.status);
}

export function plotsSection(plots, table) {
  const figures = plots.map(figureOf).filter(Boolean);
  if (!figures.length) return null;
  return section("plots", "Scaling", toolbar("Scaling"), element("div", { class: "charts" }, figures),
    hint("A dot is a median, and its bar spans the repeats. A dashed line is a fixed cost plus a cost for each unit. ",
      "A click, a tap, or ← and → read a dot."),
    table);
}
