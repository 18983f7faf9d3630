// One run. It opens on its worst test, so that CI's link leads straight to the failing step.

import { h } from "../../shared/dom.js";
import { duration, moment } from "../../shared/format.js";
import { badge, emptyState } from "../../shared/parts.js";
import { heading, noted, section, table } from "../frame.js";
import { CaseView } from "../runs/case.js";
import { HistoryListing } from "../runs/listing.js";
import {
  buildName,
  commitName,
  countsOf,
  dotted,
  osName,
  pageQuery,
  runPath,
  verdictBadge,
} from "../runs/words.js";

/** @import { Case, Run } from "../runs/words.js" */

const BACK = { href: "#/runs", name: "Runs" };
const POLL_MS = 5000;

/** @type {import("../tabs.js").Page} */
export function runPage({ lab, id: runId, signal }) {
  const mayChange = ({ run }) => run.outcome === "running" || run.held?.length;
  const everyMs = (page) => (mayChange(page) ? POLL_MS : null);
  const listing = new HistoryListing({ runId, limit: 100 }, signal, everyMs);
  let { test, device } = pageQuery();
  let chosen;

  /** @param {Case[]} tests */
  function chosenTest(tests) {
    const worst = tests.find(({ held }) => held) ?? tests.find(({ verdict }) => verdict !== "pending");
    if (!test && worst) ({ test, lane: device } = worst);
    return test && (chosen ??= new CaseView({ runId, test, device }, lab, signal)).view();
  }

  /** @param {Case} each */
  function row(each) {
    const isChosen = each.test === test && [each.lane, each.device].includes(device);
    const link = { href: runPath(runId, each), "aria-current": isChosen || null, onclick: toTop };
    return {
      key: `${each.test} ${each.lane}`,
      cells: [
        noted(h("a.strong", link, each.test), each.reason),
        noted(each.device ?? each.lane, osName(each.os)),
        each.seconds ? duration(each.seconds) : "",
        h("div.badges", null, verdictBadge(each.verdict), each.held && badge("Held", "accent")),
      ],
    };
  }

  return () => {
    if (listing.error?.code === "not_found") {
      const why = "It is no longer kept, or it is not one of your teams'.";
      return [heading("Run", null, { back: BACK }), emptyState("steps", "No such run", why)];
    }
    return [
      listing.value ? runHeading(listing.value.run) : heading("Run", null, { back: BACK }),
      listing.show("the run", ({ run, tests }) => [
        chosenTest(tests),
        section(
          "Tests",
          countsOf(run),
          tests.length
            ? table(["Test", "Phone", "Took", "Verdict"], tests.map(row))
            : h("p.card.note", null, "It has told of no test yet."),
          listing.pager(),
        ),
      ]),
    ];
  };
}

const toTop = () => scrollTo(0, 0);

/** @param {Run} run */
function runHeading(run) {
  const { label, outcome, team, callerName, startedAt, builds = [], ciUrl } = run;
  const about = dotted(
    countsOf(run),
    ...builds.map(buildName),
    commitName(run),
    team ? `${callerName} for ${team}` : callerName,
    moment(startedAt),
  );
  const job = /^https?:\/\//i.test(ciUrl ?? "") && h("a.button", { href: ciUrl }, "Open the CI job");
  return heading([label || "Run", verdictBadge(outcome)], about, { back: BACK, actions: job });
}
