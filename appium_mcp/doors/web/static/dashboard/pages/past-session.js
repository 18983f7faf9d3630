// One session of the history: its facts, its files and its steps.

import { h } from "../../shared/dom.js";
import { moment, platformName, size, span } from "../../shared/format.js";
import { call } from "../account.js";
import { deleteButton, downloadButton, isTrace } from "../artifacts.js";
import { sessionPath } from "../device-card.js";
import { FailureScreens } from "../failure-screens.js";
import { heading, section, table } from "../frame.js";
import { endingOf, outcomeBadge } from "../outcome.js";
import { Polled } from "../polled.js";
import { Timeline } from "../timeline.js";

const ALL_STEPS = 2000;
const POLL_MS = 5000;
/** Its trace and its recording are saved a moment after a session ends. */
const SETTLING_MS = 30000;

export function pastSessionPage({ lab, id, signal }) {
  const back = { href: lab.historyAddress, name: "History" };
  const past = new PastSession({ id }, signal);
  return () =>
    past.entry.value
      ? past.view(back)
      : [heading("Session", null, { back }), past.entry.show("the session", () => null)];
}

export class PastSession {
  #timeline;

  /** `which` names the session to appium_history, by `id` or `sessionId`. */
  constructor(which, signal) {
    const read = () => call("appium_history", { ...which, limit: ALL_STEPS });
    const isSettled = (endedAt) => endedAt && Date.now() - Date.parse(endedAt) > SETTLING_MS;
    const everyMs = (value) => (isSettled(value?.session.endedAt) ? null : POLL_MS);
    this.entry = new Polled(read, everyMs, signal);
    this.#timeline = new Timeline(new FailureScreens(which, signal));
  }

  view(back) {
    const { session, steps, files, stepsNotKept } = this.entry.value;
    const isOwn = files !== undefined;
    const live = isOwn && !session.ended && { href: sessionPath(session.sessionId) };
    const startedAt = Date.parse(session.startedAt) / 1000;
    return [
      heading([session.label || session.device, outcomeBadge(session)], endingOf(session), {
        back,
        actions: live && h("a.button.primary", live, "Open the live screen"),
      }),
      this.entry.staleness(),
      facts(session),
      !isOwn &&
        h("p.hint", null, "You see which tools were used and when. The rest is its owner's alone."),
      this.#timeline.view({ steps, startedAt, ended: session.ended, dropped: stepsNotKept }, files),
      files?.length > 0 && this.#files(files),
    ];
  }

  #files(files) {
    const row = (file) => ({
      key: file.artifactId,
      cells: [
        h("strong", null, isTrace(file) ? "The trace, from which tests are exported" : file.name),
        size(file.size),
        h("div.actions", null, downloadButton(file), deleteButton(file, this.entry)),
      ],
    });
    const note = "They expire as other artifacts do.";
    return section("Files", note, table(["Name", "Size", ""], files.map(row)));
  }
}

function facts(session) {
  const shown = {
    Device: `${session.device} (${platformName(session.platform)})`,
    Host: session.host,
    Caller: h("span", { title: session.caller }, session.callerName),
    Started: moment(session.startedAt),
    Held: span(session.heldSeconds),
    Waited: span(session.waitedSeconds),
    "Session id": h("code.id", null, session.sessionId),
  };
  const fact = ([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value));
  return h("dl.card.facts", null, Object.entries(shown).map(fact));
}
