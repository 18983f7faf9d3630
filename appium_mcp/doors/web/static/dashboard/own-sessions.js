// The viewer's sessions: giving one back, a warning before one ends, and the reason afterwards.

import { span } from "../shared/format.js";
import { button } from "../shared/parts.js";
import { announce } from "../shared/toasts.js";
import { call, may } from "./account.js";
import { DASHBOARD_LABEL } from "./device-requests.js";
import { confirm } from "./dialog.js";
import { notice } from "./notices.js";

const WARNING_SECONDS = 120;
// A nightly run may hold hundreds, and each question counts against its rate limit.
const MAX_AT_ONCE = 3;
/** Any call on a session counts as use, and these change nothing. */
const HARMLESS = ["appium_get_window_size", "appium_screenshot"];

export class OwnSessions {
  #memory;
  #notices;
  #givenBack = new Set();

  constructor(memory, notices) {
    this.#memory = memory;
    this.#notices = notices;
  }

  /** False if the viewer thought better of it. */
  async giveBack({ name, sessionId, label }) {
    const question = {
      title: `End the session on ${name}?`,
      text: `Another client started it${label ? ` (“${label}”)` : ""}, and may still be using it.`,
      verb: "End it",
    };
    if (label !== DASHBOARD_LABEL && !(await confirm(question))) return false;
    this.#givenBack.add(sessionId);
    await call("appium_session_management", { action: "delete", sessionId }).catch((error) => {
      this.#givenBack.delete(sessionId);
      throw error;
    });
    announce(`You gave ${name} back.`);
    return true;
  }

  /** Given the devices that the viewer holds now, finds out what became of the others. */
  async follow(held) {
    const known = this.#memory.sessions;
    const alive = held.filter(({ sessionId }) => sessionId);
    for (const { sessionId, name, label } of alive) known[sessionId] = { name, label };
    const gone = Object.keys(known).filter((id) => !alive.some((each) => each.sessionId === id));
    await Promise.all(gone.slice(0, MAX_AT_ONCE).map((id) => this.#explain(id)));
    this.#memory.save();
  }

  warnings(held, refresh) {
    const harmless = HARMLESS.find(may);
    const warning = ({ name, sessionId, idleSeconds, idlesOutInSeconds, expiresInSeconds }) => {
      if (expiresInSeconds <= Math.min(WARNING_SECONDS, idlesOutInSeconds)) {
        const text = `Your session on ${name} reaches its age limit ${soon(expiresInSeconds)}.`;
        return notice(sessionId, "clock", text);
      }
      if (!(idlesOutInSeconds <= Math.min(WARNING_SECONDS, idleSeconds))) return null;
      const keep = () => call(harmless, { sessionId }).then(refresh);
      return notice(
        sessionId,
        "clock",
        `Your session on ${name} ends ${soon(idlesOutInSeconds)} unless it is used.`,
        harmless && button("Keep", `keep ${name}`, keep, { "aria-label": `Keep ${name}` }),
      );
    };
    return held.map(warning).filter(Boolean).slice(0, MAX_AT_ONCE);
  }

  async #explain(sessionId) {
    const known = this.#memory.sessions;
    const { name, label } = known[sessionId];
    if (this.#givenBack.has(sessionId)) return delete known[sessionId];
    const failure = await call("appium_devices", { action: "get", device: name, sessionId }).then(
      () => null, // The list came from a replica that had not heard of it yet.
      (error) => error,
    );
    if (!failure || failure.retryable || failure.code === "signed_out" || !known[sessionId]) return;
    delete known[sessionId];
    const { reason, givenBack } = failure.details ?? {};
    if (givenBack && label !== DASHBOARD_LABEL) return; // An agent or a job has finished.
    const why = givenBack ? "it was given back from another tab or client" : reason;
    this.#notices.add(`Your session on ${name} has ended${why ? `: ${why}` : ""}.`);
  }
}

/** In whole minutes, so that a screen reader is not told again at every poll. */
const soon = (seconds) => `within ${span(Math.max(1, Math.ceil(seconds / 60)) * 60)}`;
