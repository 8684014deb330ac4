"""One indexed partition of a table that is spread over a cluster, for `likewise.dask`.

A partition is a plain value with no store, thread or model, so Dask can move it or spill it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from likewise import _rows
from likewise._errors import Refusal, from_status
from likewise_server.api.statuses import code_of, failure_of
from likewise_server.api.values import read_batch
from likewise_server.cases.batches import as_list, encode
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.cases.types import UNKNOWN, with_coordinates
from likewise_server.cases.value_types import typed
from likewise_server.embeddings import encoders, stored
from likewise_server.engine.memory import release_freed
from likewise_server.engine.records import numbered
from likewise_server.errors import Error, FailedPrecondition, InvalidArgument, listing, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.installed import load_plugins
from likewise_server.models.distance import Distance
from likewise_server.models.portable import Imported
from likewise_server.runtime.limits import Limits
from likewise_server.search.index import embedded
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.tree import Tree
from likewise_server.search.pipeline import run
from likewise_server.search.planning import plan_for
from likewise_server.search.request import Options, Query, Snapshot
from likewise_server.search.validation import check_options
from likewise_server.service.queries.reads import as_rows

_LIMITS = Limits(reply_hits=1 << 62)  # Dask watches the memory, so the hits are not limited here.


class Found(NamedTuple):
    """The hits of some queries, one query's after another's, nearest first."""

    counts: Ints
    distances: Floats
    ids: list[str]


@contextmanager
def _as_the_sdk_fails(where: str = "") -> Iterator[None]:
    try:
        yield
    except Error as error:
        failure = failure_of(error)
        raise from_status(Refusal(code_of(failure), where + failure.message), "", "") from None


@lru_cache(4)  # Search caches tables for each measure object, so the same objects must come back.
def read_model(model: str) -> Imported:
    """Reads an exported model's JSON. Refuses a model whose distances differ by partition."""
    load_plugins()
    with _as_the_sdk_fails():
        imported = Imported.parse(json.loads(model))
        if not imported.model.has_distance:
            raise FailedPrecondition(
                f"A {imported.model.kind} model has no distances, so the hits of partitions cannot "
                "be merged. Use another learner."
            )
        if loose := [
            n for n in imported.lacking if not isinstance(imported.measures[n], Embedding)
        ]:
            raise InvalidArgument(
                f"The measures {listing(loose)} are not fitted, so each partition would have its "
                "own. Make a case base of a sample, and give what its export_model() returns."
            )
        return imported.fitted_to(
            imported.schema, Table.of(encode(imported.schema, []).ids, {}).column
        )


def check_search(k: int | None, radius: float | None) -> None:
    with _as_the_sdk_fails():
        check_options(Options(k, radius), _LIMITS)


@dataclass(frozen=True)
class Partition:
    schema: Schema  # the first model's, with any other columns that the cases have
    cases: Cases

    @classmethod
    def of(cls, rows: _rows.Rows, model: str, number: int, first_id: int | None) -> Self:
        """Indexes the rows. Without a `first_id` to number them from, they need ids."""
        imported, batches = read_model(model), [read_batch(run.columns) for run in _rows.runs(rows)]
        declared = imported.schema
        with _as_the_sdk_fails(f"Partition {number}: "):
            others = {
                name: UNKNOWN for batch in batches[:1] for name in batch if name != declared.id
            }
            schema = typed(declared.replace(attributes=others | declared.attributes), batches)
            table = encode(schema, batches)
            if first_id is None and not np.diff(table.ids.offsets).all():
                raise InvalidArgument(f"A case has no {show(schema.id_column)}.")
            del batches
            compared = with_coordinates(attributes_of(imported.measures))
            cases = Cases().written(numbered(table, first_id or 1), 1, compared)
            for measure in embedded.embeddings_among(imported.measures.values()):
                cases = _with_embeddings(cases, measure)
        del table
        release_freed()
        return cls(schema, cases)

    def nearest(
        self, model: str, queries: _rows.Rows, k: int | None, radius: float | None, where: str
    ) -> Found:
        """Searches this partition. `where` is a filter's JSON, or empty."""
        imported, asked = read_model(model), _queries(queries)
        with _as_the_sdk_fails():
            roles = {"solution": imported.schema.solution, "ignore": imported.schema.ignore}
            schema = self.schema.replace(**roles, measures=imported.schema.measures)
            imported.check_suits(schema, "the indexed cases")
            if not self.cases.count:
                return Found(np.zeros(len(asked), np.int64), np.zeros(0), [])
            distance = Distance(schema, imported.measures, imported.model)
            options = Options(k, radius, json.loads(where) if where else None)
            results = run(
                plan_for(Snapshot("partition", self.cases, distance), options, _LIMITS), asked
            )
            if any(results.truncated):
                raise _LIMITS.refusal(
                    "range_hits",
                    "Give k, or a smaller radius. A query has more hits in one partition",
                )
        counts, distances, positions = results.hits
        return Found(counts, distances, self.cases.select(positions).ids())

    def __len__(self) -> int:
        return self.cases.count

    def __sizeof__(self) -> int:
        """Dask uses the size to decide what to spill, and to send queries to the partition."""
        return sum(segment.size for segment in self.cases.segments) + self.cases.embeddings_size

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles plain arrays, the trees among them, so that nothing is indexed again."""
        segments = [
            (each.table.to_arrays(), each.created, tuple(each.tree), each.split_on)
            for each in self.cases.segments
        ]
        runs = [run for each in self.cases.embeddings.values() for run in each]
        return _restored, (
            self.schema.model_dump(),
            segments,
            [(r.recipe, r.digests.data, r.vectors) for r in runs],
        )


def _restored(schema: dict[str, Any], stored_segments: list[Any], runs: list[Any]) -> Partition:
    def usable(array: Any) -> Any:
        """Copies an array if it is read-only or unaligned, or numba would compile for it anew."""
        return np.require(array, requirements=["ALIGNED", "WRITEABLE"])

    segments = [
        Segment.under(
            Tree(*map(usable, tree)),
            Table.from_arrays({name: usable(array) for name, array in arrays.items()}),
            usable(created),
            split_on,
        )
        for arrays, created, tree, split_on in stored_segments
    ]
    embeddings = {run[0]: stored.appended((), stored.Run(*run)) for run in runs}
    count = sum(map(len, segments))
    return Partition(Schema(**schema), Cases(tuple(segments), 1, count, count, embeddings))


def _with_embeddings(cases: Cases, measure: Embedding) -> Cases:
    """Embeds the measure's texts. All the columns with one recipe share one run of vectors."""
    if not (texts := embedded.unstored(cases, measure, cases.count)):
        return cases
    digests = b"".join(stored.digest(text.encode()) for text in texts)
    vectors = np.array([encoders.embed(measure.recipe, text) for text in texts])
    for earlier in cases.embeddings.get(measure.recipe, ()):
        digests, vectors = earlier.digests.data + digests, np.vstack([earlier.vectors, vectors])
    runs = stored.appended((), stored.Run(measure.recipe, digests, vectors))
    return replace(cases, embeddings={**cases.embeddings, measure.recipe: runs})


def _queries(rows: _rows.Rows) -> list[Query]:
    """Reads queries without `$like`, since such a case would be in only one partition."""
    columns = read_batch(_rows.all_columns(rows))
    return [*map(Query, as_rows({name: as_list(values) for name, values in columns.items()}))]
