// Builds elements. A string always becomes a text node, so no value is ever read as markup.

function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element, as in h("p.muted", {title: "..."}, "text"). Falsy children are left out. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(tag), properties, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, properties, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** Text that may wrap after an underscore, rather than in the middle of a word. */
export const breakable = (text) => text.split(/(?<=_)/).map((part) => [part, h("wbr")]);

export function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
}

/**
 * Replaces the children. The focus stays, or goes to the new element that has the same data-key,
 * with whatever the user was typing.
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const selection = [focused?.selectionStart, focused?.selectionEnd, focused?.selectionDirection];
  parent.replaceChildren(...nodes(children));
  const key = focused?.dataset.key;
  const keyed = key ? [...parent.querySelectorAll("[data-key]")] : [];
  const heir = keyed.find((element) => element.dataset.key === key) ?? focused;
  if (!heir?.isConnected) return;
  heir.focus({ preventScroll: true });
  carryTyping(focused, heir, selection);
}

function carryTyping(from, to, selection) {
  const isText = (element) => typeof element.selectionStart === "number";
  if (!isText(from) || !isText(to)) return;
  if (to.value !== from.value) {
    to.value = from.value;
    // A browser reports no change for text that a script has put in.
    to.addEventListener("blur", () => to.dispatchEvent(new Event("change")), { once: true });
  }
  to.setSelectionRange(...selection);
}
