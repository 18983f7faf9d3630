// One search of the history, and the page of it that is shown. Both are in the address, so that
// they outlast a reload and can be linked to.

import { counted } from "../shared/format.js";
import { announce, complain } from "../shared/toasts.js";
import { call } from "./account.js";
import { download } from "./artifacts.js";
import { Polled } from "./polled.js";

const FILTERS = ["label", "device", "caller", "since", "until", "failed"];
const ROWS = 25;
const POLL_MS = 15000;
const WHOLE_DAY = /^\d{4}-\d\d-\d\d$/;

export class HistorySearch {
  /** The texts of those that are set. */
  filters;
  page;

  #signal;
  #onAddress;
  #showing = new AbortController();
  #cursors = [];

  /** `onAddress` is told where to come back to. */
  constructor(signal, onAddress) {
    this.#signal = signal;
    this.#onAddress = onAddress;
    signal.addEventListener("abort", () => this.#showing.abort());
    this.#start(new URLSearchParams(location.hash.split("?")[1]));
  }

  get isFirstPage() {
    return this.#cursors.length === 0;
  }

  /** `fields` has `get` and `getAll`, as a form's data does. */
  find(fields) {
    this.#start(fields);
  }

  older() {
    this.#show([...this.#cursors, this.page.value.nextCursor]);
  }

  newer() {
    this.#show(this.#cursors.slice(0, -1));
  }

  async exportCsv() {
    const made = await call("appium_history", { ...this.#arguments(), format: "csv" });
    download(made.downloadUrl, "history.csv");
    const rows = counted(made.rows, "session");
    if (!made.nextCursor) return announce(`Exported ${rows}.`);
    const message = `The file stops after ${rows}. For older ones, set an earlier time under “To”.`;
    complain({ message }, { lasting: true });
  }

  #start(fields) {
    const given = FILTERS.map((name) => [name, fields.get(name)?.trim()]);
    this.filters = Object.fromEntries(given.filter(([, text]) => text));
    if (/^(false|no|0)$/i.test(this.filters.failed)) delete this.filters.failed;
    this.#show(fields.getAll("after"));
  }

  /** Each page is loaded afresh, so that the last one's rows never pass for its answer. */
  #show(cursors) {
    this.#showing.abort();
    if (this.#signal.aborted) return;
    this.#showing = new AbortController();
    this.#cursors = cursors;
    const pages = cursors.map((cursor) => ["after", cursor]);
    const query = String(new URLSearchParams([...Object.entries(this.filters), ...pages]));
    history.replaceState(null, "", location.hash.split("?")[0] + (query && `?${query}`));
    this.#onAddress(location.hash);
    const wanted = { ...this.#arguments(), limit: ROWS, cursor: cursors.at(-1) };
    const read = () => call("appium_history", wanted);
    this.page = new Polled(read, () => POLL_MS, this.#showing.signal);
  }

  #arguments() {
    const { since, until, failed, ...texts } = this.filters;
    // "To 14:30" takes in that whole minute.
    return { ...texts, since: inUtc(since), until: inUtc(until, 60000), failed: Boolean(failed) };
  }
}

/** A time in a field is the viewer's own. A day, or what is no time, is left to the server. */
function inUtc(local, laterMs = 0) {
  if (WHOLE_DAY.test(local)) return local;
  const time = new Date(new Date(local).getTime() + laterMs);
  return Number.isNaN(time.getTime()) ? local : time.toISOString();
}
