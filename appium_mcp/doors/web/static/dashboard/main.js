// Which page is shown, and the bar above it.

import { h, mount, redraw } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { badge, brand, button, ignoreRepeats } from "../shared/parts.js";
import { clearToasts } from "../shared/toasts.js";
import { account, may, resume, signOut } from "./account.js";
import { closeDialogs } from "./dialog.js";
import { Lab } from "./lab.js";
import { signInPage } from "./pages/sign-in.js";
import { TABS } from "./tabs.js";

const pathOf = (tab) => `#/${tab.name.toLowerCase()}`;
const offeredTabs = () => TABS.filter(({ needs }) => !needs || [needs].flat().some(may));
const route = () => location.hash.split("?")[0];

let signedIn = new AbortController();
let onPage = new AbortController();
let lab, tab, view;

function enter() {
  signedIn.abort();
  signedIn = new AbortController();
  lab = account.identity && new Lab(signedIn.signal);
  account.onsignout = (callAsLeaver) => lab.leave(callAsLeaver);
  clearToasts();
  navigate();
}

function navigate() {
  onPage.abort();
  onPage = new AbortController();
  closeDialogs();
  const [, path, id] = /^(#\/\w+)(?:\/(.+))?$/.exec(route()) ?? [];
  tab = offeredTabs().find((each) => pathOf(each) === path) ?? TABS[0];
  const page = account.identity ? (id && tab.one) || tab.all : signInPage;
  view = page({ lab, id: id && decoded(id), signal: onPage.signal });
  document.title = `${account.identity ? tab.name : "Sign in"} · Device lab`;
  redraw();
  // What had the focus may have left with the last page.
  queueMicrotask(() => {
    if (document.activeElement === document.body) document.querySelector("h1")?.focus();
  });
  requestAnimationFrame(() => {
    const current = document.querySelector("nav [aria-current]");
    current?.scrollIntoView({ block: "nearest", inline: "center" });
  });
}

function decoded(id) {
  try {
    return decodeURIComponent(id);
  } catch {
    return id;
  }
}

function bar() {
  const counts = { Sessions: lab.sessions.length, Approvals: lab.approvalsWaiting };
  const link = (each) =>
    h(
      "a",
      { key: each.name, href: pathOf(each), "aria-current": each === tab ? "page" : null },
      icon(each.picture),
      each.name,
      counts[each.name] > 0 && h("span.count", null, counts[each.name]),
    );
  const { id, name, admin } = account.identity;
  return h(
    "header.top",
    null,
    h(
      "div.top-inner",
      null,
      brand("Device lab", pathOf(TABS[0])),
      h("nav", { "aria-label": "Pages" }, offeredTabs().map(link)),
      h(
        "div.account",
        null,
        h("span.subject", { title: id }, name),
        admin && badge("Admin", "accent"),
        button("Sign out", "sign out", signOut, { class: "quiet" }),
      ),
    ),
  );
}

ignoreRepeats();
await resume();
account.onchange = enter;
addEventListener("hashchange", navigate);
enter();
mount(() =>
  account.identity ? [bar(), lab.notices(), h("main", { key: route() }, view())] : view(),
);
