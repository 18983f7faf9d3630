// Offering a session to someone else, and taking one that is on offer.

import { openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { callerName } from "../shared/format.js";
import { button } from "../shared/parts.js";
import { announce } from "../shared/toasts.js";
import { account, call, may } from "./account.js";
import { dialogActions } from "./dialog.js";

/** @import { Lab } from "./lab.js" */

const TOOL = "appium_session_management";

/** @param {string} label A team or a caller. */
export const takerName = (label) => callerName(label).replace(/^team:/, "the team ");

/**
 * @param {string} sessionId
 * @param {string} name The device's.
 * @param {Lab} lab
 */
export function takeOverButton(sessionId, name, lab) {
  const take = async () => {
    await call(TOOL, { action: "take_over", sessionId });
    lab.takenOver.add(sessionId);
    await lab.listing.refresh();
  };
  const props = { class: "primary", "aria-label": `Take over ${name}` };
  return may(`${TOOL}.take_over`) && button("Take over", `hold ${name}`, take, props);
}

/**
 * @param {{ name: string, sessionId: string, offeredTo?: string }} device
 * @param {Lab} lab
 */
export function handOverButton({ name, sessionId, offeredTo }, lab) {
  const offer = async () => {
    const to = offeredTo ? undefined : await chooseTaker(name);
    if (to === null) return;
    await call(TOOL, { action: "hand_over", sessionId, to });
    announce(to ? `${name} is on offer to ${takerName(to)}.` : `${name} is no longer on offer.`);
    await lab.listing.refresh();
  };
  const label = offeredTo ? "Take the offer back" : "Hand over";
  return may(`${TOOL}.hand_over`) && button(label, `offer ${name}`, offer);
}

/** @returns {Promise<string | null>} */
async function chooseTaker(name) {
  const teams = (account.identity.teams ?? []).map((team) => `team:${team}`);
  const field = { required: true, list: "takers", value: teams[0], spellcheck: "false" };
  const form = await openDialog(`Hand ${name} over`, [
    h("p.lead", null, "They get it as it stands, with all that is on it. It is yours until they do."),
    h("label.field", null, "To a team or a caller, as team:name or key:subject", h("input", field)),
    h("datalist", { id: "takers" }, teams.map((value) => h("option", { key: value, value }))),
    dialogActions("Offer"),
  ]);
  return form && form.querySelector("input").value.trim();
}
