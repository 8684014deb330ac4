"""Runs embedding models, each loaded once. A text that was embedded before is not run again."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from likewise_server.cases.scalars import unpack_label
from likewise_server.cases.strings import Strings
from likewise_server.embeddings import stored
from likewise_server.embeddings.recipes import Recipe, recipe_of
from likewise_server.embeddings.sources import required, source_of
from likewise_server.errors import Error, FailedPrecondition, show
from likewise_server.kernels.arrays import Singles
from likewise_server.runtime import deadlines

_POOLED_OUTPUT = "sentence_embedding"
_MANY = 20
# How many recent embeddings are cached. They are those of queries, and of cases whose embeddings
# are not yet stored.
_REMEMBERED = 10_000

_T = TypeVar("_T")

_loading: dict[Hashable, Future[Any]] = {}
_starting = threading.Lock()
# A text's digest picks one of these locks, so that two callers do not embed the same text at once.
_computing = [threading.Lock() for _ in range(64)]
_recent: dict[tuple[Recipe, bytes], Singles] = {}
_remembering = threading.Lock()


def resolve(model: str, revision: str | None, **stated: Any) -> Recipe:
    """Fetches a model, works out its recipe, and tests the recipe on a text of the greatest length.

    `stated` has the settings that the schema gives, with None for the others.
    """

    def read() -> Recipe:
        source = source_of(model, revision)
        recipe = recipe_of(source, _encoder(model, source.revision).pools, **stated)
        _encoder(model, source.revision).run(recipe, "a " * recipe.max_tokens)
        return recipe

    return deadlines.result_of(_started((model, revision, *stated.values()), model, read))


def preload(model: str, revision: str | None) -> Future["_Encoder"]:
    """Starts to load the model in the background, unless it is already loaded or loading."""
    return _started((model, revision), model, partial(_Encoder, model, revision), keep=True)


def embed(recipe: Recipe, text: str) -> Singles:
    key = recipe, stored.digest(text.encode())
    if (vector := _recent.get(key)) is not None:
        return vector
    with deadlines.holding(_computing[key[1][0] % len(_computing)]):
        if (vector := _recent.get(key)) is None:
            found, vectors = stored.gather(stored.everywhere(recipe), Strings.of([key[1]]))
            deadlines.check()
            vector = vectors[0] if found[0] else _encoder(*recipe[:2]).run(recipe, text)
            with _remembering:
                if len(_recent) >= _REMEMBERED:
                    del _recent[next(iter(_recent))]
                _recent[key] = vector
    return vector


def embed_all(recipe: Recipe, texts: Sequence[str]) -> Singles:
    """Embeds the texts, with one row for each.

    Many texts are looked up in the stored embeddings together. That is quicker, and keeps them from
    pushing other texts out of the cache of recent ones.
    """
    if len(texts) < _MANY:
        return np.array([embed(recipe, text) for text in texts])
    digests = Strings.of([stored.digest(text.encode()) for text in texts])
    found, vectors = stored.gather(stored.everywhere(recipe), digests)
    return np.array(
        [v if has else embed(recipe, t) for t, has, v in zip(texts, found, vectors, strict=True)]
    )


def run_of(recipe: Recipe, pool: Strings) -> stored.Run:
    """The embeddings of all of a pool's texts, in a form that can be sent to another process."""
    texts = [unpack_label(item) for item in pool.items()]
    return stored.Run(recipe, stored.digests_of(pool).data, embed_all(recipe, texts))


class _Encoder:
    def __init__(self, model: str, revision: str | None) -> None:
        source = source_of(model, revision)
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(source.graph()), options)
        self._tokenizer_file = str(required(source, "tokenizer.json"))
        outputs = self._session.get_outputs()
        self._states = outputs[0].name
        pooled = [output.name for output in outputs if output.name == _POOLED_OUTPUT]
        self._pooled = pooled[0] if pooled else self._states
        self.pools = bool(pooled) or len(outputs[0].shape) == 2

    def run(self, recipe: Recipe, text: str) -> Singles:
        """Embeds one text.

        Texts are never batched, because a batch's padding would change their vectors.
        """
        text = recipe.prefix + (text.lower() if recipe.lowercase else text)
        ids = _tokenizer(self._tokenizer_file, recipe.max_tokens).encode(text).ids
        # An empty text may have no tokens at all, since not every tokenizer adds a start token.
        tokens = np.array([ids or [0]])
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "position_ids": np.arange(tokens.size)[None],
        }
        feed = {i.name: inputs.get(i.name, 0 * tokens) for i in self._session.get_inputs()}
        output = self._pooled if recipe.pooling == "graph" else self._states
        states: Singles = self._session.run([output], feed)[0][0].astype(np.float32)
        if states.ndim == 1:
            return states
        if recipe.pooling in ("cls", "last"):
            return states[0 if recipe.pooling == "cls" else -1].copy()  # type: ignore[no-any-return]
        return states.max(axis=0) if recipe.pooling == "max" else states.mean(axis=0)  # type: ignore[no-any-return]


@lru_cache(8)
def _tokenizer(file: str, max_tokens: int) -> Any:
    from tokenizers import Tokenizer, Truncation

    settings = Tokenizer.from_file(file)
    settings.padding, settings.truncation = None, Truncation(max_length=max_tokens)
    return settings.compile()


def _encoder(model: str, revision: str | None) -> _Encoder:
    return deadlines.result_of(preload(model, revision))


def _started(key: Hashable, model: str, load: Callable[[], _T], keep: bool = False) -> Future[_T]:
    """Runs `load` in a thread, or joins the run that has the same key. `keep` caches the result.

    A download cannot be interrupted, so the thread lets callers give up while it goes on.
    """

    def run() -> None:
        try:
            loaded = load()
        except Exception as error:
            del _loading[key]  # Forget the failure, so that the next caller tries again.
            future.set_exception(_refusal(model, error))
            return
        if not keep:
            del _loading[key]
        future.set_result(loaded)

    with _starting:
        if (known := _loading.get(key)) is not None:
            return known
        future = _loading[key] = Future[_T]()
    threading.Thread(target=run, name="model", daemon=True).start()
    return future


def _refusal(model: str, error: Exception) -> Error:
    if isinstance(error, ImportError):
        return FailedPrecondition(
            "The embedding measure needs an extra on the server: pip install 'likewise[embeddings]'"
        )
    if isinstance(error, Error):
        return error
    return FailedPrecondition(f"The model {show(model)} cannot be run: {error}")
