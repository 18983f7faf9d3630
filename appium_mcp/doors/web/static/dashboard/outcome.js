// How a session in the history went, in words for people.

import { counted } from "../shared/format.js";
import { badge } from "../shared/parts.js";

const OUTCOMES = {
  running: ["Running", "accent"],
  failed: ["Failed", "bad"],
  interrupted: ["Cut short", "busy"],
  passed: ["Passed", "good"],
  completed: ["Completed", "plain"],
};

export const outcomeBadge = ({ outcome }) => badge(...OUTCOMES[outcome]);

export const endingOf = ({ ended }) => ended && `Ended because ${ended}`;

export function stepsOf({ steps, failures, refused }) {
  const parts = [
    counted(steps, "step"),
    failures > refused && `${failures - refused} failed`,
    refused > 0 && `${refused} refused`,
  ];
  return parts.filter(Boolean).join(", ");
}
