import { openDialog } from "../../shared/dialog.js";
import { h, redraw } from "../../shared/dom.js";
import { callerName, moment, since, until } from "../../shared/format.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { announce, complain } from "../../shared/toasts.js";
import { account, call, may, rotateOwnKey } from "../account.js";
import { closeDialogs, confirm } from "../dialog.js";
import { heading, section, table } from "../frame.js";
import { labKeyForm, personalKeyForm } from "../keys/forms.js";
import { newKeyCard } from "../keys/new-key.js";
import { PagedSearch } from "../paged-search.js";
import { Polled } from "../polled.js";

const [OWN, ALL] = ["auth_personal_keys", "auth_keys"];
const POLL_MS = 10000;
const STATES = {
  active: ["Active", "good"],
  paused: ["Paused until its maker signs in"],
  expired: ["Expired"],
  revoked: ["Revoked", "bad"],
};
const YOURS = "This is the key that you are signed in with.";
const OVERLAPS = [
  [0, "Now"],
  [60, "In an hour"],
  [24 * 60, "In a day"],
  [7 * 24 * 60, "In a week"],
];

export function keysPage({ signal }) {
  const own = may(OWN) && new Polled(() => call(OWN, { action: "list" }), () => POLL_MS, signal);
  const all = may(ALL) && new PagedSearch(ALL, signal);
  const refresh = () => Promise.all([own && own.refresh(), all && all.refresh()]);
  let form = null;
  // A secret is shown once, so no other action takes its card away.
  const made = new Set();

  function showKey(key) {
    const card = newKeyCard(key, () => made.delete(card) && backToTop());
    made.add(card);
    return refresh();
  }

  function opener(label, tool, listing, formOf) {
    const close = () => {
      form = null;
      backToTop();
    };
    async function create(fields) {
      const key = await call(tool, { action: "create", ...fields });
      form = null;
      await showKey(key);
    }
    const open = () => (form = formOf(listing.value, create, close));
    return listing?.value && may(`${tool}.create`) && button(label, `new ${tool}`, open, primary);
  }

  async function rotate({ id }) {
    const overlapMinutes = await askForOverlap(id);
    if (overlapMinutes === null) return;
    const send = isSignedInWith(id) ? rotateOwnKey : call;
    await showKey(await send(ALL, { action: "rotate", keyId: id, overlapMinutes }));
  }

  async function revoke(tool, key) {
    const text =
      (isSignedInWith(key.id) ? `${YOURS} ` : "") +
      "Whatever uses it is refused at once, and its links end. " +
      "A caller who has no other credential loses its devices.";
    if (!(await confirm({ title: `Revoke ${titleOf(key)}?`, text, verb: "Revoke" }))) return;
    const { devices, releasedDevices } = await call(tool, { action: "revoke", keyId: key.id });
    const freed = releasedDevices?.length ? ` Took back ${releasedDevices.join(", ")}.` : "";
    announce(`${titleOf(key)} is revoked.${freed}`);
    if (devices?.length) {
      const held = `${key.callerName} still holds ${devices.join(", ")}.`;
      complain({ message: `${held} Release devices under Devices, or block them under Callers.` });
    }
    await refresh();
  }

  function row(tool, key) {
    const act = (verb, action) =>
      !hasEnded(key) &&
      may(`${tool}.${verb.toLowerCase()}`) &&
      button(verb, `${verb} ${tool} ${key.id}`, action, { "aria-label": `${verb} ${titleOf(key)}` });
    return {
      key: key.id,
      cells: [
        [h("strong", null, titleOf(key)), h("span.id", null, key.personal ? key.id : key.name)],
        ...(tool === ALL ? [callerOf(key)] : []),
        [...key.scopes, ...(key.personal ? [] : key.roles.map((role) => `role ${role}`))].join(", "),
        badge(...STATES[key.state]),
        !hasEnded(key) && expiry(key),
        key.lastUsedAt ? `${since(key.lastUsedAt)} ago` : "Never",
        h(
          "div.actions",
          null,
          key.source === "saved" && !key.personal && act("Rotate", () => rotate(key)),
          act("Revoke", () => revoke(tool, key)),
        ),
      ],
    };
  }

  function keyTable(tool, keys) {
    const caller = tool === ALL ? ["Acts as"] : [];
    const columns = ["Key", ...caller, "Rights", "State", "Expires", "Last used", ""];
    return table(columns, keys.map((key) => row(tool, key)));
  }

  const ownKeys = ({ keys }) =>
    keys.length
      ? keyTable(OWN, keys)
      : emptyState("key", "You have no key", "Make one to connect your IDE or a CI job.");
  const allKeys = ({ keys }) => [
    keys.length ? keyTable(ALL, keys) : emptyState("key", "No key matches", "Try another name."),
    all.pager(),
  ];
  return () => [
    heading("Keys", "An IDE, a CI job or a host signs in with a key.", {
      actions: [
        opener("New personal key", OWN, own, personalKeyForm),
        opener("New key", ALL, all, labKeyForm),
      ],
    }),
    form?.(),
    [...made].map((card) => card()),
    own && section("Your keys", "They act as you.", own.show("your keys", ownKeys)),
    all &&
      section("All keys", null, all.field("Find a key", "Id, note or caller"), all.show("the keys", allKeys)),
  ];
}

const primary = { class: "primary" };
const titleOf = (key) => (key.personal ? key.name : key.id);
const hasEnded = ({ state }) => state === "expired" || state === "revoked";
const isSignedInWith = (id) => account.identity?.keyId === id;
const backToTop = () => redraw(document.querySelector("h1").focus());

const expiry = ({ expiresAt }) =>
  expiresAt ? h("span", { title: moment(expiresAt) }, `In ${until(expiresAt)}`) : "Never";

function callerOf({ caller, callerName: name, personal, source, madeBy, madeByName }) {
  let origin = madeBy && `Made by ${madeByName ?? callerName(madeBy)}`;
  if (personal) origin = "Personal key";
  if (source === "environment") origin = "In the server's settings";
  return h("div", { title: caller }, name, h("p.hint", null, origin));
}

/** In minutes, or null when declined. */
async function askForOverlap(id) {
  const options = OVERLAPS.map(([value, text]) => h("option", { key: text, value }, text));
  const form = await openDialog(`Give ${id} a new secret?`, [
    isSignedInWith(id) && h("p", null, `${YOURS} You stay signed in, and are shown the new secret.`),
    h("label.field", null, "The old secret stops working", h("select", null, options)),
    h(
      "div.actions",
      null,
      h("button.button", { type: "button", onclick: closeDialogs }, "Cancel"),
      h("button.button.danger", null, "Rotate"),
    ),
  ]);
  return form && Number(form.querySelector("select").value);
}
