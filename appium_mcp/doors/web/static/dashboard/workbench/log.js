// The phone's log as it is written, with a filter.

import { h, redraw } from "../../shared/dom.js";
import { banner, button } from "../../shared/parts.js";
import { pause, whileVisible } from "../../shared/timing.js";
import { may } from "../account.js";
import { save } from "../artifacts.js";
import { Form } from "./phone.js";

/** @import { Phone } from "./phone.js" */

const POLL_MS = 2000;
/** Each read counts as use of the phone, so a forgotten tab must not go on for ever. */
const FOLLOW_MS = 10 * 60 * 1000;
const MAX_KEPT = 20000;
const MAX_SHOWN = 500;
const NEAR_THE_END_PX = 24;
const LEVELS = ["debug", "info", "warn", "error"];
const TROUBLE = /^CRASH |^\S+ \S+ +\d+ +\d+ [EF] |<(Error|Fault)>/;

export class Log {
  #phone;
  #signal;
  #form = new Form();
  #level = "info";
  /** @type {{ key: number, text: string }[]} */
  #lines = [];
  #count = 0;
  /** @type {AbortController | null} */
  #following = null;
  /** @type {Error | null} */
  #problem = null;
  /** @type {HTMLElement | undefined} */
  #box;

  /** @param {Phone} phone @param {AbortSignal} signal */
  constructor(phone, signal) {
    this.#phone = phone;
    this.#signal = signal;
  }

  get isOffered() {
    return this.#phone.platform !== "general" && may("appium_logs");
  }

  open() {
    this.#following ??= this.#follow();
  }

  close() {
    this.#following?.abort();
    this.#following = null;
    redraw();
  }

  view() {
    const form = this.#form;
    const wanted = form.values.filter?.toLowerCase() ?? "";
    const matching = this.#lines.filter(({ text }) => text.toLowerCase().includes(wanted));
    const keep = () =>
      save(matching.map(({ text }) => `${text}\n`).join(""), this.#phone.fileName("log", "txt"));
    const toggle = () => (this.#following ? this.close() : this.open());
    const levels = LEVELS.map((key) => h("option", { key, selected: key === this.#level }, key));
    const onchange = ({ target }) => (this.#level = target.value);
    const mounted = (box) => ((this.#box = box).scrollTop = box.scrollHeight);
    return [
      h(
        "div",
        { oninput: redraw },
        form.view(
          form.field("Filter", "filter", { type: "search" }),
          h("label.field.narrow", null, "New lines from", h("select", { onchange }, levels)),
          button(this.#following ? "Pause" : "Follow", "follow log", toggle),
          button("Clear log", "clear log", () => (this.#lines = [])),
          button("Save log", "save log", keep),
        ),
      ),
      this.#problem && banner(this.#problem.message),
      h(
        "div.device-log",
        { role: "log", "aria-live": "off", "aria-label": "The phone's log", tabindex: 0, mounted },
        matching
          .slice(-MAX_SHOWN)
          .map(({ key, text }) => h("code", { key, class: TROUBLE.test(text) && "bad" }, text)),
        matching.length === 0 && h("p.hint", null, wanted ? "No line matches." : "No lines yet."),
      ),
    ];
  }

  #follow() {
    const following = new AbortController();
    const timer = setTimeout(() => this.close(), FOLLOW_MS);
    following.signal.addEventListener("abort", () => clearTimeout(timer));
    this.#signal.addEventListener("abort", () => this.close(), { signal: following.signal });
    whileVisible(async (visible) => {
      while (!visible.aborted) {
        await this.#read();
        await pause(POLL_MS, visible);
      }
    }, following.signal);
    return following;
  }

  async #read() {
    try {
      const asked = { level: this.#level, maxLines: 1000 };
      const { log, crashes } = await this.#phone.call("appium_logs", asked);
      const [summary, ...lines] = log.split("\n");
      const gap = summary.includes("These are the last") ? [`… ${summary}`] : [];
      this.#add([...gap, ...lines, ...crashes]);
      this.#problem = null;
    } catch (error) {
      this.#problem = error;
      if (!error.retryable) this.close();
    }
    redraw();
  }

  /** @param {string[]} texts */
  #add(texts) {
    const box = this.#box;
    const isAtEnd = box && box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
    const added = texts.map((text) => ({ key: this.#count++, text }));
    this.#lines = [...this.#lines, ...added].slice(-MAX_KEPT);
    if (isAtEnd) requestAnimationFrame(() => (box.scrollTop = box.scrollHeight));
  }
}
