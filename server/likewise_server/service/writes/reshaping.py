"""Changing a live case base's schema, and fitting its measures again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likewise_server.cases.inference import infer
from likewise_server.cases.schema import MERGED_BY_NAME, MODEL_KEY, Schema
from likewise_server.cases.types import INTERCHANGEABLE, UNKNOWN
from likewise_server.engine.journal import Change, Journal, Reply, Request, Write
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show, suggest
from likewise_server.measures.declared import attributes_read
from likewise_server.service.queries import reads
from likewise_server.service.writes import expectations, fitting
from likewise_server.service.writes.lengths import check_stored_lengths


def update(
    journal: Journal,
    name: str,
    changes: object,
    request: Request | None = None,
    expected: object = None,
) -> Reply:
    """Merges `changes` into the schema, and refits. Cases and feedback stay as they are."""
    if not isinstance(changes, Mapping | None):
        raise InvalidArgument(f"A schema is a mapping, not {show(changes)}.", "schema")
    if MODEL_KEY in (changes or {}):
        raise InvalidArgument("This is an exported model. Give it to import_model.", "schema")
    journal.catch_up()
    return journal.run(_Reshape(name, changes or {}, expected), request)


@dataclass
class _Reshape(Write):
    changes: Mapping[str, Any]
    expected: object

    def prepare(self, before: CaseBase) -> None:
        """Fits the measures to the cases as they are now."""
        if self.changes and not before.fits:
            raise FailedPrecondition(
                f"Case base {show(self.name)} has no schema yet. Write cases, or create it "
                "with one."
            )
        expectations.check_schema(self.expected, reads.schema_of(before))
        self._schema = schema = _changed(before, self.changes) if self.changes else before.schema
        if before.fits:
            check_stored_lengths(schema, fitting.checked_measures(schema), before)
            live = before.cases.select(before.cases.matching())
            self._measures = fitting.fit_measures(schema, live.column, before)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        fitting.check_same_fit(before, base)
        if not before.fits:
            return Change()
        changes = fitting.refit(base, self._schema, self._measures, before.cases.count)
        if self._schema != base.schema:
            changes += fitting.retraining(base, self._schema)
        return Change(changes)


def _changed(base: CaseBase, changes: Mapping[str, Any]) -> Schema:
    """Attributes and measures are merged by name, and any other key replaces the old one."""
    old = base.schema
    merged = {**old.model_dump(exclude={"defaults"}), **changes}
    for key in MERGED_BY_NAME:
        if isinstance(given := changes.get(key) or {}, Mapping):
            entries = {**getattr(old, key)}
            entries |= {name: _entry(entries.get(name), new) for name, new in given.items()}
            merged[key] = {name: value for name, value in entries.items() if value is not None}
    schema = Schema.parse(merged)
    for name, given in (changes.get("measures") or {}).items():
        if given is None and name not in (*base.fit.measures, *old.measures):
            hint = suggest(name, base.fit.measures)
            raise InvalidArgument(f"There is no measure {show(name)} to remove.{hint}", "schema")
        if given is not None and name not in old.measures:
            _refuse_if_still_ignored(name, old, schema)
    if schema.id_column != old.id_column:
        raise _fixed("The id column")
    for name, before in old.attributes.items():
        after = schema.attributes.get(name)
        if after is None:
            raise InvalidArgument(f"{show(name)} cannot be removed. Add it to ignore.", "schema")
        is_interchangeable = any({before, after} <= group for group in INTERCHANGEABLE)
        if before not in (after, UNKNOWN) and not is_interchangeable:
            raise _fixed(f"The type of {show(name)}, {before},")
        if name in old.lengths and schema.lengths.get(name) != old.lengths[name]:
            raise _fixed(f"The length of {show(name)}")
        if name in old.units and schema.units.get(name) != old.units[name]:
            raise _fixed(f"The unit of {show(name)}")
    kept = {
        n: d for n, d in old.defaults.items() if schema.attributes.get(n) == old.attributes.get(n)
    }
    return infer(schema.replace(defaults=kept), [])


def _refuse_if_still_ignored(measure: str, old: Schema, schema: Schema) -> None:
    """Refuses a new measure on an attribute that stays ignored, which is probably a mistake.

    An ordinal is exempt, because its measure declares its order even while it is ignored.
    """
    for name in attributes_read(measure, schema.measures[measure]):
        if name in old.ignore and name in schema.ignore and not schema.order_of(name):
            raise InvalidArgument(
                f"Measure {show(measure)}: {show(name)} is ignored, so it is never compared. "
                "Take it out of ignore too.",
                "schema",
            )


def _entry(old: Any, new: Any) -> Any:
    """A measure that is given without a kind changes only the parameters that it names."""
    if old is None or not isinstance(new, Mapping) or "kind" in new:
        return new
    whole = {**({"kind": old} if isinstance(old, str) else old), **new}
    return {name: value for name, value in whole.items() if value is not None}


def _fixed(what: str) -> InvalidArgument:
    return InvalidArgument(
        f"{what} cannot change that way. Export the cases, and import them with the new schema.",
        "schema",
    )
