"""Schemas as YAML or JSON files."""

import json
import re
from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from likewise_server.errors import InvalidArgument, show
from likewise_server.files.decoding import fault, read_text
from likewise_server.files.table import Values, python_values
from likewise_server.files.values.cells import to_json
from likewise_server.files.writing import replacing

MAX_NODES = 200_000
"""The limit on a schema's YAML nodes. Aliases could otherwise expand a few lines without end."""

_TAG, _LABEL_TAG = "tag:yaml.org,2002:", "!label"
_REINTERPRETED = {_TAG + kind for kind in ("int", "float", "bool", "timestamp")}
_FLOAT = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)[eE][-+]?\d+|0\d+)")


def read_schema(path: Path) -> dict[str, Any]:
    """Reads a schema file.

    It checks only the parts that the file readers use, and the server the rest.
    """
    schema = _parse(path, read_text(path))
    if schema is None:
        return {}
    example = "such as {id: vin, attributes: {price: number}}"
    if not isinstance(schema, dict):
        raise InvalidArgument(f"{path} must hold a mapping, {example}.")
    schema = {str(key).strip().lower(): value for key, value in schema.items()}
    types = schema.get("attributes") or {}
    if not isinstance(types, dict) or not all(isinstance(kind, str) for kind in types.values()):
        raise InvalidArgument(f"{path}: attributes must map names to types, {example}.")
    if not isinstance(schema.get("units") or {}, dict):
        raise InvalidArgument(f"{path}: units must map names to units, as in {{ram: GB}}.")
    if types:
        schema["attributes"] = {name: kind.strip().lower() for name, kind in types.items()}
    return schema


def write_schema(path: Path, schema: Mapping[str, Any]) -> None:
    """Writes a file that `read_schema` reads back."""
    is_json = path.suffix.lower() == ".json"
    with replacing(path) as file:
        file.write(json.dumps(schema, indent=2) + "\n" if is_json else schema_text(schema))


def schema_text(schema: Mapping[str, Any]) -> str:
    """YAML that `read_schema` reads back, with one line for each attribute and measure."""
    return "".join(
        yaml.dump(
            {key: value},
            Dumper=_Dumper,
            default_flow_style=None if key == "measures" else False,
            sort_keys=False,
            allow_unicode=True,
            width=100,
        )
        # The round trip through JSON removes shared objects, which YAML would write as aliases.
        for key, value in json.loads(json.dumps(schema)).items()
    )


def _parse(path: Path, text: str) -> Any:
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text)
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_keys(path, root)
        return loader.construct_document(root)
    except json.JSONDecodeError as error:
        raise fault(path, error.lineno, f"this is not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise fault(path, line, f"this is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} is not a valid schema file: {error}") from None


class _Loader(yaml.SafeLoader):
    """A YAML loader for which only true and false are booleans, so that `no` can be a category."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is yaml.ScalarNode and implicit[0] and _FLOAT.fullmatch(value):
            # Read 1e3 and 010 as decimal numbers. PyYAML would take the first for text and the
            # second for 8.
            return _TAG + "float"
        is_word = tag.endswith(":bool") and value.lower() not in ("true", "false")
        return self.DEFAULT_SCALAR_TAG if is_word else tag


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that quotes any text that `_Loader` would read as a number."""


_Dumper.add_implicit_resolver(_TAG + "float", re.compile(f"^{_FLOAT.pattern}$"), None)


class _Label(str):
    """A value in an order or a tree, kept as the text that was typed, such as 02134.

    `meaning` is the number, boolean or date that YAML would have made of the text.
    """

    meaning: object


def _construct_label(loader: _Loader, node: Any) -> object:
    meaning = loader.construct_object(yaml.ScalarNode(node.meant, node.value))
    if type(meaning) is int and str(meaning) == node.value:
        return meaning
    typed = _Label(node.value)
    typed.meaning = meaning
    return typed


_Loader.add_constructor(_LABEL_TAG, _construct_label)


def with_labels_of(
    columns: Mapping[str, list[Values]], schema: Mapping[str, Any]
) -> dict[str, Any]:
    """Resolves each `_Label` in the schema's measures by looking at the cases.

    A label such as 1.50 stays text, unless its column has the number 1.5 and not the text "1.50".
    """

    @cache
    def values_of(name: str) -> set[Any]:
        values = (value for batch in columns.get(name, ()) for value in python_values(batch))
        items = (item for value in values for item in (value if type(value) is list else [value]))
        return {item for item in items if isinstance(item, Hashable)}

    def resolved(given: Any, name: str) -> Any:
        if isinstance(given, _Label):
            has = values_of(name)
            is_meant = given.meaning in has or to_json(given.meaning).removesuffix(".0") in has
            return given.meaning if is_meant and given not in has else str(given)
        if isinstance(given, dict):
            return {key: resolved(v, str(given.get("attribute", name))) for key, v in given.items()}
        return [resolved(item, name) for item in given] if isinstance(given, list) else given

    if not isinstance(measures := schema.get("measures"), dict):
        return dict(schema)
    return {**schema, "measures": {name: resolved(m, name) for name, m in measures.items()}}


def _check_keys(path: Path, root: yaml.Node) -> None:
    """Refuses a repeated key, and retags nodes so that a key, name or label such as 2020 stays
    text.
    """
    # Nodes still to visit, each with the YAML tag to give the scalars under it, or "".
    pending = [(root, "")]
    for _ in range(MAX_NODES):
        if not pending:
            return
        node, tag = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, tag) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        problem = f"the key {show(key.value)} occurs twice. Remove one."
                        raise fault(path, key.start_mark.line + 1, problem)
                    seen.add(key.value)
                    key.tag = _TAG + "str"
                pending.append((value, tag or _tag_under(key, value, is_top=node is root)))
        elif tag and node.tag in _REINTERPRETED:
            vars(node)["meant"], node.tag = node.tag, tag
    raise InvalidArgument(f"{path} expands to more than {MAX_NODES:,} entries.")


def _tag_under(key: yaml.Node, value: yaml.Node, *, is_top: bool) -> str:
    """The YAML tag for the scalars under a key: text for names, a label in an order or a tree, or
    "".

    The value's shape is checked too, because a measure or a table's row may itself be named `order`
    or `tree`.
    """
    name, is_list = str(key.value).strip().lower(), isinstance(value, yaml.SequenceNode)
    is_role = is_top and name in ("id", "solution", "time", "group", "ignore")
    if is_role or (name == "attributes" and is_list):
        return _TAG + "str"
    is_tree = (
        name == "tree"
        and not isinstance(value, yaml.ScalarNode)
        and not any(
            isinstance(entry, tuple) and entry[0].value in ("kind", "weight")
            for entry in value.value
        )
    )
    return _LABEL_TAG if is_tree or (name == "order" and is_list) else ""
