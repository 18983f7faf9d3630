// The forms that make a key. They stay open after a refusal, with all that was typed.

import { h, redraw } from "../../shared/dom.js";
import { ofAction } from "../../shared/failures.js";
import { banner } from "../../shared/parts.js";

const USUAL_DAYS = 30;
const SCOPES = {
  "appium:use": "Take and drive devices",
  "appium:read": "Look at the lab",
  "appium:approve": "Approve calls that are held. Never give this to an agent",
  "appium:host": "Lend a host's phones",
};

const field = (label, name, props, hint) =>
  h(
    "div",
    { key: name },
    h("label.field", null, label, h("input", { name, autocomplete: "off", ...props })),
    hint && h("p.hint", null, hint),
  );
const words = (text) => text.split(/[\s,]+/).filter(Boolean);
const first = { required: true, maxlength: 200, mounted: (input) => input.focus() };

function kindField(...kinds) {
  const names = { user: "A person or their IDE", service: "A CI job or bot" };
  const options = kinds.map((value) => h("option", { key: value, value }, names[value]));
  return h("label.field", null, "Used by", h("select", { name: "kind" }, options));
}

export function personalKeyForm({ maxDays, offeredScopes, usualScopes }, create, oncancel) {
  const days = { type: "number", required: true, min: 1, max: maxDays };
  const scope = (value) =>
    h(
      "label.choice",
      { key: value },
      h("input", { type: "checkbox", name: "scopes", value, checked: usualScopes.includes(value) }),
      h("span", null, h("code", null, value), " ", h("span.hint", null, SCOPES[value])),
    );
  const fields = [
    field("Name", "name", { ...first, placeholder: "Cursor on my laptop" }),
    kindField("user", "service"),
    field("Days until it expires", "days", { ...days, value: Math.min(USUAL_DAYS, maxDays) }),
    h("fieldset", null, h("legend", null, "It may"), offeredScopes.map(scope)),
  ];
  const read = (form) => ({
    name: form.get("name").trim(),
    kind: form.get("kind"),
    days: Number(form.get("days")),
    scopes: form.getAll("scopes"),
  });
  function submit(form) {
    if (!form.has("scopes")) throw new Error("Tick at least one thing that the key may do.");
    return create(read(form));
  }
  return keyForm("A key that acts as you", fields, submit, oncancel);
}

export function labKeyForm({ usualScopes }, create, oncancel) {
  const fields = [
    field("Id", "keyId", { ...first, placeholder: "nightly" }, "No spaces, _ or :"),
    field("Subject", "subject", { required: true }, "Keys with one subject are one caller"),
    kindField("service", "user"),
    field("Scopes", "scopes", { required: true, value: usualScopes.join(", ") }, "With commas between"),
    field("Roles (optional)", "roles", null, "With commas between"),
    field("Days until it expires", "days", { type: "number", min: 1, value: 90 }, "Empty for never"),
    field("Note (optional)", "name", { maxlength: 200 }),
  ];
  const read = (form) => ({
    keyId: form.get("keyId").trim(),
    subject: form.get("subject").trim(),
    kind: form.get("kind"),
    scopes: words(form.get("scopes")),
    roles: form.get("roles").split(",").map((role) => role.trim()).filter(Boolean),
    days: Number(form.get("days")) || undefined,
    name: form.get("name").trim() || undefined,
  });
  return keyForm("A key for a bot, a host or a person", fields, (form) => create(read(form)), oncancel);
}

function keyForm(title, fields, create, oncancel) {
  let busy = false;
  let problem = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    redraw((busy = true));
    try {
      await create(new FormData(event.target));
    } catch (error) {
      problem = ofAction(error).message;
    }
    redraw((busy = false));
  }

  return () =>
    h(
      "form.card.key-form",
      { key: title, "aria-label": title, onsubmit },
      h("h2", null, title),
      problem && banner(problem),
      h("div.fields", null, fields),
      h(
        "div.actions",
        null,
        h("button.button.primary", { "aria-busy": busy }, "Make key"),
        h("button.button", { type: "button", onclick: oncancel }, "Cancel"),
      ),
    );
}
