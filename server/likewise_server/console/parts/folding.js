// Keeps a long list short: it shows the first few rows, and a button for the rest.

import { h } from "../dom.js";

/** `update` applies it again after the rows have changed. A row that `stays` is never folded. */
export function folding(list, most, noun, stays = () => false) {
  let isOpen = false;
  const toggle = h("button.link", { type: "button" });
  const update = () => {
    const rows = [...list.children];
    const folds = rows.length > most + 2;
    rows.forEach((row, place) => (row.hidden = folds && !isOpen && place >= most && !stays(row)));
    toggle.hidden = !folds;
    toggle.textContent = isOpen ? "Show fewer" : `Show all ${rows.length} ${noun}`;
    toggle.ariaExpanded = String(isOpen);
  };
  toggle.addEventListener("click", () => {
    isOpen = !isOpen;
    update();
  });
  update();
  return { element: h("div", {}, list, toggle), update };
}
