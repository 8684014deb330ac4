"""Changing a live case base's schema, and fitting its measures again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likewise_server.cases.inference import infer, with_types_of
from likewise_server.cases.retyping import lost_values, retyped_attributes
from likewise_server.cases.schema import MERGED_BY_NAME, MODEL_KEY, Schema, invalid_schema
from likewise_server.cases.table import Columns
from likewise_server.cases.value_types import check_size
from likewise_server.engine.journal import Change, Journal, Reply, Request, Write
from likewise_server.engine.state import CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, show, suggest
from likewise_server.measures.declared import attributes_read
from likewise_server.service.queries import reads
from likewise_server.service.writes import expectations, fitting
from likewise_server.service.writes.lengths import check_stored_lengths
from likewise_server.service.writes.refitting import inferred_again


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
        """Infers the schema from the cases as they are now, and fits the measures to them."""
        if self.changes and not before.fits:
            raise FailedPrecondition(
                f"Case base {show(self.name)} has no schema yet. Write cases, or create it "
                "with one."
            )
        expectations.check_schema(self.expected, reads.schema_of(before))
        if not before.fits:
            return
        stated, cases = _changed(before, self.changes), fitting.CasesToFit.of(before)
        if self.changes:
            _check_types(before, with_types_of(stated, before.schema), cases.column)
            schema = infer(stated, before.schema, cases.column)
        else:
            schema = inferred_again(before, cases)
        check_stored_lengths(schema, fitting.checked_measures(schema), before)
        self._refit = fitting.Refit.of(before, stated, schema, cases, whole=True)

    def commit(self, before: CaseBase, base: CaseBase) -> Change:
        fitting.check_same_fit(before, base)
        return Change(self._refit.records(before, base) if before.fits else [])


def _changed(base: CaseBase, changes: Mapping[str, Any]) -> Schema:
    """The stated schema after the changes. Some keys are merged by name, and the rest replaced."""
    old = base.stated
    merged = {**old.as_written(), **changes}
    for key in MERGED_BY_NAME:
        if isinstance(given := changes.get(key) or {}, Mapping):
            entries = {**getattr(old, key)}
            entries |= {name: _entry(entries.get(name), new) for name, new in given.items()}
            merged[key] = {name: value for name, value in entries.items() if value is not None}
            _refuse_removals(base.schema, key, [name for name in given if given[name] is None])
    # A length needs its vector, also where the vector was inferred.
    for name in merged["lengths"] if isinstance(merged.get("lengths"), dict) else ():
        if name in base.schema.lengths and isinstance(merged["attributes"], dict):
            merged["attributes"].setdefault(name, "vector")
    stated = Schema.parse(merged)
    if stated.id not in (old.id, base.schema.id_column):
        raise _fixed("The id column")
    measures = dict(stated.measures)
    for name, given in (changes.get("measures") or {}).items():
        if given is None and name not in (*base.fit.measures, *old.measures):
            hint = suggest(name, base.fit.measures)
            raise InvalidArgument(f"There is no measure {show(name)} to remove.{hint}", "schema")
        if given is None and name in base.fit.measures and base.fit.measures[name].attributes[1:]:
            # Its attributes get measures of their own, or it might be inferred again.
            parts = base.fit.measures[name].attributes
            if {*parts}.isdisjoint([stated.solution, *stated.ignore]):
                measures |= {part: {} for part in parts if part not in measures}
        if given is not None and name not in base.schema.measures:
            _refuse_if_still_ignored(name, old, stated)
    for name, inferred in base.schema.measures.items():
        # A weight that was stated for an inferred place goes with that place.
        is_inferred = inferred != old.measures.get(name) and name not in (
            changes.get("measures") or ()
        )
        if is_inferred and stated.forbidden.intersection(attributes_read(name, inferred)):
            measures.pop(name, None)
    kept = {
        name: parameters if stated.attributes.get(name) == old.attributes[name] else {}
        for name, parameters in old.defaults.items()
    }
    return stated.replace(id=old.id, measures=measures, defaults=kept)


def _refuse_removals(schema: Schema, key: str, names: list[str]) -> None:
    for name in (name for name in names if name in getattr(schema, key)):
        if key == "attributes":
            raise InvalidArgument(f"{show(name)} cannot be removed. Add it to ignore.", "schema")
        if key in ("lengths", "units"):
            raise _fixed(f"The {key.removesuffix('s')} of {show(name)}")


def _check_types(base: CaseBase, new: Schema, column: Columns) -> None:
    """Refuses a change of type that would lose a value, or change what a stored value means."""
    check_size(new)
    old = base.schema
    for name in retyped_attributes(old.attributes, new.attributes):
        are_single = old.types[name].is_single and new.types[name].is_single
        if not are_single or name in old.units or base.stated.has_type_for(name):
            raise _fixed(f"The type of {show(name)}, {old.attributes[name]},")
        for value in lost_values(column, old, new, name).at(slice(1)).values():
            if name in new.units:
                raise invalid_schema(f"{show(name)} has a unit, but is no number: {show(value)}.")
            raise _fixed(f"The type of {show(name)}, which has {show(value)},")
    for name, length in old.lengths.items():
        if new.lengths.get(name, length) != length:
            raise _fixed(f"The length of {show(name)}")
    for name, unit in old.units.items():
        if new.units.get(name) != unit:
            raise _fixed(f"The unit of {show(name)}")
    for name, type_name in old.attributes.items():
        if (type_name, new.attributes[name]) == ("series", "vector"):
            raise _fixed(f"The type of {show(name)}, series,")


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
