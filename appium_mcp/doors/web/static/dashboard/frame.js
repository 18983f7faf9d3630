// The headings and tables that the pages share.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

export function heading(title, lead, { actions = null, back = null } = {}) {
  return [
    back && h("a.back", { href: back.href }, icon("back"), back.name),
    h(
      "div.heading",
      null,
      h("div", null, h("h1", { tabindex: -1 }, title), h("p.lead", null, lead)),
      actions && h("div.actions", null, actions),
    ),
  ];
}

export function section(title, note, ...content) {
  const header = h("header", null, h("h2", null, title), note && h("p.hint", null, note));
  return h("section.section", { key: title }, header, content);
}

/** `rows` have a `key` and `cells`. In a narrow window each cell is shown beside its column's name. */
export function table(columns, rows) {
  const header = (name) => h("th", { scope: "col" }, name || h("span.unseen", null, "Actions"));
  const cell = (content, index) => h("td", { "data-name": columns[index] }, content);
  return h(
    "table.card",
    null,
    h("thead", null, h("tr", null, columns.map(header))),
    h(
      "tbody",
      null,
      rows.map(({ key, cells }) => h("tr", { key }, cells.map(cell))),
    ),
  );
}

export const meter = (share) =>
  h("span.meter", { "aria-hidden": true }, h("span", { style: { width: `${share * 100}%` } }));

/** A cell's content, with a remark beneath it. */
export const noted = (main, note) => h("div", null, main, h("span.note-below", null, note));
