// The page as it is drawn: through open shadow roots and slots, with what clips each part.

const MOST_NODES = 60000;
const DEEPEST = 600;
const UNDRAWN = /^(head|script|style|template|noscript|datalist)$/;
const OPAQUE_TAGS = /^(svg|select|textarea|iframe|frame|canvas|video|audio|object|progress|meter)$/;

const parts = [];  // Elements, each before what it holds.
const partOf = new Map();
let visited = 0;

const attribute = (part, name) => dom.attribute(part.element, name);
const isInside = (part, outer) => outer.order <= part.order && part.order < outer.end;

function closest(part, test) {
  while (part && !test(part)) part = part.parent;
  return part;
}

function hasState(element, pseudoClass) {
  try {
    return dom.matches(element, pseudoClass);
  } catch {
    return false;  // An older browser does not know it.
  }
}

function drawnChildren(element, tag) {
  const slotted = tag === 'slot' && element.assignedNodes ? dom.assigned(element) : [];
  const children = slotted.length ? slotted : dom.children(dom.shadow(element) || element);
  const isShut = tag === 'details' && !element.open;
  return [...children].filter((child) => !isShut || child.localName === 'summary');
}

function linesOf(textNode) {
  const range = document.createRange();
  range.selectNodeContents(textNode);
  return [...dom.textLines(range)];
}

// `view` is what shows now. `reach` is what scrolling could show.
function clipsOf(part) {
  const {position} = part.style;
  if (position === 'fixed') return {view: viewport(), reach: viewport()};
  if (!part.parent || part.isOnTop) return {view: viewport(), reach: EVERYWHERE};
  if (position !== 'absolute') return part.parent.innerClips;
  const holder = closest(part.parent, ({style, parent}) =>
    !parent || style.position !== 'static' || style.transform !== 'none');
  return holder.innerClips;
}

function innerClipsOf(part) {
  const {style, box, element} = part;
  let {view, reach} = part.clips;
  // The overflow of these two belongs to the window.
  const isWindow = part.tag === 'html' ||
    (part.tag === 'body' && part.parent.style.overflow === 'visible');
  if (isWindow || /^(inline|contents)$/.test(style.display)) return part.clips;
  for (const [overflow, near, far, excess] of [
    [style.overflowX, 'left', 'right', () => element.scrollWidth - element.clientWidth],
    [style.overflowY, 'top', 'bottom', () => element.scrollHeight - element.clientHeight],
  ]) {
    if (overflow === 'visible') continue;
    const band = {...EVERYWHERE, [near]: box[near], [far]: box[far]};
    const scrolls = /auto|scroll/.test(overflow) && excess() > 1 && hasSize(overlap(box, reach));
    view = overlap(view, band);
    reach = scrolls ? {...reach, [near]: -1e9, [far]: 1e9} : overlap(reach, band);
    part.scrolls = part.scrolls || scrolls;
  }
  return {view, reach};
}

function readText(node, parent) {
  const text = dom.text(node), lines = text.trim() ? linesOf(node).filter(hasSize) : [];
  const box = lines.length ? around(lines) : null;
  const drawn = box && parent.style.visibility === 'visible' && !parent.faded &&
    hasSize(overlap(box, parent.innerClips.reach));
  return {text, nodes: [node], parent, box, drawn};
}

function readElement(element, parent, depth) {
  if (depth > DEEPEST) throw new Refusal('large');
  const tag = dom.tag(element);
  if (UNDRAWN.test(tag)) return null;
  const style = dom.style(element), isOut = style.display === 'none';
  // An input that is not drawn may still be worked through its label.
  if (isOut && tag !== 'input') return null;
  const part = {element, tag, parent, style, box: dom.box(element), order: parts.length, kids: []};
  // The top layer is drawn apart from what holds it, which neither clips nor fades it.
  const isModal = tag === 'dialog' && hasState(element, ':modal');
  part.isOnTop = isModal || (attribute(part, 'popover') !== null && hasState(element, ':popover-open'));
  const isInFaded = parent?.faded && !part.isOnTop;
  parts.push(part);
  partOf.set(element, part);
  part.clips = clipsOf(part);
  part.innerClips = innerClipsOf(part);
  part.muted = parent?.muted || attribute(part, 'aria-hidden') === 'true';
  part.inert = (parent?.inert && !isModal) || attribute(part, 'inert') !== null;
  // Pages fade things in as they scroll into view, so what is outside it counts as drawn.
  part.faded = isInFaded || (style.opacity === '0' && hasSize(overlap(part.box, viewport())));
  part.drawn = style.visibility === 'visible' && !isInFaded &&
    hasSize(overlap(part.box, part.clips.reach));
  const isShut = style.contentVisibility === 'hidden';
  for (const child of OPAQUE_TAGS.test(tag) || isShut ? [] : drawnChildren(element, tag)) {
    if (++visited > MOST_NODES) throw new Refusal('large');
    const type = dom.type(child);
    const kid = type === 1 ? readElement(child, part, depth + 1) : type === 3 && readText(child, part);
    if (kid) part.kids.push(kid);
  }
  part.end = parts.length;
  return part;
}
