"""Changing a live case base's schema, and fitting its measures again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from likewise_server.cases.inference import infer
from likewise_server.cases.schema import MERGED_BY_NAME, MODEL_KEY, Schema
from likewise_server.cases.types import INTERCHANGEABLE, UNKNOWN
from likewise_server.engine.journal import Change, Decide, Journal, Reply, Request
from likewise_server.engine.state import CaseBase, State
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
    return journal.commit_prepared(
        name, request, partial(_reshaping, name, changes or {}, expected)
    )


@contextmanager
def _reshaping(
    name: str, changes: Mapping[str, Any], expected: object, known: State
) -> Iterator[Decide]:
    """Fits outside the write lock, on the cases as they were when it began."""
    before = known.case_base(name)
    if changes and not before.fits:
        raise FailedPrecondition(
            f"Case base {show(name)} has no schema yet. Write cases, or create it with one."
        )
    expectations.check_schema(expected, reads.schema_of(before))
    schema, measures = _changed(before, changes) if changes else before.schema, None
    if before.fits:
        declared = fitting.checked_measures(schema)
        check_stored_lengths(schema, declared, before)
        live = before.cases.select(before.cases.matching())
        measures = fitting.fit_measures(schema, live.column, before)

    def decide(state: State) -> Change:
        base = state.case_base(name)
        fitting.check_same_fit(before, base)
        if measures is None:
            return Change()
        retraining = fitting.retraining(base, schema) if schema != base.schema else ()
        return Change([*fitting.refit(base, schema, measures, before.cases.count), *retraining])

    yield decide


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
        if before not in (after, UNKNOWN) and not any(
            {before, after} <= g for g in INTERCHANGEABLE
        ):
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
    """A new measure that would have no effect is a slip. An ordinal needs its order regardless."""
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
