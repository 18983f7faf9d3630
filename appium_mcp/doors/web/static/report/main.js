// The offline report: each attempt's plain text gives way to the viewer once it is opened.

import { render } from "../shared/dom.js";
import { bytesOf } from "../shared/pictures.js";
import { readBundle } from "../trace/bundle.js";
import { TraceViewer } from "../trace/viewer.js";

// A picture that several attempts have is in the page once.
const pictures = new Map([...document.images].map((image) => [image.dataset.name, image]));

/** @param {string} name */
async function picture(name) {
  await pictures.get(name).decode();
  return pictures.get(name);
}

/** @param {HTMLElement} place */
async function show(place) {
  const { bundle, video } = place.dataset;
  watcher.unobserve(place);
  const { trace } = await readBundle(bytesOf(bundle));
  const draw = () => render(place, viewer.view());
  const viewer = new TraceViewer({ trace, picture }, draw, video && { url: video, plays: true });
  place.replaceChildren();
  draw();
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { isIntersecting, target } of entries) {
      if (isIntersecting) show(/** @type {HTMLElement} */ (target));
    }
  },
  { rootMargin: "100%" },
);

document.querySelectorAll("[data-bundle]").forEach((place) => watcher.observe(place));
