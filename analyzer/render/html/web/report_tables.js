// The lists of the JSON report as tables. Columns come from the rows, so a new key needs no change here.
import { button, element } from "./dom.js";
import { stackColumn, tablesSection } from "./table.js";
import { count, formatOf, titleOf } from "./units.js";

const IDENTIFIERS = /^(pid|parent_pid|tid|cpu|rank|slowest_rank|result|flags|exit_status|signal)$/u;
const HOST_CLOCK_KEYS = ["start_ns", "end_ns"];
const FIGURES = /(_ns|_bytes|percent|samples|faults|leaked|cached|expected)$/u;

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

function columnFor(key, rows, timeKeys) {
  const value = row => row.get(key);
  const example = rows.map(value).find(cell => !isBlank(cell));
  const title = titleOf(key);
  if (HOST_CLOCK_KEYS.includes(key)) return null;
  if (example === undefined && !FIGURES.test(key)) return null;
  if (key === "stack") return stackColumn(title, value);
  if (example === true) return { title, value, text: isSo => isSo ? "yes" : "no" };
  if (Array.isArray(example)) return { title, value: row => value(row)?.join(", ") };
  if (typeof example === "string") return { title, value };
  const format = IDENTIFIERS.test(key) ? String : formatOf(timeKeys.includes(key) ? "ns" : key);
  const text = (number, row) => row.get("unit") === "ns" ? formatOf("ns")(number) : format(number);
  return { title, value, text, isNumber: true, isShare: key.endsWith("percent") };
}

function memoryRows(report) {
  return ["managed", "device", "pinned"].filter(kind => report[kind]?.allocations > 0)
    .map(kind => ({ kind, ...report[kind] }));
}

// A tab's name, its path in the report, and how an item becomes rows.
const REPORT_TABLES = [
  ["functions"], ["calls"], ["sites"], ["ioctls"], ["ranges"], ["in progress", "in_progress"],
  ["activities", "activities", activityRow], ["memory"], ["allocations"], ["threads"],
  ["processes", "processes", rowForEachPhase], ["ranks", "ranks.phases"], ["counters", "counters", counterRows],
  ["driver threads", "driver_threads.functions"], ["CPUs", "cpus"],
];

export function reportTables({ report, omitted }, showFunction) {
  const functions = [...report.functions].sort((one, other) => other.self_percent - one.self_percent);
  const lists = { ...report, functions, memory: memoryRows(report) };
  const timeKeys = report.counters.filter(counter => counter.unit === "ns").map(counter => counter.name);
  const tables = REPORT_TABLES.map(([name, path = name, rowsOf = plainRow]) => {
    const list = path.split(".").reduce((part, key) => part?.[key], lists) ?? [];
    const rows = list.flatMap(item => rowsOf(item));
    const keys = new Set(rows.flatMap(row => [...row.keys()]));
    const columns = [...keys].map(key => columnFor(key, rows, timeKeys)).filter(Boolean);
    return { name, note: count(list.length + (omitted[path] ?? 0)), rows, columns, omitted: omitted[path] };
  });
  if (tables[0].rows.length && showFunction) {
    tables[0].columns[0].show = name => button(element("code", {}, name), () => showFunction(name),
      { class: "link", title: "Find in the flame graph" });
  }
  return tablesSection(tables.filter(table => table.rows.length));
}
