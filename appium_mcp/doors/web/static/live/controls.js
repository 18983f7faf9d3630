// The field and the keys beside the picture, for whoever has control.

import { h } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { Inputs, MAX_TYPED_CHARACTERS } from "./inputs.js";

const KEYS = { back: "Back", home: "Home", backspace: "Delete", enter: "Return" };
const SIDE_KEYS = {
  android: { app_switch: "Recent apps", volume_down: "Volume down", volume_up: "Volume up" },
  ios: { volume_down: "Volume down", volume_up: "Volume up" },
};
const ZOOMS = { "Zoom in": 2, "Zoom out": 0.5 };
const HOW =
  "Click, drag, scroll, pinch, type or paste on the picture. After Escape, Tab leaves it, arrow " +
  "keys move a pointer, and Enter taps. What you type is not recorded.";

export class Controls {
  #screen;
  #field = { value: "" };

  constructor(screen) {
    this.#screen = screen;
    this.inputs = new Inputs(screen, (untyped) => (this.#field.value += untyped));
  }

  view() {
    const onsubmit = (event) => {
      event.preventDefault();
      const text = this.#field.value;
      this.#field.value = "";
      if (text) this.inputs.send({ kind: "text", text });
    };
    const field = h("input", {
      maxlength: MAX_TYPED_CHARACTERS,
      placeholder: "Text for the focused field",
      "aria-label": "Text to type",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      mounted: (element) => (this.#field = Object.assign(element, { value: this.#field.value })),
    });
    const hasHome = this.#screen.facts?.platform !== "general";
    const kinds = Object.keys(KEYS).filter((kind) => hasHome || kind !== "home");
    const plain = (name, onclick) =>
      h("button.button", { key: name, type: "button", "data-repeats": true, onclick }, name);
    const sideKeys = Object.entries(SIDE_KEYS[this.#screen.facts?.platform] ?? {});
    const { arrived } = this.inputs;
    return [
      h("form.typing", { onsubmit }, field, h("button.button.primary", null, "Type")),
      h(
        "div.keys",
        null,
        kinds.map((kind) => this.#key(kind)),
        sideKeys.map(([kind, name]) => plain(name, () => this.inputs.send({ kind }))),
        Object.entries(ZOOMS).map(([name, scale]) => plain(name, () => this.inputs.pinch(scale))),
      ),
      h(
        "p.hint",
        null,
        HOW,
        h("strong", { role: "status" }, arrived > 0 && ` Typed ${counted(arrived, "character")}.`),
      ),
    ];
  }

  #key(kind) {
    const onclick = () => this.inputs.send({ kind });
    const props = { key: kind, type: "button", "data-repeats": kind === "backspace", onclick };
    return h("button.button", props, icon(kind), KEYS[kind]);
  }
}
