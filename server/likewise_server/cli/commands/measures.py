"""`likewise measures`."""

import inspect
import json
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options
from likewise_server.cli.terminal.output import note, say, say_json, say_paragraph, say_table
from likewise_server.errors import NotFound, show, suggest

if TYPE_CHECKING:
    from likewise_server.measures.measure import Measure

_ON_EVERY_MEASURE = ("weight", "missing")
_TYPE_NAMES = {"string": "text", "boolean": "true or false", "array": "list", "object": "mapping"}
_LIMITS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<="}


def measures(
    kind: Annotated[str | None, options.argument("KIND", "Show this measure's parameters.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the measures that are installed here. Needs no server."""
    from likewise_server.measures.installed import load_plugins
    from likewise_server.measures.measure import MEASURES

    for plugin, reason in load_plugins().items():
        note(f"The plug-in {show(plugin)} failed to load: {reason}")
    if kind is not None and kind not in MEASURES:
        hint = suggest(kind, MEASURES) or " `likewise measures` lists them."
        raise NotFound(f"There is no measure of the kind {show(kind)}.{hint}")
    listed = [_described(MEASURES[one]) for one in ([kind] if kind else sorted(MEASURES))]
    if as_json:
        say_json({"measures": listed})
    elif kind:
        _say_one(listed[0])
    else:
        _say_all(listed)


def _say_all(listed: list[dict[str, Any]]) -> None:
    rows = []
    for one in listed:
        own = [name for name in one["parameters"] if name not in _ON_EVERY_MEASURE]
        rows.append([one["kind"], ", ".join(one["types"]), ", ".join(own)])
    say_table(["kind", "types", "parameters"], rows, wrap=True)
    say()
    say("Each also takes weight and missing. For more on one: likewise measures KIND")


def _say_one(described: dict[str, Any]) -> None:
    say_paragraph(f"{described['kind']}: {described['summary']}")
    say_paragraph(f"Types: {', '.join(described['types'])}")
    say()
    rows = [
        [name, one["takes"], "(required)" if one["required"] else json.dumps(one["default"])]
        for name, one in described["parameters"].items()
    ]
    say_table(["parameter", "takes", "default"], rows, wrap=True)


def _described(measure: "type[Measure]") -> dict[str, Any]:
    from pydantic import TypeAdapter

    from likewise_server.cases.types import UNKNOWN
    from likewise_server.measures.measure import FITTED_STATE

    as_json = TypeAdapter[Any](Any).dump_python
    schema, parameters = measure.model_json_schema(), {}
    for name in sorted(measure.model_fields, key=_ON_EVERY_MEASURE.__contains__):
        field = measure.model_fields[name]
        if name not in ("attributes", *FITTED_STATE):
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            parameters[name] = {
                "takes": _takes(schema["properties"][name], schema.get("$defs", {})),
                "required": field.is_required(),
                "default": as_json(default, mode="json", exclude_defaults=True),
            }
    return {
        "kind": measure.kind,
        "summary": " ".join(inspect.cleandoc(measure.__doc__ or "").split("\n\n")[0].split()),
        "types": [name for name in measure.types if name != UNKNOWN],
        "parameters": parameters,
    }


def _takes(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    """Describes in a few words the values that a parameter's JSON Schema allows."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        named = definitions[name]
        if kinds := named.get("properties", {}).get("kind"):
            return f"a {name.lower()}: {_takes(kinds, definitions)}"
        return "a measure" if name == "Inner" else _takes(named, definitions)
    if "anyOf" in schema:
        members = [one for one in schema["anyOf"] if one.get("type") != "null"]
        return ", ".join(_takes(one, definitions) for one in members)
    if "enum" in schema:
        return ", ".join(map(str, schema["enum"]))
    limits = [f"{sign} {schema[k]:g}" for k, sign in _LIMITS.items() if schema.get(k, 1e9) < 1e9]
    type_name = schema.get("type", "any value")
    return f"{_TYPE_NAMES.get(type_name, type_name)} {' and '.join(limits)}".strip()
