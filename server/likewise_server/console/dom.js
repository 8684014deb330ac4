// Draws the page. A view describes its elements with `h`, and is called again after every event.
// Only what differs is then changed, so focus, scroll and half-typed text stay where they are.
// A string always becomes a text node, so no value is ever read as markup.

const SVG = "http://www.w3.org/2000/svg";
// The user changes these too, so they are written only when a view asks for something new.
const LIVE = ["value", "checked", "selected", "open"];

class Description {
  constructor(selector, { key, ...properties } = {}, children, namespace) {
    const [tag, ...classes] = selector.split(".");
    Object.assign(this, { tag, key, children, namespace });
    this.properties = { class: classes.join(" ") || null, ...properties };
  }
}

/**
 * An element, as in h("p.muted", {title: "..."}, "text"). Falsy children are left out. In a list
 * whose order may change, each needs a `key`. `after` is called with the element once it is drawn.
 */
export const h = (selector, properties, ...children) =>
  new Description(selector, properties, children);

export const svg = (selector, properties, ...children) =>
  new Description(selector, properties, children, SVG);

/** Text that may wrap after an underscore, rather than in the middle of a word. */
export const breakable = (text) => text.split(/(?<=_)/).map((part) => [part, h("wbr")]);

let page = () => null;
let isDue = false;
const pending = [];
const listeners = new Map();

/** From now on, the body shows what `view` returns. */
export function mount(view) {
  page = view;
  redraw();
}

/** An event's handler need not call this. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const type of listeners.keys()) listeners.set(type, null);
    const focused = ancestry(document.activeElement);
    drawChildren(document.body, [page()]);
    if (document.activeElement === document.body) refocus(focused);
    for (const work of pending.splice(0)) work();
  });
}

const ancestry = (element) =>
  element && element !== document.body ? [element, ...ancestry(element.parentElement)] : [];

/** An element loses the focus when it is moved. If it is gone, its nearest ancestor takes over. */
function refocus(elements) {
  const heir = elements.find((element) => element.isConnected);
  if (heir && heir !== elements[0] && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
  heir?.focus({ preventScroll: true });
}

export const afterDrawing = (work) => void pending.push(work);

/** Handles the window's events of that type, for as long as each drawing asks for it. */
export function listen(type, handler) {
  if (!listeners.has(type)) addEventListener(type, (event) => listeners.get(type)?.(event));
  listeners.set(type, redrawing(handler));
}

const redrawing = (handler) => (event) => {
  redraw();
  Promise.resolve(handler(event)).finally(redraw);
};

const drawnNodes = new WeakMap();
const drawnProperties = new WeakMap();

/** A child that is left out keeps its position, so that its siblings stay the same elements. */
function* withPaths(children, path = "") {
  for (const [position, child] of children.entries()) {
    if (Array.isArray(child)) yield* withPaths(child, `${path}${position}.`);
    else if (child instanceof Description)
      yield [`${path}${child.key === undefined ? position : `=${child.key}`} ${child.tag}`, child];
    else if (child || child === 0) yield [`${path}${position}`, String(child)];
  }
}

function drawChildren(parent, children) {
  const [before, now, nodes] = [drawnNodes.get(parent), new Map(), new Set()];
  for (const [path, child] of withPaths(children)) {
    const earlier = now.has(path) ? undefined : before?.get(path);
    const node = typeof child === "string" ? drawText(earlier, child) : drawElement(earlier, child);
    now.set(path, node);
    nodes.add(node);
  }
  drawnNodes.set(parent, now);
  for (const node of [...parent.childNodes]) if (!nodes.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function drawText(node = new Text(), text) {
  if (node.data !== text) node.data = text;
  return node;
}

function drawElement(element, { tag, properties, children, namespace }) {
  element ??= namespace ? document.createElementNS(namespace, tag) : document.createElement(tag);
  const before = drawnProperties.get(element) ?? {};
  const changed = Object.keys({ ...before, ...properties }).filter(
    (name) => before[name] !== properties[name],
  );
  for (const name of changed)
    if (!LIVE.includes(name)) setProperty(element, name, properties[name], before[name]);
  drawChildren(element, children);
  for (const name of changed) {
    const value = name === "value" ? String(properties.value ?? "") : Boolean(properties[name]);
    // An option without the attribute would take its text for its value.
    if (LIVE.includes(name) && (element[name] !== value || tag === "option")) element[name] = value;
  }
  drawnProperties.set(element, properties);
  if (properties.after) afterDrawing(() => properties.after(element));
  return element;
}

function setProperty(element, name, value, before) {
  if (name === "after") return;
  if (name.startsWith("on")) element[name] = value ? redrawing(value) : null;
  else if (name === "style")
    for (const part of Object.keys({ ...before, ...value }))
      element.style.setProperty(part, value?.[part] ?? "");
  else if (value === undefined || value === null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
