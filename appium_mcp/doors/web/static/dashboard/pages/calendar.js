// A week of reservations, a column for each day, and the form that makes one.

import { openDialog } from "../../shared/dialog.js";
import { h, redraw } from "../../shared/dom.js";
import { callerName, moment } from "../../shared/format.js";
import { button } from "../../shared/parts.js";
import { announce } from "../../shared/toasts.js";
import { account, call, may } from "../account.js";
import { confirm, dialogActions } from "../dialog.js";
import { heading } from "../frame.js";
import { Polled } from "../polled.js";

/**
 * @typedef {object} Reservation Of somebody else's, only the phones and the times are told.
 * @property {string[]} devices
 * @property {string} from
 * @property {string} until
 * @property {string} [reservationId]
 * @property {string} [for]
 * @property {string} [reason]
 * @property {string[]} [outOfServiceNow]
 */

const TOOL = "appium_devices";
const POLL_MS = 15000;
const HOUR_MS = 3600 * 1000;
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", month: "short", day: "numeric" });
const TIME = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const CORRECTABLE = ["invalid_arguments", "device_busy", "no_matching_device", "too_large"];

/** @type {import("../tabs.js").Page} */
export function calendarPage({ signal }) {
  const listing = new Polled(() => call(TOOL, { action: "reservations" }), () => POLL_MS, signal);
  let week = 0;

  /** What was typed comes back with the reason if it is refused. */
  async function reserve() {
    for (let wish = usualWish(), problem; (wish = await reservationForm(wish, problem)); ) {
      try {
        const made = await call(TOOL, { action: "reserve", ...argumentsOf(wish) });
        announce(`${made.devices.join(" and ")} reserved from ${moment(made.from)}.`);
        week = Math.floor((Date.parse(made.from) - midnight(0).getTime()) / (7 * 24 * HOUR_MS));
        return listing.refresh();
      } catch (error) {
        if (!CORRECTABLE.includes(error.code)) throw error;
        problem = error.message;
      }
    }
  }

  /** @param {Reservation} reservation */
  async function cancel({ reservationId, devices, from }) {
    const text = `${devices.join(" and ")} can then be lent to anyone from ${moment(from)}.`;
    if (!(await confirm({ title: "Give the reservation up?", text, verb: "Give it up" }))) return;
    await call(TOOL, { action: "cancel_reservation", reservationId });
    await listing.refresh();
  }

  /** @param {Reservation} each */
  function entry(each) {
    const { reservationId: id, devices, reason, outOfServiceNow: unwell } = each;
    const whose = each.for === account.identity.id ? "You" : each.for && callerName(each.for);
    const label = { class: "quiet", "aria-label": `Give up ${devices.join(" and ")}` };
    return h(
      "li",
      { key: `${each.from} ${devices}`, class: id && "mine" },
      h("strong", null, TIME.formatRange(new Date(each.from), new Date(each.until))),
      h("p", null, devices.join(", ")),
      h("p.hint", null, [whose ?? "Somebody else", reason].filter(Boolean).join(" · ")),
      unwell && h("p.hint", null, `Out of service now: ${unwell.join(", ")}`),
      id && may(`${TOOL}.cancel_reservation`) && button("Give up", id, () => cancel(each), label),
    );
  }

  /** @param {Reservation[]} reservations @param {number} ahead In days. */
  function day(reservations, ahead) {
    const [begins, ends] = [midnight(ahead), midnight(ahead + 1)];
    const its = reservations.filter((r) => new Date(r.from) < ends && new Date(r.until) > begins);
    return h(
      "section.card",
      { key: ahead },
      h("h2", null, ahead === 0 ? "Today" : DAY.format(begins)),
      its.length ? h("ul", null, its.map(entry)) : h("p.hint", null, "Nothing reserved"),
    );
  }

  /** @param {string} label @param {number} weeks */
  const turn = (label, weeks) =>
    button(label, label, () => {
      week = Math.max(0, week + weeks);
      redraw();
    });

  return () => [
    heading("Calendar", "Reserved phones are lent to nobody else from ten minutes before.", {
      actions: [
        week > 0 && turn("Earlier", -1),
        turn("Later", 1),
        may(`${TOOL}.reserve`) && button("Reserve", "reserve", reserve, { class: "primary" }),
      ],
    }),
    listing.show("the reservations", ({ reservations }) =>
      h("div.calendar", null, Array.from({ length: 7 }, (_, n) => day(reservations, week * 7 + n))),
    ),
  ];
}

/** @param {number} ahead In days, in the reader's own zone. */
function midnight(ahead) {
  const today = new Date();
  return new Date(today.getFullYear(), today.getMonth(), today.getDate() + ahead);
}

/** @returns {Record<string, string>} The next whole hour, as the form's fields hold it. */
function usualWish() {
  const start = new Date().setMinutes(60, 0, 0);
  /** @param {number} time */
  const local = (time) =>
    new Date(time - new Date(time).getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  return { what: "android", count: "1", from: local(start), until: local(start + HOUR_MS) };
}

/** @param {Record<string, string>} wish */
function argumentsOf({ what, count, from, until, team, reason }) {
  const platform = ["android", "ios"].find((each) => each === what.trim().toLowerCase());
  return {
    ...(platform ? { platform } : { device: what.trim() }),
    count: Number(count),
    from: new Date(from).toISOString(),
    until: new Date(until).toISOString(),
    team: team || undefined,
    reason: reason.trim() || undefined,
  };
}

/**
 * @param {Record<string, string>} wish
 * @param {string} [problem]
 * @returns {Promise<Record<string, string> | null>}
 */
async function reservationForm(wish, problem) {
  /** @param {string} label @param {string} name @param {object} props */
  const field = (label, name, props) =>
    h("label.field", null, label, h("input", { name, value: wish[name], ...props }));
  /** @type {string[]} */
  const teams = account.identity.teams ?? [];
  const choices = ["", ...teams].map((value) =>
    h("option", { value, selected: value === wish.team }, value ? `Team ${value}` : "You"),
  );
  const form = await openDialog("Reserve phones", [
    problem && h("p.banner", { role: "alert" }, problem),
    field("android, ios, or a phone's name or tag", "what", { required: true, maxlength: 200 }),
    field("How many", "count", { type: "number", min: 1, required: true }),
    field("From", "from", { type: "datetime-local", required: true }),
    field("Until", "until", { type: "datetime-local", required: true }),
    teams.length > 0 && h("label.field", null, "For", h("select", { name: "team" }, choices)),
    field("Reason (optional)", "reason", { maxlength: 200 }),
    dialogActions("Book"),
  ]);
  return form && /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
}
