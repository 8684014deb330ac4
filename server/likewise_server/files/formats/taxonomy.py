"""Taxonomies in cbrkit's form: nodes with a `name`, and maybe a `weight` and `children`."""

import json
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

import yaml

from likewise_server.errors import InvalidArgument, listing, show
from likewise_server.files.decoding import fault, read_text

_KEYS = ("name", "weight", "children")
_DEEPEST = 45


def with_trees(schema: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The schema, with each `tree: {file: PATH}` replaced by that file's tree."""
    if not isinstance(measures := schema.get("measures"), dict):
        return dict(schema)
    return {**schema, "measures": {name: _resolved(m, folder) for name, m in measures.items()}}


def nested(root: str, parents: Mapping[str, str]) -> dict[str, Any]:
    """Builds the nested tree that a schema takes, from a mapping of each node to its parent.

    >>> nested("cars", {"german": "cars", "audi": "german", "lada": "cars"})
    {'cars': {'german': ['audi'], 'lada': []}}
    """
    children: dict[str, list[str]] = {}
    for node, parent in parents.items():
        children.setdefault(parent, []).append(node)

    def below(node: str, depth: int) -> Any:
        if depth > _DEEPEST:
            raise ValueError(f"the tree is more than {_DEEPEST} deep")
        own = children.pop(node, [])
        if not any(child in children for child in own):
            return own
        return {child: below(child, depth + 1) for child in own}

    tree = {root: below(root, 0)}
    if children:
        raise ValueError(f"no path leads from the root to {listing(children)}")
    return tree


def _resolved(measure: Any, folder: Path) -> Any:
    if not isinstance(measure, dict):
        return measure
    inner = {k: _resolved(measure[k], folder) for k in ("items", "nodes", "edges") if k in measure}
    tree = measure.get("tree")
    if not (isinstance(tree, dict) and list(tree) == ["file"] and isinstance(tree["file"], str)):
        return measure | inner
    tree, weights = _read(folder / tree["file"])
    wanted = {"similarities": weights} if measure.get("method") == "similarities" else {}
    return wanted | measure | {"tree": tree}


def _read(path: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """Reads a taxonomy file. Returns the tree and its inner nodes' weights, which default to 1."""
    parents: dict[str, str] = {}
    weights: dict[str, float] = {}
    pending = [(_composed(path), "")]
    while pending:
        node, parent = pending.pop()
        name, weight, children = _fields(path, node)
        if name in parents:  # This check also stops YAML aliases from expanding without limit.
            raise _fault(path, node, f"{show(name)} is in the tree twice. Rename or remove one.")
        parents[name] = parent
        if children:
            weights[name] = weight
        pending += [(child, name) for child in reversed(children)]
    root = next(iter(parents))
    del parents[root]
    try:
        return nested(root, parents), weights
    except ValueError as error:
        raise InvalidArgument(f"{path}: {error}.") from None


def _composed(path: Path) -> yaml.Node:
    """Parses a YAML, JSON or TOML file into YAML nodes.

    Nodes keep their text, so the names `NO` and `010` do not become false and 8.
    """
    text = read_text(path)
    try:
        if path.suffix.lower() == ".toml":
            text = json.dumps(tomllib.loads(text), ensure_ascii=False, default=str)
        elif path.suffix.lower() == ".json":
            json.loads(text)
            text = text.replace("\t", " ")  # JSON is valid YAML, except that YAML refuses tabs.
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InvalidArgument(f"{path} is not a valid taxonomy file: {cause}") from None
    if not isinstance(root, yaml.MappingNode):
        example = "{name: cars, children: [audi, bmw]}"
        raise InvalidArgument(f"{path} must hold the root of a taxonomy, such as {example}.")
    return root


def _fields(path: Path, node: yaml.Node) -> tuple[str, float, list[yaml.Node]]:
    fields = {"name": node}
    if isinstance(node, yaml.MappingNode):
        fields = {}
        for key, value in node.value:
            if key.value not in _KEYS or key.value in fields:
                found = show(key.value) if isinstance(key, yaml.ScalarNode) else "another key"
                problem = f"a node has name, weight and children, each once, but this has {found}."
                raise _fault(path, key, problem)
            fields[key.value] = value
    name, children = fields.get("name"), fields.get("children")
    if not isinstance(name, yaml.ScalarNode) or not name.value.strip():
        raise _fault(path, node, "this node has no name. Give it one, as in `name: audi`.")
    is_list = isinstance(children, yaml.SequenceNode)
    if children and not is_list and children.value not in ("", "null", "~"):
        raise _fault(path, children, f"the children of {show(name.value)} must be a list.")
    weight = _weight(path, fields["weight"]) if "weight" in fields else 1.0
    # Normalise the name as the cells of case files are, so that the two match.
    spelt = normalize("NFC", name.value.strip())
    return spelt, weight, children.value if children and is_list else []


def _weight(path: Path, node: yaml.Node) -> float:
    try:
        if math.isfinite(weight := float(node.value)):
            return weight
    except (TypeError, ValueError):
        pass
    raise _fault(path, node, "a weight must be a number, such as 0.5.")


def _fault(path: Path, node: yaml.Node, problem: str) -> InvalidArgument:
    # TOML was converted to JSON before parsing, so the node's line number would be wrong.
    if path.suffix.lower() == ".toml":
        return InvalidArgument(f"{path}: {problem}")
    return fault(path, node.start_mark.line + 1, problem)
