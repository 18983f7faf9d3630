import { h } from "../../shared/dom.js";
import { callerName, platformName, since } from "../../shared/format.js";
import { button, emptyState } from "../../shared/parts.js";
import { account, may } from "../account.js";
import { deviceCard, STATES } from "../device-card.js";
import { heading, section, table } from "../frame.js";
import { PAGE_SIZE } from "../lab.js";

const FILTER_FROM = 7;
const TYPING_MS = 250;
const OUT_OF_USE = ["kept", "quarantined", "drained", "unavailable"];

export function devicesPage({ lab, signal }) {
  lab.follow(signal);
  let typing;
  signal.addEventListener("abort", () => clearTimeout(typing));
  const search = h("input.filter", {
    type: "search",
    maxlength: 200,
    placeholder: "Name, tag, model or host",
    "aria-label": "Filter devices",
    oninput: ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(() => lab.show({ search: target.value.trim() }), TYPING_MS);
    },
  });
  const choice = (name, all, options) =>
    h(
      "select",
      { key: name, "aria-label": all, onchange: ({ target }) => lab.show({ [name]: target.value }) },
      [["", all], ...options].map(([value, text]) => h("option", { key: value, value }, text)),
    );
  const filters = [
    search,
    choice(
      "platform",
      "All platforms",
      ["android", "ios", "general"].map((platform) => [platform, platformName(platform)]),
    ),
    choice(
      "state",
      "All states",
      Object.entries(STATES).map(([state, [text]]) => [state, text]),
    ),
  ];

  function cards({ devices, inLab }) {
    if (devices.length)
      return h(
        "ul.cards",
        null,
        devices.map((device) => deviceCard(device, lab)),
      );
    if (inLab) return emptyState("phone", "No device matches", "Try another filter.");
    return emptyState(
      "phone",
      "No devices",
      "Attach a phone to the server's host, or ask the operator to list one for you in the inventory.",
    );
  }

  const filtering = () => Object.values(lab.query).some(Boolean);
  return () => [
    heading("Devices", "A device that you take is yours alone until you give it back.", {
      actions: (filtering() || lab.listing.value?.inLab >= FILTER_FROM) && filters,
    }),
    lab.listing.show("the devices", (page) => [
      page.inLab > 0 && totals(page.states, page.queue),
      cards(page),
      page.total > PAGE_SIZE && pager(page, lab),
      page.inLab > 0 && waiting(page.queue, lab),
    ]),
  ];
}

function pager({ devices, total, offset, nextOffset }, lab) {
  const show = (from) => lab.show({ offset: from }).then(() => scrollTo(0, 0));
  const turn = (label, to) => button(label, label, () => show(to));
  return h(
    "nav.pager",
    { "aria-label": "Pages of devices" },
    h("p.hint", { role: "status" }, `${offset + 1} to ${offset + devices.length} of ${total}`),
    offset > 0 && turn("Previous", Math.max(0, offset - PAGE_SIZE)),
    nextOffset && turn("Next", nextOffset),
  );
}

function totals(states, queue) {
  const count = (...names) => names.reduce((sum, name) => sum + (states[name] ?? 0), 0);
  const figures = {
    Free: count("free"),
    "In use": count("busy", "resetting", "reserved"),
    "Out of use": count(...OUT_OF_USE),
    Waiting: queue.length,
  };
  const figure = ([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value));
  return h("dl.card.totals", null, Object.entries(figures).map(figure));
}

function waiting(queue, lab) {
  const row = ({ position, caller, wants, label, since: began, taskId, ...named }, index) => ({
    key: taskId ?? index,
    cells: [
      h(
        "strong",
        null,
        position,
        ". ",
        caller === account.identity.id ? "You" : (named.callerName ?? callerName(caller)),
      ),
      wants ? platformName(wants) : "Any device",
      label,
      since(began),
      waiterActions(taskId, caller, named.callerName ?? callerName(caller), lab),
    ],
  });
  const others = queue.length - queue.waiting.length;
  const rest =
    others === 1 ? "1 other request is waiting." : `${others} other requests are waiting.`;
  return section(
    "Queue",
    "A free device goes to the first in line whom it suits.",
    queue.waiting.length > 0 &&
      table(["Caller", "Wants", "Label", "Waiting", ""], queue.waiting.map(row)),
    queue.length === 0 && h("p.card.note", null, "Nobody is waiting."),
    others > 0 && h("p.card.note", null, rest),
  );
}

function waiterActions(taskId, caller, name, lab) {
  const leave = () => lab.leaveQueue(taskId);
  const remove = () => lab.removeFromQueue(caller, name);
  const quiet = { class: "quiet", "aria-label": `Remove ${name}` };
  const offered = taskId
    ? may("appium_task.cancel") && button("Leave", `leave ${taskId}`, leave)
    : may("appium_devices.drop_waiters") && button("Remove", `remove ${caller}`, remove, quiet);
  return offered && h("div.actions", null, offered);
}
