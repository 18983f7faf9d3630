// The reading as XML. Texts are neither cut nor reworded here, so that a secret stays whole until
// the server has masked it.

const NAMING = ['data-testid', 'id', 'name', 'aria-label', 'placeholder', 'href'];
const PASSED_ON = [...NAMING, 'type', 'autocomplete', 'aria-checked', 'aria-selected', 'aria-pressed'];
const LONGEST_SELECTOR = 200;
const MOST_CHARACTERS = 16e6;
const unread = new Set();
let written = 0;

const isTrue = (part, name) => [part, part.twin].some((each) => each && attribute(each, name) === 'true');

function isDisabled(part) {
  return [part, part.twin].some((each) => each && dom.matches(each.element, ':disabled')) ||
    isTrue(part, 'aria-disabled') ||
    !!closest(part, (each) => attribute(each, 'aria-disabled') === 'true');
}

function valueOf(part) {
  const {element, tag} = part;
  if (tag === 'select') return [...element.selectedOptions].map((option) => option.label).join(', ');
  if (tag === 'input' && element.type === 'password') memory.passwords.add(element);
  if (memory.passwords.has(element)) return element.value && '*';
  if (/^(input|textarea|progress|meter)$/.test(tag)) return isToggle(part) ? '' : element.value;
  if (part.role === 'field') return element.innerText;
  return attribute(part, 'aria-valuetext') || attribute(part, 'aria-valuenow');
}

function statesOf(part, touch) {
  const {element} = part, isComponent = part.tag.includes('-');
  const ariaChecked = attribute(part, 'aria-checked');
  const checked = part.tag === 'input' || ariaChecked === null ?
    (element.checked ?? part.twin?.element.checked) === true : ariaChecked === 'true';
  return {
    disabled: isDisabled(part) || (touch.point && takesNoTouch(part)),
    focused: part.role === 'field' && dom.root(element).activeElement === element,
    selected: isTrue(part, 'aria-selected') || isTrue(part, 'aria-pressed') ||
      (isComponent && part.role === 'tab' && element.selected === true),
    checked: isToggle(part) && checked,
    unchecked: isToggle(part) && !checked,
    expanded: isTrue(part, 'aria-expanded') || (part.tag === 'summary' && part.parent.element.open),
    password: memory.passwords.has(element),
    invalid: isTrue(part, 'aria-invalid'),
  };
}

// Selectors are counted over the document, which is all that a driver's own search sees.
const counts = new Map(), turns = new Map();
const count = (key) => counts.set(key, (counts.get(key) || 0) + 1).get(key);
const shortText = (element) => element.getElementsByTagName('*').length > 20 ? '' :
  element.textContent.replace(/[ \t\r\n]+/g, ' ').trim();

function countSelectors() {
  const elements = dom.all(document, '*');
  if (elements.length > 4 * MOST_NODES) throw new Refusal('large');
  [...elements].forEach((element, index) => {
    const tag = dom.tag(element);
    turns.set(element, [count(tag), index + 1]);
    for (const name of NAMING) count(`${tag} ${name} ${dom.attribute(element, name)}`);
    count(`${tag} . ${shortText(element)}`);
  });
}

