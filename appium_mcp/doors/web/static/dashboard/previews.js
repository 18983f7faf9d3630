// Small pictures of the artifacts that are pictures.

import { h, redraw } from "../shared/dom.js";
import { button } from "../shared/parts.js";
import { call } from "./account.js";

/** Each link is a call, which counts against the viewer's rate limit. */
const UNASKED = 12;

export class Previews {
  /** @type {Map<string, string | null>} Paths by artifact, and null while one is asked for. */
  #paths = new Map();

  /** @param {{ artifactId: string, name: string }} artifact */
  view({ artifactId, name }) {
    if (!/\.(png|jpe?g)$/i.test(name)) return null;
    if (!this.#paths.has(artifactId) && this.#paths.size < UNASKED) {
      this.#load(artifactId).catch(() => {}); // The button stays, and says why.
    }
    const src = this.#paths.get(artifactId);
    if (src) return h("img.preview", { src, alt: `Preview of ${name}` });
    const props = { class: "quiet", "aria-label": `Preview ${name}` };
    return button("Preview", `preview ${artifactId}`, () => this.#load(artifactId), props);
  }

  /** @param {string} artifactId */
  async #load(artifactId) {
    this.#paths.set(artifactId, null);
    const { downloadUrl } = await call("appium_artifacts", { action: "get", artifactId });
    this.#paths.set(artifactId, new URL(downloadUrl).pathname);
    redraw();
  }
}
