"""Text compared by meaning: the cosine of sentence embeddings from an ONNX model."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field

from likewise_server.cases.strings import Strings
from likewise_server.cases.types import LABELS
from likewise_server.embeddings import encoders, stored
from likewise_server.embeddings.recipes import Pooling, Recipe
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.measure import Measure, measure
from likewise_server.measures.vector_index import COSINE, Vectors
from likewise_server.measures.vectors import OnVectors

_STATED = ("pooling", "prefix", "max_tokens")
_FEW_LATE = 32


class _Embedded:
    """The embeddings of a pool's texts.

    `late` lists the positions of the texts whose embeddings had not been stored when this was
    built. Each of those is computed when it is first needed, and `unfilled` has the texts that are
    still waiting.
    """

    def __init__(self, rows: Floats, vectors: Vectors, texts: dict[int, str]) -> None:
        # `vectors` is a view of `rows`, so it sees the rows that are filled in later.
        self.rows, self.vectors = rows, vectors
        self.late = np.array([*texts], np.int64)
        self.unfilled = texts

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.vectors.nbytes


@measure("embedding", types=LABELS)
class Embedding(OnVectors):
    """1 - the cosine of the texts' embeddings."""

    metric = COSINE

    model: str  # A model's name on the Hugging Face hub, or the name of a folder in --models.
    revision: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None
    pooling: Pooling | None = None
    prefix: str | None = None
    max_tokens: Annotated[int, Field(ge=4, le=8192, strict=True)] | None = None
    # Set by fitting. So a model that cannot be loaded fails the write of the schema, and not a
    # later query.
    resolved: Recipe | None = None

    @property
    def recipe(self) -> Recipe:
        """How texts are embedded. Only a fitted measure has a recipe."""
        return cast(Recipe, self.resolved)

    @property
    def needs_fit(self) -> bool:
        return self.resolved is None

    def fit(self, values: Any) -> Self:
        stated = {name: getattr(self, name) for name in _STATED}
        return self.changed(resolved=encoders.resolve(self.model, self.revision, **stated))

    def succeeding(self, earlier: Measure) -> Self:
        """Keeps the earlier measure's recipe through a refit, so that stored embeddings
        stay valid.
        """
        if isinstance(earlier, Embedding) and all(
            getattr(self, name) == getattr(earlier, name)
            for name in ("model", "revision", *_STATED)
        ):
            return self.changed(resolved=earlier.resolved)
        return self

    def declaration(self) -> dict[str, Any]:
        own = {name: value for name, value in super().declaration().items() if name != "resolved"}
        return own | {name: getattr(self.recipe, name) for name in ("revision", *_STATED)}

    def replaces(self, measure: Measure) -> bool:
        return super().replaces(measure) and self.recipe == getattr(measure, "recipe", None)

    def unprojected(self, values: Sequence[str]) -> Floats:
        return encoders.embed_all(self.recipe, values).astype(float)

    def prepare(self, values: Sequence[str]) -> _Embedded:
        return self._embedded(self.unprojected(values), {})

    def prepared(self, pool: Strings, unpack: Callable[[bytes], Any]) -> _Embedded:
        def gathered() -> _Embedded:
            found, rows = stored.gather(stored.everywhere(self.recipe), stored.digests_of(pool))
            late = np.flatnonzero(~found).tolist()
            if not found.any():
                rows = np.zeros((len(pool), len(encoders.embed(self.recipe, "a"))), np.float32)
            texts = dict(zip(late, map(unpack, pool.items(late)), strict=True))
            return self._embedded(rows.astype(float), texts)

        kept = pool.derived.for_owner(self, self.kind, lambda: [gathered()])
        # A late vector is not in the faiss index, so every query has to score it. If there are
        # many, rebuild the index once a sample shows that most of them have been stored.
        if len(late := kept[0].late) > _FEW_LATE:
            runs, digests = stored.everywhere(self.recipe), stored.digests_of(pool)
            if stored.has(runs, digests.take(late[:: len(late) // _FEW_LATE])).mean() > 0.5:
                kept[0] = gathered()
        return kept[0]

    def at(self, query: str, prepared: _Embedded, places: Ints) -> Floats:
        for place in prepared.unfilled.copy().keys() & places.tolist() if prepared.unfilled else ():
            if (text := prepared.unfilled.get(place)) is not None:
                prepared.rows[place] = self.vector(text)
                prepared.unfilled.pop(place, None)
        return super().at(query, prepared.vectors, places)

    def lower_bounds(self, query: str, prepared: _Embedded) -> Floats:
        lower_bounds = super().lower_bounds(query, prepared.vectors)
        lower_bounds[prepared.late] = 0
        return lower_bounds

    def candidates(self, query: str, prepared: _Embedded, count: int) -> tuple[Ints, float] | None:
        found = super().candidates(query, prepared.vectors, count)
        return found and (np.union1d(found[0], prepared.late), found[1])

    def _embedded(self, rows: Floats, late: dict[int, str]) -> _Embedded:
        rows = self.projected(rows)
        return _Embedded(rows, self.indexed(rows.view()), late)
