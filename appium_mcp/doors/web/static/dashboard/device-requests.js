// The devices that the viewer has asked for, from the click until each is theirs or will not be.

import { announce } from "../shared/toasts.js";
import { call } from "./account.js";

export const DASHBOARD_LABEL = "From the dashboard";
const QUEUE_SECONDS = 3600;

export class DeviceRequests {
  #memory;
  #notices;
  #withdrawn = new Set();

  constructor(memory, notices) {
    this.#memory = memory;
    this.#notices = notices;
  }

  get names() {
    return Object.values(this.#memory.requests).map(({ name }) => name);
  }

  /** As a task, since starting a session can take minutes and must outlive this tab. */
  async make({ name, state }, platform) {
    const queued = state === "busy" || state === "resetting";
    const { taskId } = await call("appium_session_management", {
      action: "create",
      device: name,
      platform,
      label: DASHBOARD_LABEL,
      waitSeconds: queued ? QUEUE_SECONDS : 0,
      async: true,
    });
    this.#memory.requests[taskId] = { name, queued };
    this.#memory.save();
  }

  /** Places that another tab took, or whose answer was lost on the way. */
  adopt(waiters) {
    for (const { taskId, label, wants } of waiters) {
      if (!taskId || label !== DASHBOARD_LABEL || this.#withdrawn.has(taskId)) continue;
      this.#memory.requests[taskId] ??= { name: wants, queued: true };
    }
    this.#memory.save();
  }

  async withdraw(taskId) {
    this.#withdrawn.add(taskId);
    await call("appium_task", { action: "cancel", taskId });
  }

  /** For someone who leaves. A device that has come since they last looked goes back too. */
  withdrawAll(callAsLeaver) {
    const withdraw = async (taskId) => {
      const { result } = await callAsLeaver("appium_task", { action: "cancel", taskId });
      const { sessionId } = result ?? {};
      if (!sessionId) return;
      await callAsLeaver("appium_session_management", { action: "delete", sessionId });
    };
    return Promise.all(Object.keys(this.#memory.requests).map(withdraw));
  }

  /** Those that are over. To be read before the list of devices, which then agrees with them. */
  async outcomes() {
    const ask = (taskId) =>
      call("appium_task", { action: "get", taskId }).catch((error) => {
        if (error.retryable || error.code === "signed_out") throw error;
        const message = "The server cannot say what became of it.";
        return { taskId, terminal: true, result: { error: { message } } };
      });
    const tasks = await Promise.all(Object.keys(this.#memory.requests).map(ask));
    return tasks.filter((task) => task.terminal);
  }

  tell({ taskId, result: { error, sessionId } }) {
    const { name, queued } = this.#memory.requests[taskId] ?? {};
    if (!name) return;
    delete this.#memory.requests[taskId];
    if (!error) {
      this.#memory.sessions[sessionId] ??= { name, label: DASHBOARD_LABEL };
      announce(`${name} is yours.`);
    } else if (!(error.code === "cancelled" && this.#withdrawn.has(taskId))) {
      const what = queued ? "You are no longer in the queue for" : "You did not get";
      this.#notices.add(`${what} ${name}. ${error.message}`);
    }
    this.#memory.save();
  }
}
