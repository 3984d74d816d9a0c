// Builds elements. Names come from the profiled program, so they only ever become text nodes.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  replace(node, children);
  return node;
}

// Children may be nested lists. Those that are null, undefined, false or empty are left out.
export function replace(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false && child !== "") fragment.append(child);
  }
  node.replaceChildren(fragment);
}

// An attribute whose value is a function is a listener.
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

export function section(id, title, ...children) {
  return element("section", { id, "data-title": title }, children);
}

// Controls come after the heading, and those of `right` at the far end.
export function toolbar(title, controls, right) {
  return element("div", { class: "toolbar" }, title && element("h2", {}, title), controls,
    element("span", { class: "spacer" }), right);
}

export function hint(...children) {
  return element("p", { class: "hint" }, children);
}

export function colourStyle(colour) {
  return `--colour: var(--${colour})`;
}

export function swatch(colour) {
  return element("span", { class: "swatch", style: colourStyle(colour) });
}

// Takes pairs of a colour's name and a label.
export function legend(entries) {
  return element("div", { class: "legend" },
    entries.map(([colour, label]) => element("span", {}, swatch(colour), label)));
}

export function searchBox(label, change) {
  const input = event => change(event.target.value.trim().toLowerCase());
  return element("input", { type: "search", placeholder: label, "aria-label": label, input });
}

// A line that says what is selected, to a screen reader too.
export function statusLine() {
  return element("p", { class: "status", "aria-live": "polite" });
}

// Takes a function for each key, such as "Enter", "+" or "Shift+ArrowLeft".
export function onKeys(node, actions) {
  node.addEventListener("keydown", event => {
    const key = event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key;
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    actions[key]();
  });
}

// The item that is `step` places on from another, or the nearest at either end. Without that other, the first.
export function stepThrough(items, item, step) {
  const place = items.indexOf(item);
  return items[place < 0 ? 0 : Math.max(0, Math.min(place + step, items.length - 1))];
}

// For onKeys: the keys that move along a row.
export function rowKeys(move) {
  return { ArrowLeft: () => move(-1), ArrowRight: () => move(1), Home: () => move(-1e9), End: () => move(1e9) };
}

// A row of buttons, of which one is pressed. Each choice has a name, and may have a note.
export class Tabs {
  constructor(label, onChoose) {
    this.onChoose = onChoose;
    this.node = element("div", { class: "tabs", role: "group", "aria-label": label });
  }

  // Keeps the choice that was made, if it is still there.
  offer(choices) {
    this.choices = choices;
    replace(this.node, choices.map(({ name, note }) =>
      button([name, note && element("small", {}, note)], () => this.choose(name), { "data-name": name })));
    if (!this.choose(this.chosen) && choices.length) this.choose(choices[0].name);
  }

  choose(name) {
    const choice = this.choices.find(candidate => candidate.name === name);
    if (!choice) return false;
    this.chosen = name;
    for (const tab of this.node.children) tab.setAttribute("aria-pressed", tab.dataset.name === name);
    this.onChoose(choice);
    return true;
  }
}

export function hideTip() {
  document.getElementById("tip").hidden = true;
}

// Shows lines beside the pointer. The first is the title.
export function showTip(event, lines) {
  const gap = 14;
  const tip = document.getElementById("tip");
  replace(tip, lines.filter(Boolean).map(line => element("div", {}, line)));
  tip.hidden = false;
  const room = document.documentElement;
  const left = Math.min(event.clientX + gap, room.clientWidth - tip.offsetWidth - gap / 2);
  const fitsBelow = event.clientY + gap + tip.offsetHeight < room.clientHeight;
  tip.style.left = `${Math.max(0, left)}px`;
  tip.style.top = `${Math.max(0, event.clientY + (fitsBelow ? gap : -gap - tip.offsetHeight))}px`;
}

export function notice(...children) {
  return element("p", { class: "notice" }, children);
}

export function warning(...children) {
  return element("p", { class: "notice warning" }, children);
}

// Takes pairs of a label and a value, and leaves out those without a value.
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("p", { class: "facts" },
    known.map(([label, value]) => element("span", {}, `${label} `, element("b", {}, value))));
}
