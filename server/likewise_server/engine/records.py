"""The log's records about cases: how each is made, and what it does to a case base.

The names and bodies of the records are the store's format, so they must not change.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likewise_server.cases.cells import MISSING
from likewise_server.cases.retyping import retyped_attributes
from likewise_server.cases.schema import TURNED_OFF, Schema
from likewise_server.cases.strings import Strings
from likewise_server.cases.table import Table
from likewise_server.cases.types import with_coordinates
from likewise_server.embeddings.recipes import Recipe
from likewise_server.embeddings.stored import Run, appended
from likewise_server.engine import profile_records
from likewise_server.engine.former import FormerCases
from likewise_server.engine.live_scores import LiveScores
from likewise_server.engine.state import CaseBase, Fit
from likewise_server.kernels.arrays import Ints
from likewise_server.measures import declared
from likewise_server.models.model import Model
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import TAIL_ROWS, Cases
from likewise_server.search.index.compaction import merged
from likewise_server.search.index.embedded import of_live_cases
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.tree import split_order
from likewise_server.store.log import Record, Stream

_FORMER = "former "  # starts the names of the arrays of former cases in a checkpoint


def whole_case_base(base: CaseBase) -> Record:
    """The record of a new case base, or a checkpoint of an existing one.

    It has no profiles, and its cases are in the order of the index, so that loading need not sort
    them.
    """
    body: dict[str, Any] = {
        "name": base.name,
        "origin": base.origin,
        "stated": base.stated.model_dump(mode="json"),
        "schema": base.schema.model_dump(mode="json"),
        "fits": [_fit_json(fit) for fit in paced(base.fits_in_use().values())],
        "awaits_upgrade": base.awaits_upgrade,
        "next_id": base.next_id,
        "has_own_ids": base.has_own_ids,
        "retained": sorted(base.retained),
        "ever_created": base.cases.ever_created,
        "case_writes": base.case_writes,
        "solved_writes": base.solved_writes,
        "scores": base.scores.to_json(),
    }
    cases, arrays = base.cases, {}
    if cases.count:
        whole = cases.segments[0]
        if not is_compact(base):
            whole = merged(cases.segments, cases.revision, base.compared) or whole
        arrays = {**whole.table.to_arrays(), "created": whole.created}
    if runs := [*of_live_cases(cases, base.measures_in_use()).values()]:
        body["recipes"] = [run.recipe._asdict() for run in runs]
        arrays |= _arrays_of(runs)
    if len(former := base.former.table()):
        arrays |= {_FORMER + key: array for key, array in former.to_arrays().items()}
    if len(base.erased_ids):
        arrays["erased_ids"] = base.erased_ids
    return Record(Stream(base.uid), "case_base", body, arrays)


def is_compact(base: CaseBase) -> bool:
    """Whether a checkpoint can store the case base's cases without merging them first.

    The small segment of recent writes is always merged, because its string pools may still hold
    erased values.
    """
    match base.cases.segments:
        case [only]:
            return len(only) == base.cases.count > TAIL_ROWS and only.split_on == base.compared
    return False


def _restore_case_base(base: CaseBase, record: Record) -> CaseBase:
    body = record.body
    stated, schema = _schemas_in(body, is_inferred=bool(body["fits"]))
    fits = {fit["number"]: _fit_from_json(fit, schema) for fit in body["fits"]}
    base = replace(base, name=body["name"], origin=body["origin"], fits=fits)
    base = replace(base, stated=stated, schema=schema)
    segments = []
    if "created" in record.arrays:
        table = Table.from_arrays(record.arrays)
        segments.append(Segment.of(table, record.arrays["created"], base.compared, ordered=True))
    cases = Cases(tuple(segments), record.revision, sum(map(len, segments)), body["ever_created"])
    solved_writes = body.get("solved_writes", 0)  # store format 1 did not count these writes
    # A checkpoint may have replaced the record of an erasure.
    base = replace(base, erased_at=record.revision)
    base = replace(base, cases=cases, next_id=body["next_id"], solved_writes=solved_writes)
    base = replace(base, case_writes=body.get("case_writes", 0))
    base = replace(base, scores=LiveScores.from_json(body.get("scores", {})))
    base = replace(base, awaits_upgrade="stated" not in body or body["awaits_upgrade"])
    # Before format 3, a checkpoint did not say whether the user or the server chose the ids. Assume
    # the user did: new cases then get random ids, which are safe either way.
    has_own_ids = body.get("has_own_ids", cases.ever_created > 0)
    base = replace(base, has_own_ids=has_own_ids, retained=frozenset(body.get("retained", ())))
    arrays = record.arrays
    former = {key.removeprefix(_FORMER): a for key, a in arrays.items() if key.startswith(_FORMER)}
    unpruned = (Table.from_arrays(former),) if former else ()
    erased_ids = np.array(arrays.get("erased_ids", ()), np.int64)
    base = replace(base, former=FormerCases(None, unpruned), erased_ids=erased_ids)
    return _add_embeddings(base, record)


def _schemas_in(body: Mapping[str, Any], *, is_inferred: bool) -> tuple[Schema, Schema]:
    """The stated schema and the whole one. Earlier releases stored only the latter."""
    schema = Schema.model_validate(body["schema"])
    if "stated" in body:
        return Schema.model_validate(body["stated"]), schema
    if not is_inferred:
        return schema.replace(extensible=not schema.attributes), schema
    # What such a release inferred can no longer be told from what the user stated, so it all stays.
    typed = [name for name in schema.attributes if schema.has_type_for(name)]
    defaults = {name: schema.defaults.get(name, {}) for name in typed}
    return schema.replace(defaults=defaults, time=TURNED_OFF, group=TURNED_OFF), schema


def fitted(base: CaseBase, schema: Schema, fit: Fit, stated: Schema | None = None) -> Record:
    """A new or changed fit, and the schema from now on. Values follow their attribute's type."""
    schemas = {"stated": stated or base.stated, "schema": schema}
    body = {key: each.model_dump(mode="json") for key, each in schemas.items()}
    # A "retype" calls for a checkpoint, so that no later release has to convert the same values.
    kind = "retype" if retyped_attributes(base.schema.attributes, schema.attributes) else "fit"
    return Record(Stream(base.uid), kind, {**body, "fit": _fit_json(fit)})


