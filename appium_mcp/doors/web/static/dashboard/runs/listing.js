// One of appium_history's lists, a page at a time, with filters that are links.

import { h } from "../../shared/dom.js";
import { button } from "../../shared/parts.js";
import { account, call } from "../account.js";
import { Polled } from "../polled.js";
import { pageQuery, queryOf } from "./words.js";

const POLL_MS = 15000;

export class HistoryListing extends Polled {
  #cursors;

  /**
   * @param {object} wanted The call's arguments.
   * @param {AbortSignal} signal
   * @param {(page: any) => number | null} [everyMs]
   */
  constructor(wanted, signal, everyMs = () => POLL_MS) {
    const cursors = [];
    super(() => call("appium_history", { limit: 25, ...wanted, cursor: cursors.at(-1) }), everyMs, signal);
    this.#cursors = cursors;
  }

  get isFirstPage() {
    return this.#cursors.length === 0;
  }

  pager() {
    const { nextCursor } = this.value;
    const turn = (label, move) =>
      button(label, `page ${label}`, () => {
        move();
        return this.refresh();
      });
    if (this.isFirstPage && !nextCursor) return null;
    return h(
      "nav.pager",
      { "aria-label": "Pages of the list" },
      !this.isFirstPage && turn("Previous", () => this.#cursors.pop()),
      nextCursor && turn("Next", () => this.#cursors.push(nextCursor)),
    );
  }
}

/**
 * A choice between filters, which stays in the page's address.
 * @param {string} name
 * @param {Record<string, string>} choices Each one's value, by its label.
 */
export function filter(name, choices) {
  const query = pageQuery();
  const choice = ([label, value]) => {
    const onclick = () => {
      location.hash = location.hash.split("?")[0] + queryOf({ ...query, [name]: value });
    };
    const isChosen = (query[name] ?? "") === value;
    return h("button", { key: label, type: "button", "aria-pressed": isChosen, onclick }, label);
  };
  const props = { key: name, role: "group", "aria-label": `Filter by ${name}` };
  return h("div.segments", props, Object.entries(choices).map(choice));
}

export function teamFilter() {
  const teams = account.identity.teams ?? [];
  const choices = Object.fromEntries([["All teams", ""], ...teams.map((team) => [team, team])]);
  return teams.length > 1 && filter("team", choices);
}
