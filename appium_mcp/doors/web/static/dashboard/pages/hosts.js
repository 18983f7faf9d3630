import { h } from "../../shared/dom.js";
import { callerName, counted, since } from "../../shared/format.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { call } from "../account.js";
import { confirm } from "../dialog.js";
import { heading, table } from "../frame.js";
import { Polled } from "../polled.js";

const POLL_MS = 5000;
const HOW = "Run “appium-mcp-auth join” with this lab's URL on a machine that has phones.";

export function hostsPage({ signal }) {
  const listing = new Polled(
    () => call("appium_hosts", { action: "list" }),
    () => POLL_MS,
    signal,
  );
  const change = async (action, host) => {
    await call("appium_hosts", { action, host });
    await listing.refresh();
  };
  const drain = async (host) => {
    const text = "Its holders may finish. Nobody gets its devices after that, until it is enabled.";
    if (await confirm({ title: `Drain ${host}?`, text, verb: "Drain" })) await change("drain", host);
  };
  const forget = async (host) => {
    const text = "Its devices leave the lab, and its name is free for another machine.";
    if (await confirm({ title: `Forget ${host}?`, text, verb: "Forget" })) await change("forget", host);
  };
  const row = ({ name, connected, drained, devices, version, system, lastContact, ...by }) => ({
    key: name,
    cells: [
      h("strong", { style: { whiteSpace: "nowrap" } }, name),
      h(
        "span.badges",
        null,
        connected ? badge("Connected", "good") : badge("No link", "bad"),
        drained && badge("Drained", "busy"),
      ),
      h("span", { title: devices.join("\n") }, counted(devices.length, "device")),
      `${version} on ${system}`,
      by.ownerName ?? callerName(by.owner),
      `${since(lastContact)} ago`,
      h(
        "div.actions",
        null,
        drained
          ? button("Enable", `host ${name}`, () => change("enable", name))
          : button("Drain", `host ${name}`, () => drain(name)),
        !connected &&
          button("Forget", `forget ${name}`, () => forget(name), { "aria-label": `Forget ${name}` }),
      ),
    ],
  });
  const columns = ["Host", "State", "Lends", "Runs", "Joined by", "Last report", ""];
  return () => [
    heading("Hosts", "Machines that have joined this lab."),
    listing.show("the hosts", ({ hosts }) =>
      hosts.length ? table(columns, hosts.map(row)) : emptyState("cloud", "No host has joined", HOW),
    ),
  ];
}
