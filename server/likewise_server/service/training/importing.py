"""Taking in a model that was exported."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from likewise_server.cases.schema import MODEL_KEY
from likewise_server.engine import applying, records
from likewise_server.engine.journal import Change, Journal, Reply, Request, Write
from likewise_server.engine.state import CaseBase, Fit, State, Version
from likewise_server.errors import show
from likewise_server.models.portable import Imported
from likewise_server.service.training.pruning import with_version
from likewise_server.service.writes import fitting
from likewise_server.service.writes.lengths import check_stored_lengths
from likewise_server.store.log import Head, Record


def import_model(
    journal: Journal, name: str, profile: str, given: object, request: Request | None = None
) -> Reply:
    write = _ImportModel(name, profile, Imported.parse(given))
    journal.catch_up()
    return journal.run(write, request)


@dataclass
class _ImportModel(Write):
    profile: str
    given: Imported

    def prepare(self, before: CaseBase) -> None:
        self.given.check_suits(before.schema, f"case base {show(self.name)}")
        check_stored_lengths(before.schema, self.given.measures, before)
        live = before.cases.select(before.cases.matching())
        self._fitted = self.given.fitted_to(before.schema, live.column)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        fitting.check_same_fit(before, base)
        reply = {"version": base.last_version + 1, "notes": _doubts(base, self._fitted)}
        return Change(_made_live(base, self.profile, self._fitted), reply)


def model_in(schema: object) -> Imported | None:
    """Returns the model in a new case base's schema, if the schema is an exported model.

    An export that has only weights and scales gives None, since it works as a plain schema.
    """
    has_one = isinstance(schema, Mapping) and schema.get(MODEL_KEY) is not None
    return Imported.parse(schema) if has_one else None


def with_model(creation: Sequence[Record], imported: Imported) -> list[Record]:
    """Adds an imported model to the records that create a case base.

    The model goes live before the record that writes the cases.
    """
    cases = [record for record in creation if record.kind == "write"]
    others = [record for record in creation if record.kind != "write"]
    (base,) = applying.applied(State(), others, Head())[0].by_uid.values()
    return [*others, *_made_live(base, "", imported), *cases]


def _doubts(base: CaseBase, imported: Imported) -> list[str]:
    learned, solution = imported.model.learned_solution, base.schema.solution
    if not learned or not solution or learned == solution:
        return []
    return [
        f"The model learned to predict {show(learned)}, but the solution here is "
        f"{show(solution)}, so predictions are not adjusted. If they are the same, give them one "
        "name before the model learns."
    ]


def _made_live(base: CaseBase, profile_name: str, imported: Imported) -> list[Record]:
    """Returns the records that make the model live.

    Its fit gets a number below 0, so that it never becomes the latest fit, on which learners build.
    """
    profile, number, model = base.profile(profile_name), base.last_version + 1, imported.model
    start = fitting.starting_model(imported.schema, imported.measures)
    count = max(base.fit.case_count, 1)
    fit = Fit(-number, imported.measures, start, count, base.schema.attributes, {})
    version = Version(number, profile.name, fit.number, model, "set", time.time(), "Imported.")
    version = replace(version, solved_count=model.solved_count)
    return [
        records.fitted(base, base.schema, fit),
        with_version(base, profile, version, pinned=True, overrides=profile.overrides + 1),
    ]
