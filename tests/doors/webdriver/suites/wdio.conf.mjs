// One worker for each phone. lab.mjs is what `config webdriverio` prints.

import { appendFileSync } from "node:fs";
import { lab, LabResults } from "./lab.mjs";

export const config = {
  specs: ["./wdio.spec.mjs"],
  capabilities: JSON.parse(process.env.PHONES).map((each) => ({ ...each, "wdio:maxInstances": 1 })),
  maxInstances: 2,
  services: [[LabResults, {}]],
  framework: "mocha",
  mochaOpts: { timeout: 60_000 },
  logLevel: "error",
  autoXvfb: false,
  waitforTimeout: 500,
  afterTest(test, _, { passed, skipped }) {
    if (skipped) return;
    const name = `${test.title} on ${driver.capabilities.platformName}`;
    appendFileSync("results.jsonl", `${JSON.stringify([name, passed])}\n`);
  },
  ...lab,
};
