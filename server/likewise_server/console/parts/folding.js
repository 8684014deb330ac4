// What the user can open and close. Each is remembered under its name.

import { h } from "../dom.js";
import { remembered } from "../place.js";

export const foldOf = (name, isOpen = false) => remembered(`fold ${name}`, { isOpen });

export const isWide = () => matchMedia("(width >= 900px)").matches;

export function toggle(selector, fold, text, textWhenOpen = text) {
  const onclick = () => (fold.isOpen = !fold.isOpen);
  const properties = { type: "button", onclick, "aria-expanded": String(fold.isOpen) };
  return h(selector, properties, fold.isOpen ? textWhenOpen : text);
}

export function foldingCard(title, startsOpen, ...content) {
  const fold = foldOf(title, startsOpen);
  const ontoggle = ({ target }) => (fold.isOpen = target.open);
  return h("details.card", { open: fold.isOpen, ontoggle }, h("summary", {}, title), content);
}

/** The first few rows, and a button for the rest. A row that `stays` is never folded. */
export function foldingList(selector, rows, most, noun, stays = () => false) {
  const [fold, folds] = [foldOf(`${selector} ${noun}`), rows.length > most + 2];
  const shown = rows.filter(
    (row, place) => !folds || fold.isOpen || place < most || stays(row.key),
  );
  const more =
    folds && toggle("button.link", fold, `Show all ${rows.length} ${noun}`, "Show fewer");
  return h("div", {}, h(selector, {}, shown), more);
}
