// An admin's list of teams, and the form that makes or changes one.

import { openDialog } from "../../shared/dialog.js";
import { h } from "../../shared/dom.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { call } from "../account.js";
import { confirm, dialogActions } from "../dialog.js";
import { heading, table } from "../frame.js";
import { Polled } from "../polled.js";

/** @typedef {{ name: string, members: string[], maxSessions?: number | null }} Team */

const TOOL = "auth_teams";
const POLL_MS = 15000;

/** @type {import("../tabs.js").Page} */
export function teamsPage({ signal }) {
  const listing = new Polled(() => call(TOOL, { action: "list" }), () => POLL_MS, signal);

  /** @param {Team} [existing] What was typed comes back with the reason if it is refused. */
  async function edit(existing) {
    for (let team = existing, problem; (team = await teamForm(team, Boolean(existing), problem)); ) {
      try {
        if (!existing) await requireNew(team.name);
        await call(TOOL, { action: "set", ...team });
        announce(`The team ${team.name} is saved.`);
        return listing.refresh();
      } catch (error) {
        if (error.code !== "invalid_arguments") throw error;
        problem = error.message;
      }
    }
  }

  /** `set` would replace the members of a team that has the name already. */
  async function requireNew(name) {
    const { teams } = await call(TOOL, { action: "list" });
    if (!teams.some((team) => team.name === name.toLowerCase())) return;
    const error = new Error(`There is a team ${name} already. Edit it, or choose another name.`);
    throw Object.assign(error, { code: "invalid_arguments" });
  }

  /** @param {Team} team */
  async function remove({ name }) {
    const text = "Its members can no longer reach its builds, runs, phones and secrets.";
    if (!(await confirm({ title: `Delete the team ${name}?`, text, verb: "Delete" }))) return;
    await call(TOOL, { action: "delete", name });
    await listing.refresh();
  }

  /** @param {Team} team */
  function row(team) {
    const action = (verb, act, props) =>
      button(verb, `${verb} ${team.name}`, () => act(team), {
        "aria-label": `${verb} ${team.name}`,
        ...props,
      });
    return {
      key: team.name,
      cells: [
        h("strong", null, team.name),
        h("div.badges.members", null, team.members.map((member) => badge(member))),
        team.maxSessions || "No limit",
        h("div.actions", null, action("Edit", edit), action("Delete", remove, { class: "quiet" })),
      ],
    };
  }

  return () => [
    heading("Teams", "Members share builds and runs, and can take over each other's phones.", {
      actions: button("New team", "new team", () => edit(), { class: "primary" }),
    }),
    listing.show("the teams", ({ teams }) =>
      teams.length
        ? table(["Team", "Members", "Sessions at once", ""], teams.map(row))
        : emptyState("people", "No teams", "Until there is one, callers share nothing."),
    ),
  ];
}

/**
 * @param {Team | undefined} team
 * @param {boolean} exists
 * @param {string} [problem]
 * @returns {Promise<Team | null>}
 */
async function teamForm(team, exists, problem) {
  const name = { name: "team", required: true, readonly: exists, value: team?.name };
  const members = { name: "members", rows: 5, placeholder: "key:shop-ci\nrole:shop", autofocus: exists };
  const quota = { name: "quota", type: "number", min: 0, value: team?.maxSessions || null };
  const form = await openDialog(exists ? `Edit ${team.name}` : "New team", [
    problem && h("p.banner", { role: "alert" }, problem),
    h("label.field", null, "Name", h("input", name)),
    h("label.field", null, "Members, one a line", h("textarea", members, team?.members.join("\n"))),
    h("p.hint", null, "Each is key:subject, oauth:issuer#subject, or role:name for a whole group."),
    h("label.field", null, "Sessions at once (optional)", h("input", quota)),
    dialogActions("Save"),
  ]);
  if (!form) return null;
  const lines = form.elements.members.value.split("\n").map((line) => line.trim());
  return {
    name: form.elements.team.value.trim(),
    members: lines.filter(Boolean),
    maxSessions: Number(form.elements.quota.value),
  };
}
