// Runs, tests and builds as appium_history tells of them, and how every page names them.

import { h } from "../../shared/dom.js";
import { platformName } from "../../shared/format.js";
import { badge } from "../../shared/parts.js";

/**
 * @typedef {{ artifactId?: string, appId?: string, version?: string, platform?: string }} Build
 * @typedef {{ sessionId: string, device: string, test: string, until: string }} Held
 * @typedef {{ runId: string, at: string, device?: string, commit?: string, branch?: string,
 *   build?: Build }} Seen
 *
 * @typedef {object} Run
 * @property {string} runId
 * @property {string} outcome
 * @property {string} startedAt
 * @property {Record<string, number>} counts
 * @property {string} [label]
 * @property {string} [team]
 * @property {string} [callerName]
 * @property {number} [seconds]
 * @property {Build[]} [builds]
 * @property {string} [commit]
 * @property {string} [branch]
 * @property {string} [ciUrl]
 * @property {Held[]} [held]
 *
 * @typedef {object} Case One test in one lane of a run.
 * @property {string} test
 * @property {string} lane
 * @property {string} verdict
 * @property {string} [device]
 * @property {string} [os]
 * @property {string} [reason]
 * @property {number} [seconds]
 * @property {Build} [build]
 * @property {Held} [held]
 */

const VERDICTS = {
  failed: ["Failed", "bad"],
  "not run": ["Not run", "busy"],
  interrupted: ["Cut short", "busy"],
  running: ["Running", "accent"],
  pending: ["Pending", "accent"],
  skipped: ["Skipped", "plain"],
  flaky: ["Flaky", "busy"],
  passed: ["Passed", "good"],
};

/** @param {string} verdict Or a run's outcome. */
export const verdictBadge = (verdict) => badge(...(VERDICTS[verdict] ?? [verdict]));

/** @param {string[]} verdicts The newest first. */
export function verdictStrip(verdicts) {
  const cell = (verdict) => h("span", { class: VERDICTS[verdict]?.[1], title: verdict });
  const props = { role: "img", "aria-label": `From the newest: ${verdicts.join(", ")}` };
  return h("span.strip", props, verdicts.map(cell));
}

/** @param {Run} run */
export const countsOf = ({ counts = {} }) =>
  Object.keys(VERDICTS)
    .filter((verdict) => counts[verdict])
    .map((verdict) => `${counts[verdict]} ${verdict}`)
    .join(", ");

/** @param {Build} [build] */
export const buildName = (build) =>
  build && ([build.appId, build.version].filter(Boolean).join(" ") || "An unnamed app");

/** @param {{ branch?: string, commit?: string }} source */
export const commitName = ({ branch, commit }) => dotted(branch, commit?.slice(0, 7));

/** @param {string} [text] Such as "ios 17.2", alone or in brackets after a device's name. */
export const osName = (text) => text?.replace(/(?<=^|\()(android|ios)(?=[ )]|$)/, platformName);

/** @param {...unknown} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Record<string, string | undefined>} filters */
export function queryOf(filters) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, text]) => text)));
  return query && `?${query}`;
}

/** @returns {Record<string, string>} What follows the question mark in the page's address. */
export const pageQuery = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/**
 * @param {string} runId
 * @param {{ test?: string, lane?: string }} [chosen]
 */
export const runPath = (runId, { test, lane } = {}) =>
  `#/runs/${encodeURIComponent(runId)}${queryOf({ test, device: lane })}`;

/**
 * @param {string} test
 * @param {string} [team]
 */
export const testPath = (test, team) => `#/tests/${encodeURIComponent(test)}${queryOf({ team })}`;
