// A canvas that scrolls. It is only as tall as what shows, so a drawing of any height costs the same.
import { element, hideTip, showTip } from "./dom.js";
import { onThemeChange, themed } from "./theme.js";

const TEXT_INSET = 4;
const LEAST_LETTERS = 3;

export class Surface {
  // owner.draw(surface) paints, in the drawing's own coordinates; owner.describe(point) gives a tooltip's lines.
  constructor(owner, label, maxHeight) {
    this.owner = owner;
    this.maxHeight = maxHeight;
    this.canvas = element("canvas", {
      role: "application", // so that a screen reader passes the keys on
      tabindex: 0,
      "aria-label": label,
      pointermove: event => this.hover(event),
      pointerleave: hideTip,
    });
    this.pen = this.canvas.getContext("2d");
    this.content = element("div", {}, this.canvas);
    this.node = element("div", { class: "surface", style: `max-height: ${maxHeight}px`, scroll: () => this.draw() },
      this.content);
    new ResizeObserver(() => this.draw()).observe(this.node);
    onThemeChange(() => this.draw());
  }

  setHeight(height) {
    this.height = Math.min(height, this.maxHeight);
    this.content.style.height = `${height}px`;
    this.canvas.style.height = `${this.height}px`;
  }

  draw() {
    this.width = this.node.clientWidth;
    this.top = this.node.scrollTop;
    if (!this.width || !this.height) return;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(0, -this.top);
    this.pen.font = `11px ${themed("mono")}`;
    this.pen.textBaseline = "middle";
    this.letterWidth = this.pen.measureText("m").width;
    this.owner.draw(this);
  }

  shows(y, height) {
    return y + height > this.top && y < this.top + this.height;
  }

  // Scrolls so that a band shows, below any part that stays at the top.
  reveal(y, height, fixedHeight = 0) {
    const top = this.node.scrollTop;
    if (y < top + fixedHeight || y + height > top + this.height) this.node.scrollTop = y - this.height / 2;
  }

  pointOf(event) {
    const bounds = this.canvas.getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top + this.top };
  }

  hover(event) {
    const lines = event.buttons ? null : this.owner.describe(this.pointOf(event));
    this.canvas.style.cursor = lines ? this.owner.cursor ?? "pointer" : "";
    if (lines) showTip(event, lines);
    else hideTip();
  }

  fill(colour, { x, y, width, height }, opacity = 1) {
    this.pen.fillStyle = themed(colour);
    this.pen.globalAlpha = opacity;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  outline({ x, y, width, height }) {
    this.pen.strokeStyle = themed("text");
    this.pen.lineWidth = 2;
    this.pen.strokeRect(x - 1, y, width + 1, height);
  }

  fits(text, width) {
    return text.length * this.letterWidth <= width - 2 * TEXT_INSET;
  }

  // Writes as much of a text as fits in a box.
  label(text, { x, y, width, height }, colour = "text") {
    const room = width - 2 * TEXT_INSET;
    const letters = Math.floor(room / this.letterWidth);
    if (letters < Math.min(LEAST_LETTERS, text.length) || room <= 0) return;
    this.pen.fillStyle = themed(colour);
    this.pen.fillText(text.length > letters ? `${text.slice(0, letters - 1)}…` : text,
      x + TEXT_INSET, y + height / 2 + 0.5, room);
  }
}
