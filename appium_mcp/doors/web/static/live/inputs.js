// A person's touches and keys on their way to the device: one at a time, and in order.

import { redraw } from "../shared/dom.js";
import { ofAction } from "../shared/failures.js";
import { complain, retract } from "../shared/toasts.js";
import { sendInput } from "./link.js";

export const MAX_TYPED_CHARACTERS = 2000;
const MAX_INPUTS_WAITING = 50;
const NOT_LIVE = "The picture is not live, so nothing was sent.";
const TOO_LONG = `At most ${MAX_TYPED_CHARACTERS} characters can be pasted, so nothing was sent.`;

export class Inputs {
  /** What has been typed key by key since the last touch, so that the server can hide all of it. */
  typedSoFar = "";
  /** How many characters have arrived since the last touch. */
  arrived = 0;
  /** Touches go into the session's steps, from which a flow is made. */
  keepsTouches = false;

  #screen;
  #onUntyped;
  #waiting = [];
  #complaint = {};

  /** `onUntyped` gets text that did not arrive, or may not have. */
  constructor(screen, onUntyped) {
    this.#screen = screen;
    this.#onUntyped = onUntyped;
  }

  get sending() {
    return this.#waiting.length > 0;
  }

  /** A touch is meant for the picture of this moment, so the server is told which that was. */
  touch(touch) {
    this.send({ ...touch, keep: this.keepsTouches, madeAt: this.#screen.now });
  }

  /** Letters that wait together go together, as a device takes a while over each request. */
  type(text) {
    const after = this.typedSoFar.slice(-MAX_TYPED_CHARACTERS);
    const last = this.#waiting.length > 1 ? this.#waiting.at(-1) : null;
    if (after && last?.text?.length + text.length <= MAX_TYPED_CHARACTERS) last.text += text;
    else this.send({ kind: "text", text, after });
    this.typedSoFar = after + text;
  }

  paste(text) {
    if (text.length > MAX_TYPED_CHARACTERS) complain({ message: TOO_LONG });
    else if (text) this.type(text.replaceAll("\r\n", "\n"));
  }

  /** Around a point in the frame's pixels, or else the middle. Over 1 zooms in. */
  pinch(scale, point) {
    const frame = this.#screen.size;
    if (!frame) return;
    this.touch({ kind: "pinch_zoom", frame, start: point ?? frame.map((side) => side / 2), scale });
  }

  send(input) {
    this.typedSoFar = input.kind === "backspace" ? this.typedSoFar.replace(/.$/u, "") : "";
    if (this.#waiting.length >= MAX_INPUTS_WAITING) {
      this.#report("The device is not keeping up.", [input]);
    } else if (this.#waiting.push(input) === 1) {
      this.#sendAll();
    }
  }

  /** What waits behind a failure is dropped, not sent blind. */
  async #sendAll() {
    redraw();
    try {
      for (; this.sending; this.#waiting.shift()) {
        // A stale picture would make a person act on what is no longer there.
        if (!this.#screen.isLive) throw new Error(NOT_LIVE);
        const input = { madeAt: this.#screen.now, ...this.#waiting[0] };
        const { warning } = await sendInput(this.#screen.link, input);
        if (input.frame) this.arrived = 0;
        else if (input.text && !warning) this.arrived += [...input.text].length;
        if (warning) this.#report(warning, [input]);
        else if (input.kind === this.#complaint.kind) retract(this.#complaint.message);
      }
    } catch (error) {
      this.#report(ofAction(error).message, this.#waiting.splice(0));
    }
    redraw();
  }

  #report(message, inputs) {
    this.arrived = 0;
    this.#complaint = { message, kind: inputs[0]?.kind };
    complain({ message });
    this.#onUntyped(inputs.map(({ text }) => text ?? "").join(""));
  }
}
