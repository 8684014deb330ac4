"""How a model turns a text into one vector, as the model's own files say."""

import json
import re
from typing import Any, Literal, NamedTuple

from likewise_server.embeddings.sources import Source
from likewise_server.errors import FailedPrecondition, listing, show

# How the tokens' vectors become one vector. "graph" means that the ONNX model does this itself.
Pooling = Literal["mean", "cls", "max", "last", "graph"]

# The default cap on a text's tokens, since the time grows with their square. A schema may raise it.
_MOST_TOKENS = 512
_USUAL_TOKENS = 256  # The limit of a model that names none.
_NO_LIMIT = 10**9  # A tokenizer that has no limit is saved with a huge one, such as 1e30.
_POOLINGS: dict[str, Pooling] = {"mean": "mean", "cls": "cls", "max": "max", "lasttoken": "last"}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
# These model families need a prefix before each text, but say so only in their documentation. For
# E5, the makers recommend "query: " for similarity. For the others, the user must choose.
_E5 = re.compile(r"(?<![a-z\d])e5(?![a-z\d])")
_PROMPTED = re.compile(r"instruct|nomic-embed")


class Recipe(NamedTuple):
    """All the settings that decide a text's embedding."""

    model: str
    revision: str | None
    pooling: Pooling
    prefix: str
    max_tokens: int
    lowercase: bool


def recipe_of(source: Source, graph_pools: bool, **stated: Any) -> Recipe:
    """Reads a model's recipe from its files. Settings that the schema has `stated` take precedence.

    The model is refused if a setting is neither stated nor clear from the files.
    """
    described = source if source.file("modules.json") else _converted_from(source) or source
    if stated["pooling"] == "graph" and not graph_pools:
        raise FailedPrecondition(
            f"The model {show(source.name)} has no pooled output. Leave the pooling out."
        )
    limits = _settings(described, "sentence_bert_config.json")
    return Recipe(
        source.name,
        source.revision,
        stated["pooling"] or ("graph" if graph_pools else _pooling(source, described)),
        _prefix(source, described) if stated["prefix"] is None else stated["prefix"],
        stated["max_tokens"]
        or min(limits.get("max_seq_length") or _limit(described), _MOST_TOKENS),
        bool(limits.get("do_lower_case")),
    )


def _limit(source: Source) -> int:
    """The tokenizer's limit, which is where Sentence Transformers 6 saves a model's own."""
    limit = _settings(source, "tokenizer_config.json").get("model_max_length") or _NO_LIMIT
    limit = _USUAL_TOKENS if limit >= _NO_LIMIT else int(limit)
    positions = _settings(source, "config.json").get("max_position_embeddings") or 0
    return min(limit, int(positions)) if positions > 0 else limit


def _converted_from(source: Source) -> Source | None:
    """The original model that an ONNX copy names in its model card.

    The copy often lacks the settings.
    """
    card = source.file("README.md")
    text = card.read_text("utf-8", "replace") if card else ""
    named = re.search(r"^base_model:[\s-]*(\S+)", text, re.MULTILINE)
    return source.base(named[1]) if named else None


def _pooling(source: Source, described: Source) -> Pooling:
    modules = [m["type"].rpartition(".")[2] for m in _settings(described, "modules.json")]
    if extra := [module for module in modules if module not in _PLAIN_MODULES]:
        raise FailedPrecondition(
            f"The model {show(source.name)} has the layer {listing(extra)}, which its model.onnx "
            "lacks. Export it with the output sentence_embedding, or choose another model."
        )
    settings = _settings(described, "1_Pooling/config.json")
    modes = [
        re.sub("pooling_mode_|_tokens?$", "", key)
        for key, chosen in settings.items()
        if key.startswith("pooling_mode_") and chosen
    ] or [str(settings.get("pooling_mode"))]
    if not settings and source.is_local:
        return "mean"
    if modes[1:] or modes[0] not in _POOLINGS or settings.get("include_prompt") is False:
        fault = "pools in a way that Likewise lacks" if settings else "does not say how it pools"
        raise FailedPrecondition(
            f"The model {show(source.name)} {fault}. Choose another model, or give the measure "
            "a pooling: mean, cls, max or last."
        )
    return _POOLINGS[modes[0]]


def _prefix(source: Source, described: Source) -> str:
    """The prefix that the model expects before a text.

    Queries and cases get the same prefix, because a query is a new case and not a question about
    one.
    """
    settings = _settings(described, "config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    for name in ("STS", settings.get("default_prompt_name")):
        if name in prompts:
            return str(prompts[name])
    names, offered = f"{source.name} {described.name}".lower(), {*prompts.values()}
    if not _PROMPTED.search(names):
        if _E5.search(names):
            return "query: "
        if not any(offered):
            return ""
    known = f" It has {listing(sorted(offered))}." if any(offered) else ""
    raise FailedPrecondition(
        f"The model {show(source.name)} expects a prefix that depends on the task.{known} Give "
        "the measure, as prefix, the one that its makers name for similarity."
    )


def _settings(source: Source, place: str) -> Any:
    path = source.file(place)
    return json.loads(path.read_bytes()) if path else {}
