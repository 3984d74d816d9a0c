// The stretch of time that the timeline and the counters show, and the gestures that change it.
import { button, element, hideTip, onKeys } from "./dom.js";
import { moment, roundStep } from "./units.js";

const SHORTEST_VIEW_NS = 200;
const TICK_SPACING = 110;
const LEAST_DRAG = 4;

export class TimeView {
  constructor(firstNs, lastNs) {
    this.firstNs = firstNs;
    this.durationNs = Math.max(lastNs - firstNs, SHORTEST_VIEW_NS);
    this.startNs = firstNs;
    this.lengthNs = this.durationNs;
    this.listeners = [];
  }

  get endNs() {
    return this.startNs + this.lengthNs;
  }

  show(startNs, lengthNs) {
    this.lengthNs = Math.min(Math.max(lengthNs, SHORTEST_VIEW_NS), this.durationNs);
    this.startNs = Math.min(Math.max(startNs, this.firstNs), this.firstNs + this.durationNs - this.lengthNs);
    hideTip();
    for (const listener of this.listeners) listener();
  }

  reset() {
    this.show(this.firstNs, this.durationNs);
  }

  // From 0 at the left edge to 1 at the right: the place of the selection if that shows, or else the middle.
  get anchor() {
    const place = (this.anchorNs - this.startNs) / this.lengthNs;
    return place >= 0 && place <= 1 ? place : 0.5;
  }

  // `around` is the place that stays still.
  scale(factor, around = this.anchor) {
    const lengthNs = Math.max(this.lengthNs * factor, SHORTEST_VIEW_NS);
    this.show(this.startNs + (this.lengthNs - lengthNs) * around, lengthNs);
  }

  pan(share) {
    this.show(this.startNs + this.lengthNs * share, this.lengthNs);
  }

  ticks(width) {
    const stepNs = roundStep(this.lengthNs * TICK_SPACING / Math.max(width, TICK_SPACING));
    const ticks = [];
    for (let ns = Math.ceil(this.startNs / stepNs) * stepNs; ns < this.endNs; ns += stepNs) {
      ticks.push({ ns, text: ns ? moment(ns, stepNs, this.endNs) : "0" });
    }
    return ticks;
  }

  buttons() {
    const reset = button("Reset zoom", () => this.reset(), { disabled: "" });
    this.listeners.push(() => {
      reset.disabled = this.lengthNs === this.durationNs;
    });
    return element("div", { class: "controls" },
      button("Earlier", () => this.pan(-0.5)),
      button("Later", () => this.pan(0.5)),
      button("−", () => this.scale(2), { "aria-label": "Zoom out" }),
      button("+", () => this.scale(0.5), { "aria-label": "Zoom in" }),
      reset);
  }
}

// Lays a view across a surface, to the right of a gutter. A drag chooses a stretch; any other click goes to onClick.
export class TimeScale {
  constructor(view, surface, onClick) {
    this.view = view;
    this.surface = surface;
    this.onClick = onClick;
    this.gutter = 0;
    view.listeners.push(() => surface.draw());
    const listen = (name, method) => surface.canvas.addEventListener(name, method.bind(this), { passive: false });
    listen("pointerdown", this.grab);
    listen("pointermove", this.stretch);
    listen("pointerup", this.release);
    listen("pointercancel", this.drop);
    listen("wheel", this.roll);
    onKeys(surface.canvas, {
      "Shift+ArrowLeft": () => view.pan(-0.2),
      "Shift+ArrowRight": () => view.pan(0.2),
      "+": () => view.scale(0.5),
      "=": () => view.scale(0.5),
      "-": () => view.scale(2),
      Escape: () => view.reset(),
    });
  }

  get width() {
    return this.surface.width - this.gutter;
  }

  xOf(ns) {
    return this.gutter + (ns - this.view.startNs) / this.view.lengthNs * this.width;
  }

  timeAt(x) {
    return this.view.startNs + Math.min(Math.max((x - this.gutter) / this.width, 0), 1) * this.view.lengthNs;
  }

  // The part of a stretch that shows, at least a pixel wide; or null.
  box(startNs, endNs, y, height) {
    if (endNs < this.view.startNs || startNs > this.view.endNs) return null;
    const x = Math.max(this.xOf(startNs), this.gutter);
    return { x, y, height, width: Math.max(Math.min(this.xOf(endNs), this.surface.width) - x, 1) };
  }

  drawDrag() {
    if (!this.drag) return;
    const { from, to } = this.drag;
    const { top, height } = this.surface;
    this.surface.fill("accent", { x: from, y: top, width: to - from, height }, 0.2);
  }

  grab(event) {
    if (event.button !== 0) return;
    const { x } = this.surface.pointOf(event);
    this.drag = { from: x, to: x };
    this.surface.canvas.setPointerCapture(event.pointerId);
  }

  stretch(event) {
    if (!this.drag) return;
    this.drag.to = this.surface.pointOf(event).x;
    this.surface.draw();
  }

  release(event) {
    if (!this.drag) return;
    const { from, to } = this.drag;
    const [startNs, endNs] = [this.timeAt(Math.min(from, to)), this.timeAt(Math.max(from, to))];
    this.drop();
    if (Math.abs(to - from) < LEAST_DRAG) this.onClick(this.surface.pointOf(event), event.pointerType);
    else if (endNs > startNs) this.view.show(startNs, endNs - startNs);
  }

  drop() {
    this.drag = null;
    this.surface.draw();
  }

  // A plain turn of the wheel is left to scroll the page.
  roll(event) {
    if (event.ctrlKey || event.metaKey) {
      const around = (this.timeAt(this.surface.pointOf(event).x) - this.view.startNs) / this.view.lengthNs;
      this.view.scale(2 ** Math.max(-1, Math.min(1, event.deltaY / 100)), around);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.view.pan(event.deltaX / this.width);
    } else {
      return;
    }
    event.preventDefault();
  }
}
