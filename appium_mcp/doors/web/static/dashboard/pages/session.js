// One session: its screen beside its workbench while it lives, and its history afterwards.

import { Viewer } from "../../live/viewer.js";
import { h } from "../../shared/dom.js";
import { moment, platformName, since } from "../../shared/format.js";
import { button, copy, emptyState, simulatedBadge } from "../../shared/parts.js";
import { call, may } from "../account.js";
import { DASHBOARD_LABEL } from "../device-requests.js";
import { FailureScreens } from "../failure-screens.js";
import { heading } from "../frame.js";
import { handOverButton } from "../handing-over.js";
import { Polled } from "../polled.js";
import { Timeline } from "../timeline.js";
import { Workbench } from "../workbench/workbench.js";
import { PastSession } from "./past-session.js";

const POLL_MS = 3000;
const BACK = { href: "#/sessions", name: "Sessions" };

export function sessionPage({ lab, id: sessionId, signal }) {
  const mint = async (control) =>
    (await call("appium_devices", { action: "live_view", sessionId, control })).url;
  const held = () =>
    !trace?.value?.ended && lab.sessions.find((device) => device.sessionId === sessionId);
  const hasHistory = may("appium_history");
  const timeline = new Timeline(hasHistory && new FailureScreens({ sessionId }, signal));
  const trace =
    may("appium_generate_tests") &&
    new Polled(
      () => call("appium_generate_tests", { format: "trace", sessionId }),
      (value) => (value?.ended ? null : POLL_MS),
      signal,
    );
  let viewer = null;
  let workbench = null;
  let past = null;
  if (lab.listing.value && !held()) lab.listing.refresh();

  function liveView(device) {
    const mayControl = may("appium_gesture.tap");
    // A stray click must not land in the middle of an agent's or a job's work.
    const isByHand = device.label === DASHBOARD_LABEL || lab.takenOver.has(sessionId);
    viewer ??= new Viewer(
      {
        mint: async (control) => new URL(await mint(control)).pathname,
        mayControl,
        inControl: mayControl && isByHand,
        onEnded: () => lab.listing.refresh(),
      },
      signal,
    );
    const view = () => trace.show("the timeline", (value) => timeline.view(value));
    workbench ??= new Workbench(device, viewer.inputs, { isOffered: Boolean(trace), view }, signal);
    const share = (label, control, what) =>
      button(label, label, async () => copy(await mint(control), what));
    const giveBack = async () => {
      if (await lab.giveBack(device)) location.hash = BACK.href;
    };
    const facts = [platformName(device.platform), `held for ${since(device.since)}`, device.label];
    const title = heading(
      [device.name, device.simulated && simulatedBadge()],
      facts.filter(Boolean).join(" · "),
      {
        actions: [
          share("Copy a link to watch", false, "View-only link"),
          mayControl && share("Copy a link to control", true, "Link with control"),
          handOverButton(device, lab),
          may("appium_session_management.delete") &&
            button("Give back", `hold ${device.name}`, giveBack),
        ],
      },
    );
    return h(
      "div.workbench",
      workbench.dropZone,
      title,
      viewer.picture(),
      h("div.beside", null, viewer.tools(), workbench.view()),
    );
  }

  function afterwards() {
    if (hasHistory) {
      past ??= new PastSession({ sessionId }, signal);
      if (past.entry.value) return past.view(BACK);
      if (past.entry.error?.code !== "not_session_owner") return waitingFor(past.entry);
    }
    if (trace?.value) return endedView(trace.value, timeline);
    const own = trace?.error && trace.error.code !== "not_session_owner";
    const why = own ? trace.error.message : "It has ended, or it is not one of yours.";
    return [heading("Session", null, { back: BACK }), emptyState("screen", "Nothing to show", why)];
  }

  return () => {
    if (held()) return liveView(held());
    const known = lab.listing.value && (!trace || trace.value || trace.error);
    if (known) return afterwards();
    return waitingFor(lab.listing.value ? trace : lab.listing);
  };
}

const waitingFor = (polled) => [
  heading("Session", null, { back: BACK }),
  polled.show("the session", () => null),
];

function endedView(trace, timeline) {
  const ending = trace.ended ? `ended because ${trace.ended}` : "ended";
  const facts = [platformName(trace.platform), `started ${moment(trace.startedAt * 1000)}`, ending];
  return [heading(trace.device, facts.join(" · "), { back: BACK }), timeline.view(trace)];
}