def _fit(base: CaseBase, record: Record) -> CaseBase:
    stated, schema = _schemas_in(record.body, is_inferred=True)
    schema = base.schema if schema == base.schema else schema
    fit = _fit_from_json(record.body["fit"], schema)
    base = replace(base, stated=stated, cases=base.cases.retyped(base.schema, schema))
    base = replace(base, former=base.former.retyped(base.schema, schema))
    # An unchanged measure stays the same object, so the indexes cached for it stay in use.
    old = base.fits.get(fit.number, base.fit).measures if base.fits else {}
    fit = replace(
        fit, measures={n: old[n] if old.get(n) == m else m for n, m in fit.measures.items()}
    )
    return replace(base, schema=schema, fits={**base.fits, fit.number: fit})


def upgraded(base: CaseBase) -> Record:
    return Record(Stream(base.uid), "upgraded", {})


def arrays_to_write(table: Table, whole: Table, compared: Collection[str]) -> dict[str, Any]:
    """Returns the arrays of a "write" record, including the cases' order in the index. The order is
    found here because that is too slow to do under the write lock.

    `whole` is `table` with the stored values filled in where an update omits them.
    """
    order = split_order(whole, with_coordinates(compared))
    return table.to_arrays() | ({} if order is None else {"order": order})


def written(
    base: CaseBase, arrays: Mapping[str, Any], first_id: int, next_id: int, id_prefix: str
) -> Record:
    """Cases to add, replace or merge. Those without an id are numbered from `first_id`."""
    body = {"first_id": first_id, "next_id": next_id, "id_prefix": id_prefix}
    return Record(Stream(base.uid), "write", body | _keeping_former(base), arrays)


