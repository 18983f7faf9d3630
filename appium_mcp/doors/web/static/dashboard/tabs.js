// The dashboard's pages, in the order of the bar. The first is where everybody starts.

import { approvalsPage } from "./pages/approvals.js";
import { artifactsPage } from "./pages/artifacts.js";
import { buildsPage } from "./pages/builds.js";
import { calendarPage } from "./pages/calendar.js";
import { callersPage } from "./pages/callers.js";
import { devicesPage } from "./pages/devices.js";
import { historyPage } from "./pages/history.js";
import { hostsPage } from "./pages/hosts.js";
import { keysPage } from "./pages/keys.js";
import { pastSessionPage } from "./pages/past-session.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { teamsPage } from "./pages/teams.js";
import { testPage, testsPage } from "./pages/tests.js";
import { usagePage } from "./pages/usage.js";

/**
 * @callback Page Its `signal` aborts when it is left.
 * @param {{ lab: import("./lab.js").Lab, id?: string, signal: AbortSignal }} place
 * @returns {() => unknown} Its view.
 */

// `all` is a Page, and so is `one`, which shows a single item.
export const TABS = [
  { name: "Devices", picture: "phone", all: devicesPage },
  { name: "Sessions", picture: "screen", all: sessionsPage, one: sessionPage },
  { name: "Runs", picture: "steps", all: runsPage, one: runPage, needs: "appium_history" },
  { name: "Tests", picture: "flask", all: testsPage, one: testPage, needs: "appium_history" },
  { name: "Builds", picture: "box", all: buildsPage, needs: "appium_artifacts.builds" },
  {
    name: "History",
    picture: "clock",
    all: historyPage,
    one: pastSessionPage,
    needs: "appium_history",
  },
  { name: "Calendar", picture: "calendar", all: calendarPage, needs: "appium_devices.reservations" },
  { name: "Artifacts", picture: "file", all: artifactsPage, needs: "appium_artifacts.list" },
  { name: "Approvals", picture: "check", all: approvalsPage, needs: "appium_approvals.list" },
  { name: "Hosts", picture: "cloud", all: hostsPage, needs: "appium_hosts.list" },
  { name: "Usage", picture: "chart", all: usagePage, needs: "appium_devices.usage" },
  { name: "Keys", picture: "key", all: keysPage, needs: ["auth_personal_keys", "auth_keys"] },
  { name: "Callers", picture: "people", all: callersPage, needs: "auth_callers.list" },
  { name: "Teams", picture: "people", all: teamsPage, needs: "auth_teams.list" },
];
