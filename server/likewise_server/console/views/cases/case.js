// One case, with every value whole, and the ways to add, change and delete it.

import { ApiError } from "../../api.js";
import { demand, may } from "../../caller.js";
import { breakable, h, show } from "../../dom.js";
import { badge, button, heading } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { deleteCases } from "../../parts/deleting.js";
import { titleOf } from "../../parts/value_input.js";
import { attributeView, caseLink } from "../../parts/value_view.js";
import { jsonParameter } from "../../place.js";
import { caseForm } from "./case_form.js";

export async function caseView(base, parameters) {
  const id = parameters.get("id") ?? "";
  const page = h("div.stack.narrow");

  async function load() {
    const values = (await base.casesById([id])).get(id);
    if (!values)
      throw new ApiError("NOT_FOUND", `There is no case "${id}". It may have been deleted.`);
    return values;
  }

  async function read(notes = []) {
    const values = await load();
    const remove = async () => {
      if (await deleteCases(base, [id])) location.replace(base.link("cases"));
    };
    show(
      page,
      heading(
        base.title(values),
        base.label && `Case ${id}`,
        h("a.button.primary", { href: base.link("search", { like: id }) }, "More like this"),
        may("UpdateCases") && button("button", "Edit", edit, { "data-key": "edit" }),
        may("DeleteCases") && button("button", "Delete", remove),
      ),
      notes.map((note) => h("p.notice", {}, note)),
      h("section.card", {}, facts(base, values)),
    );
  }

  async function edit() {
    const save = async (changes) => {
      const isChanged = Object.keys(changes).length > 0;
      const { notes } = isChanged ? await base.update(id, changes) : {};
      toast(isChanged ? `Saved case ${id}.` : "Nothing was changed.");
      await read(notes);
    };
    const cancel = button("button", "Cancel", read, { "data-key": "edit" });
    show(page, heading(`Edit case ${id}`), caseForm(base, await load(), save, cancel));
    page.querySelector("input, select, textarea")?.focus();
  }

  await read();
  return page;
}

function facts(base, values) {
  const rows = base.attributes.map((attribute) =>
    h(
      "div",
      {},
      h(
        "dt",
        {},
        breakable(titleOf(attribute)),
        " ",
        attribute.name === base.solution && badge("solution", "good"),
      ),
      h("dd", {}, attributeView(base, values, attribute.name, { most: Infinity })),
    ),
  );
  return h("dl.facts.case", {}, rows);
}

/** The link may bring `values` from a search, and the solution that was `predicted` for them. */
export function newCaseView(base, parameters) {
  demand("RetainCase");
  const values = jsonParameter(parameters, "values") ?? {};
  const predicted = jsonParameter(parameters, "predicted");

  async function save(changes) {
    const given = Object.entries({ ...values, ...changes }).filter(([, value]) => value !== null);
    const whole = Object.fromEntries(given);
    let { id, covered_by, notes } = await base.post("cases/retain", { case: whole });
    if (covered_by) {
      const same = h(
        "p",
        {},
        caseLink(base, covered_by),
        " already matches this one in all that is compared.",
      );
      if (!(await ask("Keep it all the same?", "Keep it", same))) return;
      id = whole[base.idColumn] ?? `retained-${randomHex()}`;
      ({ notes } = await base.insert({ ...whole, [base.idColumn]: id }));
    }
    toast([`Kept as case ${id}.`, ...notes].join(" "));
    location.replace(base.link("case", { id }));
  }

  const cancel = button("button", "Cancel", () => history.back());
  return h(
    "div.stack.narrow",
    {},
    heading("A new case", "Fill in what you know. Any value may stay empty."),
    caseForm(base, values, save, cancel, { isNew: true, predicted }),
  );
}

const randomHex = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
