// The phone's dark mode, location and clipboard.

import { h } from "../../shared/dom.js";
import { button } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { may } from "../account.js";
import { Form } from "./phone.js";

/** @import { Phone } from "./phone.js" */

const DARK_MODE = "appium_mobile_device_control.set_dark_mode";
const PLACE = "appium_geolocation";
const CLIPBOARD = "appium_mobile_clipboard";

export class Settings {
  #phone;
  #place = new Form();
  #clipboard = new Form();

  /** @param {Phone} phone */
  constructor(phone) {
    this.#phone = phone;
  }

  get isOffered() {
    return this.#phone.platform !== "general" && [DARK_MODE, PLACE, CLIPBOARD].some(may);
  }

  view() {
    const look = (label, on) =>
      button(label, label, () => this.#do(DARK_MODE, { on }, `${label} is on`));
    return [
      may(DARK_MODE) && h("div.actions", null, look("Light mode", false), look("Dark mode", true)),
      may(`${PLACE}.set`) && this.#location(),
      may(CLIPBOARD) && this.#copying(),
    ];
  }

  #location() {
    const form = this.#place;
    const degrees = (most) => ({ type: "number", step: "any", min: -most, max: most, required: true });
    const set = () => {
      const [latitude, longitude] = [form.values.latitude, form.values.longitude].map(Number);
      return this.#do(`${PLACE}.set`, { latitude, longitude }, "The location is set");
    };
    const reset = () => this.#do(`${PLACE}.reset`, {}, "The location is reset");
    return form.view(
      form.field("Latitude", "latitude", degrees(90)),
      form.field("Longitude", "longitude", degrees(180)),
      form.submit("Set location", set),
      may(`${PLACE}.reset`) && button("Reset location", "reset location", reset),
    );
  }

  #copying() {
    const form = this.#clipboard;
    const set = () => this.#do(`${CLIPBOARD}.set`, form.values, "The clipboard is set");
    const read = async () => {
      const { text } = await this.#phone.call(`${CLIPBOARD}.get`);
      form.fill("content", text);
      if (!text) announce("The phone's clipboard is empty.");
    };
    return form.view(
      form.field("The phone's clipboard", "content", { required: true }),
      may(`${CLIPBOARD}.set`) && form.submit("Set clipboard", set),
      may(`${CLIPBOARD}.get`) && button("Read clipboard", "read clipboard", read),
    );
  }

  /** @param {string} operation @param {Record<string, unknown>} args @param {string} done */
  async #do(operation, args, done) {
    const { is_unchecked: isUnchecked } = await this.#phone.call(operation, args);
    announce(isUnchecked ? "The phone took that, but cannot say whether it worked." : `${done}.`);
  }
}
