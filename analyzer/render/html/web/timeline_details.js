// What the timeline says of a span: in a tooltip, and in the panel for the one that is selected.
import { button, element, replace } from "./dom.js";
import { count, duration, moment } from "./units.js";

// Its name comes first.
export function spanLines(span) {
  const lengthNs = span.wallNs ?? span.endNs - span.startNs;
  const { joined, mark } = span;
  const group = joined && (span.level === undefined
    ? `${count(joined.count)} drawn as one, which took ${duration(joined.coveredNs)} in all`
    : `The mean of ${count(joined.count)} readings`);
  return [
    span.name,
    `${duration(lengthNs)}, from ${moment(span.startNs, Math.max(1, Math.min(lengthNs, span.startNs) / 100))}`,
    span.detail,
    group,
    mark && element("span", { class: "bad" }, joined ? `one or more: ${mark}` : mark),
  ].filter(Boolean);
}

// Its buttons do for a touch screen what the keys do.
export class DetailPanel {
  constructor(actions) {
    this.text = element("div", { "aria-live": "polite" });
    this.zoom = button("Zoom to it", actions.Enter);
    const moves = [["←", "ArrowLeft", "previous"], ["→", "ArrowRight", "next"], ["↑", "ArrowUp", "above"],
      ["↓", "ArrowDown", "below"]].map(([sign, key, which]) =>
      button(sign, actions[key], { "aria-label": `Select ${which}` }));
    this.node = element("div", { class: "details" }, element("div", { class: "toolbar" }, "Select", moves, this.zoom),
      this.text);
  }

  show(span, row) {
    this.zoom.disabled = !span;
    if (!span) {
      replace(this.text, element("span", { class: "muted" }, "Nothing is selected."));
      return;
    }
    const [name, ...lines] = spanLines(span);
    replace(this.text, element("div", {}, element("b", {}, name)), lines.map(line => element("div", {}, line)),
      element("div", { class: "muted" }, row.busy && `${span.kind} in `, row.place),
      span.callers?.length > 0 && element("ol", { "aria-label": "Callers, innermost first" },
        span.callers.map(caller => element("li", {}, element("code", {}, `← ${caller}`)))));
  }
}
