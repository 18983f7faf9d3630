// A small picture on the cards of the phones that the viewer holds. It comes through a link that
// watches, so it is no step of the session, and does not keep an idle one open.

import { readFrames } from "../live/link.js";
import { h } from "../shared/dom.js";
import { paint } from "../shared/pictures.js";
import { pause, whileVisible } from "../shared/timing.js";
import { call, may } from "./account.js";

const LOOK_MS = 500;
const REFRESH_MS = 10000;
const HEIGHT_PX = 320;
/** A nightly run may hold hundreds, and each picture costs its phone a moment. */
const MAX_SHOWN = 8;

/** @type {WeakMap<Element, { sessionId: string, link?: string, dueAt: number }>} */
const shown = new WeakMap();

/** @param {{ name: string, mine?: boolean, sessionId?: string }} device */
export function cardScreen({ name, mine, sessionId }) {
  if (!mine || !sessionId || !may("appium_screenshot") || !may("appium_devices.live_view")) return null;
  const mounted = (canvas) => shown.set(canvas, { sessionId, dueAt: 0 });
  const props = { key: sessionId, role: "img", "aria-label": `The screen of ${name}`, mounted };
  return h("canvas.card-screen", props);
}

/**
 * One at a time, since a browser opens only six connections to a server.
 * @param {AbortSignal} signal
 */
export function keepCardScreens(signal) {
  whileVisible(async (visible) => {
    while (!visible.aborted) {
      await pause(LOOK_MS, visible);
      const canvases = /** @type {NodeListOf<HTMLCanvasElement>} */ (
        document.querySelectorAll(".card-screen")
      );
      for (const canvas of [...canvases].slice(0, MAX_SHOWN)) {
        if (!visible.aborted) await refresh(canvas, visible);
      }
    }
  }, signal);
}

/** @param {HTMLCanvasElement} canvas @param {AbortSignal} signal */
async function refresh(canvas, signal) {
  const screen = shown.get(canvas);
  if (!canvas.isConnected || Date.now() < screen.dueAt) return;
  screen.dueAt = Date.now() + REFRESH_MS;
  try {
    const asked = { action: "live_view", sessionId: screen.sessionId };
    screen.link ??= new URL((await call("appium_devices", asked)).url).pathname;
    for await (const { picture, problem } of readFrames(screen.link, signal)) {
      if (problem) break;
      if (picture) return await paint(canvas, picture, { resizeHeight: HEIGHT_PX, resizeQuality: "high" });
    }
  } catch (error) {
    if (error.code === "link_expired") screen.link = undefined;
  }
  canvas.removeAttribute("width"); // No picture is better than an old one.
}
