// Figures, times and names as a person would say them.

const PLATFORMS = { android: "Android", ios: "iOS", general: "Browser", any: "Any platform" };
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const platformName = (platform) => PLATFORMS[platform] ?? platform;
export const moment = (time) => DATE_AND_TIME.format(new Date(time));
export const timeOfDay = (time) => new Date(time).toLocaleTimeString();
export const since = (time) => span((Date.now() - new Date(time).getTime()) / 1000);
export const until = (time) => span((new Date(time).getTime() - Date.now()) / 1000);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function span(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.max(0, Math.round(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / (24 * 60))} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  if (power === 0) return counted(bytes, "byte");
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KB", "MB", "GB"][power - 1]}`;
}

/** `key:ci-bot` is ci-bot. An OAuth subject keeps its issuer, which is part of who it is. */
export function callerName(id) {
  const oauth = /^oauth:(?:\w+:\/\/)?([^#]*)#(.*)$/s.exec(id);
  return oauth ? `${oauth[2]} (${oauth[1]})` : id.replace(/^key:/, "");
}

/** @param {number} seconds Of a step or a test, where tenths matter. */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  const whole = Math.round(seconds);
  return whole < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}
