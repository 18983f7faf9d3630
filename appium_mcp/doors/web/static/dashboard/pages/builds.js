// The apps that the viewer and their teams have uploaded.

import { h } from "../../shared/dom.js";
import { callerName, moment, platformName } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { badge, button, emptyState } from "../../shared/parts.js";
import { bytesOf, paint } from "../../shared/pictures.js";
import { call } from "../account.js";
import { downloadButton } from "../artifacts.js";
import { heading, noted, table } from "../frame.js";
import { installButton } from "../installing.js";
import { Polled } from "../polled.js";
import { teamFilter } from "../runs/listing.js";
import { buildName, dotted, pageQuery } from "../runs/words.js";

const POLL_MS = 15000;

/** @type {import("../tabs.js").Page} */
export function buildsPage({ lab, signal }) {
  const { team, appId, tag } = pageQuery();
  const offsets = [0];
  const wanted = { action: "builds", icons: true, team, appId, tag };
  const read = () => call("appium_artifacts", { ...wanted, offset: offsets.at(-1) });
  const listing = new Polled(read, () => POLL_MS, signal);

  const row = (build, icons) => ({
    key: build.artifactId,
    cells: [
      h(
        "div.app",
        null,
        appIcon(icons[build.appId]),
        noted(h("strong", null, buildName(build)), dotted(platformName(build.platform), build.team)),
      ),
      build.tags.length > 0 && h("div.badges", null, build.tags.map((each) => badge(each))),
      noted(moment(build.uploadedAt), callerName(build.uploadedBy)),
      h(
        "div.actions",
        null,
        installButton(build, lab),
        downloadButton({ artifactId: build.artifactId, name: buildName(build) }),
      ),
    ],
  });
  const turn = (label, move) =>
    button(label, `page ${label}`, () => {
      move();
      return listing.refresh();
    });
  const command = h("code", null, "appium-mcp-auth upload app.apk");
  return () => [
    heading("Builds", "Yours and your teams', newest first.", { actions: teamFilter() }),
    listing.show("the builds", ({ builds, icons = {}, nextOffset }) => [
      builds.length
        ? table(["Build", "Tags", "Uploaded", ""], builds.map((each) => row(each, icons)))
        : emptyState("box", "No builds", ["Add one with ", command]),
      h(
        "div.pager",
        null,
        offsets.length > 1 && turn("Newer", () => offsets.pop()),
        nextOffset && turn("Older", () => offsets.push(nextOffset)),
      ),
    ]),
  ];
}

/** @param {string | null} [dataUrl] */
function appIcon(dataUrl) {
  if (!dataUrl) return h("span.app-icon", null, icon("box"));
  const mounted = (canvas) => paint(canvas, new Blob([bytesOf(dataUrl.split(",")[1])]));
  return h("canvas.app-icon", { key: dataUrl, "aria-hidden": true, mounted });
}
