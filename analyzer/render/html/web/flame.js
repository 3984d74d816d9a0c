// A flame graph with its root at the top, and the report's section that holds one for each phase.
import { Tabs, button, element, hideTip, hint, legend, replace, searchBox, section, toolbar } from "./dom.js";
import { arrange, markMatches, unpackTree } from "./stacks.js";
import { Surface } from "./surface.js";
import { duration, percent, plural } from "./units.js";

const FRAME_HEIGHT = 19;
const FLAME_MAX_HEIGHT = 30 * FRAME_HEIGHT;
const NARROWEST_FRAME = 1;
const LEAST_REST = 1e-9;

export const FLAME_HELP = "Click a frame to zoom, or use the arrow keys; Escape zooms out.";

export class FlameGraph {
  // style.paint(surface, node, box) fills a frame, and style.measure(nodes) says what frames add up to.
  // style.details(node) gives further lines for a tooltip.
  constructor(style) {
    this.style = style;
    this.wanted = "";
    this.surface = new Surface(this, "Flame graph", FLAME_MAX_HEIGHT);
    this.surface.canvas.addEventListener("click", event => {
      const node = this.frameAt(this.surface.pointOf(event));
      this.zoom(node?.restOf ?? node);
    });
    this.surface.canvas.addEventListener("keydown", event => this.press(event));
    this.search = searchBox("Search functions", wanted => this.find(wanted));
    this.reset = button("Reset zoom", () => this.zoom(this.nodes[0]));
    this.status = element("p", { class: "status", "aria-live": "polite" });
    this.found = element("span", { class: "found muted", "aria-live": "polite" });
    this.controls = [this.found, this.search, this.reset];
  }

  show(nodes) {
    this.nodes = arrange(nodes);
    const rowsOf = node => node.depth + (node.width - node.self > LEAST_REST ? 2 : 1);
    this.surface.setHeight(nodes.reduce((most, node) => Math.max(most, rowsOf(node)), 0) * FRAME_HEIGHT);
    this.surface.node.scrollTop = 0;
    this.zoom(nodes[0]);
    this.find(this.wanted);
  }

  find(wanted) {
    this.wanted = wanted;
    const outermost = markMatches(this.nodes, wanted);
    if (!wanted) replace(this.found);
    else replace(this.found, outermost.length ? `Matches: ${this.style.measure(outermost)}` : "No match");
    this.surface.draw();
  }

  zoom(node) {
    if (!node?.width) return;
    this.focus = node;
    this.reset.disabled = !node.caller;
    replace(this.status, element("code", {}, node.name), " ",
      element("span", { class: "muted" }, this.style.measure([node])));
    hideTip();
    this.surface.draw();
  }

