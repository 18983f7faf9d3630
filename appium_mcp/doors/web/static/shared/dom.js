// Pages are described with h() and drawn with render(), which changes only what differs. So a
// redraw leaves focus, selection and half-typed text alone, and a string can only become text.

const SVG = "http://www.w3.org/2000/svg";
const drawnWith = new WeakMap();

/**
 * h("button.primary", { onclick }, "Take"). Props are attributes, except for handlers, `key`
 * (identity among siblings), `style` (an object) and `mounted` (called with the new element).
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

export function render(parent, ...children) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const identity = node.nodeType === Node.TEXT_NODE ? "#text" : drawnWith.get(node)?.identity;
    if (!spare.has(identity)) spare.set(identity, []);
    spare.get(identity).push(node);
  }
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const nodes = wanted.map((child) => spare.get(identityOf(child))?.pop());
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  wanted.forEach((child, index) => {
    const node = nodes[index] ?? create(parent, child);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (!child.tag) {
      if (node.data !== String(child)) node.data = child;
      return;
    }
    update(node, child);
    if (!nodes[index]) child.props.mounted?.(node);
  });
}

function identityOf(child) {
  return child.tag ? `${child.tag} ${child.props.key ?? child.props.class}` : "#text";
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  const drawn = tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(element, child) {
  const before = drawnWith.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (value === before[name] || name === "key" || name === "mounted") continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") restyle(element, value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  drawnWith.set(element, { identity: identityOf(child), props: child.props });
  render(element, child.children);
}

function restyle({ style }, declarations) {
  for (const [name, value] of Object.entries(declarations ?? {})) {
    if (name.startsWith("--")) style.setProperty(name, value);
    else style[name] = value;
  }
}

let draw = () => {};
let due = false;

/** Make `view` the page. */
export function mount(view) {
  draw = () => render(document.getElementById("app"), view());
  draw();
}

/**
 * Say that something has changed. Several changes in a row are drawn once.
 * @param {unknown} [_change] Not used: it lets a handler make its change in the same expression.
 */
export function redraw(_change) {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
