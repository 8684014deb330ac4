"""Schemas as YAML or JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from likewise_server.errors import InvalidArgument, show
from likewise_server.files.decoding import fault, read_text
from likewise_server.files.writing import replacing

MAX_NODES = 200_000
"""YAML aliases can make a few lines expand without end."""


def read_schema(path: Path) -> dict[str, Any]:
    """The schema in a file. The server checks all that the readers do not depend on."""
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
        yaml.safe_dump(
            {key: value},
            default_flow_style=None if key == "measures" else False,
            sort_keys=False,
            allow_unicode=True,
            width=100,
        )
        for key, value in json.loads(json.dumps(schema)).items()  # the copy shares nothing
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
    """Only true and false are booleans: in an order or a tree, `no` and `NO` are values."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_word = tag.endswith(":bool") and value.lower() not in ("true", "false")
        return self.DEFAULT_SCALAR_TAG if is_word else tag


def _check_keys(path: Path, root: yaml.Node) -> None:
    """Refuses a repeated key, and keeps keys such as `on` and `2020` as the names that they are."""
    pending = [root]
    for _ in range(MAX_NODES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        problem = f"the key {show(key.value)} occurs twice. Remove one."
                        raise fault(path, key.start_mark.line + 1, problem)
                    seen.add(key.value)
                    key.tag = "tag:yaml.org,2002:str"
                pending.append(value)
    raise InvalidArgument(f"{path} expands to more than {MAX_NODES:,} entries.")
