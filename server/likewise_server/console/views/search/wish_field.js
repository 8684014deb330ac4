// One field of the query: a value, a range, or alternatives.

import { h, show } from "../../dom.js";
import { isWish } from "../../format.js";
import { button } from "../../parts/controls.js";
import { titleOf, valueInput } from "../../parts/value_input.js";

const WITH_RANGES = ["number", "datetime", "ordinal"];

const given = (values) => values.filter((value) => value !== undefined);

/** Numbers and dates can be compared here. One with a unit is the server's to convert. */
const isInOrder = (low, high) =>
  [low, high].every((end) => typeof end !== "object" && /^[-+.\deT:]+$/.test(end)) && low < high;

/** `onChange` gets what the query should have for the attribute, or undefined for nothing. */
export function wishField(base, attribute, wish, onChange) {
  const title = titleOf(attribute);
  const [element, fault] = [h("div.field"), h("span.fault", { role: "status" })];
  let isRange = isWish(wish, attribute.type) && !wish.$in;
  let values = isRange
    ? [wish.$gte, wish.$lte]
    : isWish(wish, attribute.type)
      ? [...wish.$in]
      : [wish];

  function report() {
    const [first, second] = given(values);
    const isBackwards = isRange && attribute.type !== "ordinal" && isInOrder(second, first);
    fault.textContent = isBackwards ? "The range ends before it begins, so it is left out." : "";
    if (first === undefined || isBackwards) onChange(undefined);
    else if (isRange) onChange({ $gte: values[0], $lte: values[1] });
    else onChange(second === undefined ? first : { $in: given(values) });
  }

  function input(value, place) {
    const label = isRange
      ? `${title} ${["from", "to"][place]}`
      : `${title}${place ? `, alternative ${place}` : ""}`;
    const onValue = (entered) => {
      values[place] = entered;
      report();
    };
    const between = place > 0 && h("span.muted", {}, isRange ? "to" : "or");
    return [between, valueInput(base, attribute, value, onValue, { "aria-label": label })];
  }

  function reshape(toRange, newValues) {
    [isRange, values] = [toRange, newValues];
    render();
    report();
    [...element.querySelectorAll("input, select, textarea")].at(-1).focus();
  }

  function toggle() {
    const offer = (text, label, action) =>
      button("button.link", text, action, { "aria-label": `${label} ${title}` });
    if (isRange)
      return offer("one value", "One value of", () => reshape(false, [given(values)[0]]));
    const partners = base.partnersOf(attribute.name); // their measure takes only single values
    if (partners.length) return h("span.muted", {}, `with ${partners.join(", ")}`);
    if (WITH_RANGES.includes(attribute.type)) {
      return offer("range", "A range of", () => reshape(true, [values[0], undefined]));
    }
    return (
      attribute.type === "category" &&
      offer("or", "Or another", () => reshape(false, [...values, undefined]))
    );
  }

  function render() {
    element.classList.toggle("wide", values.length > 1);
    show(
      element,
      h("span.caption", {}, h("span", {}, title), toggle()),
      h("div.inputs", {}, values.map(input), fault),
    );
  }

  render();
  return element;
}
