// A trace as a list of steps, the newest first.

import { h, redraw } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { badge, emptyState } from "../shared/parts.js";
import { downloadButton } from "./artifacts.js";

const STEPS_AT_ONCE = 100;
const KEY_NAMES = { "\ue003": "Delete", "\ue004": "Tab", "\ue006": "Return" };
const COMMAND_TITLES = {
  "POST element": "Find",
  "POST elements": "Find all",
  "POST element/*/click": "Tap",
  "POST element/*/value": "Type",
  "POST element/*/clear": "Clear",
  "GET element/*/text": "Read text",
  "GET element/*/displayed": "Is it displayed",
  "GET element/*/attribute/*": "Read attribute",
  "GET screenshot": "Screenshot",
  "GET source": "Page source",
  "POST actions": "Touch or keys",
  "POST back": "Back",
};

/** What fails within a batch or a flow is counted as that call's failure, or not at all. */
const hasFailed = ({ error, inner, slip }) =>
  error && !inner && !slip && error.code !== "confirmation_required";
const total = (steps) => steps.reduce((sum, step) => sum + (step.count ?? 1), 0);

/** What a suite said of its tests. One that failed outweighs any that passed. */
function resultOf(trace) {
  const results = trace.steps.map((step) => step.result).filter(Boolean);
  if (results.includes("failed")) return "failed";
  return results.at(-1) === "passed" ? "passed" : undefined;
}

const resultBadge = (result) =>
  result && badge(`Test ${result}`, result === "passed" ? "good" : "bad");

/** A suite's command has only an element's id, so it takes the name from the find before it. */
function named(steps) {
  const names = new Map();
  return steps.map((step) => {
    const { element, name } = step.typed?.target ?? {};
    if (!step.command || !element) return { ...step, name };
    if (name) names.set(element, name);
    return { ...step, name: names.get(element) };
  });
}

export class Timeline {
  #onlyFailures = false;
  #shown = STEPS_AT_ONCE;
  #screens;

  constructor(failureScreens) {
    this.#screens = failureScreens;
  }

  /** `files` are the artifacts that steps may link to. */
  view(trace, files = []) {
    const lastScreen = trace.steps.findLast((step) => step.screen)?.screen;
    const produced = ({ screen, artifacts = [] }) => {
      const made = files.filter(({ artifactId }) => artifacts.includes(artifactId));
      const link = (file) => downloadButton(file, `Download ${file.name}`);
      return [
        made.length > 0 && h("div.actions", null, made.map(link)),
        screen &&
          this.#screens &&
          this.#screens.view(screen, { openAtFirst: trace.ended && screen === lastScreen }),
      ];
    };
    const steps = named(trace.steps)
      .filter((step) => hasFailed(step) || !this.#onlyFailures)
      .reverse();
    const filter = (name, onlyFailures) =>
      h(
        "button",
        {
          key: onlyFailures,
          type: "button",
          "aria-pressed": onlyFailures === this.#onlyFailures,
          onclick: () => redraw((this.#onlyFailures = onlyFailures)),
        },
        name,
      );
    const more = { type: "button", onclick: () => redraw((this.#shown += STEPS_AT_ONCE)) };
    return h(
      "section.card.timeline",
      null,
      h(
        "header",
        null,
        h("h2", null, "Timeline"),
        resultBadge(resultOf(trace)),
        h(
          "div.segments",
          { role: "group" },
          filter(counted(total(trace.steps), "step"), false),
          filter(`${total(trace.steps.filter(hasFailed))} failed`, true),
        ),
      ),
      steps.length === 0 && this.#nothing(),
      h(
        "ol",
        null,
        steps.slice(0, this.#shown).map((step) => row(step, trace.startedAt, produced(step))),
      ),
      steps.length > this.#shown &&
        h("footer", null, h("button.button", more, "Show earlier steps")),
      trace.dropped &&
        h("footer.hint", null, `${counted(trace.dropped, "earlier step")} not kept.`),
    );
  }

  #nothing() {
    return this.#onlyFailures
      ? emptyState("steps", "Nothing failed", "No step that is kept here failed.")
      : emptyState("steps", "No steps yet", "Each tool call or command on this session appears here.");
  }
}

function row(step, startedAt, produced) {
  const seconds = Math.max(0, Math.floor(step.at - startedAt));
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  const tone = hasFailed(step) ? "failed" : step.inner ? "inner" : step.read ? "read" : "acted";
  return h(
    "li.step",
    { key: step.at, class: tone },
    h("time", { title: new Date(step.at * 1000).toLocaleString() }, clock),
    h(
      "div",
      null,
      h(
        "p",
        null,
        h("strong", { title: step.command ?? step.tool }, title(step)),
        h("span.detail", null, detail(step)),
        step.refused && badge("Refused", "bad"),
        step.inner && badge("In a batch or flow"),
        step.count > 1 && badge(`× ${step.count}`),
      ),
      step.error && failure(step.error),
      produced,
    ),
  );
}

/** The tooltip has the message as the caller got it. An admin is given only the code. */
const failure = ({ code, message = "", forPeople = message }) =>
  h("p.step-error", { title: message }, h("code", null, code), forPeople);

function title({ tool, action, command, result }) {
  if (result) return result === "running" ? "Test began" : `Test ${result}`;
  if (command) return COMMAND_TITLES[command] ?? command;
  const topic = tool.replace(/^appium_(mobile_)?/, "");
  const words = topic === "gesture" && action ? action : [topic, action].filter(Boolean).join(": ");
  return words[0].toUpperCase() + words.slice(1).replaceAll("_", " ");
}

function detail(step) {
  const { strategy, selector, timeoutMs, w3cActions, ...others } = step.arguments ?? {};
  const { kind, text, withheld, thenKeys = "", fingers, strokes = fingers } = step.typed ?? {};
  const [x, y, endX, endY] = strokes?.[0] ?? [];
  const path = x === endX && y === endY ? `at ${x}, ${y}` : `from ${x}, ${y} to ${endX}, ${endY}`;
  const target = step.test ?? step.name ?? selector ?? (x !== undefined && path);
  const typed = withheld ? "hidden text" : kind !== "expect" && text && `“${text}”`;
  const keys = [...thenKeys].map((key) => KEY_NAMES[key] ?? "a key").join(", ");
  const rest = [keys, ...Object.entries(others).map(([name, value]) => argument(name, value))];
  return [typed && target ? `${typed} into ${target}` : typed || target, ...rest]
    .filter(Boolean)
    .join(" · ");
}

/** "Press key" needs only "Home" after it, and a flag only its name. */
function argument(name, value) {
  if (["key", "orientation"].includes(name)) {
    return `${value}`.toLowerCase().replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase());
  }
  if (["direction", "state", "id", "name", "url", "context"].includes(name)) return value;
  const words = name.replace(/^is(?=[A-Z])/, "").replace(/[A-Z]/g, (c) => ` ${c.toLowerCase()}`);
  return typeof value === "boolean" ? value && words.trim() : `${words} ${value}`;
}
