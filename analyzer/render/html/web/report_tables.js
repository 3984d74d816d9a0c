// The report's tables. The data declares the tabs and the types of their columns, so a new table needs no change here.
import { button, element, facts, hint } from "./dom.js";
import { clipped, stackColumn, tablesSection } from "./table.js";
import { count, formatOf, titleOf } from "./units.js";

const AMOUNTS = ["count", "ns", "bytes", "percent"];
const FIRST_TABS = ["functions", "calls", "sites", "ioctls", "ranges"];

// Each gives the rows of one item, as maps: counters are named by the input, and may be called anything.
function plainRow({ counters, lines, ...cells }) {
  if (lines) cells.stack = cells.stack.map((name, depth) => lines[depth] ? `${name} (${lines[depth]})` : name);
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

function columnFor(key, type, rows) {
  const value = row => row.get(key);
  const example = rows.map(value).find(cell => !isBlank(cell));
  const title = titleOf(key);
  if (type === "clock" || (example === undefined && !AMOUNTS.includes(type))) return null;
  if (Array.isArray(example)) {
    return type === "stack" ? stackColumn(title, value) : { title, value: row => value(row)?.join(", ") };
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
  const ranked = [...new Set([...tab.in_text, ...tab.keys, ...keys])].filter(key => keys.has(key));
  const name = ranked.find(key => tab.keys.includes(key) && types.get(key) === "text") ?? ranked[0];
  const figures = ranked.filter(key => [...AMOUNTS, "number", undefined].includes(types.get(key))).slice(0, 2);
  const labels = tab.by_phase ? [name, "phase"] : [name];
  return [...new Set([...labels, ...figures, ...ranked])].filter(key => keys.has(key));
}

// The figures of the record that holds a table, as the steps' median stands above the slow steps.
function recordFacts(record, types) {
  const pairs = Object.entries(record ?? {}).filter(([, cell]) => typeof cell !== "object");
  return pairs.length > 0 && facts(pairs.map(([key, cell]) => {
    if (typeof cell === "boolean") return [titleOf(key), cell ? "yes" : "no"];
    return [titleOf(key), typeof cell === "string" ? cell : formatOf(types[key])(cell)];
  }));
}

function tableFor(tab, lists, omitted, open) {
  const { name, path } = tab;
  const [rowsOf, otherType] = PIVOTS[path] ?? [tab.by_phase ? rowForEachPhase : plainRow, "number"];
  const timeTypes = lists.counters.filter(counter => counter.unit === "ns").map(counter => [counter.name, "ns"]);
  const types = new Map([...timeTypes, ...Object.entries(tab.types)]);
  const list = path.split(".").reduce((part, key) => part?.[key], lists) ?? [];
  const rows = list.flatMap(item => rowsOf(item));
  const keys = inOrder(new Set(rows.flatMap(row => [...row.keys()])), types, tab);
  const columns = keys.map(key => columnFor(key, types.get(key) ?? otherType, rows)).filter(Boolean);
  if (open && rows.length) {
    columns[0].show = (text, row) =>
      button(element("code", {}, clipped(text)), () => open(Object.fromEntries(row)), { class: "link" });
  }
  const caption = [tab.record_types && recordFacts(lists[path.split(".")[0]], tab.record_types),
    open && hint("A name leads to its frames in the flame graph.")];
  return { name, note: count(list.length + (omitted ?? 0)), rows, columns, omitted, caption };
}

export function reportTables({ report, omitted, tabs }, rowOpener) {
  const functions = [...report.functions].sort((one, other) => other.self_percent - one.self_percent);
  const lists = { ...report, functions, memory: memoryRows(report) };
  return tablesSection([...tabs].sort((one, other) => tabOrder(one) - tabOrder(other))
    .map(tab => tableFor(tab, lists, omitted[tab.path], rowOpener?.(tab.path))).filter(table => table.rows.length));
}
