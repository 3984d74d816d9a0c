// The flame graph of two runs, coloured by what changed from the first to the second.
import { Tabs, element, hint, legend, replace, section, toolbar } from "./dom.js";
import { FLAME_HELP, FlameGraph, omittedFrames } from "./flame.js";
import { joinTrees, unpackTree } from "./stacks.js";
import { duration, percent } from "./units.js";

class DifferenceStyle {
  paint(surface, node, box) {
    const [before, after] = node.amounts;
    surface.fill("label", box);
    surface.fill(after > before ? "more" : "less", box, Math.abs(after - before) / Math.max(before, after) || 0);
  }

  amount(value) {
    return this.isTime ? duration(value) : percent(value, 2);
  }

  measure(nodes) {
    // The rounded rows of a text may add up to a little more than their whole.
    const [before, after] = [0, 1].map(side =>
      Math.min(nodes.reduce((sum, node) => sum + node.amounts[side], 0), this.mostAmount));
    const size = Math.abs(after - before);
    const change = this.isTime ? duration(size) : `${size.toFixed(2)} points`;
    return `${this.meaning} ${this.amount(before)} → ${this.amount(after)} (${after < before ? "−" : "+"}${change})`;
  }

  details(node) {
    const absent = node.amounts.indexOf(0);
    return [absent >= 0 && `Only in ${this.names[1 - absent]}`];
  }
}

class Differential {
  constructor(runs) {
    this.runs = runs;
    this.style = new DifferenceStyle();
    this.graph = new FlameGraph(this.style);
    const second = runs.find(run => runs.includes(run.baseline)) ?? runs.at(-1);
    const first = runs.includes(second.baseline) ? second.baseline : runs[0];
    this.pickers = [this.picker("From", first), this.picker("To", second)];
    this.phases = new Tabs("Phases", () => this.show());
    this.measures = new Tabs("Measures", () => this.offerPhases());
    this.help = hint();
    this.offerMeasures();
  }

  picker(label, chosen) {
    return element("select", { "aria-label": label, change: () => this.offerMeasures() },
      this.runs.map(run => element("option", { selected: run === chosen && "" }, run.name)));
  }

  get pair() {
    return this.pickers.map(picker => this.runs[picker.selectedIndex]);
  }

  offerMeasures() {
    const hasTime = this.pair.every(run => run.flames.is_time);
    const hasWall = this.pair.every(run => run.flames.trees.some(tree => tree.name === "wall time"));
    const names = [hasWall && "wall time", hasTime && "CPU time", "share of samples"].filter(Boolean);
    this.measures.node.hidden = names.length < 2;
    this.measures.offer(names.map(name => ({ name })));
  }

  offerPhases() {
    const names = this.pair.flatMap(run => run.flames.trees.map(tree => tree.name));
    const order = ["all", "startup", "init", "steady", "teardown", "exit", "unknown", "driver threads"];
    const offered = this.measures.chosen === "wall time" ? ["wall time", "wall time, all threads"] : order;
    const shown = offered.filter(name => names.includes(name));
    this.phases.node.hidden = shown.length < 2;
    this.phases.offer(shown.map(name => ({ name })));
  }

  show() {
    const meaning = this.measures.chosen;
    const isTime = meaning !== "share of samples";
    const sides = this.pair.map(({ flames }) => {
      const named = name => flames.trees.find(candidate => candidate.name === name);
      // A run with one thread has a single tree of wall time.
      const tree = named(this.phases.chosen) ?? named(meaning);
      if (!tree) return { nodes: [], amount: 0, omitted: 0 };
      return { nodes: unpackTree(flames, tree), amount: isTime ? tree.weight : tree.percent, omitted: tree.omitted };
    });
    const events = new Set(this.pair.map(run => run.flames.event));
    const omitted = sides[0].omitted + sides[1].omitted;
    const mostAmount = isTime || this.phases.chosen === "driver threads" ? Infinity : 100;
    Object.assign(this.style, { isTime, meaning, mostAmount, names: this.pair.map(run => run.name) });
    const nodes = joinTrees(sides);
    if (meaning === "wall time") nodes[0].name = "all";
    this.graph.show(nodes);
    replace(this.help, `A frame's width is the sum of its ${meaning} in the two runs, and its colour the `,
      "relative change. ", meaning !== "wall time" && "Time spent asleep or waiting is not in this graph. ",
      "It shows one run of each case: the tables tell a change from noise. ",
      FLAME_HELP, events.size > 1 && ` These runs sampled different events: ${[...events].join(" and ")}.`,
      omittedFrames(omitted), omitted > 0 && " A narrow frame may thus seem to be in one run only.");
  }
}

// A run has a name, its flames or null, and may have another run as its baseline.
export function differentialSection(allRuns) {
  const runs = allRuns.filter(run => run.flames?.trees.length);
  if (!runs.length) return null;
  const title = "Differential flame graph";
  const { graph, pickers, phases, measures, help } = new Differential(runs);
  const without = allRuns.length - runs.length;
  return section("differential", title,
    toolbar(title, [pickers[0], "→", pickers[1]], measures.node),
    toolbar(null, phases.node, graph.controls), graph.found,
    element("div", { class: "caption" }, graph.status, legend([["less", "less"], ["label", "same"], ["more", "more"]])),
    graph.surface.node, help,
    without > 0 && hint(`Cases without stacks in this page are not offered: ${without} of ${allRuns.length}.`));
}
