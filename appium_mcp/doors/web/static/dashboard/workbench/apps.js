// Installing a build, opening, stopping and clearing apps, and opening a link.

import { openDialog } from "../../shared/dialog.js";
import { h, redraw } from "../../shared/dom.js";
import { moment } from "../../shared/format.js";
import { button } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { account, call, may } from "../account.js";
import { confirm, dialogActions } from "../dialog.js";
import { installMakingRoom } from "../installing.js";
import { buildName, dotted } from "../runs/words.js";
import { chooseFile, Form } from "./phone.js";

/**
 * @import { Phone } from "./phone.js"
 * @import { Transfers } from "./transfers.js"
 */

const TOOL = "appium_app_lifecycle";
const EXTENSIONS = [".apk", ".apks", ".ipa", ".zip"];

/** @param {File} file */
export const isBuild = ({ name }) => /\.(apks?|ipa|app\.zip)$/i.test(name);

export class Apps {
  #phone;
  #transfers;
  #app = new Form();
  #link = new Form();
  /** @type {string[]} */
  #installed = [];

  /** @param {Phone} phone @param {Transfers} transfers */
  constructor(phone, transfers) {
    this.#phone = phone;
    this.#transfers = transfers;
  }

  get isOffered() {
    return may(`${TOOL}.activate`) || may(`${TOOL}.deep_link`);
  }

  async open() {
    if (this.#phone.platform === "general" || !may(`${TOOL}.list`)) return;
    this.#installed = (await this.#phone.call(`${TOOL}.list`)).app_ids.sort();
    redraw();
  }

  /** @param {File} [file] */
  async installFile(file) {
    const teams = account.identity.teams ?? [];
    const team = file && teams.length > 1 ? await chooseOne(file.name, "For which team?", teams) : 0;
    if (!file || team === undefined) return;
    await this.#install(await this.#transfers.upload(file, { team: teams[team] }), file.name);
  }

  view() {
    const link = this.#link;
    return [
      this.#phone.platform !== "general" && [this.#installing(), this.#running()],
      may(`${TOOL}.deep_link`) &&
        link.view(
          link.field("Link", "url", { required: true, placeholder: "https://… or myapp://…" }),
          link.submit("Open link", () => this.#phone.call(`${TOOL}.deep_link`, link.values)),
        ),
    ];
  }

  #installing() {
    if (!may(`${TOOL}.install`)) return null;
    const fromFile = async () => this.installFile(await chooseFile(EXTENSIONS.join()));
    return h(
      "div.actions",
      null,
      may("appium_artifacts.builds") && button("Install a build", "pick", () => this.#pick()),
      may("appium_artifacts.upload") && [
        button("Install a file", "install file", fromFile),
        h("span.hint", null, "or drop one on the phone."),
      ],
    );
  }

  #running() {
    const form = this.#app;
    const act = (action) => this.#phone.call(`${TOOL}.${action}`, { id: form.values.app.trim() });
    const stop = async () => announce((await act("terminate")).text.split("\n")[0]);
    const clear = async () => {
      const text = "The app is stopped, and loses its sign-in and all that it has saved.";
      if (!(await confirm({ title: `Clear ${form.values.app}?`, text, verb: "Clear" }))) return;
      announce((await act("clear")).text.split("\n")[0]);
    };
    return form.view(
      form.field("App", "app", { required: true, list: "apps", placeholder: "Choose or type an id" }),
      h("datalist", { id: "apps" }, this.#installed.map((value) => h("option", { key: value, value }))),
      may(`${TOOL}.activate`) && form.submit("Open app", () => act("activate")),
      may(`${TOOL}.terminate`) && form.submit("Stop app", stop),
      may(`${TOOL}.clear`) && form.submit("Clear data", clear),
    );
  }

  async #pick() {
    const { builds } = await call("appium_artifacts", { action: "builds" });
    const suitable = builds.filter(({ platform }) => platform === this.#phone.platform);
    if (!suitable.length) {
      throw new Error("None of the newest builds suits this phone. Install a file, or see Builds.");
    }
    const names = suitable.map((each) => dotted(buildName(each), ...each.tags, moment(each.uploadedAt)));
    const build = suitable[await chooseOne("Install a build", "Newest first", names)];
    if (build) await this.#install(build, buildName(build));
  }

  async #install(build, name) {
    const work = () => installMakingRoom(build, this.#phone);
    if (!(await this.#transfers.during(`Installing ${name}`, work))) return;
    announce(`${name} is installed on ${this.#phone.name}.`);
    if (!build.appId || !may(`${TOOL}.activate`)) return;
    this.#app.fill("app", build.appId);
    await this.#phone.call(`${TOOL}.activate`, { id: build.appId });
    await this.open();
  }
}

/**
 * @param {string} title @param {string} question @param {string[]} names
 * @returns {Promise<number | undefined>}
 */
async function chooseOne(title, question, names) {
  const options = names.map((name, key) => h("option", { key }, name));
  const form = await openDialog(title, [
    h("label.field", null, question, h("select", null, options)),
    dialogActions("Install"),
  ]);
  return form?.querySelector("select").selectedIndex;
}
