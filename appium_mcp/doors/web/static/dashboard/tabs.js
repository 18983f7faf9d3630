// The dashboard's pages, in the order of the bar. The first is where everybody starts.

import { approvalsPage } from "./pages/approvals.js";
import { artifactsPage } from "./pages/artifacts.js";
import { callersPage } from "./pages/callers.js";
import { devicesPage } from "./pages/devices.js";
import { historyPage } from "./pages/history.js";
import { hostsPage } from "./pages/hosts.js";
import { keysPage } from "./pages/keys.js";
import { pastSessionPage } from "./pages/past-session.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { usagePage } from "./pages/usage.js";

// A page is a function of { lab, id, signal } that returns its view. `one` shows a single item.
export const TABS = [
  { name: "Devices", picture: "phone", all: devicesPage },
  { name: "Sessions", picture: "screen", all: sessionsPage, one: sessionPage },
  {
    name: "History",
    picture: "clock",
    all: historyPage,
    one: pastSessionPage,
    needs: "appium_history",
  },
  { name: "Artifacts", picture: "file", all: artifactsPage, needs: "appium_artifacts.list" },
  { name: "Approvals", picture: "check", all: approvalsPage, needs: "appium_approvals.list" },
  { name: "Hosts", picture: "cloud", all: hostsPage, needs: "appium_hosts.list" },
  { name: "Usage", picture: "chart", all: usagePage, needs: "appium_devices.usage" },
  { name: "Keys", picture: "key", all: keysPage, needs: ["auth_personal_keys", "auth_keys"] },
  { name: "Callers", picture: "people", all: callersPage, needs: "auth_callers.list" },
];
