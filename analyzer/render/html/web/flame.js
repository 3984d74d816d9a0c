// A flame graph with its root at the top.
import { button, element, hideTip, onKeys, replace, searchBox, statusLine, stepThrough } from "./dom.js";
import { arrange, functionId, markMatches } from "./stacks.js";
import { Surface } from "./surface.js";
import { plural } from "./units.js";

const FRAME_HEIGHT = 19;
const FLAME_MAX_HEIGHT = 30 * FRAME_HEIGHT;
const NARROWEST_FRAME = 1;
const READABLE_FRAME = 80;
const LEAST_REST = 1e-9;

export const FLAME_HELP = "Click or tap a frame to zoom. Keys: the arrows move to a caller, callee or neighbour, " +
  "Enter goes to the next match, and Escape zooms out.";

export function omittedFrames(omitted) {
  return omitted > 0 && ` The ${plural(omitted, "narrowest frame")} did not fit in this page, and no search finds ` +
    "them. Their callers' widths include them.";
}

export class FlameGraph {
  // style.paint(surface, node, box) fills a frame, and style.measure(nodes) says what frames add up to.
  // style.details(node) gives further lines about one.
  constructor(style) {
    this.style = style;
    this.surface = new Surface(this, "Flame graph", FLAME_MAX_HEIGHT);
    this.surface.canvas.addEventListener("click", event => {
      const node = this.frameAt(this.surface.pointOf(event));
      this.zoom(node?.restOf ?? node);
    });
    const moveTo = node => node && this.zoom(node);
    const moveAlong = step => moveTo(stepThrough(this.selected.caller?.callees ?? [], this.selected, step));
    const nextMatch = () => this.reveal(this.matches[(this.matches.indexOf(this.selected) + 1) % this.matches.length]);
    onKeys(this.surface.canvas, {
      ArrowUp: () => moveTo(this.selected.caller),
      ArrowDown: () => moveTo(this.selected.callees[0]),
      ArrowLeft: () => moveAlong(-1),
      ArrowRight: () => moveAlong(1),
      Enter: nextMatch,
      Escape: () => this.zoom(this.nodes[0]),
    });
    this.search = searchBox("Search functions", wanted => this.find(wanted && {
      test: node => (node.searchText ??= `${node.name}\n${node.line ?? node.module}`.toLowerCase()).includes(wanted),
    }));
    onKeys(this.search, { Enter: nextMatch });
    this.next = button("Next match", nextMatch);
    this.reset = button("Reset zoom", () => this.zoom(this.nodes[0]));
    this.status = statusLine();
    this.found = element("p", { class: "found", "aria-live": "polite" });
    this.controls = element("div", { class: "controls" }, this.search, this.next, this.reset);
  }

  show(nodes) {
    this.nodes = arrange(nodes);
    const rowsOf = node => node.depth + (node.width - node.self > LEAST_REST ? 2 : 1);
    this.surface.setHeight(nodes.reduce((most, node) => Math.max(most, rowsOf(node)), 0) * FRAME_HEIGHT);
    this.zoom(nodes[0]);
    this.find(this.query);
  }

  // A query has test(node). One that comes from a table has the name of its row, and may have figure(), the table's.
  find(query) {
    this.query = query;
    this.matches = markMatches(this.nodes, query?.test);
    this.next.disabled = !this.matches.length;
    const marked = this.nodes.filter(node => node.matches);
    const what = query?.name ? element("code", {}, query.name)
      : plural(new Set(marked.map(functionId)).size, "function matches", "functions match");
    const figure = query?.figure?.() || (marked.length > 0 && this.style.measure(this.counted(marked)));
    replace(this.found, query && (figure ? [what, `: ${figure}`] : "No match"),
      this.matches.length > 1 && `, in ${plural(this.matches.length, "place")}`,
      figure && !marked.length && ". It has no frame in this graph.");
    if (this.matches.length) this.reveal(this.matches[0]);
    else this.zoom(this.nodes[0]);
  }

  // As in the report, a total is what the listed stacks give, or the self time if that is more.
  counted(marked) {
    const listed = this.matches.filter(node => !node.isBare);
    const own = marked.filter(node => node.self > 0);
    const sum = (nodes, field) => nodes.reduce((total, node) => total + node[field], 0);
    return sum(listed, "width") >= sum(own, "self") ? listed : own.map(node => ({ ...node, width: node.self }));
  }

