import { h, redraw } from "../../shared/dom.js";
import { callerName, platformName, since } from "../../shared/format.js";
import { button, emptyState } from "../../shared/parts.js";
import { account, may } from "../account.js";
import { deviceCard } from "../device-card.js";
import { heading, section, table } from "../frame.js";

const FILTER_FROM = 7;
const OUT_OF_USE = ["quarantined", "drained", "unavailable"];

export function devicesPage({ lab, signal }) {
  lab.follow(signal);
  let wanted = "";
  const matches = ({ name, udid, platform, state, holder, label, tags = [] }) =>
    [name, udid, platform, state, holder, label, ...tags].join(" ").toLowerCase().includes(wanted);
  const filter = h("input.filter", {
    type: "search",
    placeholder: "Filter by name, tag or state",
    "aria-label": "Filter devices",
    oninput: (event) => redraw((wanted = event.target.value.trim().toLowerCase())),
  });

  function cards(devices) {
    const shown = devices.filter(matches);
    if (shown.length)
      return h(
        "ul.cards",
        null,
        shown.map((device) => deviceCard(device, lab)),
      );
    if (devices.length) return emptyState("phone", "No device matches", "Try another word.");
    return emptyState(
      "phone",
      "No devices",
      "Attach a phone to the server's host, or ask the operator to list one for you in the inventory.",
    );
  }

  return () => [
    heading("Devices", "A device that you take is yours alone until you give it back.", {
      actions: (wanted || lab.listing.value?.devices.length >= FILTER_FROM) && filter,
    }),
    lab.listing.show("the devices", ({ devices, queue }) => [
      devices.length > 0 && totals(devices, queue),
      cards(devices),
      devices.length > 0 && waiting(queue, lab),
    ]),
  ];
}

function totals(devices, queue) {
  const count = (...states) => devices.filter(({ state }) => states.includes(state)).length;
  const figures = {
    Free: count("free"),
    "In use": count("busy", "resetting"),
    "Out of use": count(...OUT_OF_USE),
    Waiting: queue.length,
  };
  const figure = ([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value));
  return h("dl.card.totals", null, Object.entries(figures).map(figure));
}

function waiting(queue, lab) {
  const row = ({ position, caller, wants, label, since: began, taskId }, index) => ({
    key: taskId ?? index,
    cells: [
      h(
        "strong",
        null,
        position,
        ". ",
        caller === account.identity.id ? "You" : callerName(caller),
      ),
      wants ? platformName(wants) : "Any device",
      label,
      since(began),
      taskId &&
        may("appium_task.cancel") &&
        h(
          "div.actions",
          null,
          button("Leave", `leave ${taskId}`, () => lab.leaveQueue(taskId)),
        ),
    ],
  });
  const others = queue.length - queue.waiting.length;
  const rest =
    others === 1 ? "1 other request is waiting." : `${others} other requests are waiting.`;
  return section(
    "Queue",
    "First come, first served.",
    queue.waiting.length > 0 &&
      table(["Caller", "Wants", "Label", "Waiting", ""], queue.waiting.map(row)),
    queue.length === 0 && h("p.card.note", null, "Nobody is waiting."),
    others > 0 && h("p.card.note", null, rest),
  );
}
