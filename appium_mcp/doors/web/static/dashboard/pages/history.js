// Past and present sessions, newest first: the viewer's own, or everybody's for an admin.

import { h, redraw } from "../../shared/dom.js";
import { counted, moment, span } from "../../shared/format.js";
import { button, emptyState } from "../../shared/parts.js";
import { account } from "../account.js";
import { sessionPath } from "../device-card.js";
import { heading, noted, table } from "../frame.js";
import { HistorySearch } from "../history-search.js";
import { endingOf, outcomeBadge, stepsOf } from "../outcome.js";

const LOCAL_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d$/;
const SESSION_ID = /^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$/i;

export function historyPage({ lab, signal }) {
  const search = new HistorySearch(signal, (address) => (lab.historyAddress = address));
  const form = searchForm(search);
  const lead = ({ keptDays }) =>
    `${account.identity.admin ? "Everybody's" : "Your"} sessions of the last ${counted(keptDays, "day")}.`;
  let known;
  return () => {
    known = search.page.value ?? known;
    return [
      heading("History", known && lead(known)),
      form(),
      search.page.show("the history", (page) => [
        page.note && h("p.hint", { key: "note" }, page.note),
        results(page, search),
        pager(page, search),
      ]),
    ];
  };
}

function searchForm(search) {
  const atFirst = search.filters;
  const key = Math.random(); // Another address brings new fields, without what was typed in these.
  let element;
  const find = () => redraw(search.find(new FormData(element)));
  const onsubmit = (event) => {
    event.preventDefault();
    find();
  };
  const exportCsv = async () => {
    if (!element.reportValidity()) return;
    find();
    await search.exportCsv();
  };
  const field = (title, name, props) =>
    h("label.field", { key: name }, title, h("input", { name, value: atFirst[name], ...props }));
  const text = (placeholder) => ({ type: "search", maxlength: 200, placeholder });
  // A link may say "7d", which a field for times would show as empty.
  const time = (given) => ({ type: !given || LOCAL_TIME.test(given) ? "datetime-local" : "text" });
  const failed = { type: "checkbox", name: "failed", checked: Boolean(atFirst.failed) };
  return () =>
    h(
      "form.card.history-search",
      { key, role: "search", onsubmit, mounted: (form) => (element = form) },
      field("Label", "label", text("Whole, or a part and *")),
      field("Device", "device", text("Name or serial")),
      account.identity.admin && field("Caller", "caller", text("Name, or a word of it")),
      field("From", "since", time(atFirst.since)),
      field("To", "until", time(atFirst.until)),
      h(
        "div.actions",
        null,
        h("label.check", null, h("input", failed), "Only failed"),
        button("Export CSV", "export history", exportCsv),
        h("button.button.primary", null, "Search"),
      ),
    );
}

function results({ sessions, nextCursor }, { filters, isFirstPage }) {
  const { admin } = account.identity;
  if (sessions.length) {
    const columns = ["Session", "Device", admin && "Caller", "Started", "Held", "Outcome"];
    return table(columns.filter(Boolean), sessions.map(row));
  }
  if (nextCursor || !isFirstPage) return emptyState("clock", "No match on this page", null);
  if (Object.keys(filters).length === 0) {
    return emptyState("clock", "No sessions yet", "Each appears here as soon as it starts.");
  }
  const byId = SESSION_ID.test(filters.label ?? "") && { href: sessionPath(filters.label) };
  return emptyState(
    "clock",
    "No session matches",
    "Try fewer filters. A device needs its whole name.",
    byId && h("a.button", byId, "Open the session with this id"),
  );
}

function row(session) {
  const { id, sessionId, label, device, host, caller, callerName, outcome } = session;
  const link = h("a.strong", { href: `#/history/${id}` }, label || "No label");
  const cells = [
    noted(link, h("code", { title: sessionId }, sessionId.slice(0, 8))),
    noted(device, host),
    account.identity.admin && h("span", { title: caller }, callerName),
    h("time.unbroken", { datetime: session.startedAt }, moment(session.startedAt)),
    span(session.heldSeconds),
    noted(outcomeBadge(session), outcome === "interrupted" ? endingOf(session) : stepsOf(session)),
  ];
  return { key: id, cells: cells.filter(Boolean) };
}

function pager({ nextCursor, searchedBackTo }, search) {
  if (search.isFirstPage && !nextCursor) return null;
  const reach = searchedBackTo && `Searched back to ${moment(searchedBackTo)}. There may be more.`;
  const turn = (label, action) =>
    button(label, label, () => {
      action();
      document.querySelector("h1").focus(); // The button goes with the page that it was on.
    });
  return h(
    "nav.pager",
    { "aria-label": "Pages of sessions" },
    h("p.hint", { role: "status" }, reach),
    !search.isFirstPage && turn("Newer", () => search.newer()),
    nextCursor && turn("Older", () => search.older()),
  );
}
