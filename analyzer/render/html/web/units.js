// Quantities as text, in the units of gpuprof's own reports.

export const NOT_MEASURED = "–";

const TIME_UNITS = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const BYTE_UNITS = [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]];
const COUNT_UNITS = [["T", 1e12], ["G", 1e9], ["M", 1e6], ["k", 1e3], ["", 1]];
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

function unitFor(value, units) {
  return units.find(([, factor]) => Math.abs(value) >= factor * 0.9995) ?? units.at(-1);
}

function threeDigits(value) {
  const size = Math.abs(value);
  if (size >= 99.95) return value.toFixed(0);
  return value.toFixed(size >= 9.995 ? 1 : 2);
}

function inUnits(value, units) {
  const [name, factor] = unitFor(value, units);
  return `${factor === 1 ? Math.round(value) : threeDigits(value / factor)} ${name}`;
}

export function duration(ns) {
  return inUnits(ns, TIME_UNITS);
}

export function bytes(size) {
  return inUnits(size, BYTE_UNITS);
}

export function count(number) {
  return GROUPED.format(number);
}

export function shortCount(number) {
  const [name, factor] = unitFor(number, COUNT_UNITS);
  return `${Number((number / factor).toPrecision(3))}${name}`;
}

export function percent(share, decimals = 1) {
  const least = 10 ** -decimals;
  if (share >= 1000) return `${count(Math.round(share))}%`;
  return share > 0 && share < least / 2 ? `<${least.toFixed(decimals)}%` : `${share.toFixed(decimals)}%`;
}

// The formatter for a unit that a counter or a lane names.
export function amountIn(unit) {
  if (/^(b|bytes?)$/iu.test(unit ?? "")) return bytes;
  if (unit === "%") return percent;
  return value => `${unit === "MHz" ? count(Math.round(value)) : shortCount(value)}${unit ? ` ${unit}` : ""}`;
}

export function plural(number, noun, nouns = `${noun}s`) {
  return `${count(number)} ${number === 1 ? noun : nouns}`;
}

// A moment, with the digits that tell it from one that is stepNs away, in the unit that suits lastNs.
export function moment(ns, stepNs, lastNs = ns) {
  const [name, factor] = unitFor(lastNs, TIME_UNITS);
  const decimals = Math.min(9, Math.max(0, Math.ceil(Math.log10(factor / stepNs) - 1e-9)));
  return `${(ns / factor).toFixed(decimals)} ${name}`;
}

// The least of 1, 2, 5, 10, 20… times a power of ten that is at least `size`.
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * [1, 2, 5, 10].find(multiple => multiple * power >= size * (1 - 1e-9));
}

// The formatter for a key of gpuprof's JSON, whose ending names its unit.
export function formatOf(key) {
  if (/(^|_)ns$/u.test(key)) return duration;
  if (/(^|_)bytes$/u.test(key)) return bytes;
  return /(^|_)percent$/u.test(key) ? share => percent(share, 2) : count;
}

// "self_percent" is "self", and "wall_ns" "wall": their cells show the unit.
export function titleOf(key) {
  return key.replace(/_(ns|percent)$/u, "").replace(/_watts$/u, " (W)").replace(/_mhz$/u, " (MHz)")
    .replaceAll("_", " ").replace(/\b(cpu|cuda|gpu|sm)\b/u, word => word.toUpperCase());
}
