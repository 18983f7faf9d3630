import { h } from "./dom.js";

const OUTLINES = {
  phone: "M9 2.5h6a3 3 0 0 1 3 3v13a3 3 0 0 1-3 3H9a3 3 0 0 1-3-3v-13a3 3 0 0 1 3-3zM11 18h2",
  browser: "M5 4h14a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM3 9h18",
  cloud: "M7 19a4.5 4.5 0 0 1-.5-9 6 6 0 0 1 11.5 1 4 4 0 0 1-.5 8z",
  screen:
    "M4 4h16a1 1 0 0 1 1 1v11a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1zM8 21h8M10.5 8l4 2.5-4 2.5z",
  steps: "M10 6h10M10 12h10M10 18h10M4.5 6h1M4.5 12h1M4.5 18h1",
  file: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM13.5 3v5.5H19",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  flask: "M9 3h6M10 3v6l-5.3 9.5A1.7 1.7 0 0 0 6.2 21h11.6a1.7 1.7 0 0 0 1.5-2.5L14 9V3M7 15h10",
  chart: "M5 20v-7M12 20V4M19 20V9",
  key: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.3 12.3L20 3.5M16.5 7l3 3",
  people: "M9 4a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM3 20a6 6 0 0 1 12 0M16 4.5a3.5 3.5 0 0 1 0 6M18 15a6 6 0 0 1 3 5",
  calendar: "M5 5h14a1 1 0 0 1 1 1v13a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1zM4 10h16M8 3v4M16 3v4",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7.5V12l3 2",
  warning: "M12 4l9.5 16h-19zM12 10.5v4M12 17.3v.2",
  back: "M14.5 5.5L8 12l6.5 6.5",
  home: "M4 11l8-7 8 7v9h-5.5v-5.5h-5V20H4z",
  enter: "M20 5v9H5M9.5 9.5L5 14l4.5 4.5",
  backspace: "M9 5h12v14H9l-6.5-7zM12 9.5l5 5M17 9.5l-5 5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
};

export function icon(name) {
  const path = h("path", { d: OUTLINES[name] });
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, path);
}
