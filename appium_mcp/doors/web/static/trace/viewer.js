// One attempt, step by step. The run's page and the offline report both show this.

import { h } from "../shared/dom.js";
import { counted, duration } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { drawnScreen, picturedScreen } from "./screen.js";

/** @import { Bundle, Drawing, Failure, LogLine, Step } from "./bundle.js" */

const FRAMES_AROUND = 25;
const MARKS = { passed: "check", failed: "close", warned: "warning", unfinished: "clock" };
const MOVES = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };

export class TraceViewer {
  #key = Math.random();
  #trace;
  #picture;
  #video;
  #redraw;
  #index;
  #wanted = "Picture";
  #logShown = "This step";
  /** @type {HTMLElement} */
  #root;
  /** @type {HTMLVideoElement | undefined} */
  #player;

  /**
   * @param {Bundle} bundle
   * @param {() => void} redraw
   * @param {{ url: string, plays: boolean }} [video] `plays` is false once the browser has refused it.
   */
  constructor({ trace, picture }, redraw, video) {
    this.#trace = trace;
    this.#picture = picture;
    this.#redraw = redraw;
    this.#video = video;
    this.#index = trace.steps[trace.failure?.step] ? trace.failure.step : 0;
  }

  view() {
    const { steps, failure } = this.#trace;
    if (!steps.length) return failure ? whatFailed(failure) : h("p.hint", null, "It took no step.");
    const mounted = (root) => {
      this.#root = root;
      this.#reveal();
    };
    return h(
      "div.trace",
      { key: this.#key, mounted, onkeydown: (event) => this.#onKey(event), "data-repeats": true },
      this.#filmstrip(),
      this.#timeBar(),
      this.#stepList(),
      this.#stage(),
      this.#details(),
    );
  }

  /** @param {number} index */
  #select(index, { seeks = true } = {}) {
    this.#index = Math.max(0, Math.min(index, this.#trace.steps.length - 1));
    if (seeks) this.#seek();
    this.#redraw();
    this.#reveal();
  }

