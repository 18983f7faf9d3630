// What a tester takes away: a screenshot, a video, the bundle, and the session as a flow.

import { h } from "../../shared/dom.js";
import { button } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { may } from "../account.js";
import { download, save } from "../artifacts.js";
import { confirm } from "../dialog.js";

/**
 * @import { Inputs } from "../../live/inputs.js"
 * @import { Phone } from "./phone.js"
 */

const RECORDING = "appium_screen_recording";
const RECORDING_SECONDS = 1800;
const KEEP = "Keep my taps";
const KEEPING = "A flow needs them. Turn this off before you tap a PIN on an app's own keypad.";
const GAPS =
  `A flow cannot repeat some steps, such as a pinch, an arrow key, or a tap made while “${KEEP}” ` +
  "was off. A comment will stand in the place of each.";

export class Capture {
  #phone;
  #inputs;
  #isRecording = false;
  /** @type {string | null} The link to the last recording. */
  #video = null;

  /** @param {Phone} phone @param {Inputs} inputs */
  constructor(phone, inputs) {
    this.#inputs = inputs;
    this.#phone = phone;
  }

  buttons() {
    const record = () => (this.#isRecording ? this.#stop() : this.#start());
    const recording = { class: this.#isRecording && "danger" };
    const onchange = ({ target }) => (this.#inputs.keepsTouches = target.checked);
    const keeping = { type: "checkbox", "aria-label": KEEP, onchange };
    return [
      may("appium_screenshot") && button("Screenshot", "screenshot", () => this.#screenshot()),
      this.#phone.platform !== "general" &&
        may(RECORDING) &&
        button(this.#isRecording ? "Stop recording" : "Record", "record", record, recording),
      may("appium_artifacts.bundle") && button("Download bundle", "bundle", () => this.#bundle()),
      may("appium_generate_tests") && [
        button("Save as a flow", "flow", () => this.#flow()),
        h("label.check", { title: KEEPING }, h("input", keeping), KEEP),
      ],
    ];
  }

  view() {
    const url = this.#video;
    if (!url) return null;
    const src = new URL(url).pathname;
    return h(
      "section.card.recording",
      { key: url, "aria-label": "The last recording" },
      h("video", { src, controls: true }),
      h(
        "div.actions",
        null,
        button("Download video", "download video", () => download(url, "")),
        button("Close video", "close video", () => (this.#video = null), { class: "quiet" }),
      ),
    );
  }

  async #screenshot() {
    const shot = await this.#phone.call("appium_screenshot", { fullSize: true, maxWidth: 100 });
    download(shot.screenshot_url, "");
    announce("The screenshot is saved, and is also under Artifacts.");
  }

  /** One may be under way from before a reload. */
  async #start() {
    try {
      await this.#phone.call(`${RECORDING}.start`, { timeLimit: RECORDING_SECONDS });
    } catch (error) {
      if (!error.details?.underWay) throw error;
      announce("A recording was under way already.");
    }
    this.#isRecording = true;
  }

  async #stop() {
    try {
      this.#video = (await this.#phone.call(`${RECORDING}.stop`)).url;
    } finally {
      this.#isRecording = false;
    }
  }

  async #bundle() {
    const { downloadUrl, name } = await this.#phone.call("appium_artifacts.bundle");
    download(downloadUrl, name);
  }

  async #flow() {
    const flow = (partial) => this.#phone.call("appium_generate_tests", { format: "maestro", partial });
    const made = await flow(false).catch(async (error) => {
      if (error.code !== "not_supported") throw error;
      const question = { title: "Leave some steps out?", text: GAPS, verb: "Save" };
      return (await confirm(question)) && flow(true);
    });
    if (made) save(made.text, this.#phone.fileName("flow", "yaml"));
  }
}
