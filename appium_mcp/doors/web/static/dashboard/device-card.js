// One device: its state, who has it, and what the viewer can do about that.

import { h } from "../shared/dom.js";
import { callerName, moment, platformName, since, size } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { badge, button, simulatedBadge } from "../shared/parts.js";
import { may } from "./account.js";
import { cardScreen } from "./card-screens.js";
import { takeOverButton, takerName } from "./handing-over.js";

export const STATES = {
  free: ["Free", "good", "Ready to be taken."],
  busy: ["In use", "busy", "Somebody else holds it."],
  resetting: ["Resetting", "plain", "It is being cleaned for its next holder."],
  reserved: ["Reserved", "busy"],
  kept: ["Kept", "busy"],
  quarantined: ["Quarantined", "bad"],
  drained: ["Drained", "plain"],
  unavailable: ["Unavailable", "bad"],
  unknown: ["Unknown", "plain", "Its Appium server has not been asked yet."],
};
const PICTURES = { general: "browser", any: "cloud" };

export const sessionPath = (sessionId) => `#/sessions/${encodeURIComponent(sessionId)}`;

export function deviceCard(device, lab) {
  const { name, platform, udid, mine, sessionId, simulated, tags = [] } = device;
  const system = [platformName(platform), device.platformVersion].filter(Boolean).join(" ");
  const usual = mine ? [sessionId ? "Yours" : "Starting", "accent"] : STATES[device.state];
  const [state, tone] = device.outOfReach ? ["Out of reach", "bad"] : usual;
  return h(
    "li.card.device",
    { key: `${name} ${udid}`, class: mine && "mine", "aria-label": name },
    h(
      "header",
      null,
      h("span.device-picture", null, icon(PICTURES[platform] ?? "phone")),
      h("h2", { title: udid }, name),
      badge(state, `state ${tone}`),
      h(
        "p.hint",
        null,
        [system, device.model, ...tags].filter(Boolean).join(" · "),
        simulated && simulatedBadge(),
      ),
    ),
    h(
      "div.story",
      null,
      cardScreen(device),
      story(device),
      leftovers(device),
      place(placeInQueue(device, lab)),
    ),
    h(
      "footer",
      null,
      h("div.actions", null, holderActions(device, lab), adminActions(device, lab)),
    ),
  );
}

function story(device) {
  const { holder, mine, label, reason, draining } = device;
  const name = holder && (device.holderName ?? callerName(holder));
  const who = holder && h("strong", { title: holder }, mine ? "You" : name);
  return [
    holder && h("p", null, who, `, for ${since(device.since)}`),
    label && h("p.hint", null, label),
    device.outOfReach && h("p.hint", null, "It is held, but its host does not answer."),
    (reason || !holder) && h("p.hint", null, reason ?? STATES[device.state][2]),
    device.host !== "localhost" && !device.simulated && h("p.hint", null, `On ${device.host}`),
    health(device),
    device.suspect && h("p.hint", null, badge("Suspect", "bad"), " ", device.suspect),
    device.reservedUntil &&
      h("p", null, `Reserved${device.reservedForYou ? " for you" : ""} until ${moment(device.reservedUntil)}`),
    device.warning && badge("You will have to make way", "bad"),
    device.onOfferToYou && badge("On offer to you", "accent"),
    device.offeredTo && h("p.hint", null, `On offer to ${takerName(device.offeredTo)}`),
    draining && badge("Draining", "busy"),
    device.restricted && badge("Kept for others", "plain"),
  ];
}

const CONNECTIONS = { usb: "USB", network: "Network", emulator: "Emulator", lost: "Not connected" };

function health({ battery, temperatureC, freeStorageMb, connection }) {
  const facts = [
    battery !== undefined && `${battery}% battery`,
    temperatureC !== undefined && `${temperatureC} °C`,
    freeStorageMb !== undefined && `${size(freeStorageMb * 2 ** 20)} free`,
    CONNECTIONS[connection],
  ].filter(Boolean);
  return facts.length > 0 && h("p.hint", null, facts.join(" · "));
}

function leftovers({ state, leftovers: items = [], leftBy, leftByName, keptForYou }) {
  const keeping = items.filter((each) => each.keeps);
  if (state !== "kept" || !keeping.length) return null;
  const who = keptForYou ? "You" : (leftByName ?? callerName(leftBy));
  return [
    h("p", null, h("strong", { title: leftBy }, who), " left:"),
    h("ul.hint.leftovers", null, keeping.map((each) => h("li", null, leftoverInWords(each)))),
  ];
}

const LEFTOVER_KINDS = { "app data": "Data in ", build: "A build of ", file: "The file " };

export const leftoverInWords = ({ kind, item, problem = "" }) =>
  (LEFTOVER_KINDS[kind] ? LEFTOVER_KINDS[kind] + item : item[0].toUpperCase() + item.slice(1)) +
  (problem ? ` (${problem})` : "");

const placeInQueue = ({ name }, lab) =>
  lab.listing.value.queue.waiting.find((each) => each.taskId && each.wants === name);

/** The queue itself may be a long way down the page. */
const place = (waiter) =>
  waiter && badge(`You are number ${waiter.position} in the queue`, "accent");

/** Take, Queue and Give back are one button to the browser, so that the focus stays on it. */
function holderActions(device, lab) {
  const { name, state, mine, sessionId } = device;
  const main = (label, action, props) =>
    button(label, `hold ${name}`, action, { "aria-label": `${label} ${name}`, ...props });
  const waiter = placeInQueue(device, lab);

  if (mine && sessionId) {
    return [
      h("a.button.primary", { href: sessionPath(sessionId), "aria-label": `Open ${name}` }, "Open"),
      may("appium_session_management.delete") && main("Give back", () => lab.giveBack(device)),
    ];
  }
  if (device.onOfferToYou) return takeOverButton(sessionId, name, lab);
  if (device.restricted || !may("appium_session_management.create")) return null;
  if (waiter && may("appium_task.cancel")) {
    return main("Leave queue", () => lab.leaveQueue(waiter.taskId));
  }
  if (mine || lab.isTaking(device)) return main("Starting", () => {}, { "aria-busy": true });
  const isSetAside = device.keptForYou || (state === "reserved" && device.reservedForYou);
  const free = state === "free" || state === "unknown" || isSetAside;
  if (!free && (!["busy", "resetting", "reserved"].includes(state) || device.draining)) return null;

  const verb = free ? "Take" : "Queue";
  const props = { class: free && "primary" };
  if (device.platform !== "any") return main(verb, () => lab.take(device), props);
  return ["android", "ios"].map((platform) =>
    button(
      `${verb} ${platformName(platform)}`,
      `${platform} ${name}`,
      () => lab.take(device, platform),
      props,
    ),
  );
}

function adminActions(device, lab) {
  const { name, state, draining, mine, sessionId } = device;
  const offer = (label, action, id) =>
    may(`appium_devices.${action}`) &&
    button(label, `${id} ${name}`, () => lab[action](device), {
      class: "quiet",
      "aria-label": `${label} ${name}`,
    });
  const out = draining || state === "drained" || state === "quarantined";
  return h(
    "span.admin",
    null,
    sessionId && !mine && offer("Release", "release", "release"),
    state === "kept" && offer("Clean", "clean", "clean"),
    out ? offer("Enable", "enable", "pool") : offer("Drain", "drain", "pool"),
  );
}
