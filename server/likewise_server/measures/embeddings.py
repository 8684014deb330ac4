"""Text compared by meaning: the cosine of sentence embeddings from an ONNX model."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import numpy as np

from likewise_server import deadlines
from likewise_server.arrays import Floats
from likewise_server.cases.strings import Strings
from likewise_server.cases.types import LABELS
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.measures.measure import Prepared, measure
from likewise_server.measures.vectors import COSINE, OnVectors, Vectors

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_MOST_TOKENS = 256
_MOST_REMEMBERED = 500_000

_encoders: dict[str, "_Encoder"] = {}
_loading: dict[str, Future["_Encoder"]] = {}
_starting = threading.Lock()


@measure("embedding", types=LABELS)
class Embedding(OnVectors):
    """1 - the cosine of the texts' mean-pooled embeddings."""

    metric = COSINE

    model: str  # a name on the Hugging Face hub, or of a folder in --models
    loaded: bool = False  # fitted: so a model that cannot be had refuses the schema, not a query

    @property
    def needs_fit(self) -> bool:
        return not self.loaded

    def fit(self, values: Any) -> Self:
        _encoder(self.model)
        return self.changed(loaded=True)

    def vector(self, query: str) -> Floats:
        return _encoder(self.model).embed(query).astype(float)

    def prepare(self, values: Sequence[str]) -> Vectors:
        return Vectors(np.array([_encoder(self.model).embed(v) for v in values], float), COSINE)

    def prepared(self, pool: Strings, unpack: Callable[[bytes], Any]) -> Vectors:
        return Prepared.prepared(self, pool, unpack)  # type: ignore[no-any-return]


class _Encoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options)
        settings = Tokenizer.from_file(str(tokenizer))
        settings.padding, settings.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = settings.compile()
        self._known: dict[bytes, np.ndarray] = {}
        self._lock = threading.Lock()

    def embed(self, text: str) -> np.ndarray:
        """One text at a time, so that its vector does not depend on what it is batched with."""
        key = hashlib.blake2b(text.encode(), digest_size=16).digest()
        if (vector := self._known.get(key)) is None:
            deadlines.check()
            tokens = np.array([self._tokenizer.encode(text).ids])
            inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
            feed = {i.name: inputs.get(i.name, 0 * tokens) for i in self._session.get_inputs()}
            states = self._session.run(None, feed)[0][0]
            vector = states.mean(axis=0) if states.ndim == 2 else states
            with self._lock:
                if len(self._known) >= _MOST_REMEMBERED:
                    self._known.clear()
                self._known[key] = vector
        return vector


def _encoder(name: str) -> _Encoder:
    """A download cannot be interrupted, so it goes on in a thread when its callers have gone."""
    if name not in _encoders:
        with _starting:
            if name not in _loading:
                _loading[name] = Future()
                threading.Thread(target=_load, args=(name,), name="model", daemon=True).start()
            loading = _loading[name]
        _encoders[name] = deadlines.result_of(loading)
    return _encoders[name]


def _load(name: str) -> None:
    loading = _loading[name]
    try:
        loading.set_result(_loaded(name))
    except Exception as error:
        with _starting:
            del _loading[name]  # so that the next caller tries again
        loading.set_exception(error)


def _loaded(name: str) -> _Encoder:
    if not _NAME.fullmatch(name):  # a client must not name any path on the server
        raise InvalidArgument(
            f"{show(name)} is not a model's name. Give a hub name, such as "
            "Xenova/all-MiniLM-L6-v2, or the name of a folder in the server's --models.",
            "schema",
        )
    try:
        return _Encoder(_file(name, "onnx/model.onnx", "model.onnx"), _file(name, "tokenizer.json"))
    except ImportError:
        raise FailedPrecondition(
            "The embedding measure needs an extra on the server: pip install 'likewise[embeddings]'"
        ) from None


def _file(model: str, *places: str) -> Path:
    folders = os.environ.get("LIKEWISE_MODELS")
    if folders and Path(folders, model).is_dir():
        for place in places:
            if Path(folders, model, place).is_file():
                return Path(folders, model, place)
        raise FailedPrecondition(f"The folder of model {show(model)} has no {places[-1]}.")
    from huggingface_hub import hf_hub_download

    failure = None
    for offline in (True, False):  # what was fetched once is used from then on
        for place in places:
            try:
                return Path(hf_hub_download(model, place, local_files_only=offline))
            except Exception as error:  # the hub's client raises many kinds
                failure = error
    raise FailedPrecondition(
        f"Cannot fetch {places[-1]} of model {show(model)} ({type(failure).__name__}). "
        "Check the name, or put the model in a folder in the server's --models."
    )
