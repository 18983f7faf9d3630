// Asking before something that cannot be undone, or that others will notice.

import { openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";

const MAX_REASON_LENGTH = 200;

/** Null when declined. Otherwise the arguments to add: `reason`, if one was asked for and given. */
export async function confirm({ title, text, verb, reasonHint = "" }) {
  const reason = h("input", { maxlength: MAX_REASON_LENGTH, placeholder: reasonHint });
  const form = await openDialog(title, [
    h("p.lead", null, text),
    reasonHint && h("label.field", null, "Reason (optional)", reason),
    dialogActions(verb, "danger"),
  ]);
  return form && { reason: form.querySelector("input")?.value.trim() || undefined };
}

export const closeDialogs = () => document.querySelector("dialog")?.close();

/** Cancel, and the button that submits a dialog's form. */
export const dialogActions = (verb, tone = "primary") =>
  h(
    "div.actions",
    null,
    h("button.button", { type: "button", onclick: closeDialogs }, "Cancel"),
    h("button.button", { class: tone }, verb),
  );
