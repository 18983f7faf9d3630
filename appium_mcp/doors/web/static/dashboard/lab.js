// The lab's devices and queue, and everything that can be done to them.

import { callerName } from "../shared/format.js";
import { announce } from "../shared/toasts.js";
import { account, call, may } from "./account.js";
import { keepCardScreens } from "./card-screens.js";
import { DeviceRequests } from "./device-requests.js";
import { chooseCleaning } from "./cleaning.js";
import { confirm } from "./dialog.js";
import { Notices } from "./notices.js";
import { OwnSessions } from "./own-sessions.js";
import { Polled } from "./polled.js";
import { TabMemory } from "./tab-memory.js";

// Each poll counts against the rate limit that the viewer shares with their agents.
const POLL_MS = 3000;
const BACKGROUND_POLL_MS = 15000;
const EAGER_POLL_MS = 400;
const EAGER_FOR_MS = 3000;
export const PAGE_SIZE = 48;

export class Lab {
  #memory;
  #notices;
  #requests;
  #own;
  #eagerUntil = 0;
  #followed = null;
  /** The filters and the offset of the page of devices. */
  query = {};
  /** The ids of the sessions that were taken over in this tab. */
  takenOver = new Set();
  /** The search and the page of the history that a row leads back to. */
  historyAddress = "#/history";

  constructor(signal) {
    this.#memory = new TabMemory(account.identity.id, signal);
    this.#notices = new Notices(this.#memory);
    this.#requests = new DeviceRequests(this.#memory, this.#notices);
    this.#own = new OwnSessions(this.#memory, this.#notices);
    this.listing = new Polled(
      () => this.#load(),
      () => this.#pollMs(),
      signal,
    );
    this.approvals =
      may("appium_approvals.list") &&
      new Polled(() => call("appium_approvals", { action: "list" }), () => BACKGROUND_POLL_MS, signal);
  }

  /** How many calls wait for a decision that the viewer could give. */
  get approvalsWaiting() {
    return this.approvals.value?.approvals.filter(({ state }) => state === "pending").length ?? 0;
  }

  /** For a page that lists devices: keep them current until `signal` aborts. */
  follow(signal) {
    this.#followed = signal;
    this.query = {};
    keepCardScreens(signal);
    if (this.listing.value) this.listing.refresh();
  }

  /** Another filter starts from the first page. */
  show(changes) {
    this.query = { ...this.query, offset: 0, ...changes };
    return this.listing.refresh();
  }

  get sessions() {
    return this.listing.value?.mine ?? [];
  }

  notices() {
    const held = this.listing.error ? [] : this.sessions;
    return this.#notices.view(this.#own.warnings(held, () => this.#changed()));
  }

  isTaking(device) {
    return this.#requests.names.includes(device.name);
  }

  async take(device, platform) {
    await this.#requests.make(device, platform);
    await this.#changed();
  }

  async leaveQueue(taskId) {
    await this.#requests.withdraw(taskId);
    await this.#changed();
  }

  /** False if the viewer thought better of it. */
  async giveBack(device) {
    const given = await this.#own.giveBack(device);
    if (given) await this.#changed();
    return given;
  }

  /** At sign-out, so that no device goes to someone who has left. */
  leave(callAsLeaver) {
    this.#memory.erase();
    return this.#requests.withdrawAll(callAsLeaver);
  }

  async release(device) {
    const answer = await confirm({
      title: `Release ${device.name}?`,
      text: `This ends the session of ${device.holderName ?? callerName(device.holder)} at once. They are told your reason.`,
      verb: "Release",
      reasonHint: "The job has hung",
    });
    if (!answer) return;
    // The dialog may have been open while the device changed hands.
    const now = await call("appium_devices", { action: "get", device: device.name });
    if (now.sessionId === device.sessionId) await this.#administer("release", device, answer);
    else announce("That session had already ended, so nothing was released.");
  }

  async removeFromQueue(caller, name) {
    const answer = await confirm({
      title: `Remove ${name} from the queue?`,
      text: "They lose every place that they have in it, and are told your reason.",
      verb: "Remove",
      reasonHint: "The job was cancelled",
    });
    if (!answer) return;
    const { dropped } = await call("appium_devices", { action: "drop_waiters", caller, ...answer });
    if (!dropped) announce(`${name} was no longer waiting.`);
    await this.#changed();
  }

  async drain(device) {
    const answer = await confirm({
      title: `Drain ${device.name}?`,
      text: "Its holder may finish. Nobody gets it after that, until it is enabled.",
      verb: "Drain",
      reasonHint: "System update",
    });
    if (answer) await this.#administer("drain", device, answer);
  }

  async clean(device) {
    const choice = await chooseCleaning(device);
    if (choice) await this.#administer("clean", device, choice);
  }

  enable(device) {
    return this.#administer("enable", device);
  }

  async #administer(action, device, more) {
    const { note } = await call("appium_devices", { action, device: device.name, ...more });
    if (note) announce(`${device.name}: ${note}`);
    await this.#changed();
  }

  /** A change goes on for a moment after its call, as when a device is reset. */
  async #changed() {
    this.#eagerUntil = Date.now() + EAGER_FOR_MS;
    await this.listing.refresh();
  }

  #pollMs() {
    if (Date.now() < this.#eagerUntil) return EAGER_POLL_MS;
    const watched = this.#requests.names.length || this.#followed?.aborted === false;
    return watched ? POLL_MS : BACKGROUND_POLL_MS;
  }

  async #load() {
    const outcomes = await this.#requests.outcomes();
    const listing = await this.#page();
    this.#requests.adopt(listing.queue.waiting);
    outcomes.forEach((outcome) => this.#requests.tell(outcome));
    await this.#own.follow(listing.mine);
    return listing;
  }

  /** The viewer's own devices take a second call only where one page does not show the lab. */
  async #page() {
    const list = (more) => call("appium_devices", { action: "list", ...more });
    const given = Object.fromEntries(Object.entries(this.query).filter(([, value]) => value));
    let page = await list({ ...given, limit: PAGE_SIZE });
    if (given.offset && !page.devices.length) {
      // Its devices have since left the filter.
      given.offset = Math.max(0, Math.ceil(page.total / PAGE_SIZE) - 1) * PAGE_SIZE;
      page = await list({ ...given, limit: PAGE_SIZE });
    }
    const inLab = Object.values(page.states).reduce((sum, count) => sum + count, 0);
    const own = page.devices.length === inLab ? page : await list({ mine: true });
    const mine = own.devices.filter((device) => device.mine);
    return { ...page, inLab, mine, offset: given.offset ?? 0 };
  }
}
