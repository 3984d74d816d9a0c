// The page of compare and sweep, from their JSON. study.c has put its rows under their sections' names.
import { differentialSection } from "./differential.js";
import { element, facts, notice, section, toolbar, warning } from "./dom.js";
import { plotsSection } from "./plot.js";
import { Table, stackColumn, tablesSection } from "./table.js";
import { count, duration, formatOf, percent, titleOf } from "./units.js";

const CHANGE_MARKS = { higher: "▲", lower: "▼" };
const SECTION_TITLES = { run: "whole run", idle: "GPU idle", gpu: "GPU status" };
const PLOTTED_ROWS = 4;

// "587–622 µs", with the unit once where both ends have the same.
function rangeText({ min, max }, format) {
  const [from, to] = [format(min), format(max)];
  const unitOf = text => text.replace(/^[^ %]*/u, "");
  return `${unitOf(from) === unitOf(to) ? from.slice(0, from.length - unitOf(from).length) : from}–${to}`;
}

function spreadNode(spread, format) {
  const mark = CHANGE_MARKS[spread.change];
  return [
    mark && element("span", { class: spread.change, title: `${spread.change} than its baseline` }, `${mark} `),
    format(spread.median),
    spread.max > spread.min && element("small", { class: "spread" }, rangeText(spread, format)),
  ];
}

function spreadColumn(title, spreadOf, formatFor) {
  return {
    title,
    isNumber: true,
    value: row => spreadOf(row)?.median,
    text: (median, row) => formatFor(row)(median),
    show: (_, row) => spreadNode(spreadOf(row), formatFor(row)),
  };
}

// The difference of the medians, marked as in the text: ~ is within the spread, and ? may be noise.
function changeColumn(title, place, baseline) {
  const text = (change, { metric, cells }) => {
    const [sign, size, before] = [change > 0 ? "+" : "−", Math.abs(change), cells[baseline].median];
    const doubt = { "within-spread": " ~", unknown: "?" }[cells[place].change] ?? "";
    if (!change) return "=";
    if (metric.endsWith("percent")) return `${sign}${size.toFixed(2)} points${doubt}`;
    return `${sign}${formatOf(metric)(size)}${doubt}\n${before > 0 ? sign + percent(size / before * 100) : ""}`;
  };
  const show = (change, row) => {
    const [size, share] = text(change, row).split("\n");
    const kind = row.cells[place].change;
    return [element("span", { class: Object.hasOwn(CHANGE_MARKS, kind) && kind }, size),
      share && element("small", { class: "spread" }, share)];
  };
  const value = ({ cells }) => cells[place] && cells[baseline] && cells[place].median - cells[baseline].median;
  return { title, isNumber: true, value, text, show };
}

function plainColumn(title, key = title) {
  return { title, value: row => row[key] };
}

// Where a name has several figures, each gets a table, so that a column sorts like with like.
function partsOf(rows, columns) {
  const metrics = [...new Set(rows.map(row => row.metric))];
  return metrics.map(metric => ({
    name: titleOf(metric),
    rows: rows.filter(row => row.metric === metric),
    columns: columns.filter(column => column.title !== "figure" || metrics.length === 1),
  }));
}

function figureTables({ cases, groups, rows, parameters }, omitted) {
  const order = groups.flatMap(group => group.cases).filter(place => cases[place]);
  const titleFor = ({ name }) => parameters.length > 1 ? name.replace(/ (?=[^ =]+=)/gu, "\n") : name;
  const changed = order.filter(place => cases[cases[place].baseline]);
  const changeOf = (place, title) => changed.includes(place) && changeColumn(title, place, cases[place].baseline);
  // A single change comes first, where a narrow screen shows it.
  const columns = [
    plainColumn("name"),
    { title: "figure", value: row => titleOf(row.metric) },
    changed.length === 1 && changeOf(changed[0], "change"),
    ...order.flatMap(place => [
      spreadColumn(titleFor(cases[place]), row => row.cells[place], row => formatOf(row.metric)),
      changed.length > 1 && changeOf(place, `change at\n${titleFor(cases[place])}`),
    ]),
  ].filter(Boolean);
  return Object.entries(rows).filter(([, list]) => list.length).map(([name, list]) => ({
    name: SECTION_TITLES[name] ?? `${name.replace(/y$/u, "ie")}s`,
    columns,
    omitted: omitted[`rows.${name}`],
    ...["column", "run"].includes(name) ? { rows: list } : { parts: partsOf(list, columns) },
  }));
}

