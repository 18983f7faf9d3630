// The page behind a live link.

import { h, mount } from "../shared/dom.js";
import { platformName, span } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { badge, brand, ignoreRepeats, simulatedBadge } from "../shared/parts.js";
import { Viewer, whyEnded } from "./viewer.js";

const viewer = new Viewer({ link: location.pathname }, new AbortController().signal);
let greeted = false;

ignoreRepeats();
mount(() => {
  const { facts, ended } = viewer.screen;
  if (facts && !greeted) {
    greeted = true;
    document.title = `${facts.device} · Live view`;
    if (facts.control) viewer.choose("control");
  }
  return [
    h("header.top", null, h("div.top-inner", null, brand("Live view"))),
    h("main", null, ended ? deadEnd(ended) : stage(facts)),
  ];
});

function stage(facts) {
  const beside = h("div.beside", null, heading(facts), viewer.tools());
  return h("div.stage.alone", null, viewer.picture(), beside);
}

function deadEnd(ended) {
  return h(
    "div.empty",
    { role: "alert" },
    h("div.empty-picture", null, icon("screen")),
    h("h1", null, "The live view has ended"),
    h("p", null, whyEnded(ended)),
    h("p", null, "If you still need the device, ask whoever sent you this link for a new one."),
  );
}

function heading(facts) {
  if (!facts) return h("h1.unseen", null, "Live view");
  const { device, platform, simulated, label, control, expiresAt } = facts;
  const life = `This link works for ${span(Date.parse(expiresAt) / 1000 - viewer.screen.now)}.`;
  return h(
    "div.heading",
    null,
    h(
      "div",
      null,
      h("h1", null, device),
      h(
        "p.badges",
        null,
        badge(platformName(platform)),
        simulated && simulatedBadge(),
        !control && badge("View only"),
      ),
      h("p.lead", null, label && `${label} · `, life),
    ),
  );
}
