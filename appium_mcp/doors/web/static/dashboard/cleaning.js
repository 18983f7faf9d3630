// An admin's choice about what keeps a phone for its last holder.

import { openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { leftoverInWords } from "./device-card.js";
import { closeDialogs } from "./dialog.js";

const SCOPES = {
  once: "Only this time",
  always: "Always, for these apps on this phone",
  everywhere: "Always, for these apps on every phone",
};

/**
 * @param {{name: string, leftovers: {kind: string, item: string, keeps: boolean}[]}} device
 * @returns {Promise<?{share: boolean, always: boolean, everywhere: boolean}>} Null when declined.
 */
export async function chooseCleaning({ name, leftovers }) {
  let share = false;
  const scopes = Object.entries(SCOPES).map(([value, label]) => h("option", { value }, label));
  const form = await openDialog(`Clean ${name}?`, [
    h(
      "p.lead",
      null,
      "Erasing an app removes all of its data, also what was there before this holder. " +
        "Sharing leaves it for the next caller to find.",
    ),
    h(
      "ul.leftovers",
      null,
      leftovers.filter((each) => each.keeps).map((each) => h("li", null, leftoverInWords(each))),
    ),
    h("label.field", null, "When", h("select", { name: "scope" }, scopes)),
    h(
      "div.actions",
      null,
      h("button.button", { type: "button", onclick: closeDialogs }, "Cancel"),
      h("button.button", { onclick: () => (share = true) }, "Share"),
      h("button.button.danger", null, "Erase"),
    ),
  ]);
  const scope = form?.elements.scope.value;
  return form && { share, always: scope === "always", everywhere: scope === "everywhere" };
}
