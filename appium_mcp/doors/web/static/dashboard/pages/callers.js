import { h } from "../../shared/dom.js";
import { counted, moment, callerName } from "../../shared/format.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { announce, complain } from "../../shared/toasts.js";
import { openDialog } from "../../shared/dialog.js";
import { account, call } from "../account.js";
import { confirm, dialogActions } from "../dialog.js";
import { heading, table } from "../frame.js";
import { PagedSearch } from "../paged-search.js";

const TOOL = "auth_callers";
const MAX_NAMED = 5;

export function callersPage({ signal }) {
  const listing = new PagedSearch(TOOL, signal);

  async function block({ caller, name, devices = [], madeKeys = [] }) {
    const answer = await confirm({
      title: `Block ${name}?`,
      text: [
        `${caller} is refused at once, whatever its credential, and its links stop working. `,
        devices.length > 0 && `Its sessions on ${some(devices)} end. `,
        madeKeys.length > 0 && `The keys that it made are revoked for good: ${some(madeKeys)}.`,
      ],
      verb: "Block",
      reasonHint: "Only admins see it",
    });
    if (!answer) return;
    const done = await call(TOOL, { action: "block", caller, ...answer });
    announce(
      `${name} is blocked. Took back ${counted(done.releasedDevices.length, "device")}, ` +
        `and revoked ${counted(done.revokedKeys.length, "key")}.`,
    );
    if (done.warning) complain({ message: done.warning });
    await listing.refresh();
  }

  /** A CI job, or someone who has not come yet, is in no list. */
  async function blockById() {
    const field = h("input", { required: true, maxlength: 1100, spellcheck: "false" });
    const form = await openDialog("Block by id", [
      h("label.field", null, "Caller, as key:subject or oauth:issuer#subject", field),
      dialogActions("Continue"),
    ]);
    const caller = form?.querySelector("input").value.trim();
    if (!caller) return;
    const { callers } = await call(TOOL, { action: "list", search: caller.slice(-200) });
    await block(callers.find((each) => each.caller === caller) ?? { caller, name: callerName(caller) });
  }

  async function unblock({ caller, name }) {
    await call(TOOL, { action: "unblock", caller });
    announce(`${name} is no longer blocked.`);
    await listing.refresh();
  }

  function row(each) {
    const [verb, act] = each.blocked ? ["Unblock", unblock] : ["Block", block];
    const props = { "aria-label": `${verb} ${each.name}` };
    return {
      key: each.caller,
      cells: [
        [h("strong", null, each.name), h("code.id", null, each.caller)],
        each.blocked ? blocked(each) : badge("Allowed", "good"),
        each.keys,
        some(each.devices) || "None",
        h(
          "div.actions",
          null,
          each.caller === account.identity.id
            ? badge("You")
            : button(verb, `caller ${each.caller}`, () => act(each), props),
        ),
      ],
    };
  }

  return () => [
    heading("Callers", "Who has a key, has signed in, holds a device or is blocked.", {
      actions: [
        listing.field("Find a caller", "Name or id"),
        button("Block by id", "block by id", blockById),
      ],
    }),
    listing.show("the callers", ({ callers }) => [
      callers.length
        ? table(["Caller", "State", "Keys", "Devices", ""], callers.map(row))
        : emptyState("people", "No caller matches", "Try another name."),
      listing.pager(),
    ]),
  ];
}

function blocked({ blockedAt, blockedBy, blockedByName, reason }) {
  const by = blockedBy ? `by ${blockedByName ?? callerName(blockedBy)}` : "from the shell";
  const why = `${moment(blockedAt)}, ${by}${reason ? `: ${reason}` : ""}`;
  return h("div", null, badge("Blocked", "bad"), h("p.hint", null, why));
}

function some(names) {
  const more = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
