// A new case. The link may bring `values` from a search, and the solution `predicted` for them.

import { requestIdIn } from "../../api.js";
import { written } from "../../data.js";
import { h } from "../../dom.js";
import { heading } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { caseLink } from "../../parts/value_view.js";
import { arrivals, jsonParameter, remembered } from "../../place.js";
import { caseForm } from "./case_form.js";

export function newCaseView(base, parameters) {
  const values = jsonParameter(parameters, "values") ?? {};
  const predicted = jsonParameter(parameters, "predicted");
  const draft = remembered("new case");

  async function save(changes) {
    const given = Object.entries({ ...values, ...changes }).filter(([, value]) => value !== null);
    const whole = Object.fromEntries(given);
    const write = { case: whole, always: true };
    const request_id = requestIdIn(draft, write);
    // After a lost reply, the twin would be this very case.
    const twin = draft.inDoubt !== request_id && (await twinOf(base, whole));
    if (twin) {
      const same = [caseLink(base, twin), " already matches this one in all that is compared."];
      if (!(await ask("Keep it all the same?", "Keep it", h("p", {}, same)))) return null;
    }
    draft.inDoubt = request_id;
    const { id, notes } = await written(
      "cases",
      base.post("cases/retain", { ...write, request_id }),
    );
    Object.assign(draft, { inDoubt: null, requestIds: {} });
    toast([`Kept as case ${id}.`, ...notes].join(" "));
    return id;
  }

  return h(
    "div.stack.narrow",
    {},
    heading("A new case", "Fill in what you know. Any value may stay empty."),
    caseForm(
      base,
      values,
      save,
      () => (arrivals > 1 ? history.back() : location.replace(base.link("cases"))),
      { isNew: true, predicted },
    ),
  );
}

/** The id of a case with the same compared values and the same gaps, whatever its solution. */
async function twinOf(base, values) {
  const { given = [], absent = [] } = Object.groupBy(base.compared, ({ name }) =>
    Object.hasOwn(values, name) ? "given" : "absent",
  );
  if (!base.caseCount || !given.length) return null;
  const query = Object.fromEntries(given.map(({ name }) => [name, values[name]]));
  const where = Object.fromEntries(absent.map(({ name }) => [name, { $exists: false }]));
  // If the values are unfit, keeping them will say so.
  const found = await base
    .post("retrieve", { query, where, k: 1, radius: 1e-9, fields: [] })
    .catch(() => null);
  return found?.hits[0]?.id;
}
