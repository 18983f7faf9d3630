// Pushing a file to the phone, and pulling one from it.

import { h } from "../../shared/dom.js";
import { bytesOf } from "../../shared/pictures.js";
import { announce } from "../../shared/toasts.js";
import { call, may } from "../account.js";
import { download, save } from "../artifacts.js";
import { chooseFile, Form } from "./phone.js";

/**
 * @import { Phone } from "./phone.js"
 * @import { Transfers } from "./transfers.js"
 */

const TOOL = "appium_mobile_file";
const DOWNLOADS = "/sdcard/Download/";
/** The lab refuses these, since Android's driver hands a pushed file's path to a shell. */
const NOT_IN_AN_ANDROID_NAME = /[^\p{L}\p{N}_.+=,:@%~-]/gu;
const HOW = "A path that ends with / is a folder to push into. An app's own files are at @<app id>/…";

export class Files {
  #phone;
  #transfers;
  #form = new Form();

  /** @param {Phone} phone @param {Transfers} transfers */
  constructor(phone, transfers) {
    this.#phone = phone;
    this.#transfers = transfers;
    if (phone.platform === "android") this.#form.fill("path", DOWNLOADS);
  }

  get isOffered() {
    return this.#phone.platform !== "general" && may(TOOL);
  }

  /** @param {File} [file] @param {string} [path] Where it is left out, the folder in the field. */
  async push(file, path = this.#path.replace(/[^/]*$/, "")) {
    if (!file) return;
    if (!path) throw new Error("Say under Files where on the phone it goes, and send it again.");
    const remotePath = path.endsWith("/") ? path + this.#nameOnPhone(file) : path;
    // Under a name of its own, so that an app's file does not become one of the team's builds.
    const { artifactId } = await this.#transfers.upload(file, { name: `${file.name}.pushed` });
    const work = () => this.#phone.call(`${TOOL}.push`, { remotePath, artifactId });
    try {
      await this.#transfers.during(`Pushing ${file.name}`, work);
      announce(`${file.name} is at ${remotePath}.`);
    } finally {
      // If it may not be deleted, it expires as other artifacts do.
      await call("appium_artifacts", { action: "delete", artifactId }).catch(() => {});
    }
  }

  view() {
    const form = this.#form;
    const push = async () => this.push(await chooseFile(), this.#path);
    return [
      form.view(
        form.field("Path on the phone", "path", { required: true }),
        may(`${TOOL}.pull`) && form.submit("Pull", () => this.#pull()),
        may(`${TOOL}.push`) && form.submit("Push a file", push),
      ),
      h("p.hint", null, HOW),
    ];
  }

  get #path() {
    return this.#form.values.path?.trim() ?? "";
  }

  /** @param {File} file */
  #nameOnPhone({ name }) {
    if (this.#phone.platform !== "android") return name;
    return name.normalize().replace(NOT_IN_AN_ANDROID_NAME, "_");
  }

  async #pull() {
    const name = this.#path.split("/").at(-1);
    if (!name) throw new Error("That is a folder. Add the file's name to the path.");
    const pulled = await this.#phone.call(`${TOOL}.pull`, { remotePath: this.#path });
    if (pulled.downloadUrl) download(pulled.downloadUrl, name);
    else save(bytesOf(pulled.contentBase64), name);
  }
}
