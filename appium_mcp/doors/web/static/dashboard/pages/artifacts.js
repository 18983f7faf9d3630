import { h } from "../../shared/dom.js";
import { size, until } from "../../shared/format.js";
import { emptyState } from "../../shared/parts.js";
import { deleteButton, downloadButton, isTrace, pollArtifacts } from "../artifacts.js";
import { heading, meter, table } from "../frame.js";
import { Previews } from "../previews.js";

export function artifactsPage({ signal }) {
  const listing = pollArtifacts(signal);
  const previews = new Previews();
  const row = (artifact) => ({
    key: artifact.artifactId,
    cells: [
      h(
        "div.app",
        null,
        previews.view(artifact),
        h("div", null, h("strong", null, artifact.name), h("code.id", null, artifact.artifactId)),
      ),
      size(artifact.size),
      until(artifact.expiresAt),
      h("div.actions", null, downloadButton(artifact), deleteButton(artifact, listing)),
    ],
  });

  function list({ artifacts, total }) {
    const files = artifacts.filter((artifact) => !isTrace(artifact));
    const command = h("code", null, "appium-mcp-auth upload app.apk");
    return [
      files.length
        ? table(["Name", "Size", "Expires in", ""], files.map(row))
        : emptyState("file", "No artifacts", [
            "Apps, recordings and pulled files appear here. Add one with ",
            command,
          ]),
      total > artifacts.length &&
        h(
          "p.card.note",
          null,
          `These are the newest of ${total}.`,
        ),
    ];
  }

  const quota = ({ usedBytes, quotaBytes }) =>
    h(
      "p.quota.hint",
      null,
      `${size(usedBytes)} of ${size(quotaBytes)} used, with traces`,
      meter(usedBytes / quotaBytes),
    );

  return () => [
    heading("Artifacts", "Your files on this server. Nobody else can list them.", {
      actions: listing.value && quota(listing.value),
    }),
    listing.show("your artifacts", list),
  ];
}
