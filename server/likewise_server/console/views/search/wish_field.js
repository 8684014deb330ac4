// One field of the query: a value, a range, or alternatives.

import { valueIn } from "../../case_base.js";
import { afterDrawing, h } from "../../dom.js";
import { isWish } from "../../format.js";
import { button } from "../../parts/controls.js";
import { titleOf, valueInput } from "../../parts/value_input.js";
import { remembered } from "../../place.js";

const WITH_RANGES = ["number", "datetime", "ordinal"];

const given = (values) => values.filter((value) => value !== undefined);

/** Numbers and dates can be compared here. One with a unit is the server's to convert. */
const isInOrder = (low, high) =>
  [low, high].every((end) => typeof end !== "object" && /^[-+.\deT:]+$/.test(end)) && low < high;

function shapeOf(wish, type) {
  if (!isWish(wish, type)) return { isRange: false, values: [wish] };
  return wish.$in
    ? { isRange: false, values: [...wish.$in] }
    : { isRange: true, values: [wish.$gte, wish.$lte] };
}

/** `onChange` gets what the query should have for the attribute, or undefined for nothing. */
export function wishField(base, attribute, query, onChange) {
  const [{ name, type }, title] = [attribute, titleOf(attribute)];
  // The address cannot hold an empty alternative, or a range that ends before it begins.
  const draft = remembered(`field ${name}`, shapeOf(valueIn(query, name) ?? undefined, type));
  const isBackwards = () =>
    draft.isRange && type !== "ordinal" && isInOrder(draft.values[1], draft.values[0]);

  function change(changes) {
    const { isRange, values } = Object.assign(draft, changes);
    const [first, second] = given(values);
    if (first === undefined || isBackwards()) onChange(undefined);
    else if (isRange) onChange({ $gte: values[0], $lte: values[1] });
    else onChange(second === undefined ? first : { $in: given(values) });
  }

  function input(value, place) {
    const label = draft.isRange
      ? `${title} ${["from", "to"][place]}`
      : `${title}${place ? `, alternative ${place}` : ""}`;
    const onValue = (entered) => change({ values: draft.values.with(place, entered) });
    return [
      place > 0 && h("span.muted", {}, draft.isRange ? "to" : "or"),
      valueInput(base, attribute, value, onValue, {
        name: `query ${place} ${name}`,
        "aria-label": label,
      }),
    ];
  }

  function toggle() {
    const { isRange, values } = draft;
    const offer = (text, label, changes) => {
      const reshape = (control) => {
        const field = control.closest(".field");
        change(changes);
        afterDrawing(() => [...field.querySelectorAll("input, select, textarea")].at(-1).focus());
      };
      return button("button.link", text, reshape, { "aria-label": `${label} ${title}` });
    };
    if (isRange)
      return offer("one value", "One value of", { isRange: false, values: [given(values)[0]] });
    const partners = base.partnersOf(name); // their measure takes only single values
    if (partners.length) return h("span.muted", {}, `with ${partners.join(", ")}`);
    if (WITH_RANGES.includes(type))
      return offer("range", "A range of", { isRange: true, values: [values[0], undefined] });
    return type === "category" && offer("or", "Or another", { values: [...values, undefined] });
  }

  const fault = isBackwards() && "The range ends before it begins, so it is left out.";
  return h(
    draft.values.length > 1 ? "div.field.wide" : "div.field",
    { key: name, "data-attribute": name },
    h("span.caption", {}, h("span", {}, title), toggle()),
    h("div.inputs", {}, draft.values.map(input), h("span.fault", { role: "status" }, fault)),
  );
}
