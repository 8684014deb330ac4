// Rules for comparables: only earlier cases, only near ones, and those that are left out.

import { valueIn } from "../../case_base.js";
import { h } from "../../dom.js";
import { button, checkbox, field, pairs, select } from "../../parts/controls.js";
import { foldingCard } from "../../parts/folding.js";
import { valueInput } from "../../parts/value_input.js";
import { caseLink } from "../../parts/value_view.js";
import { changePlace } from "../../place.js";
import { askable, lackingFor } from "./state.js";

export function rulesCard(base, { earlier, within, exclude }, values) {
  const { time } = base.schema;
  const inPlaces = [...base.places.values()].flat();
  const numeric = askable(base).filter(
    ({ name, type }) => ["number", "datetime"].includes(type) && !inPlaces.includes(name),
  );
  const units = new Map([
    ...[...base.places.keys()].map((name) => [name, "km"]),
    ...numeric.map(({ name, type, unit }) => [name, type === "datetime" ? "days" : unit]),
  ]);
  const { true: limited = [], false: others = [] } = Object.groupBy(
    units.keys(),
    (name) => base.places.has(name) || name === time || Object.hasOwn(within, name),
  );
  const waiting = (name, isSet) => {
    const lacking = lackingFor(base, name, values);
    return (
      isSet &&
      lacking.length > 0 &&
      h("span.muted.small", {}, `It holds once ${lacking.join(" and ")} has one value.`)
    );
  };
  const setLimit = (name, limit = null) => changePlace({ within: { ...within, [name]: limit } });
  const limitField = (name) => {
    const [limit, title] = [
      valueIn(within, name),
      `${name} within${units.get(name) ? ` (${units.get(name)})` : ""}`,
    ];
    const amount = { name, type: "number", least: null, common: [] };
    const options = { name: `within ${name}`, "aria-label": title, placeholder: "any" };
    return h(
      "div.field",
      { key: name },
      h("span", {}, title),
      valueInput(base, amount, limit, (given) => setLimit(name, given), options),
      waiting(name, limit !== null),
    );
  };
  const putBack = (id) =>
    h(
      "li.inline",
      { key: id },
      h("span.name", {}, "Left out: ", caseLink(base, id)),
      button(
        "button.link",
        "Put back",
        () => changePlace({ exclude: exclude.filter((each) => each !== id) }),
        { "aria-label": `Put back case ${id}` },
      ),
    );
  const onEarlier = ({ target }) => changePlace({ earlier: target.checked });
  const onAdded = ({ target }) => target.value && setLimit(target.value);
  const isInUse = earlier || Object.keys(within).length > 0;
  const rules = h(
    "div.stack.tight",
    {},
    time && [
      checkbox(`Only cases from before its ${time}`, { checked: earlier, onchange: onEarlier }),
      waiting(time, earlier),
    ],
    limited.length > 0 && h("div.fields", {}, limited.map(limitField)),
    others.length > 0 &&
      field("Add a limit on", select([["", "…"], ...pairs(others)], "", { onchange: onAdded })),
  );
  return [
    units.size > 0 && foldingCard("Limits", isInUse || Boolean(time && base.places.size), rules),
    exclude.length > 0 && h("ul.card.left-out", {}, exclude.map(putBack)),
  ];
}