function listTables({ cases, only = [], failures = [] }, omitted) {
  const ofCases = key => cases.flatMap(each => (each[key] ?? []).map(row => ({ ...row, case: each.name })));
  const share = { title: "percent", isNumber: true, value: row => row.percent, text: formatOf("percent") };
  const value = { title: "value", isNumber: true, value: row => row.value, text: (v, row) => formatOf(row.metric)(v) };
  const figure = { title: "figure", value: row => titleOf(row.metric) };
  return [
    {
      name: "driver stacks",
      rows: ofCases("driver_stacks"),
      columns: [plainColumn("activity"), share, plainColumn("case"),
        stackColumn("stack", row => row.stack.toReversed())],
    },
    {
      name: "in one mode only",
      rows: only,
      omitted: omitted.only,
      columns: [plainColumn("name"), value, figure, plainColumn("mode"), plainColumn("kind", "section")],
    },
    { name: "findings", rows: ofCases("findings"), columns: ["case", "id", "message"].map(key => plainColumn(key)) },
    {
      name: "failed runs",
      rows: failures,
      omitted: omitted.failures,
      columns: ["case", "input", "cause"].map(key => plainColumn(key)),
    },
  ].filter(table => table.rows.length);
}

// One series for each group. spreadAt takes one of a group's points.
function scalingPlot(study, title, metric, spreadAt) {
  const series = study.groups.map(({ name, scaling }) => ({
    name,
    points: (scaling?.points ?? []).filter(spreadAt).map(point => {
      const { median, min, max } = spreadAt(point);
      return [point.value, median, min, max];
    }),
  }));
  return { title, xLabel: study.scale, unit: metric.split("_").at(-1), series };
}

function scalingPlots(study) {
  const wall = scalingPlot(study, "Wall time", "wall_ns", point => point.wall_ns);
  study.groups.forEach(({ scaling }, place) => {
    if (!scaling?.fixed_ns || !scaling.per_iteration_ns) return;
    wall.series[place].fit = { fixed: scaling.fixed_ns.median, perUnit: scaling.per_iteration_ns.median };
  });
  const size = row => Math.max(0, ...row.cells.map(cell => cell?.median ?? 0));
  const largest = rows => rows.filter(size).sort((one, other) => size(other) - size(one)).slice(0, PLOTTED_ROWS);
  const titleFor = ({ name, metric }) => metric === "percent" ? `Share of ${name}` : `${name}: ${titleOf(metric)} time`;
  const rowPlot = row => scalingPlot(study, titleFor(row), row.metric, point => row.cells[point.case]);
  const { column = [], phase = [], activity = [] } = study.rows;
  const phases = phase.filter(row => row.metric === "wall_ns" && size(row));
  return [
    wall,
    scalingPlot(study, "Share of init, teardown and exit", "percent", point => point.overhead_percent),
    ...[...column.slice(0, 2 * PLOTTED_ROWS), ...largest(phases.length ? phases : activity)].map(rowPlot),
  ];
}

function fitTable({ groups, scale }) {
  const fitted = groups.filter(group => group.scaling?.fixed_ns);
  return fitted.length > 0 && new Table([
    { title: "group", value: group => group.name || "all" },
    spreadColumn("fixed cost", group => group.scaling.fixed_ns, () => duration),
    spreadColumn(`cost for each ${scale}`, group => group.scaling.per_iteration_ns, () => duration),
    spreadColumn(`${scale} at which init, teardown and exit fall under 5%`, group => group.scaling.break_even,
      () => value => count(Math.round(value))),
  ], fitted).node;
}

export function studyPage({ study, flames, omitted }) {
  const title = study.kind === "sweep" ? "Sweep" : "Comparison";
  const { cases, configuration = [], observations = [], warnings = [], notes = [], failures = [] } = study;
  const runs = cases.map(({ name }, place) => ({ name, flames: flames[place] }));
  cases.forEach(({ baseline }, place) => {
    runs[place].baseline = runs[baseline];
  });
  const parts = [
    element("h1", {}, title),
    facts(configuration.map(({ name, value }) => [name, value])),
    warnings.map(sentence => warning(sentence)),
    notes.filter(note => !warnings.includes(note)).map(note => notice(note)),
    failures.length > 0 && warning(`Failed runs, which are in no figure: ${count(failures.length)}. See the tables.`),
    omitted.cases && notice(`The last ${count(omitted.cases)} cases did not fit in this page.`),
    observations.length > 0 && section("observations", "Observations", toolbar("Observations"),
      element("ul", { class: "observations" }, observations.map(sentence => element("li", {}, sentence)))),
    plotsSection(scalingPlots(study), fitTable(study)),
    differentialSection(runs),
    tablesSection([...figureTables(study, omitted), ...listTables(study, omitted)],
      "A cell is the median of a case's runs, over their range. ▲ and ▼ mark a change from the baseline that lies ",
      "outside that spread, ~ one within it, and ? one between single runs, which may be noise."),
  ];
  return { title, parts };
}
