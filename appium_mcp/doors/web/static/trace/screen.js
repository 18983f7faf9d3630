// A step's screen: a drawing of its tree with the target marked, or its picture.

import { h } from "../shared/dom.js";
import { paint } from "../shared/pictures.js";

/** @import { Box, Drawing, Part } from "./bundle.js" */

const LARGEST_FONT = 5; // In hundredths of the screen's shorter side.

/**
 * @param {Drawing} drawing
 * @param {Box} [target]
 */
export function drawnScreen(drawing, target) {
  const { width, height, parts, title } = drawing;
  const props = {
    role: "img",
    "aria-label": title ? `The screen “${title}”` : "The screen",
    style: { "--shape": width / height },
  };
  return h(
    "span.trace-screen.drawn",
    props,
    parts.map((part) => drawnPart(part, drawing)),
    target && h("span.trace-target", { style: placed(target, drawing) }),
  );
}

/**
 * @param {Part} part
 * @param {Drawing} drawing
 */
function drawnPart({ role, box, label, value, states = [] }, drawing) {
  const unit = Math.min(drawing.width, drawing.height) / drawing.width;
  const fitting = (70 * (box[3] - box[1])) / drawing.width;
  const style = { ...placed(box, drawing), fontSize: `${Math.min(LARGEST_FONT * unit, fitting)}cqw` };
  const isField = role === "field";
  const text = isField ? value || label : [label, value].filter(Boolean).join(": ");
  const marks = [...states, isField && !value && "empty"].filter(Boolean).join(" ");
  return h("span.part", { "data-role": role, "data-states": marks, style }, h("span", null, text));
}

/**
 * @param {string} name
 * @param {(name: string) => Promise<Blob | HTMLImageElement>} load
 */
export function picturedScreen(name, load) {
  const mounted = async (canvas) => paint(canvas, await load(name));
  const props = { key: name, role: "img", "aria-label": "A picture of the screen", mounted };
  return h("canvas.trace-screen", props);
}

/**
 * @param {Box} box
 * @param {Drawing} drawing
 */
function placed([left, top, right, bottom], { width, height }) {
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  return {
    left: percent(left, width),
    top: percent(top, height),
    width: percent(right - left, width),
    height: percent(bottom - top, height),
  };
}
