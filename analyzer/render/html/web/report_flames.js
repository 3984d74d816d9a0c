// The report's flame graphs: of the whole run, of each phase, of the driver's threads and of wall time.
import { Tabs, element, hint, legend, replace, section, toolbar } from "./dom.js";
import { FLAME_HELP, FlameGraph, omittedFrames } from "./flame.js";
import { functionId, unpackTree } from "./stacks.js";
import { duration, percent, plural } from "./units.js";

const CODE_KINDS = [["python", "Python"], ["program", "program"], ["driver", "driver"], ["kernel", "kernel"],
  ["label", "other"]];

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

function widthsText(flames, tree) {
  if (tree.name === "wall time") return "the wall time of the threads that set the pace";
  if (isWall(tree)) return "the wall time of all threads, added up";
  return flames.is_time ? "sampled CPU time" : flames.event ?? "the samples";
}

// For each table whose rows lead to frames: the tree to show, and the test for a row's frames.
const FRAMES_OF_ROW = {
  functions: row => ["all", node => functionId(node) === functionId(row)],
  "driver_threads.functions": row => ["driver threads", node => functionId(node) === functionId(row)],
  // Only Python's frames are drawn by line.
  lines: row => ["all", node => node.name === row.function && (node.kind !== "python" || node.line === row.name)],
};

// Returns the section, and the ways in which other sections lead to it.
export function flameSection(flames) {
  const title = "Flame graph";
  if (!flames.trees.length) {
    return { node: section("flames", title, toolbar(title), hint("There are no samples.")) };
  }
  const style = new PhaseStyle(flames);
  const graph = new FlameGraph(style);
  const help = hint();
  const tabs = new Tabs("Graphs", ({ tree }) => {
    style.tree = tree;
    graph.show(unpackTree(flames, tree));
    replace(help, `Widths are shares of ${widthsText(flames, tree)}. `, FLAME_HELP, omittedFrames(tree.omitted));
  });
  const hasNote = tree => !["all", "driver threads"].includes(tree.name) && !isWall(tree);
  tabs.offer(flames.trees.map(tree => ({ name: tree.name, note: hasNote(tree) && percent(tree.percent), tree })));
  const kinds = legend(CODE_KINDS.filter(([kind]) => flames.functions.some(entry => entry[2] === kind)));
  const node = section("flames", title, toolbar(title, tabs.node, graph.controls), graph.found,
    element("div", { class: "caption" }, graph.status, kinds), graph.surface.node, help);
  const showRow = (path, row) => {
    const [name, test] = FRAMES_OF_ROW[path](row);
    const figure = () => tabs.chosen === name && `${percent(row.total_percent, 2)} of ${name}`;
    if (tabs.choose(name)) graph.showRow({ name: row.name, test, figure });
  };
  return {
    node,
    showPhase: phase => tabs.choose(phase) && graph.showRow(undefined),
    rowOpener: path => Object.hasOwn(FRAMES_OF_ROW, path) && (row => showRow(path, row)),
  };
}