  /** `scrollIntoView` would move the whole page too. */
  #reveal() {
    requestAnimationFrame(() => {
      for (const list of this.#root.querySelectorAll(".filmstrip, .trace-steps")) {
        /** @type {HTMLElement} */
        const chosen = list.querySelector("[aria-current=step]");
        const [item, box] = [chosen, list].map((each) => each.getBoundingClientRect());
        list.scrollBy(
          Math.min(0, item.left - box.left) + Math.max(0, item.right - box.right),
          Math.min(0, item.top - box.top) + Math.max(0, item.bottom - box.bottom),
        );
        if (list.contains(document.activeElement)) chosen.focus({ preventScroll: true });
      }
    });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const target = /** @type {Element} */ (event.target);
    if (!(event.key in MOVES) || !target.closest(".filmstrip, .trace-steps")) return;
    event.preventDefault();
    this.#select(this.#index + MOVES[event.key]);
  }

  /** One stop for Tab in each list, and the arrow keys within it. */
  #choice(index, props, ...content) {
    const isChosen = index === this.#index;
    const own = {
      type: "button",
      class: this.#trace.steps[index].status,
      tabindex: isChosen ? 0 : -1,
      "aria-current": isChosen ? "step" : null,
      onclick: () => this.#select(index),
    };
    return h("li", { key: index }, h("button", { ...own, ...props }, content));
  }

  /**
   * A step that read no screen, such as launchApp, shows the next one that was read.
   * @returns {Drawing | undefined}
   */
  #drawingAt(index) {
    const { steps, screens, lastScreen } = this.#trace;
    const hasOne = (step) => step.screen !== undefined;
    return screens[steps.slice(index).find(hasOne)?.screen ?? lastScreen];
  }

  #screenAt(index, { mayBePicture = false } = {}) {
    const [{ picture, target }, drawing] = [this.#trace.steps[index], this.#drawingAt(index)];
    if (picture && (mayBePicture || !drawing)) return picturedScreen(picture, this.#picture);
    return drawing ? drawnScreen(drawing, target) : h("span.trace-screen.blank", null);
  }

  #filmstrip() {
    const frame = ({ title, at }, index) =>
      Math.abs(index - this.#index) <= FRAMES_AROUND &&
      this.#choice(
        index,
        { title },
        h("span.frame", { "aria-hidden": true }, this.#screenAt(index)),
        h("span.hint", null, clock(at), h("span.unseen", null, ` ${title}`)),
      );
    return h("ol.filmstrip", { "aria-label": "Filmstrip" }, this.#trace.steps.map(frame));
  }

  /** Where the time went. The lists do the same for a keyboard. */
  #timeBar() {
    const { steps } = this.#trace;
    const [start, end] = [steps[0].at, Math.max(...steps.map(({ at, seconds }) => at + seconds))];
    const percent = (time) => `${(100 * time) / (end - start || 1)}%`;
    const stretch = (step, index) =>
      h("span", {
        class: `${step.status}${index === this.#index ? " chosen" : ""}`,
        key: index,
        title: `${step.title}: ${duration(step.seconds)}`,
        style: { left: percent(step.at - start), width: percent(step.seconds) },
        onclick: () => this.#select(index),
      });
    return h("div.time-bar", { "aria-hidden": true }, steps.map(stretch));
  }

  #stepList() {
    const { steps, stepsLeftOut } = this.#trace;
    const row = ({ title, status, seconds, depth = 0 }, index) =>
      this.#choice(
        index,
        { style: { paddingLeft: `${0.75 + depth}rem` } },
        h("span.mark", { role: "img", "aria-label": status }, MARKS[status] && icon(MARKS[status])),
        h("span.title", null, title),
        h("span.hint", null, status === "skipped" ? "skipped" : duration(seconds)),
      );
    return h(
      "ol.trace-steps",
      { "aria-label": "Steps" },
      stepsLeftOut > 0 && h("li.hint", null, `${counted(stepsLeftOut, "earlier step")} left out`),
      steps.map(row),
    );
  }

  #stage() {
    const step = this.#trace.steps[this.#index];
    const hasDrawing = Boolean(this.#drawingAt(this.#index));
    const offered = [step.picture && "Picture", hasDrawing && "Tree", this.#video?.plays && "Video"];
    const kinds = offered.filter(Boolean);
    const shown = kinds.includes(this.#wanted) ? this.#wanted : kinds[0];
    const screen = () => this.#screenAt(this.#index, { mayBePicture: shown === "Picture" });
    return h(
      "div.trace-stage",
      null,
      shown === "Video" ? this.#videoPlayer() : screen(),
      kinds.length > 1 && this.#segments("Screen", kinds, shown, (kind) => (this.#wanted = kind)),
      h("p.hint", null, this.#caption(step, shown)),
    );
  }

  /** @param {Step} step */
  #caption(step, shown) {
    const { failure } = this.#trace;
    if (!shown) return "No screen was read.";
    if (shown !== "Tree") return null;
    if (step.screen === undefined) return "It read no screen. This is the next one that was read.";
    const isWithheld = failure?.pictureIsWithheld && failure.step === this.#index;
    return isWithheld ? "No picture was kept, as it might show a secret." : "Drawn from its tree.";
  }

  #videoPlayer() {
    const { steps, videoAt = 0 } = this.#trace;
    const ontimeupdate = ({ target }) => {
      const index = steps.findLastIndex(({ at }) => at <= target.currentTime + videoAt);
      if (index >= 0 && index !== this.#index && !this.#isAtChosenStep()) {
        this.#select(index, { seeks: false });
      }
    };
    const onerror = () => {
      this.#video = { ...this.#video, plays: false };
      this.#redraw();
    };
    const mounted = (player) => {
      this.#player = player;
      this.#seek();
    };
    const props = { src: this.#video.url, controls: true, playsinline: true, preload: "auto" };
    return h("video.trace-screen", { ...props, ontimeupdate, onerror, mounted });
  }

  /** A step's start, but for the one that failed its end. */
  get #videoTime() {
    const { at, seconds, status } = this.#trace.steps[this.#index];
    return Math.max(0, at + (status === "failed" ? seconds : 0) - (this.#trace.videoAt ?? 0));
  }

  #seek() {
    if (this.#player?.isConnected) this.#player.currentTime = this.#videoTime;
  }

  /** Steps may begin at one moment, and a video may end before its last step does. */
  #isAtChosenStep() {
    const { currentTime, duration: length } = this.#player;
    return Math.abs(currentTime - Math.min(this.#videoTime, length)) < 0.001;
  }

  #details() {
    const { steps, failure } = this.#trace;
    const { title, where, at, seconds, message } = steps[this.#index];
    const hasFailed = failure && this.#index === (failure.step ?? steps.length - 1);
    const about = [where, `at ${clock(at)}`, `took ${duration(seconds)}`];
    const file = { href: this.#video?.url, download: "video.mp4" };
    return h(
      "div.trace-details",
      null,
      h("div", null, h("strong", null, title), h("p.hint", null, about.filter(Boolean).join(" · "))),
      hasFailed ? whatFailed(failure) : message && h("p.remark", null, message),
      this.#video &&
        h(
          "p",
          null,
          h("a.button", file, "Download the video"),
          h("span.hint", null, ` This step is at ${clock(this.#videoTime)} in it.`),
        ),
      this.#log(),
      hasFailed &&
        failure.snapshot &&
        h(
          "details",
          null,
          h("summary", null, "The screen as text"),
          h("pre", { tabindex: 0 }, failure.snapshot),
        ),
    );
  }

  /** @returns {LogLine[]} Those from its start to that of the next step which is no part of it. */
  #linesOfStep() {
    const { steps, log } = this.#trace;
    const { at, depth = 0 } = steps[this.#index];
    const next = steps.slice(this.#index + 1).find((step) => (step.depth ?? 0) <= depth);
    const [from, to] = [this.#index ? at : -Infinity, next?.at ?? Infinity];
    return log.filter((line) => from <= line.at && line.at < to);
  }

  #log() {
    const lines = this.#logShown === "All" ? this.#trace.log : this.#linesOfStep();
    const row = ({ at, level, text }) =>
      h("li", { "data-level": level }, h("span", null, clock(at)), h("span", null, text));
    const choose = (which) => (this.#logShown = which);
    return h(
      "div.trace-log",
      null,
      h(
        "div.actions",
        null,
        h("strong", null, "Device log"),
        this.#segments("Log", ["This step", "All"], this.#logShown, choose),
      ),
      lines.length
        ? h("ol", { tabindex: 0, "aria-label": "Log lines" }, lines.map(row))
        : h("p.hint", null, "No line was kept."),
    );
  }

  #segments(label, names, chosen, choose) {
    const segment = (name) => {
      const onclick = () => {
        choose(name);
        this.#redraw();
      };
      return h("button", { key: name, type: "button", "aria-pressed": name === chosen, onclick }, name);
    };
    return h("div.segments", { role: "group", "aria-label": label }, names.map(segment));
  }
}

/** @param {Failure} failure */
function whatFailed({ message, nearest = [], crashes = [] }) {
  const labels = nearest.map((label) => h("code", null, label));
  return h(
    "div.trace-failure",
    null,
    h("p", null, message),
    labels.length > 0 && h("p.nearest", null, "Nearest labels", labels),
    crashes.map((crash) => h("p.crash", null, icon("warning"), crash)),
  );
}

/** @param {number} seconds */
function clock(seconds) {
  const tenths = Math.max(0, Math.round(seconds * 10));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