def _keeping_former(base: CaseBase) -> dict[str, bool]:
    """Flags a record whose replaced cases are to be kept as former cases.

    The flag is stored, because a replay may read this record before the feedback that calls for it.
    """
    return {"keeps_former": True} if base.has_query_anchors else {}


def _with_former(base: CaseBase, record: Record, ids: Strings) -> CaseBase:
    if not record.body.get("keeps_former"):
        return base
    positions = base.cases.find(ids)
    replaced = base.cases.select(positions[positions >= 0]).table()
    return replace(base, former=base.former.with_more(replaced))


def former_cases_kept(base: CaseBase, pruned: Sequence[Table], others: Sequence[Table]) -> Record:
    """A record that replaces all the former cases of the case base."""
    body = {"pruned": sum(map(len, pruned))}
    return Record(Stream(base.uid), "former", body, Table.concat([*pruned, *others]).to_arrays())


def _keep_former(base: CaseBase, record: Record) -> CaseBase:
    kept, count = Table.from_arrays(record.arrays), record.body["pruned"]
    pruned, unpruned = map(kept.take, np.split(np.arange(len(kept)), [count]))
    return replace(base, former=FormerCases(pruned).with_more(unpruned))


def numbered(table: Table, first_id: int, prefix: str = "") -> Table:
    unnamed = np.flatnonzero(np.diff(table.ids.offsets) == 0)
    if not len(unnamed):
        return table
    pattern = prefix.encode() + b"%d"
    numbers = Strings.of([pattern % number for number in range(first_id, first_id + len(unnamed))])
    places = np.arange(len(table))
    places[unnamed] = len(table) + np.arange(len(unnamed))
    return replace(table, ids=Strings.concat([table.ids, numbers]).take(places))


def _write(base: CaseBase, record: Record) -> CaseBase:
    table = Table.from_arrays(record.arrays)
    base = _with_former(base, record, table.ids)
    base = replace(base, has_own_ids=base.has_own_ids_with(table.ids))
    table = numbered(table, record.body["first_id"], record.body.get("id_prefix", ""))
    cases = base.cases.written(table, record.revision, base.compared, record.arrays.get("order"))
    # An update that omits the solution counts too, since the case may already be solved.
    solved = int(np.count_nonzero(table.column(base.schema.solution or "").tags != MISSING))
    next_id, solved_writes = record.body["next_id"], base.solved_writes + solved
    base = replace(base, case_writes=base.case_writes + len(table))
    return replace(base, cases=cases, next_id=next_id, solved_writes=solved_writes)


def scored(base: CaseBase, scores: LiveScores) -> Record:
    """More live scores. If they are clearly too high, the model and its calibrations are due."""
    is_due = base.scores.with_more(scores).calls_for_training
    body = {"scores": scores.to_json(), "outdated": base.solved_count * is_due}
    return Record(Stream(base.uid), "scores", body)


def _add_scores(base: CaseBase, record: Record) -> CaseBase:
    scores = base.scores.with_more(LiveScores.from_json(record.body["scores"]))
    if outdated := record.body["outdated"]:
        scores = replace(scores, fresh=0)
    return replace(base, scores=scores, solved_writes=base.solved_writes + outdated)


def marked_retained(base: CaseBase, ids: Collection[str], is_retained: bool) -> Record:
    """Marks cases that have user-given ids as retained, or unmarks them once a sync has them."""
    return Record(Stream(base.uid), "retained", {"ids": sorted(ids), "is_retained": is_retained})


def _mark_retained(base: CaseBase, record: Record) -> CaseBase:
    change = base.retained.union if record.body["is_retained"] else base.retained.difference
    return replace(base, retained=change(record.body["ids"]))


