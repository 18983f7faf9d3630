// What the lab's records say of a failure. None of it is a guess.

import { h } from "../../shared/dom.js";
import { moment } from "../../shared/format.js";
import { installButton } from "../installing.js";
import { buildName, commitName, dotted, osName, runPath } from "./words.js";

/**
 * @import { Case, Seen } from "./words.js"
 * @import { Lab } from "../lab.js"
 *
 * @typedef {object} Facts
 * @property {string} [comparedOn]
 * @property {Seen} [lastPassed]
 * @property {Seen} [firstFailed]
 * @property {string[]} [failedOn]
 * @property {string[]} [passedOn]
 * @property {string} [onlyOnDevice]
 * @property {string} [onlyOnOs]
 * @property {{ gone?: string[], new?: string[], more?: number }} [screen]
 */

/**
 * @param {Facts} facts
 * @param {Case} result
 * @param {Lab} lab
 */
export function factsCard(facts, { test, device, verdict }, lab) {
  const { lastPassed, firstFailed, screen, comparedOn } = facts;
  const on = comparedOn ? ` on ${osName(comparedOn)}` : "";
  /** @param {Seen} seen */
  const seen = ({ runId, at, build, device: lane, ...source }) => [
    h("a.strong", { href: runPath(runId, { test, lane }) }, buildName(build) ?? moment(at)),
    h("span.note-below", null, dotted(commitName(source), build && moment(at))),
  ];
  const install = { label: "Install the last good build", preferring: device };
  const passed = lastPassed && [
    seen(lastPassed),
    lastPassed.build?.artifactId && installButton(lastPassed.build, lab, install),
  ];
  const known = [
    [`Last passed${on}`, passed ?? (verdict === "flaky" ? "In the same run" : "No pass is known")],
    ["First failed", firstFailed && seen(firstFailed)],
    ["Phones", phones(facts)],
    ["Against the last pass at this step", screen && difference(screen)],
  ];
  const fact = ([name, value]) => value && h("div", null, h("dt", null, name), h("dd", null, value));
  return h("dl.facts.explanation", null, known.map(fact));
}

/** @param {Facts} facts */
function phones({ failedOn = [], passedOn = [], onlyOnDevice, onlyOnOs }) {
  const only = osName(onlyOnOs) || onlyOnDevice;
  const list = (verb, names) => names.length > 0 && `${verb} on ${names.map(osName).join(", ")}`;
  const lines = [list("Failed", failedOn), list("Passed", passedOn)].filter(Boolean);
  if (!lines.length) return null;
  return [
    only && h("strong", null, `Fails only on ${only}`),
    lines.map((line) => h(only ? "span.note-below" : "p", null, line)),
  ];
}

/** @param {NonNullable<Facts["screen"]>} screen */
function difference({ gone = [], new: added = [], more }) {
  if (!gone.length && !added.length) return "The screen is the same.";
  const lines = (tag, sign, texts) =>
    texts.length > 0 &&
    h("ul", null, texts.map((text) => h("li", null, h(tag, null, h("code", null, sign, text)))));
  return h(
    "div.difference",
    null,
    lines("del", "− ", gone),
    lines("ins", "+ ", added),
    more > 0 && h("p.hint", null, `and ${more} more`),
  );
}
