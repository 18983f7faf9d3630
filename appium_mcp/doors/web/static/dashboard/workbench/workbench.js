// Everything beside a held phone's screen: what can be done to it, and what can be taken away.

import { h, redraw } from "../../shared/dom.js";
import { ofAction } from "../../shared/failures.js";
import { button } from "../../shared/parts.js";
import { complain } from "../../shared/toasts.js";
import { may } from "../account.js";
import { Apps, isBuild } from "./apps.js";
import { Capture } from "./capture.js";
import { Files } from "./files.js";
import { Log } from "./log.js";
import { Phone } from "./phone.js";
import { Settings } from "./settings.js";
import { Transfers } from "./transfers.js";

/**
 * @typedef {object} Panel It reads from the phone only once it is opened.
 * @property {boolean} isOffered
 * @property {() => unknown} view
 * @property {() => unknown} [open]
 * @property {() => void} [close]
 */

const ROTATE = "appium_orientation.set";

export class Workbench {
  #phone;
  #transfers = new Transfers();
  #capture;
  #apps;
  #files;
  /** @type {Record<string, Panel>} */
  #panels;
  #chosen;
  #isDraggedOver = false;

  /**
   * @param {{ name: string, platform: string, sessionId: string }} device
   * @param {import("../../live/inputs.js").Inputs} inputs
   * @param {Panel} steps The session's timeline, which is shown first.
   * @param {AbortSignal} signal
   */
  constructor(device, inputs, steps, signal) {
    const phone = (this.#phone = new Phone(device));
    this.#capture = new Capture(phone, inputs);
    this.#apps = new Apps(phone, this.#transfers);
    this.#files = new Files(phone, this.#transfers);
    const [settings, log] = [new Settings(phone), new Log(phone, signal)];
    const all = { Steps: steps, Apps: this.#apps, Phone: settings, Files: this.#files, Log: log };
    this.#panels = Object.fromEntries(Object.entries(all).filter(([, each]) => each.isOffered));
    this.#chosen = Object.keys(this.#panels)[0];
  }

  /** Props for whatever a file may be dropped on. A build is installed, and any other pushed. */
  get dropZone() {
    const over = (event, isOver) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      this.#isDraggedOver = isOver;
      redraw();
    };
    return {
      "data-dropping": this.#isDraggedOver,
      ondragover: (event) => over(event, true),
      ondragleave: (event) => over(event, false),
      ondrop: (event) => {
        over(event, false);
        reported(() => this.#take([...event.dataTransfer.files]));
      },
    };
  }

  view() {
    const panel = this.#panels[this.#chosen];
    const choice = (name) => {
      const props = { key: name, type: "button", "aria-pressed": name === this.#chosen };
      return h("button", { ...props, onclick: () => this.#choose(name) }, name);
    };
    const mayRotate = this.#phone.platform !== "general" && may(ROTATE);
    return [
      h(
        "div.actions",
        null,
        mayRotate && button("Rotate", "rotate", () => this.#rotate()),
        this.#capture.buttons(),
      ),
      this.#transfers.view(),
      this.#capture.view(),
      panel && [
        h("div.segments", { role: "group", "aria-label": "Tools" }, Object.keys(this.#panels).map(choice)),
        h("div.panel", { key: this.#chosen, class: this.#chosen !== "Steps" && "card" }, panel.view()),
      ],
    ];
  }

  /** @param {string} name */
  #choose(name) {
    this.#panels[this.#chosen].close?.();
    this.#chosen = name;
    reported(() => this.#panels[name].open?.());
    redraw();
  }

  async #rotate() {
    const { text: now } = await this.#phone.call("appium_orientation.get");
    await this.#phone.call(ROTATE, { orientation: now === "PORTRAIT" ? "LANDSCAPE" : "PORTRAIT" });
  }

  /** @param {File[]} files */
  async #take(files) {
    for (const file of files) {
      await (isBuild(file) ? this.#apps.installFile(file) : this.#files.push(file));
    }
  }
}

/** @param {() => unknown} action */
async function reported(action) {
  try {
    await action();
  } catch (error) {
    if (error.code !== "signed_out") complain(ofAction(error));
  }
}