  // Marks one row of a table, and takes the reader to it.
  showRow(query) {
    this.search.value = "";
    this.find(query);
    this.surface.node.closest("section").scrollIntoView();
    this.surface.canvas.focus({ preventScroll: true });
    const below = this.surface.canvas.getBoundingClientRect().top + this.selected.depth * FRAME_HEIGHT -
      this.surface.top + 3 * FRAME_HEIGHT - innerHeight;
    if (below > 0) scrollBy(0, below);
  }

  // Selects a frame, and zooms only as far as it takes to read it.
  reveal(node) {
    if (!node) return;
    const isReadable = under => node.width / under.width * this.surface.width >= READABLE_FRAME;
    let base = node;
    while (base.caller && isReadable(base.caller)) base = base.caller;
    this.zoom(base, node);
  }

  zoom(base, selected = base) {
    if (!base?.width) return;
    Object.assign(this, { base, selected });
    this.reset.disabled = !base.caller;
    const [name, ...lines] = this.linesOf(selected);
    replace(this.status, element("code", {}, name), " ",
      element("span", { class: "muted" }, lines.filter(Boolean).join(" · ")));
    hideTip();
    this.surface.reveal(selected.depth * FRAME_HEIGHT, FRAME_HEIGHT);
    this.surface.draw();
  }

  draw(surface) {
    const scale = surface.width / this.base.width;
    this.drawn = [];
    for (let node = this.base.caller; node; node = node.caller) this.drawFrame(node, 0, surface.width);
    for (const pending = [this.base]; pending.length;) {
      const node = pending.pop();
      this.drawFrame(node, (node.left - this.base.left) * scale, node.width * scale);
      if (node.depth * FRAME_HEIGHT > surface.top + surface.height) continue;
      const wide = node.callees.filter(callee => callee.width * scale >= NARROWEST_FRAME);
      pending.push(...wide);
      this.drawRest(node, wide, scale);
    }
  }

  // One band for the callees that are too narrow to draw, so that their time does not look like their caller's own.
  drawRest(caller, wide, scale) {
    const { surface } = this;
    const left = wide.length ? wide.at(-1).left + wide.at(-1).width : caller.left;
    const width = (caller.left + caller.width - caller.self - left) * scale;
    const x = (left - this.base.left) * scale;
    const y = (caller.depth + 1) * FRAME_HEIGHT;
    if (width < 1 || !surface.shows(y, FRAME_HEIGHT)) return;
    surface.fill("label", { x, y, width: width - 0.5, height: FRAME_HEIGHT / 3 });
    for (const callee of caller.callees.slice(wide.length)) {
      const box = { x: (callee.left - this.base.left) * scale, y, width: 1, height: FRAME_HEIGHT / 3 };
      if (callee.leadsToMatch) surface.fill("match", box);
    }
    const rest = { name: "Frames too narrow to draw", depth: caller.depth + 1, restOf: caller };
    this.drawn.push({ node: rest, x, width });
  }

  drawFrame(node, x, width) {
    const { surface } = this;
    const y = node.depth * FRAME_HEIGHT;
    if (!surface.shows(y, FRAME_HEIGHT)) return;
    const box = { x, y, width: Math.max(width - 1, width * 0.7), height: FRAME_HEIGHT - 1 };
    const isFaded = !node.matches && !node.isUnderMatch && (this.matches?.length || node.depth < this.base.depth);
    if (node.matches) surface.fill("match", box);
    else this.style.paint(surface, node, box);
    if (isFaded) surface.fill("card", box, 0.55);
    surface.label(node.line ? `${node.name} (${node.line})` : node.name, box, isFaded ? "muted" : "text");
    if (node === this.selected && node.caller) surface.outline({ ...box, x: x + 2, width: box.width - 3 });
    this.drawn.push({ node, x, width });
  }

  frameAt(point) {
    const depth = Math.floor(point.y / FRAME_HEIGHT);
    return this.drawn.find(({ node, x, width }) => node.depth === depth && point.x >= x && point.x < x + width)?.node;
  }

  describe(point) {
    const node = this.frameAt(point);
    if (node?.restOf) return [node.name, `Called by ${node.restOf.name}`];
    return node && this.linesOf(node);
  }

  linesOf(node) {
    return [node.name, node.line ?? node.module, this.style.measure([node]), ...this.style.details(node)];
  }
}
