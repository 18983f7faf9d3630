// Every test that has run, the flaky ones, and one test's history across runs, phones and builds.

import { h } from "../../shared/dom.js";
import { counted, duration, moment } from "../../shared/format.js";
import { emptyState } from "../../shared/parts.js";
import { call } from "../account.js";
import { heading, noted, section, table } from "../frame.js";
import { Polled } from "../polled.js";
import { factsCard } from "../runs/facts.js";
import { filter, HistoryListing, teamFilter } from "../runs/listing.js";
import {
  buildName,
  commitName,
  dotted,
  osName,
  pageQuery,
  runPath,
  testPath,
  verdictBadge,
  verdictStrip,
} from "../runs/words.js";

const BACK = { href: "#/tests", name: "Tests" };
const KINDS = { All: "", Failing: "failing", Flaky: "flaky" };
const WANTED = { failing: { outcome: "failed" }, flaky: { flaky: true } };

/** @type {import("../tabs.js").Page} */
export function testsPage({ signal }) {
  const { team, kind } = pageQuery();
  const listing = new HistoryListing({ view: "tests", team, limit: 50, ...WANTED[kind] }, signal);
  const nothing = WANTED[kind]
    ? emptyState("check", `No ${kind} tests`, null)
    : emptyState("steps", "No tests yet", "Each appears here once it has been in a run.");
  return () => [
    heading("Tests", "A flaky test has both failed and passed with nothing changed.", {
      actions: [teamFilter(), filter("kind", KINDS)],
    }),
    listing.show("the tests", ({ tests }) => [
      tests.length ? table(["Test", "Lately", "Last run", "Outcome"], tests.map(testRow)) : nothing,
      listing.pager(),
    ]),
  ];
}

/**
 * @param {{ test: string, team?: string, outcome: string, runId: string, at: string,
 *   runs: number, flakyRuns: number, failedRuns: number, recent: string[] }} row
 */
function testRow({ test, team, outcome, runId, at, runs, flakyRuns, failedRuns, recent }) {
  const troubles = [failedRuns > 0 && `${failedRuns} failed`, flakyRuns > 0 && `${flakyRuns} flaky`];
  return {
    key: `${team} ${test}`,
    cells: [
      noted(h("a.strong", { href: testPath(test, team) }, test), team),
      noted(verdictStrip(recent), dotted(counted(runs, "run"), ...troubles)),
      h("a.unbroken", { href: runPath(runId, { test }) }, moment(at)),
      verdictBadge(outcome),
    ],
  };
}

/** @type {import("../tabs.js").Page} */
export function testPage({ lab, id: test, signal }) {
  const listing = new HistoryListing({ test, team: pageQuery().team }, signal);
  let explained;

  /** Of its newest failure, on the page that was first shown. */
  function latestFailure(results) {
    const failed = results.find(({ verdict }) => verdict === "failed" || verdict === "flaky");
    if (failed && !explained) {
      const read = () => call("appium_history", { runId: failed.runId, test, device: failed.lane });
      explained = new Polled(read, () => null, signal);
    }
    const card = ({ run, result, facts = {} }) =>
      section(
        "Its latest failure",
        h("a", { href: runPath(run.runId, result) }, `${moment(run.startedAt)} on ${result.device}`),
        h("div.card", null, factsCard(facts, result, lab)),
      );
    return explained?.show("its latest failure", card);
  }

  return () => [
    heading(test, "Its results across runs, phones and builds, newest first.", { back: BACK }),
    listing.show("the test", ({ results }) => [
      latestFailure(results),
      results.length
        ? table(["Run", "Phone", "Build", "Took", "Verdict"], results.map(resultRow))
        : emptyState("steps", "No results", "No run of yours or your teams' has this test."),
      listing.pager(),
    ]),
  ];
}

/** @param {import("../runs/words.js").Case & import("../runs/words.js").Seen} result */
function resultRow(result) {
  const { runId, at, lane, device, os, build, seconds, verdict, reason } = result;
  return {
    key: `${runId} ${lane}`,
    cells: [
      noted(h("a.strong", { href: runPath(runId, result) }, moment(at)), reason),
      noted(device ?? lane, osName(os)),
      noted(buildName(build), commitName(result)),
      seconds ? duration(seconds) : "",
      verdictBadge(verdict),
    ],
  };
}
