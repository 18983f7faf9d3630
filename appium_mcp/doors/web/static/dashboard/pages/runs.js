// The runs of the viewer and of their teams, newest first.

import { h } from "../../shared/dom.js";
import { counted, moment } from "../../shared/format.js";
import { badge, emptyState } from "../../shared/parts.js";
import { heading, noted, table } from "../frame.js";
import { filter, HistoryListing, teamFilter } from "../runs/listing.js";
import {
  buildName,
  commitName,
  countsOf,
  dotted,
  pageQuery,
  runPath,
  verdictBadge,
} from "../runs/words.js";

const OUTCOMES = { All: "", Failed: "failed", Flaky: "flaky", "Holding a phone": "held" };

/** @type {import("../tabs.js").Page} */
export function runsPage({ signal }) {
  const { team, outcome, label } = pageQuery();
  const listing = new HistoryListing({ view: "runs", team, outcome, label }, signal);
  const command = h("code", null, "appium-mcp-auth run flows/");
  const nothing = () =>
    team || outcome || label || !listing.isFirstPage
      ? emptyState("steps", "No run matches", "Try another filter.")
      : emptyState("steps", "No runs yet", ["Start one with ", command, ", or from your suite."]);
  const lead = ({ keptDays }) => `Yours and your teams', of the last ${counted(keptDays, "day")}.`;
  return () => [
    heading("Runs", listing.value && lead(listing.value), {
      actions: [teamFilter(), filter("outcome", OUTCOMES)],
    }),
    listing.show("the runs", ({ runs }) => [
      runs.length ? table(["Run", "Build", "Started", "Outcome"], runs.map(row)) : nothing(),
      listing.pager(),
    ]),
  ];
}

/** @param {import("../runs/words.js").Run} run */
function row(run) {
  const { runId, label, team, callerName, builds = [], startedAt, outcome, held = [] } = run;
  const holding = held.length > 0 && badge(`${counted(held.length, "phone")} held`, "accent");
  return {
    key: runId,
    cells: [
      noted(h("a.strong", { href: runPath(runId) }, label || "No label"), dotted(team, callerName)),
      noted(builds.map(buildName).join(", "), commitName(run)),
      h("time.unbroken", { datetime: startedAt }, moment(startedAt)),
      noted(h("span.badges", null, verdictBadge(outcome), holding), countsOf(run)),
    ],
  };
}
