// Short messages in a corner. A failure stays longer, since it says what to do next.

import { h, render } from "./dom.js";
import { icon } from "./icons.js";

const MAX_SHOWN = 3;
const LIFETIME_MS = { news: 4000, failure: 15000 };
let toasts = [];
let nextKey = 0;

export const announce = (text) => add("news", text);
export const complain = (error, { lasting = false } = {}) => add("failure", error.message, lasting);
export const retract = (text) => show(toasts.filter((toast) => toast.text !== text));
export const clearToasts = () => show([]);

function add(kind, text, lasting = false) {
  const toast = { kind, text, key: nextKey++ };
  show([...toasts.filter((other) => other.text !== text), toast].slice(-MAX_SHOWN));
  if (!lasting) setTimeout(() => dismiss(toast), LIFETIME_MS[kind]);
}

function dismiss(toast) {
  show(toasts.filter((other) => other !== toast));
}

function show(shown) {
  toasts = shown;
  render(document.getElementById("toasts"), toasts.map(view));
}

function view(toast) {
  const closing = { type: "button", "aria-label": "Dismiss", onclick: () => dismiss(toast) };
  return h(
    "div.toast",
    { key: toast.key, class: toast.kind },
    toast.kind === "failure" && icon("warning"),
    h("p", null, toast.text),
    h("button.button.quiet.square", closing, icon("close")),
  );
}
