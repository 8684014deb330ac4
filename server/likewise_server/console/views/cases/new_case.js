// A new case. The link may bring `values` from a search, and the solution `predicted` for them.

import { requestIds } from "../../api.js";
import { h } from "../../dom.js";
import { heading } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { caseLink } from "../../parts/value_view.js";
import { jsonParameter } from "../../place.js";
import { caseForm } from "./case_form.js";

export function newCaseView(base, parameters) {
  const values = jsonParameter(parameters, "values") ?? {};
  const predicted = jsonParameter(parameters, "predicted");
  const idOf = requestIds();
  const retain = (write) => base.post("cases/retain", { ...write, request_id: idOf(write) });

  async function save(changes) {
    const given = Object.entries({ ...values, ...changes }).filter(([, value]) => value !== null);
    const whole = Object.fromEntries(given);
    let { id, covered_by, notes } = await retain({ case: whole });
    if (covered_by) {
      const same = [
        caseLink(base, covered_by),
        " already matches this one in all that is compared.",
      ];
      if (!(await ask("Keep it all the same?", "Keep it", h("p", {}, same)))) return null;
      ({ id, notes } = await retain({ case: whole, always: true }));
    }
    toast([`Kept as case ${id}.`, ...notes].join(" "));
    return id;
  }

  return h(
    "div.stack.narrow",
    {},
    heading("A new case", "Fill in what you know. Any value may stay empty."),
    caseForm(base, values, save, () => history.back(), { isNew: true, predicted }),
  );
}
