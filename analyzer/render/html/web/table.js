// A table that sorts by any column, filters by text, and shows its rows a page at a time.
import { Tabs, button, element, hint, replace, searchBox, section, toolbar } from "./dom.js";
import { NOT_MEASURED, count, plural } from "./units.js";

const PAGE_ROWS = 100;
const LONG_TEXT = 48;
const FOLDED_TEXT = 120;
const COLLATOR = new Intl.Collator("en", { numeric: true });

function isAbsent(value) {
  return value === null || value === undefined;
}

export function clipped(text) {
  return text.length > FOLDED_TEXT ? `${[...text].slice(0, FOLDED_TEXT - 1).join("")}…` : text;
}

// A C++ name may fill a screen, so it opens on a click.
function foldedText(text) {
  if (text.length <= FOLDED_TEXT) return text;
  return element("details", { class: "folded" }, element("summary", {}, element("span", {}, clipped(text))), text);
}

// A column has a title, value(row) to sort by, and may have: text(value, row) to read and filter by,
// show(value, row) to display in its place, isNumber, and isShare for a bar of 0 to 100.
export class Table {
  constructor(columns, rows, omitted = 0, wanted = "") {
    this.columns = columns;
    this.rows = [...rows];
    this.omitted = omitted;
    this.wanted = wanted;
    this.headers = columns.map(column => element("th", { scope: "col", class: column.isNumber && "number" },
      button(column.title, () => this.sortBy(column))));
    this.body = element("tbody");
    this.foot = element("div");
    this.scroller = element("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Table" },
      element("table", {}, element("thead", {}, element("tr", {}, this.headers)), this.body));
    this.node = element("div", {}, this.scroller, this.foot);
    this.show(PAGE_ROWS);
  }

  static textOf(column, row) {
    const value = column.value(row);
    if (isAbsent(value)) return NOT_MEASURED;
    return column.text ? column.text(value, row) : String(value);
  }

  static cell(column, row) {
    const value = column.value(row);
    const text = Table.textOf(column, row);
    const hasMeter = column.isShare && !isAbsent(value);
    const kinds = [column.isNumber && "number", hasMeter && "meter", text.length > LONG_TEXT && "long"];
    return element("td", {
      class: kinds.filter(Boolean).join(" ") || undefined,
      style: hasMeter && `--share: ${Math.min(100, value)}%`,
    }, column.show && !isAbsent(value) ? column.show(value, row) : foldedText(text));
  }

  // Numbers start with the largest, and a second click reverses. What was not measured stays last.
  sortBy(column) {
    const first = column.isNumber ? -1 : 1;
    this.direction = this.sorted === column ? -this.direction : first;
    this.sorted = column;
    const order = column.isNumber ? (left, right) => left - right : COLLATOR.compare;
    this.rows = this.rows.map(row => [column.value(row), row]).sort(([left], [right]) => {
      if (isAbsent(left) || isAbsent(right)) return isAbsent(left) - isAbsent(right);
      return this.direction * order(left, right);
    }).map(([, row]) => row);
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[this.columns.indexOf(column)]
      .setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    this.show(PAGE_ROWS);
  }

  filter(wanted) {
    this.wanted = wanted;
    this.show(PAGE_ROWS);
  }

  // The focus goes to the first new row, since the button may be gone.
  showMore(shown) {
    this.show(shown * 3);
    this.body.children[shown].tabIndex = -1;
    this.body.children[shown].focus();
  }

  show(limit) {
    const matches = row => this.columns.some(column => Table.textOf(column, row).toLowerCase().includes(this.wanted));
    const rows = this.wanted ? this.rows.filter(matches) : this.rows;
    replace(this.body, rows.slice(0, limit).map(row =>
      element("tr", {}, this.columns.map(column => Table.cell(column, row)))));
    replace(this.foot,
      !rows.length && hint(this.wanted ? "No row matches." : "No rows."),
      rows.length > limit && hint(`${count(limit)} of ${plural(rows.length, "row")} `,
        button("Show more", () => this.showMore(limit))),
      this.omitted > 0 && hint(`${plural(this.omitted, "further entry", "further entries")} did not fit in this page. `,
        "The CSV and JSON forms hold them all."));
  }
}

// One section with a tab for each table. A choice has a name and columns, and may have a note, omitted,
// and a caption to stand above it. It has rows, or parts that each have a name and rows.
export function tablesSection(choices, ...notes) {
  const holder = element("div");
  let table;
  const filter = searchBox("Filter rows", wanted => table.filter(wanted));
  const partTabs = new Tabs("Figures", ({ columns, rows, omitted, caption }) => {
    table = new Table(columns, rows, omitted, table?.wanted);
    replace(holder, caption, rows.length > 0 && table.node);
  });
  const tabs = new Tabs("Tables", ({ parts = [{}], ...choice }) => {
    partTabs.node.hidden = parts.length < 2;
    partTabs.offer(parts.map(part => ({ ...choice, ...part, name: part.name ?? "rows" })));
  });
  if (!choices.length) return null;
  tabs.offer(choices);
  return section("tables", "Tables", toolbar("Tables", null, filter), toolbar(null, tabs.node, partTabs.node),
    holder, hint(`A column's title sorts by it. ${NOT_MEASURED} marks what was not measured, or is absent. `, notes));
}

// A stack, innermost first, as a summary or else its first frames. A click shows them all.
function stackNode(frames, summary) {
  const shown = 3;
  const whole = element("ol");
  const toggle = () => replace(whole, frames.map(name => element("li", {}, element("code", {}, name))));
  return element("details", { toggle }, element("summary", {},
    summary || [frames.slice(0, shown).map(clipped).join(" ← "), frames.length > shown && " ← …"]), whole);
}

export function stackColumn(title, framesOf, summaryOf = () => "") {
  return {
    title,
    value: row => framesOf(row)?.length ? `${summaryOf(row)} ${framesOf(row).join(" ← ")}` : null,
    show: (_, row) => stackNode(framesOf(row), summaryOf(row)),
  };
}
