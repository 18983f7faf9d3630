// What the server asks after a reading: for the element behind a number, and where to touch it.

const listed = new Map();
const TALLEST_ROW = 160;

function numberOf(item) {
  const key = item.element || item.nodes[0];
  if (!memory.numbers.has(key)) memory.numbers.set(key, ++memory.last);
  listed.set(memory.numbers.get(key), item);
  return memory.numbers.get(key);
}

const faceOf = (item) => item.faces ? item.faces[0] : holderOf(item);

function lineOf(part) {
  const line = [];
  for (; part; part = part.parent) line.unshift(part);
  return line;
}

// True if nothing that holds the item has moved since it was last measured.
function remeasure(item) {
  let isStill = true;
  for (const part of new Set((item.faces || [holderOf(item)]).flatMap(lineOf))) {
    const box = dom.box(part.element);
    const isAnimated = (part.element.getAnimations?.() || []).some((animation) =>
      animation.playState === 'running' && animation.effect.getComputedTiming().endTime < 2000 &&
      animation.effect.getKeyframes().some((frame) => 'transform' in frame || 'height' in frame));
    isStill = isStill && !isAnimated && String(sides(box)) === String(sides(part.box));
    part.box = box;
    part.clips = clipsOf(part);
    part.innerClips = innerClipsOf(part);
  }
  return isStill;
}

// Scrolls only if that is needed, and back again if it does not help.
function afterScrolling(item, attempt) {
  const first = attempt();
  if (first.point) return first;
  const line = lineOf(faceOf(item)).map(({element}) => [element, element.scrollLeft, element.scrollTop]);
  dom.scrollIntoView(faceOf(item).element, {block: 'center', inline: 'nearest', behavior: 'instant'});
  const moved = !remeasure(item), second = attempt();
  if (second.point) return {...second, moved};
  for (const [element, left, top] of line) element.scrollTo({left, top, behavior: 'instant'});
  remeasure(item);
  return {cover: first.cover || second.cover};
}

// An element of the document itself whose middle works the item, as the driver's click needs.
function clickTarget(item) {
  return (item.faces || [holderOf(item)]).find((face) => {
    const area = overlap(dom.lines(face.element)[0] || face.box, viewport());
    const hit = hasSize(area) && dom.root(face.element) === document && partAt(centre(area));
    if (!hit || !face.element.contains(dom.hit(document, ...centre(area)))) return false;
    if (isCrowded(item, centre(area))) return false;
    return isControl(item) ? works(item, hit) : isInside(face, hit) || item.element;
  })?.element;
}

function rowAround(item) {
  const own = faceOf(item), tallest = Math.max(height(own.box), Math.min(height(own.box) + 64, TALLEST_ROW));
  const rows = lineOf(own).filter((part) => hasSize(part.box) && height(part.box) <= tallest);
  const row = rows.find((part) => part.tag !== 'html' && part.tag !== 'body') || own;
  return overlap(around([row.box, own.box]), row.clips.view);
}

// Mouse events follow every touch. Kits such as Onsen UI ignore them only where the user agent is a
// phone's, so under a desktop browser's touch emulation one tap would move a switch there and back.
function dropMouseEcho({element}) {
  if (!/Chrome\//.test(navigator.userAgent) || /Android|Mobile/.test(navigator.userAgent)) return;
  memory.echo = new AbortController();
  const options = {once: true, passive: false, signal: memory.echo.signal};
  const state = () => `${element.checked} ${dom.attribute(element, 'aria-checked')}`;
  const before = state();
  addEventListener('touchend', (event) => {
    if (state() !== before) event.preventDefault();
  }, options);
}

const stillThere = (number) => {
  const item = listed.get(number);
  return item && (item.element || item.nodes[0]).isConnected ? item : null;
};
const obstacle = ({cover}) => cover ? describeCover(cover) : {};

memory.element = (number) => stillThere(number) && holderOf(listed.get(number)).element;

memory.aim = (number) => {
  const item = stillThere(number);
  if (!item) return null;
  memory.echo?.abort();
  const still = remeasure(item), touch = afterScrolling(item, () => touchOf(item));
  const {element} = holderOf(item);
  if (!touch.point) return {element, still, ...obstacle(touch)};
  if (isToggle(item)) dropMouseEcho(item);
  const whole = overlap(item.element ? faceOf(item).box : item.parent.box, faceOf(item).clips.view);
  return {
    element, still, point: touch.point, moved: !!touch.moved, click: clickTarget(item) || null,
    area: sides(hasSize(whole) ? whole : touch.area), row: sides(rowAround(item)),
  };
};

// From a point in a frame to the same point in the page around it.
memory.aimThrough = (number, x, y) => {
  const frame = stillThere(number);
  if (!frame) return null;
  remeasure(frame);
  const touch = afterScrolling(frame, () => {
    const [left, top] = contentOrigin(frame), point = [left + x, top + y];
    const hit = holds(frame.clips.view, point) && partAt(point);
    return hit === frame ? {point} : {cover: hit};
  });
  const place = touch.point ? {point: touch.point, moved: !!touch.moved} : obstacle(touch);
  return {element: frame.element, still: true, ...place};
};

// The number of the listed thing that an element is, labels, or holds as its only input.
memory.numberFor = (element) => {
  const part = partOf.get(element), items = [...listed];
  if (!part) return null;
  const inputs = items.filter(([, item]) => isInput(item) && isInside(item, part));
  const found = items.find(([, item]) => item === part || item.twin === part) ||
    items.find(([, item]) => item.faces?.includes(part)) ||
    (inputs.length === 1 && inputs[0]) ||
    items.find(([, item]) => item.captions?.some((run) => run.parent === part)) ||
    items.find(([, item]) => !item.element && item.parent === part);
  return found ? found[0] : null;
};

// For each element that a CSS selector matches, the number of the first listed thing that it is or
// holds. One that is drawn and has nothing listed gives -1, and a wrong selector gives false.
memory.numbersMatching = (selector) => {
  let elements;
  try {
    elements = [...dom.all(document, selector)];
  } catch {
    return false;
  }
  return elements.slice(0, 500).map((element) => {
    const inside = [element, ...Element.prototype.querySelectorAll.call(element, '*')];
    for (const each of inside.slice(0, 100)) {
      const number = memory.numberFor(each);
      if (number !== null) return number;
    }
    const {width, height} = element.getBoundingClientRect();
    return width && height && getComputedStyle(element).visibility === 'visible' ? -1 : null;
  }).filter((number) => number !== null);
};