  press(event) {
    const siblings = this.focus.caller?.callees ?? [];
    const place = siblings.indexOf(this.focus);
    const targets = {
      ArrowUp: this.focus.caller,
      ArrowDown: this.focus.callees[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
      Escape: this.nodes[0],
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    this.zoom(targets[event.key]);
    const y = this.focus.depth * FRAME_HEIGHT;
    if (!this.surface.shows(y, FRAME_HEIGHT)) this.surface.node.scrollTop = y - FLAME_MAX_HEIGHT / 2;
  }

  draw(surface) {
    const scale = surface.width / this.focus.width;
    this.drawn = [];
    for (let node = this.focus.caller; node; node = node.caller) this.drawFrame(node, 0, surface.width);
    for (const pending = [this.focus]; pending.length;) {
      const node = pending.pop();
      this.drawFrame(node, (node.left - this.focus.left) * scale, node.width * scale);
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
    const x = (left - this.focus.left) * scale;
    const y = (caller.depth + 1) * FRAME_HEIGHT;
    if (width < 1 || !surface.shows(y, FRAME_HEIGHT)) return;
    surface.fill("label", { x, y, width: width - 0.5, height: FRAME_HEIGHT / 3 });
    for (const callee of caller.callees.slice(wide.length)) {
      const box = { x: (callee.left - this.focus.left) * scale, y, width: 1, height: FRAME_HEIGHT / 3 };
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
    const isFaded = !node.matches && (this.wanted || node.depth < this.focus.depth);
    if (node.matches) surface.fill("match", box);
    else this.style.paint(surface, node, box);
    if (isFaded) surface.fill("card", box, 0.55);
    surface.label(node.name, box, isFaded ? "muted" : "text");
    this.drawn.push({ node, x, width });
  }

  frameAt(point) {
    const depth = Math.floor(point.y / FRAME_HEIGHT);
    return this.drawn.find(({ node, x, width }) => node.depth === depth && point.x >= x && point.x < x + width)?.node;
  }

  describe(point) {
    const node = this.frameAt(point);
    if (node?.restOf) return [node.name, `Called by ${node.restOf.name}`];
    return node && [node.name, node.module, this.style.measure([node]), ...this.style.details(node)];
  }
}

function sumOf(nodes, field) {
  return nodes.reduce((sum, node) => sum + node[field], 0);
}

const isWall = tree => tree.name.startsWith("wall time");

class PhaseStyle {
  constructor(flames) {
    this.flames = flames;
  }

  paint(surface, node, box) {
    surface.fill(node.kind, box);
  }

  // Shares of the whole are the report's. The driver's threads are no part of that whole.
  share(width) {
    const { name, percent: ofWhole } = this.tree;
    // The rounded rows of a text may add up to a little more than their whole.
    const ofAll = `${percent(Math.min(width * ofWhole, 100), 2)} of all`;
    if (name === "all") return ofAll;
    const ofTree = `${percent(width * 100, 2)} of ${name}`;
    return name === "driver threads" || isWall(this.tree) ? ofTree : `${ofTree} · ${ofAll}`;
  }

  measure(nodes) {
    const width = sumOf(nodes, "width");
    if (isWall(this.tree)) return `${this.share(width)} · ${duration(width * this.tree.weight)}`;
    return [
      this.share(width),
      this.flames.has_counts && plural(sumOf(nodes, "samples"), "sample"),
      this.flames.is_time && `${duration(width * this.tree.weight)} sampled`,
    ].filter(Boolean).join(" · ");
  }

  details(node) {
    return [node.caller && `Self: ${this.share(node.self)}`];
  }
}

export function omittedFrames(omitted) {
  return omitted > 0 && ` The ${plural(omitted, "narrowest frame")} did not fit in this page, and no search finds ` +
    "them. Their callers' widths include them.";
}

// Returns the section, and the ways in which other sections lead to it.
export function flameSection(flames) {
  const title = "Flame graph";
  if (!flames.trees.length) {
    return { node: section("flames", title, toolbar(title), hint("There are no samples.")) };
  }
  const style = new PhaseStyle(flames);
  const graph = new FlameGraph(style);
  const help = hint();
  const tabs = new Tabs(({ tree }) => {
    style.tree = tree;
    graph.show(unpackTree(flames, tree));
    const whole = tree.name === "wall time" ? "the wall time of the threads that set the pace" : tree.name;
    replace(help, `Widths are shares of ${isWall(tree) ? whole : flames.event ?? "the samples"}. `,
      FLAME_HELP, omittedFrames(tree.omitted));
  });
  const hasNote = tree => !["all", "driver threads"].includes(tree.name) && !isWall(tree);
  tabs.offer(flames.trees.map(tree => ({ name: tree.name, note: hasNote(tree) && percent(tree.percent), tree })));
  const kinds = legend([["python", "Python"], ["program", "program"], ["driver", "driver"], ["kernel", "kernel"],
    ["label", "other"]]);
  const node = section("flames", title, toolbar(title, tabs.node, graph.controls),
    element("div", { class: "caption" }, graph.status, kinds), graph.surface.node, help);
  return {
    node,
    showPhase: phase => tabs.choose(phase) && node.scrollIntoView(),
    showFunction: name => {
      tabs.choose("all");
      graph.search.value = name;
      graph.find(name.toLowerCase());
      node.scrollIntoView();
    },
  };
}
