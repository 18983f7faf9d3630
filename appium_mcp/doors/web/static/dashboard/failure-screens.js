// The picture and the snapshot that the history took when a step failed.

import { h, redraw } from "../shared/dom.js";
import { bytesOf, paint } from "../shared/pictures.js";
import { call } from "./account.js";
import { Polled } from "./polled.js";

export class FailureScreens {
  #which;
  #signal;
  #loaded = new Map();
  #chosen = new Map();

  /** `which` names the session to appium_history, by `id` or `sessionId`. */
  constructor(which, signal) {
    this.#which = which;
    this.#signal = signal;
  }

  /** Each is loaded when it is first opened. */
  view(screen, { openAtFirst }) {
    const open = this.#chosen.get(screen) ?? Boolean(openAtFirst);
    const onclick = () => redraw(this.#chosen.set(screen, !open));
    const toggle = { type: "button", "aria-expanded": open, onclick };
    return h(
      "div.failure-screen",
      null,
      h("button.button", toggle, open ? "Hide the screen" : "Show the screen"),
      open && this.#load(screen).show("the screen", kept),
    );
  }

  #load(screen) {
    if (!this.#loaded.has(screen)) {
      const read = () => call("appium_history", { ...this.#which, screen });
      this.#loaded.set(screen, new Polled(read, () => null, this.#signal));
    }
    return this.#loaded.get(screen);
  }
}

function kept({ image, snapshot, note }) {
  const mounted = (canvas) => paint(canvas, new Blob([bytesOf(image.data)]));
  return [
    note && h("p.hint", null, note),
    h(
      "div.kept",
      null,
      image && h("canvas", { role: "img", "aria-label": "The screen at the failure", mounted }),
      snapshot && h("pre", null, snapshot),
    ),
  ];
}