function selectorsOf(item) {
  const candidates = item.role === 'field' ? [item, ...item.hosts] : item.faces || [holderOf(item)];
  const part = candidates.find(({element}) => turns.has(element));
  if (!part) return {};
  const {element, tag} = part, [turn, place] = turns.get(element);
  if (!(element instanceof HTMLElement) || !/^[a-z][\w-]*$/.test(tag)) return {xpath: `(//*)[${place}]`};
  const fits = (name, value) => value && value.length <= LONGEST_SELECTOR &&
    !/["\\\0-\x1f]/.test(value) && counts.get(`${tag} ${name} ${value}`) === 1;
  const name = NAMING.find((each) => fits(each, attribute(part, each)));
  const test = name && `${name}="${attribute(part, name)}"`;
  if (test) return {css: `${tag}[${test}]`, xpath: `//${tag}[@${test}]`};
  const text = isInput(part) ? '' : shortText(element);
  const byText = fits('.', text) && element.textContent.includes(text);
  return {xpath: byText ? `//${tag}[normalize-space()="${text}"]` : `(//${tag})[${turn}]`};
}

function xml(tag, facts, inside = '') {
  const escaped = (value) => String(value).replace(/[&<>"\t\n\r]/g, (c) => `&#${c.charCodeAt(0)};`);
  const given = Object.entries(facts).filter(([, value]) => value || value === 0);
  const start = given.map(([name, value]) => ` ${name}="${escaped(value)}"`).join('');
  if ((written += start.length) > MOST_CHARACTERS) throw new Refusal('large');
  return `<${tag}${start}>${inside}</${tag}>`;
}

function placeOf(item, touch) {
  const face = faceOf(item), box = item.element ? face.box : item.box;
  const view = overlap(box, (item.element ? face.clips : face.innerClips).view);
  const shown = touch.point && !hasSize(view) ? touch.area : view;
  return {
    index: numberOf(item), bounds: [...sides(box), ...sides(shown)].join(), ...obstacle(touch),
    ...selectorsOf(item),
  };
}

function reportText(run, control) {
  if (isIcon(run) && (control ? control.isNamed : run.parent.muted)) return '';
  return xml('text', {role: 'text', text: run.text, ...placeOf(run, control ? {} : touchOf(run))});
}

function noteUnread(part) {
  const {element, tag} = part, area = overlap(part.box, part.clips.view);
  if (!part.drawn || part.faded || width(area) < 48 || height(area) < 16 || closest(part, isControl)) return;
  if (/^(canvas|object|embed)$/.test(tag)) unread.add('drawn');
  const isEmpty = !part.kids.length && !dom.shadow(element) && !part.role;
  if (isEmpty && tag.includes('-') && dom.matches(element, ':defined') && !fillsPage(area))
    unread.add('closed');
}

// A modal dialog in a closed shadow root is hit as its host, which is elsewhere or has no size.
function noteClosedDialog() {
  const point = centre(viewport()), hit = partAt(point);
  if (hit?.tag.includes('-') && !dom.shadow(hit.element) && !holds(hit.box, point) && !hasOverlay(hit))
    unread.add('closed');
}

function report(part, control) {
  if (!part.element) return part.owner ? '' : reportText(part, control);
  noteUnread(part);
  if (isControl(part)) return reportControl(part);
  const inside = part.shown.map((kid) => report(kid, control)).join('');
  const role = part.role || (part.scrolls && inside && 'list');
  const isLayer = /^(dialog|alert|list)$/.test(role);
  if (!role || !part.drawn || part.faded || (isLayer && !inside)) return inside;
  if (role === 'frame') {
    const [x, y] = contentOrigin(part);
    return xml('iframe', {role, x, y, cells: coveredCells(part), ...placeOf(part, {})});
  }
  const name = statedName(part) || (role === 'image' && attribute(part, 'title'));
  if (role === 'image' && (part.muted || !name || control?.name?.trim())) return inside;
  const facts = {role, name, value: role === 'progress' && valueOf(part), ...placeOf(part, touchOf(part))};
  return xml('part', {...facts, states: role === 'list' && 'scrollable'}, inside);
}

function reportControl(part) {
  const touch = touchOf(part), value = valueOf(part), isButton = part.role === 'button';
  const states = Object.entries(statesOf(part, touch)).filter(([, on]) => on).map(([state]) => state);
  const facts = Object.fromEntries(PASSED_ON.map((name) => [name, attribute(part, name)]));
  const caption = part.tag === 'input' && isButton && (value || part.element.type);
  const inside = part.captions.map((run) => reportText(run, part)).join('') +
    (part.role === 'field' ? '' : part.shown.map((kid) => report(kid, part)).join(''));
  return xml(/^[a-z][\w-]*$/.test(part.tag) ? part.tag : 'part', {
    ...facts, 'form-name': facts.name, role: part.role, name: part.name, text: caption,
    value: !isButton && value, states: states.join(' '), ...placeOf(part, touch),
  }, inside);
}

function readPage() {
  const root = readElement(document.documentElement, null, 0);
  if (!root) return xml('page', {width: innerWidth, height: innerHeight});
  assignRoles();
  joinTexts(root);
  for (const part of parts) if (isControl(part)) nameControl(part);
  countSelectors();
  const inside = report(root, null);
  noteClosedDialog();
  const facts = {width: innerWidth, height: innerHeight, title: document.title};
  return xml('page', {...facts, unread: [...unread].join(' ')}, inside);
}

return readPage();
