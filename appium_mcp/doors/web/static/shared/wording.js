// Why a session ended. A few of the lab's own reasons are worded for agents. An admin's stay as is.

const ENDINGS = new Map([
  ["you deleted it", "you gave it back"],
  ["its create did not finish", "its start did not finish"],
  [
    "its create was given up, and nobody came for it",
    "its start was given up, and nobody came for it",
  ],
]);
const IDLE = /^(it expired after [\d.]+ \w+) without a call$/;

export const endingInWords = (reason) =>
  ENDINGS.get(reason) ?? reason.replace(IDLE, "$1 without use");