def _arrays_of(runs: Sequence[Run]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for number, run in enumerate(runs):
        arrays |= {f"digests{number}": run.digests.array, f"embeddings{number}": run.vectors}
    return arrays


def embedded(base: CaseBase, run: Run) -> Record:
    """The embeddings of some of the cases' texts."""
    body = {"recipes": [run.recipe._asdict()]}
    return Record(Stream(base.uid), "embeddings", body, _arrays_of([run]))


def _add_embeddings(base: CaseBase, record: Record) -> CaseBase:
    embeddings, arrays = dict(base.cases.embeddings), record.arrays
    for number, recipe in enumerate(Recipe(**each) for each in record.body.get("recipes", ())):
        digests, vectors = arrays[f"digests{number}"].tobytes(), arrays[f"embeddings{number}"]
        run = Run(recipe, digests, vectors)
        embeddings[recipe] = appended(embeddings.get(recipe, ()), run)
    return replace(base, cases=replace(base.cases, embeddings=embeddings))


def deleted(base: CaseBase, ids: Strings) -> Record:
    return Record(Stream(base.uid), "delete", _keeping_former(base), Table.of(ids, {}).to_arrays())


def erased(base: CaseBase, ids: Strings, words: Mapping[str, list[str]], digests: Ints) -> Record:
    """A deletion that calls for a checkpoint, so that the values leave the disk.

    `words` lists, for each attribute, the words that every fit must forget. `digests` are the
    digests of the erased ids, including ids that were deleted earlier and are erased now.
    """
    arrays = Table.of(ids, {}).to_arrays() | {"digests": digests}
    return Record(Stream(base.uid), "erase", {"words": words}, arrays)


def _delete(base: CaseBase, record: Record) -> CaseBase:
    ids = Table.from_arrays(record.arrays).ids
    base = _with_former(base, record, ids)
    cases = base.cases.deleted(ids, record.revision)
    retained = base.retained and base.retained.difference(ids.texts(range(len(ids))))
    solved_writes = base.solved_writes + len(ids)
    return replace(base, cases=cases, retained=retained, solved_writes=solved_writes)


def _erase(base: CaseBase, record: Record) -> CaseBase:
    words = record.body.get("words", {})  # store format 1 did not record the words
    fits = {number: fit.without_words(words) for number, fit in base.fits.items()}
    erased_ids = np.union1d(base.erased_ids, np.array(record.arrays.get("digests", ()), np.int64))
    base = replace(base, fits=fits, erased_ids=erased_ids, erased_at=record.revision)
    return _delete(base, record)


def dropped(base: CaseBase, profile: str = "") -> Record:
    """Drops a case base or one profile. This record replaces all their records in the log."""
    return Record(Stream(base.uid, profile), "drop", profile_records.counters(base))


APPLIERS: dict[str, Callable[[CaseBase, Record], CaseBase]] = {
    "case_base": _restore_case_base,
    "fit": _fit,
    "retype": _fit,
    "upgraded": lambda base, _: replace(base, awaits_upgrade=False),
    "write": _write,
    "scores": _add_scores,
    "retained": _mark_retained,
    "former": _keep_former,
    "embeddings": _add_embeddings,
    "delete": _delete,
    "erase": _erase,
}


def _fit_json(fit: Fit) -> dict[str, Any]:
    return {
        "number": fit.number,
        "case_count": fit.case_count,
        "types": fit.types,
        "value_counts": fit.value_counts,
        "case_writes": fit.case_writes,
        "measures": declared.to_json(fit.measures),
        "start": fit.start.to_json(),
    }


def _fit_from_json(stored: Mapping[str, Any], schema: Schema) -> Fit:
    measures, start = declared.from_json(stored["measures"]), Model.from_json(stored["start"])
    # Before format 3, no attribute could change to a type that is stored in another way.
    types, counts = stored.get("types", schema.attributes), stored.get("value_counts")
    writes = stored.get("case_writes", 0)
    return Fit(stored["number"], measures, start, stored["case_count"], types, counts, writes)
