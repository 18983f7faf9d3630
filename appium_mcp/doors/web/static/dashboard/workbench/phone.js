// The phone on the workbench, and what its panels have in common.

import { h } from "../../shared/dom.js";
import { button } from "../../shared/parts.js";
import { call } from "../account.js";

export class Phone {
  /** @param {{ name: string, platform: string, sessionId: string }} device */
  constructor({ name, platform, sessionId }) {
    this.name = name;
    this.platform = platform;
    this.sessionId = sessionId;
  }

  /**
   * @param {string} operation As `may` takes it: `tool`, or `tool.action`.
   * @param {Record<string, unknown>} [args]
   */
  call(operation, args) {
    const [tool, action] = operation.split(".");
    return call(tool, { action, ...args, sessionId: this.sessionId });
  }

  /** @param {string} kind @param {string} extension */
  fileName(kind, extension) {
    const time = new Date().toISOString().slice(0, 19).replace("T", "-").replaceAll(":", "");
    return `${kind}-${this.name}-${time}.${extension}`;
  }
}

/** Fields in a row, whose text outlasts their panel. Enter presses the first button. */
export class Form {
  /** @type {Record<string, string>} */
  values = {};
  /** @type {HTMLFormElement} */
  #element;

  /** @param {string} label @param {string} name @param {Record<string, unknown>} [props] */
  field(label, name, props) {
    const own = {
      name,
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      mounted: (input) => (input.value = this.values[name] ?? ""),
      oninput: ({ target }) => (this.values[name] = target.value),
    };
    return h("label.field", { key: name }, label, h("input", { ...own, ...props }));
  }

  /** @param {string} name @param {string} text */
  fill(name, text) {
    this.values[name] = text;
    if (this.#element) this.#element[name].value = text;
  }

  /** @param {string} label @param {() => Promise<unknown>} action Runs if the fields are valid. */
  submit(label, action) {
    const checked = () => this.#element.reportValidity() && action();
    return button(label, label, checked, { type: "submit" });
  }

  /** @param {...unknown} content */
  view(...content) {
    const props = {
      onsubmit: (event) => event.preventDefault(),
      mounted: (form) => (this.#element = form),
    };
    return h("form.row", props, content);
  }
}

/**
 * @param {string} [accept]
 * @returns {Promise<File | undefined>}
 */
export function chooseFile(accept = "") {
  const input = Object.assign(document.createElement("input"), { type: "file", accept, hidden: true });
  document.body.append(input);
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => {
      input.remove();
      resolve(input.files[0]);
    };
    input.click();
  });
}
