// The picture and the tools beside it, for a link's own page and for the dashboard.

import { h, redraw } from "../shared/dom.js";
import { banner, emptyState, spinner } from "../shared/parts.js";
import { Controls } from "./controls.js";
import { Inspector } from "./inspector.js";
import { Pointer } from "./pointer.js";
import { Screen } from "./screen.js";

const OLD_SECONDS = 4;

// The server's words for an ended session are meant for its holder, and a watcher may be a guest.
export const whyEnded = ({ code, message }) =>
  code === "session_ended" ? "Its session is over." : message;

export function pictureStyle(size) {
  const [width, height] = size ?? [9, 19.5];
  return {
    aspectRatio: `${width} / ${height}`,
    width: `min(var(--picture-width, 100%), var(--picture-height) * ${width / height})`,
  };
}

export class Viewer {
  #mode = "watch";
  #mayControl;
  #mint;
  #linkHasControl = false;
  #watching = new AbortController();
  #pointer;
  #inspector;
  #controls;
  /** The last touch, which is marked before the phone has answered. */
  #mark = null;

  /**
   * Give it a `link`, or `mint(control)`, which makes one.
   * @param {{ link?: string, mint?: (control: boolean) => Promise<string>, mayControl?: boolean,
   *   inControl?: boolean, onEnded?: () => void }} options
   * @param {AbortSignal} signal
   */
  constructor({ link, mint, mayControl, inControl = false, onEnded }, signal) {
    this.#linkHasControl = inControl;
    this.#mint = mint;
    this.#mayControl = mayControl;
    const renew = mint && (() => mint(this.#linkHasControl));
    this.screen = new Screen({ link, renew, onEnded });
    this.#controls = new Controls(this.screen);
    this.#pointer = new Pointer(this.screen, (touch) => this.#touched(touch));
    this.#inspector = new Inspector(this.screen, this.#pointer);
    this.screen.watch(this.#watching.signal);
    if (inControl) this.choose("control");
    document.addEventListener("paste", (event) => this.#pointer.paste(event), { signal });
    signal.addEventListener("abort", () => {
      this.#watching.abort();
      this.#inspector.turn(false);
    });
  }

  get inputs() {
    return this.#controls.inputs;
  }

  picture() {
    const { size, problem, ended, isLive } = this.screen;
    const [x, y] = this.#pointer.at ?? [];
    const canvas = h("canvas", {
      ...this.#pointer.handlers,
      mounted: (element) => (this.screen.canvas = element),
      tabindex: this.#mode === "watch" || ended ? null : 0,
      role: this.#mode === "watch" ? "img" : "application",
      "aria-label": "The device's screen",
    });
    const style = pictureStyle(size);
    return h(
      "div.picture",
      { key: "picture", class: `${this.#mode} ${isLive ? "" : "stale"}`, style },
      canvas,
      this.#inspector.on && !ended && this.#inspector.highlight(),
      this.#mark && h("div.touched", this.#mark),
      this.#pointer.byKeyboard &&
        h("div.cursor", { style: { left: `${x * 100}%`, top: `${y * 100}%` } }),
      ended &&
        h("div.veil", null, emptyState("screen", "The live view has ended", whyEnded(ended))),
      !ended && size && problem && h("p.flag", null, "Not live"),
      !ended && !size && !problem && h("div.veil", null, spinner("Connecting…")),
      !ended && !size && problem && h("div.veil", null, h("p.hint", null, "No picture yet")),
    );
  }

  tools() {
    const { problem, ended, facts } = this.screen;
    if (ended) return null;
    const modes = [
      "watch",
      ...((this.#mayControl ?? facts?.control) ? ["control"] : []),
      "inspect",
    ];
    const choice = (mode) =>
      h(
        "button",
        {
          key: mode,
          type: "button",
          "aria-pressed": mode === this.#mode,
          onclick: () => this.choose(mode),
        },
        mode[0].toUpperCase() + mode.slice(1),
      );
    return h(
      "section.card.tools",
      { "aria-label": "Live view" },
      h("header", null, h("div.segments", { role: "group" }, modes.map(choice)), this.#status()),
      problem && banner(problem.message),
      this.#mode === "watch" &&
        h("p.hint", null, "Watching changes nothing, and does not keep an idle session open."),
      this.#mode === "control" && this.#controls.view(),
      this.#mode === "inspect" && this.#inspector.details(),
    );
  }

  choose(mode) {
    this.#mode = mode;
    this.#inspector.turn(mode === "inspect");
    this.#pointer.inputs = mode === "control" ? this.#controls.inputs : null;
    if (mode === "control" && this.#mint && !this.#linkHasControl) {
      this.#linkHasControl = true;
      this.#watching.abort();
      this.#watching = new AbortController();
      this.screen.link = this.screen.source = null;
      this.screen.watch(this.#watching.signal);
    }
    redraw();
  }

  #status() {
    const { problem, source, age, isLive } = this.screen;
    if (!isLive) return h("span.signal", null, problem ? "Retrying" : "Connecting");
    if (age >= OLD_SECONDS) return h("span.signal", null, `Picture from ${age} s ago`);
    const how = source === "mjpeg" ? "video" : "screenshots";
    const { sending } = this.#controls.inputs;
    return h("span.signal.live", null, sending ? "Sending…" : `Live, by ${how}`);
  }

  #touched(touch) {
    if (this.#mode === "inspect") this.#inspector.pin();
    if (this.#mode !== "control") return;
    const [left, top] = touch.end.map((pixels, axis) => `${(100 * pixels) / touch.frame[axis]}%`);
    this.#mark = { key: performance.now(), style: { left, top } };
    this.#controls.inputs.touch(touch);
  }
}
