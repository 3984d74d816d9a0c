// The report's tables. The data declares the tabs and the types of their columns, so a new table needs no change here.
import { button, element, hint } from "./dom.js";
import { clipped, stackColumn, tablesSection } from "./table.js";
import { count, formatOf, titleOf } from "./units.js";

const AMOUNTS = ["count", "ns", "bytes", "percent"];
const FIRST_TABS = ["functions", "lines", "calls", "sites", "kernels", "copies", "waits", "ranges", "slow steps",
  "GPU idle", "GPU status", "streams", "migrations"];

// Each gives the rows of one item, as maps: counters are named by the input, and may be called anything.
function plainRow({ counters, ...cells }) {
  return [new Map([...Object.entries(cells), ...Object.entries(counters ?? {})])];
}

function rowForEachPhase(item) {
  const { rank, pid, command, phases, ...rest } = item;
  return phases.flatMap(phase => plainRow({ rank, pid, command, ...phase, ...rest }));
}

function activityRow({ name, percent, phases }) {
  const shares = phases.map(phase => [`${phase.phase}_percent`, phase.percent]);
  return [new Map([["name", name], ["all_percent", percent], ...shares])];
}

function counterRows(counter) {
  const { name, unit, scope } = counter;
  const parts = counter.instances?.length > 1 ? [counter, ...counter.instances] : [counter];
  return parts.map(({ instance, value, phases, scaled }) => new Map([
    ["name", name], ["instance", instance], ["scope", scope], ["unit", unit], ["total", value],
    ...phases.map(phase => [phase.phase, phase.value]),
    ["interpolated", phases.filter(phase => phase.interpolated).map(phase => phase.phase)], ["scaled", scaled],
  ]));
}

function isBlank(cell) {
  return cell === null || cell === undefined || cell === false || cell.length === 0;
}

function columnFor(key, title, type, rows) {
  const value = row => row.get(key);
  const example = rows.map(value).find(cell => !isBlank(cell));
  if (type === "clock" || (example === undefined && !AMOUNTS.includes(type))) return null;
  if (Array.isArray(example)) {
    return type === "stack" ? stackColumn(title, row => value(row)?.slice(1), row => value(row)[0])
      : { title, value: row => value(row)?.join(", ") };
  }
  if (example === true) return { title, value, text: isSo => isSo ? "yes" : "no" };
  if (typeof example === "string") return { title, value };
  const text = type === "id" ? String : (number, row) => formatOf(row.get("unit") === "ns" ? "ns" : type)(number);
  return { title, value, text, isNumber: true, isShare: type === "percent" };
}

function memoryRows(report) {
  return ["managed", "device", "pinned"].filter(kind => report[kind]?.allocations > 0)
    .map(kind => ({ kind, ...report[kind] }));
}

// The tables whose phases become columns, and the type of those.
const PIVOTS = { activities: [activityRow, "percent"], counters: [counterRows, "number"] };

function tabOrder({ name }) {
  return FIRST_TABS.includes(name) ? FIRST_TABS.indexOf(name) : FIRST_TABS.length;
}

// A name and two figures come first, since a narrow screen shows no more. The text report chooses them.
function inOrder(keys, types, tab) {
  // Where the text says "where", the page has the stack, which says the same and opens.
  const inText = tab.in_text.map(key => key === "where" ? "stack" : key);
  const ranked = [...new Set([...inText, ...tab.keys, "wall_ns", ...keys])].filter(key =>
    keys.has(key) && key !== "where");
  const isText = key => types.get(key) === "text" && key !== "phase";
  const name = inText.find(key => tab.keys.includes(key)) ?? inText.findLast(isText) ?? tab.keys.find(isText);
  const figures = ranked.filter(key => [...AMOUNTS, "number", undefined].includes(types.get(key))).slice(0, 2);
  return [...new Set([name ?? ranked[0], tab.by_phase && "phase", ...figures, ...ranked])].filter(key => keys.has(key));
}

function tableFor(tab, lists, omitted, open) {
  const { name, path } = tab;
  const [rowsOf, otherType] = PIVOTS[path] ?? [tab.by_phase ? rowForEachPhase : plainRow, "number"];
  const timeTypes = lists.counters.filter(counter => counter.unit === "ns").map(counter => [counter.name, "ns"]);
  const types = new Map([...timeTypes, ...Object.entries(tab.types)]);
  const titles = new Map(Object.entries(tab.titles));
  // The other columns are counters, whose names stay as they are.
  const isDeclared = key => Object.hasOwn(tab.types, key) || path in PIVOTS;
  const titleFor = key => isDeclared(key) ? titles.get(key)?.toLowerCase() ?? titleOf(key) : key;
  const list = path.split(".").reduce((part, key) => part?.[key], lists) ?? [];
  const rows = list.flatMap(item => rowsOf(item));
  const keys = inOrder(new Set(rows.flatMap(row => [...row.keys()])), types, tab);
  const columns = keys.map(key => columnFor(key, titleFor(key), types.get(key) ?? otherType, rows)).filter(Boolean);
  if (open && rows.length) {
    columns[0].show = (text, row) =>
      button(element("code", {}, clipped(text)), () => open(Object.fromEntries(row)), { class: "link" });
  }
  const caption = open && hint("A name leads to its frames in the flame graph.");
  return { name, note: count(list.length + (omitted ?? 0)), rows, columns, omitted, caption };
}

export function reportTables({ report, omitted, tabs }, rowOpener) {
  const functions = [...report.functions].sort((one, other) => other.self_percent - one.self_percent);
  const lists = { ...report, functions, memory: memoryRows(report) };
  return tablesSection([...tabs].sort((one, other) => tabOrder(one) - tabOrder(other))
    .map(tab => tableFor(tab, lists, omitted[tab.path], rowOpener?.(tab.path))).filter(table => table.rows.length));
}
