// The viewer's artifacts, among which are the traces of their ended sessions.

import { button } from "../shared/parts.js";
import { call, may } from "./account.js";
import { confirm } from "./dialog.js";
import { Polled } from "./polled.js";

const POLL_MS = 10000;
const SAVING_MS = 60000;
const MAX_LISTED = 1000;

export const isTrace = ({ name }) => /^trace-[0-9a-f-]{16,64}\.json$/i.test(name);

export const pollArtifacts = (signal) => new Polled(listNewest, () => POLL_MS, signal);

async function listNewest() {
  const found = new Map();
  for (let offset = 0; ;) {
    const page = await call("appium_artifacts", { action: "list", offset });
    for (const artifact of page.artifacts) found.set(artifact.artifactId, artifact);
    offset += page.artifacts.length;
    if (!page.artifacts.length || offset >= Math.min(page.total, MAX_LISTED)) {
      return { ...page, artifacts: [...found.values()] };
    }
  }
}

export function download(url, name) {
  // The path alone, as this page may have been opened under another name than the public one.
  saveAs(new URL(url).pathname, name);
}

/** Of something that the page has made or read. */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content]));
  saveAs(href, name);
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

function saveAs(href, name) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

export function downloadButton({ artifactId, name }, label = "Download") {
  const start = async () => {
    const file = await call("appium_artifacts", { action: "get", artifactId });
    download(file.downloadUrl, file.name);
  };
  return button(label, `download ${artifactId}`, start, {
    "aria-label": `Download ${name}`,
  });
}

export function deleteButton({ artifactId, name }, listing) {
  const remove = async () => {
    const text = "It cannot be brought back, and links to it stop working.";
    if (!(await confirm({ title: `Delete ${name}?`, text, verb: "Delete" }))) return;
    await call("appium_artifacts", { action: "delete", artifactId });
    await listing.refresh();
  };
  const props = { class: "quiet", "aria-label": `Delete ${name}` };
  return may("appium_artifacts.delete") && button("Delete", `delete ${artifactId}`, remove, props);
}
