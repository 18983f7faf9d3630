// Mouse, finger and keyboard on the picture, turned into taps and swipes in the frame's pixels.

import { redraw } from "../shared/dom.js";

const SLOP_PX = 8;
const LONG_PRESS_MS = 550;
const LONGEST_MS = 5000;
const SHORTEST_SWIPE_MS = 100;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ALWAYS_TYPED = { Backspace: "backspace", Delete: "forward_delete" };
const CARET_KEYS = {
  ArrowLeft: "left",
  ArrowRight: "right",
  ArrowUp: "up",
  ArrowDown: "down",
  Home: "line_start",
  End: "line_end",
};
const PINCH_SCALE = 2;
const SCROLL_MS = 400;
const PAGING = { PageDown: "down", PageUp: "up" };
// In shares of the picture. A scroll starts away from the edges, where the system's gestures are.
const MIDDLE = [0.2, 0.8];
const SHORTEST_SCROLL = 0.1;
const WHEEL_MS = 150;
const WHEEL_LINE_PX = 16;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Pointer {
  /** As shares of the picture's width and height. */
  at = null;
  byKeyboard = false;
  /** Where typing goes. While there is none, the wheel is the page's too. */
  inputs = null;

  #screen;
  #onTouch;
  #down = null;
  #wheeled = null;
  #pinched = null;
  /** Tab goes to the phone after a touch, and the arrows too after a letter, until Escape. */
  #isEngaged = false;
  #isTyping = false;

  constructor(screen, onTouch) {
    this.#screen = screen;
    this.#onTouch = onTouch;
  }

  /** In the pixels of the newest frame. */
  get point() {
    return this.at && this.#screen.size && this.#inFrame(this.at);
  }

  get handlers() {
    return {
      onpointermove: (event) => this.#follow(event),
      onpointerdown: (event) => this.#press(event),
      onpointerup: (event) => this.#lift(event),
      onpointercancel: () => (this.#down = null),
      onwheel: (event) => this.#wheel(event),
      onkeydown: (event) => this.#key(event),
      onblur: () => (this.#isEngaged = this.#isTyping = false),
    };
  }

  /** Browsers send a paste to the document, since the picture is no field. */
  paste(event) {
    if (!this.inputs || document.activeElement !== this.#screen.canvas) return;
    event.preventDefault();
    this.inputs.paste(event.clipboardData.getData("text/plain"));
    this.#isEngaged = this.#isTyping = true;
    this.byKeyboard = false;
  }

  #follow({ clientX, clientY, currentTarget }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    this.#moveTo([(clientX - left) / width, (clientY - top) / height], false);
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    this.#follow(event);
    this.#down = { at: this.at, event };
  }

  #lift(event) {
    if (!this.#down || !event.isPrimary) return;
    const { at, event: down } = this.#down;
    this.#down = null;
    this.#follow(event);
    const ms = Math.round(clamp(event.timeStamp - down.timeStamp, SHORTEST_SWIPE_MS, LONGEST_MS));
    if (Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > SLOP_PX) {
      this.#touch("swipe", at, this.at, ms);
    } else {
      this.#touch(ms < LONG_PRESS_MS ? "tap" : "long_press", at, at, ms);
    }
  }

  /** A wheel sends a stream of small steps, which are gathered into one swipe. */
  #wheel(event) {
    if (!this.inputs) return;
    event.preventDefault();
    this.#follow(event);
    if (event.ctrlKey) return this.#pinch(event.deltaY);
    const { width, height } = event.currentTarget.getBoundingClientRect();
    const unit = [1, WHEEL_LINE_PX, height][event.deltaMode];
    if (!this.#wheeled) setTimeout(() => this.#endWheel(), WHEEL_MS);
    const [x, y] = this.#wheeled ?? [0, 0];
    this.#wheeled = [x + (event.deltaX * unit) / width, y + (event.deltaY * unit) / height];
  }

  /** A trackpad's pinch comes as the wheel with Ctrl. It is sent when the fingers stop. */
  #pinch(deltaY) {
    clearTimeout(this.#pinched);
    const scale = deltaY < 0 ? PINCH_SCALE : 1 / PINCH_SCALE;
    this.#pinched = setTimeout(() => this.inputs?.pinch(scale, this.point), WHEEL_MS);
  }

  #endWheel() {
    if (this.inputs?.sending) return void setTimeout(() => this.#endWheel(), WHEEL_MS);
    const [x, y] = this.#wheeled;
    this.#wheeled = null;
    const far = (share) => Math.sign(share) * Math.max(Math.abs(share), SHORTEST_SCROLL);
    if (x || y) this.#scroll(this.at, Math.abs(x) > Math.abs(y) ? [far(x), 0] : [0, far(y)]);
  }

  #scroll(around, by) {
    const from = around.map((share, axis) => (by[axis] ? clamp(share, ...MIDDLE) : share));
    const to = from.map((share, axis) => clamp(share - by[axis], 0.02, 0.98));
    this.#touch("swipe", from, to, SCROLL_MS);
  }

  #key(event) {
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
    if (isShortcut && !event.getModifierState("AltGraph")) return;
    const [x, y] = this.at ?? [0.5, 0.5];
    if (event.key === "Escape") {
      this.#isEngaged = this.#isTyping = false;
    } else if (this.#type(event)) {
      this.#isEngaged = this.#isTyping = true;
      this.#moveTo([x, y], false);
    } else if (event.key in STEPS) {
      const [across, down] = STEPS[event.key].map((step) => step * (event.shiftKey ? 0.1 : 0.02));
      this.#moveTo([x + across, y + down], true);
    } else if (event.key in PAGING) {
      if (!event.repeat) this.inputs?.send({ kind: "scroll", direction: PAGING[event.key] });
    } else if (event.key === "Enter" || event.key === " ") {
      // The first press only shows where the next one will land.
      if (!this.byKeyboard) this.#moveTo([x, y], true);
      else if (!event.repeat) this.#touch("tap", this.at, this.at, 0);
    } else return;
    event.preventDefault();
  }

  /** False for a key that is the page's. Enter and the space bar tap while the pointer shows. */
  #type({ key, repeat, shiftKey }) {
    if (!this.inputs) return false;
    const submits = this.#isEngaged && !this.byKeyboard;
    const kind = {
      ...ALWAYS_TYPED,
      ...(this.#isTyping && CARET_KEYS),
      Tab: this.#isEngaged && !shiftKey && "tab",
      Enter: submits && "enter",
    }[key];
    const isLetter = key === " " ? submits : [...key].length === 1;
    if (!kind && !isLetter) return false;
    if (repeat && this.inputs.sending) return true; // A held key must stop when it is let go.
    if (kind) this.inputs.send({ kind });
    else this.inputs.type(key);
    return true;
  }

  #moveTo(at, byKeyboard) {
    this.at = at.map((share) => clamp(share, 0, 0.999));
    this.byKeyboard = byKeyboard;
    redraw();
  }

  #touch(kind, from, to, ms) {
    const frame = this.#screen.size;
    [this.#isEngaged, this.#isTyping] = [true, false];
    if (frame)
      this.#onTouch({ kind, frame, start: this.#inFrame(from), end: this.#inFrame(to), ms });
  }

  #inFrame([x, y]) {
    return [x * this.#screen.size[0], y * this.#screen.size[1]];
  }
}
