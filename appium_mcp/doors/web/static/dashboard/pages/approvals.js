import { h } from "../../shared/dom.js";
import { callerName, since, until } from "../../shared/format.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { call } from "../account.js";
import { confirm } from "../dialog.js";
import { heading } from "../frame.js";
import { Polled } from "../polled.js";

const POLL_MS = 3000;
const OWN = "You asked for this with the same credential, so someone else must approve it.";
const DENYING = {
  title: "Deny the request?",
  text: "The call is not made, and its caller is told your reason.",
  verb: "Deny",
  reasonHint: "Not on the release phone",
};
// What does not show, or reorders what does, could make one call read as another.
const UNSEEN = /(?![\n ])[\p{C}\p{Z}]/gu;

const plainly = (text) => text.replace(UNSEEN, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

const capitalised = (name) => name[0].toUpperCase() + name.slice(1);

export function approvalsPage({ lab, signal }) {
  const listing = new Polled(
    () => call("appium_approvals", { action: "list" }),
    () => POLL_MS,
    signal,
  );
  const decide = async (action, confirmationId) => {
    const answer = action === "deny" ? await confirm(DENYING) : {};
    if (!answer) return;
    try {
      const { state } = await call("appium_approvals", { action, confirmationId, ...answer });
      announce(`The request is ${state}.`);
    } finally {
      await Promise.all([listing.refresh(), lab.approvals.refresh()]);
    }
  };
  return () => [
    heading("Approvals", "Calls that wait for a person. Each approval serves one call, once."),
    listing.show("the requests", ({ approvals }) =>
      approvals.length
        ? approvals.map((request) => card(request, decide))
        : emptyState("check", "Nothing is waiting", "A call that needs your approval shows here."),
    ),
  ];
}

function card(request, decide) {
  const { confirmationId: id, caller, device, label, heldFor, state } = request;
  const known = callerName(caller);
  const facts = [
    ["Asked by", request.callerName === known ? known : `${request.callerName} · ${known}`],
    ["Device", device],
    ["Session", label],
    ...Object.entries(request.affects ?? {}).map(([name, text]) => [capitalised(name), text]),
    ["Would run", heldFor.join() !== request.call && heldFor.join(", ")],
    ["Asked", `${since(request.askedAt)} ago; ends in ${until(request.expiresAt)}`],
  ];
  return h(
    "section.card.approval",
    { key: id, "aria-label": `${request.call}, request ${id}` },
    h(
      "header",
      null,
      h("h2", null, request.call),
      request.destructive && badge("Cannot be undone", "bad"),
    ),
    h("dl", null, facts.filter(([, value]) => value).map(fact)),
    Object.keys(request.arguments).length > 0 &&
      h("dl.arguments", null, Object.entries(request.arguments).map(argument)),
    state === "pending"
      ? choices(request, decide)
      : h("p", null, `${state === "approved" ? "Approved" : "Denied"} by ${request.decidedBy}.`),
  );
}

const fact = ([name, value]) => [h("dt", null, name), h("dd", null, plainly(value))];

const argument = ([name, value]) =>
  fact([plainly(name), typeof value === "string" ? value : JSON.stringify(value, null, 2)]);

function choices({ confirmationId: id, mayApprove }, decide) {
  return h(
    "div.actions",
    null,
    mayApprove
      ? button("Approve", `approve ${id}`, () => decide("approve", id), { class: "primary" })
      : h("p.hint", null, OWN),
    button("Deny", `deny ${id}`, () => decide("deny", id)),
  );
}
