// One test of a run: its held phone, each attempt's trace, and the facts of its failure.

import { h, redraw } from "../../shared/dom.js";
import { Failure, send } from "../../shared/failures.js";
import { duration, until } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { readBundle } from "../../trace/bundle.js";
import { TraceViewer } from "../../trace/viewer.js";
import { call } from "../account.js";
import { sessionPath } from "../device-card.js";
import { takeOverButton } from "../handing-over.js";
import { Polled } from "../polled.js";
import { factsCard } from "./facts.js";
import { dotted, osName, testPath, verdictBadge } from "./words.js";

/**
 * @import { Case, Held, Run } from "./words.js"
 * @import { Lab } from "../lab.js"
 *
 * @typedef {object} Attempt
 * @property {string} ending
 * @property {string} [reason]
 * @property {string} [evidenceUrl]
 * @property {string} [videoUrl]
 * @property {boolean} [videoWithheld]
 */

const POLL_MS = 5000;
const ENDINGS = { lost: "lost its phone", interrupted: "was cut short" };

export class CaseView {
  #details;
  #lab;
  #signal;
  /** @type {Map<number, Polled>} */
  #viewers = new Map();
  /** @type {number | undefined} */
  #chosen;
  /** @type {string | undefined} The session that was held when this page first saw it. */
  #heldSession;

  /**
   * @param {{ runId: string, test: string, device?: string }} which
   * @param {Lab} lab
   * @param {AbortSignal} signal
   */
  constructor(which, lab, signal) {
    const read = () => call("appium_history", { ...which, evidence: true });
    const mayChange = ({ run, result }) => run.outcome === "running" || result.held;
    this.#details = new Polled(read, (value) => (mayChange(value) ? POLL_MS : null), signal);
    this.#lab = lab;
    this.#signal = signal;
  }

  view() {
    return this.#details.show("the test", ({ run, result, attempts = [], facts }) =>
      h(
        "section.card.case",
        { "aria-label": result.test },
        this.#header(run, result, attempts),
        this.#phone(result.held),
        attempts.length
          ? this.#attempt(attempts, this.#shown(attempts))
          : h("p.note", null, result.reason ?? "It has made no attempt yet."),
        facts && factsCard(facts, result, this.#lab),
      ),
    );
  }

  /** @param {Attempt[]} attempts Of a flaky test, it is the failure that is of interest. */
  #shown(attempts) {
    const failed = attempts.findLastIndex(({ ending }) => ending === "failed");
    return this.#chosen ?? (failed < 0 ? attempts.length - 1 : failed);
  }

  /**
   * @param {Run} run
   * @param {Case} result
   * @param {Attempt[]} attempts
   */
  #header({ team }, { test, verdict, device, lane, os, seconds }, attempts) {
    const choice = ({ ending }, index) => {
      const onclick = () => redraw((this.#chosen = index));
      const props = { type: "button", "aria-pressed": index === this.#shown(attempts), onclick };
      return h("button", props, `Try ${index + 1} ${ENDINGS[ending] ?? ending}`);
    };
    const tries = { role: "group", "aria-label": "Attempts" };
    return h(
      "header",
      null,
      verdictBadge(verdict),
      h("h2", null, test),
      h("p.hint", null, dotted(device ?? lane, osName(os), seconds && duration(seconds))),
      attempts.length > 1 && h("div.segments", tries, attempts.map(choice)),
      h("a", { href: testPath(test, team) }, "History of this test"),
    );
  }

  /** @param {Held} [held] */
  #phone(held) {
    this.#heldSession ??= held?.sessionId;
    const taken = this.#lab.sessions.find(({ sessionId }) => sessionId === this.#heldSession);
    const offer = (name, text, action) =>
      h("div.held", { role: "status" }, icon("phone"), h("p", null, h("strong", null, name), text), action);
    if (taken?.sessionId) {
      const open = h("a.button.primary", { href: sessionPath(taken.sessionId) }, "Open the phone");
      return offer(taken.name, " is yours now.", open);
    }
    if (!held) return null;
    const text = ` is held just as the failure left it, for ${until(held.until)} more.`;
    return offer(held.device, text, takeOverButton(held.sessionId, held.device, this.#lab));
  }

  /**
   * @param {Attempt[]} attempts
   * @param {number} index
   */
  #attempt(attempts, index) {
    const { evidenceUrl, videoWithheld, reason } = attempts[index];
    if (!evidenceUrl) return h("p.note", null, dotted(reason, "No trace of this attempt is kept."));
    if (!this.#viewers.has(index)) {
      let viewer; // Coming back to the tab loads again, which must not lose the chosen step.
      const load = async () => (viewer ??= await viewerOf(this.#details.value.attempts[index]));
      this.#viewers.set(index, new Polled(load, () => null, this.#signal));
    }
    return [
      this.#viewers.get(index).show("the trace", (viewer) => viewer.view()),
      videoWithheld && h("p.note", null, "Its video may show a secret that is not yours to use."),
    ];
  }
}

/** @param {Attempt} attempt */
async function viewerOf({ evidenceUrl, videoUrl }) {
  // The paths alone, as this page may have been opened under another name than the public one.
  const response = await send(new URL(evidenceUrl).pathname);
  if (!response.ok) {
    const message = "It is no longer kept, or its link has expired. Reload the page.";
    throw new Failure({ code: "http", message, retryable: response.status >= 500 });
  }
  const bundle = await readBundle(new Uint8Array(await response.arrayBuffer()));
  return new TraceViewer(bundle, redraw, videoUrl && { url: new URL(videoUrl).pathname, plays: true });
}
