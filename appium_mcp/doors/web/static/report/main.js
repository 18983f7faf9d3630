// The offline report: each attempt's plain text gives way to the viewer once it is opened.

import { render } from "../shared/dom.js";
import { readBundle } from "../trace/bundle.js";
import { TraceViewer } from "../trace/viewer.js";

// A picture that several attempts have is in the page once.
const pictures = new Map([...document.images].map((image) => [image.dataset.name, image]));

/** @param {string} name */
async function picture(name) {
  await pictures.get(name).decode();
  return createImageBitmap(pictures.get(name));
}

/** @param {HTMLElement} place */
async function show(place) {
  const { bundle, video } = place.dataset;
  delete place.dataset.bundle;
  const { trace } = await readBundle(Uint8Array.from(atob(bundle), (each) => each.charCodeAt(0)));
  const draw = () => render(place, viewer.view());
  const viewer = new TraceViewer({ trace, picture }, draw, video && { url: video, plays: true });
  place.replaceChildren();
  draw();
}

const watcher = new IntersectionObserver(
  (entries) => entries.forEach((each) => each.isIntersecting && start(each.target)),
  { rootMargin: "100%" },
);

/** @param {HTMLElement} place */
function start(place) {
  watcher.unobserve(place);
  if (place.dataset.bundle) show(place);
}

document.querySelectorAll("[data-bundle]").forEach((place) => watcher.observe(place));
