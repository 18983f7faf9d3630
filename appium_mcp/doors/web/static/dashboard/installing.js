// Putting a build on a phone that the viewer holds.

import { openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { Failure } from "../shared/failures.js";
import { platformName } from "../shared/format.js";
import { button } from "../shared/parts.js";
import { pause } from "../shared/timing.js";
import { announce } from "../shared/toasts.js";
import { call, may } from "./account.js";
import { confirm, dialogActions } from "./dialog.js";
import { buildName } from "./runs/words.js";

/**
 * @import { Build } from "./runs/words.js"
 * @import { Lab } from "./lab.js"
 * @typedef {{ name: string, platform: string, sessionId: string }} HeldDevice
 */

const TOOL = "appium_app_lifecycle";
const POLL_MS = 1000;
const IN_THE_WAY = /DOWNGRADE|UPDATE_INCOMPATIBLE|MismatchedApplication/;

/**
 * @param {Build} build
 * @param {Lab} lab
 * @param {{ label?: string, preferring?: string }} [options] `preferring` is a device's name.
 */
export function installButton(build, lab, { label, preferring } = {}) {
  const act = async () => {
    await lab.listing.refresh();
    const device = await chooseDevice(build, lab.sessions, preferring);
    if (device && (await installMakingRoom(build, device))) {
      announce(`${buildName(build)} is installed on ${device.name}.`);
    }
  };
  const props = { "aria-label": label ?? `Install ${buildName(build)}` };
  return may(`${TOOL}.install`) && button(label ?? "Install", `install ${build.artifactId}`, act, props);
}

/**
 * @param {Build} build
 * @param {HeldDevice[]} held
 * @param {string} [preferring]
 * @returns {Promise<HeldDevice | undefined>}
 */
async function chooseDevice({ platform }, held, preferring) {
  const suits = (device) => device.sessionId && (!platform || device.platform === platform);
  const devices = held.filter(suits);
  if (!devices.length) {
    const phone = platform ? `${platformName(platform)} phone` : "phone";
    throw new Error(`You hold no ${phone}. Take one first, and then install.`);
  }
  if (devices.length === 1 && [undefined, devices[0].name].includes(preferring)) return devices[0];
  const option = ({ name }) => h("option", { key: name, selected: name === preferring }, name);
  const form = await openDialog("Install", [
    h("label.field", null, "On which of your phones?", h("select", null, devices.map(option))),
    dialogActions("Install"),
  ]);
  return devices[form?.querySelector("select").selectedIndex];
}

/**
 * Android takes no older build over a newer one, and the last good build is always older.
 * @param {Build} build
 * @param {HeldDevice} device
 * @returns {Promise<boolean>} False if the viewer would rather keep the app's data.
 */
export async function installMakingRoom(build, { name, sessionId }) {
  try {
    await install(build, sessionId);
  } catch (error) {
    if (!build.appId || !IN_THE_WAY.test(error.message)) throw error;
    const agreed = await confirm({
      title: `Uninstall ${build.appId} first?`,
      text: `${name} has a newer or differently signed build. Uninstalling erases the app's data.`,
      verb: "Uninstall and install",
    });
    if (!agreed) return false;
    await call(TOOL, { action: "uninstall", id: build.appId, sessionId });
    await install(build, sessionId);
  }
  return true;
}

/**
 * As a task, since a large app takes longer than a page waits for an answer.
 * @param {Build} build
 * @param {string} sessionId
 */
async function install({ artifactId }, sessionId) {
  let task = await call(TOOL, { action: "install", path: artifactId, sessionId, async: true });
  while (!task.terminal) {
    await pause(POLL_MS, new AbortController().signal);
    task = await call("appium_task", { action: "get", taskId: task.taskId });
  }
  if (task.result?.error) throw new Failure(task.result.error);
}
