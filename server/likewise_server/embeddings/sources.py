"""Where a model's files come from: a folder of the operator's, or the Hugging Face hub."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Protocol

from likewise_server.errors import Error, FailedPrecondition, InvalidArgument, listing, show

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_LISTING_SECONDS = 10

# The folders of the clients that `likewise.open()` has open, the latest first. They serve the whole
# process, as the loaded models do.
_opened_folders: list[Path] = []


class Source(Protocol):
    """One revision of a model."""

    name: str
    is_local: bool

    @property
    def revision(self) -> str: ...

    def file(self, place: str) -> Path | None:
        """The path of one of the model's files, or None if the model has no such file."""

    def graph(self) -> Path:
        """The path of the model's ONNX file. Any separate files of weights are beside it."""

    def base(self, name: str) -> "Source | None":
        """The model called `name` that this model was converted from, or None if it is not
        available.
        """


@contextmanager
def models_in(folder: Path) -> Iterator[None]:
    """Offers the folder's models for the length of the block, as --models does."""
    _opened_folders.insert(0, folder)
    try:
        yield
    finally:
        _opened_folders.remove(folder)


def source_of(name: str, revision: str | None) -> Source:
    """Finds a model in the --models folder, or else on the hub.

    Without a `revision`, a hub model has the revision that was fetched before, or else the latest.
    """
    # This check keeps a client from naming an arbitrary path on the server.
    if not _NAME.fullmatch(name):
        raise InvalidArgument(
            f"{show(name)} is not a model's name. Give a hub name, such as "
            "Xenova/all-MiniLM-L6-v2, or the name of a folder in the server's --models.",
            "schema",
        )
    if folder := _folder(name, revision):
        if revision and revision != folder.revision:
            raise FailedPrecondition(
                f"The folder of model {show(name)} has the revision {folder.revision}, but the "
                f"measure needs {show(revision)}. Put those files back, or state the new revision."
            )
        return folder
    allowed = os.environ.get("LIKEWISE_ALLOW_MODEL", "*").replace(",", " ").split()
    if not any(fnmatchcase(name, pattern) for pattern in allowed):
        others = listing(pattern for pattern in allowed if pattern != "none")
        raise FailedPrecondition(
            f"This server may not fetch the model {show(name)}. Its --allow-model allows "
            f"{others or 'none from the hub'}."
        )
    return _Hub(name, revision)


def required(source: Source, place: str) -> Path:
    if (path := source.file(place)) is None:
        raise FailedPrecondition(f"The model {show(source.name)} has no {place}.")
    return path


def _folder(name: str, revision: str | None = None) -> "_Folder | None":
    """The model's folder. Of several, one that has the `revision` comes first."""
    roots = filter(None, [*_opened_folders, os.environ.get("LIKEWISE_MODELS")])
    found = [_Folder(name, Path(root, name)) for root in roots if Path(root, name).is_dir()]
    pinned = (folder for folder in found if revision and folder.revision == revision)
    return next(pinned, found[0] if found else None)


class _Folder:
    is_local = True

    def __init__(self, name: str, path: Path) -> None:
        self.name, self._path = name, path

    @cached_property
    def revision(self) -> str:
        """A hash of the model's ONNX files and its tokenizer, which serves as the folder's
        revision.
        """
        graph, digest = self.graph(), hashlib.sha256()
        for path in [
            *sorted(graph.parent.glob(f"{graph.name}*")),
            required(self, "tokenizer.json"),
        ]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:40]

    def file(self, place: str) -> Path | None:
        return self._path / place if (self._path / place).is_file() else None

    def graph(self) -> Path:
        return self.file(_GRAPHS[0]) or required(self, _GRAPHS[1])

    def base(self, name: str) -> Source | None:
        return _folder(name) if _NAME.fullmatch(name) else None


class _Hub:
    """A model on the Hugging Face hub. Fetched files are cached, so a restart needs no network."""

    is_local = False

    def __init__(self, name: str, revision: str | None, pinned_by: str = "tokenizer.json") -> None:
        self.name, self._revision = name, revision
        # A branch or a tag may have moved since it was cached, so the hub is asked where it is now.
        may_move = revision and not _COMMIT.fullmatch(revision)
        path = (None if may_move else self._cached(pinned_by)) or self._fetched(pinned_by)
        # The hub's cache keeps each file in a folder that is named after its commit.
        self._revision = path.parent.name
        self._listing = path.parents[2] / f"likewise-files-{self._revision}.json"

    @property
    def revision(self) -> str:
        return self._revision or ""

    def file(self, place: str) -> Path | None:
        return self._cached(place) or (self._fetched(place) if place in self._listed else None)

    def graph(self) -> Path:
        cached = [place for place in _GRAPHS if self._cached(place)]
        try:
            listed = self._listed
        except FailedPrecondition:
            if not cached:
                raise
            listed = []
        if not (graphs := cached or [place for place in _GRAPHS if place in listed]):
            raise FailedPrecondition(
                f"The model {show(self.name)} has no model.onnx. Name a copy in ONNX form."
            )
        # Fetch the weights before the graph, so that a cached graph always has its weights.
        for weights in listed:
            if weights.startswith(graphs[0]) and weights != graphs[0]:
                required(self, weights)
        return required(self, graphs[0])

    def base(self, name: str) -> Source | None:
        """The original model. Only its settings are read, so --allow-model need not allow it."""
        try:
            return _Hub(name, None, "modules.json") if _NAME.fullmatch(name) else None
        except FailedPrecondition as error:
            if _is_offline() or _says_absent(error):
                return None
            raise

    @cached_property
    def _listed(self) -> list[str]:
        """The names of the model's files. They are cached on disk, since a commit never changes."""
        from huggingface_hub import model_info

        with suppress(OSError, ValueError):
            return list(json.loads(self._listing.read_bytes()))
        if _is_offline():
            return []
        try:
            found = model_info(self.name, revision=self._revision, timeout=_LISTING_SECONDS)
        except Exception as error:  # The hub's client has no common class for its errors.
            raise self._failed("list the files", error) from error
        names = [file.rfilename for file in found.siblings or ()]
        with suppress(OSError):
            self._listing.write_text(json.dumps(names))
        return names

    def _cached(self, place: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.name, place, revision=self._revision)
        return Path(found) if isinstance(found, str) else None

    def _fetched(self, place: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.name, place, revision=self._revision))
        except Exception as error:
            raise self._failed(f"fetch {place}", error) from error

    def _failed(self, action: str, error: Exception) -> Error:
        at = f" at revision {show(self._revision)}" if self._revision else ""
        remedy = "Check the name" if _says_absent(error) else "Try again"
        return FailedPrecondition(
            f"Cannot {action} of model {show(self.name)}{at} ({type(error).__name__}). "
            f"{remedy}, or put the model in a folder in the server's --models."
        )


def _is_offline() -> bool:
    """Whether HF_HUB_OFFLINE is set. A file that is not in the cache then counts as not
    existing.
    """
    from huggingface_hub import constants

    return bool(constants.HF_HUB_OFFLINE)


def _says_absent(error: BaseException | None) -> bool:
    """Whether the hub answered that the file is absent or forbidden, as opposed to not
    answering.
    """
    while error and getattr(error, "response", None) is None:
        error = error.__cause__
    return error is not None and error.response.status_code in (401, 403, 404)  # type: ignore[attr-defined]
