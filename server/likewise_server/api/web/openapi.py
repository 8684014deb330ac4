"""The OpenAPI document, made from the routes and the protos."""

from functools import cache
from typing import Any, get_type_hints

from likewise import __version__
from likewise_server.api.access import ROLES
from likewise_server.api.statuses import HTTP_CODES
from likewise_server.api.web.forms import JsonSchema, SchemaContext
from likewise_server.api.web.messages import comment
from likewise_server.api.web.routes import ROUTES, UPLOADS, Route
from likewise_server.api.web.uploads import UploadCalls, fields_of
from likewise_server.files.settings import DESCRIPTIONS, Description

_INTRODUCTION = (
    "Finds the most similar past cases, and learns what similar means from feedback. "
    "In a request, null is the same as a member that is left out. With replicas, send the last "
    "revision that you saw as the header Likewise-Revision, and no reply is older."
)
_NAME = {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$"}
_TEXT = {"type": "string"}
_FORM = {
    "file": "A CSV, Excel, ODS, JSON, YAML or Parquet file, or a myCBR project.",
    "schema": "The schema as JSON text. What it leaves out is inferred.",
    "solution": "The column to reuse, which is never compared. It overrides the schema's.",
    "time": "The column that says when each case happened. It overrides the schema's.",
    "group": "The column that cases about one thing have in common. It overrides the schema's.",
    "mode": "insert, the default, changes no case. upsert also merges values into cases that "
    "exist, and update does only that. sync also deletes the cases that the file lacks.",
    "option_names": "JSON: by field, what a message should call it, such as your page's label.",
    "dry_run": "true counts what would change, and changes nothing.",
    "clear_empty": "true lets empty cells empty the stored values.",
    "replace": "true replaces cases whole, and so empties what the file lacks.",
    "append": "false refuses rows without ids, if the case base has cases.",
    "allow_empty": "For a sync: true goes on even if the file has no rows.",
    "erase": "For a sync: true erases the cases that are deleted.",
    "max_deleted": "For a sync: the greatest share of the cases to delete, if over 20 would go.",
    "request_id": "Any text that is unique to this write. A retry with it takes effect once.",
}
_CARS = [{"id": 1, "make": "audi", "price": 9000}, {"id": 2, "make": "mazda", "price": 9500}]
_EXAMPLES = {
    "CreateCaseBase": {"name": "vans", "schema": {"attributes": {"price": "number"}}},
    "UpsertCases": {"cases": _CARS},
    "UpdateCases": {"cases": [{"id": 1, "price": 8500}]},
    "GetCases": {"ids": [1, 2]},
    "Retrieve": {"query": {"price": 9000}, "k": 5, "where": {"make": "audi"}, "explain": True},
    "BatchRetrieve": {"queries": [{"query": {"price": 9000}}, {"like": 1}], "k": 5},
    "Predict": {"query": {"price": 9000}, "k": 5},
    "BatchPredict": {"queries": [{"query": {"price": 9000}}, {"like": 1}], "coverage": 0.9},
    "Evaluate": {"queries": [{"query": {"price": 9000}}], "relevant": [[1]], "k": 5},
    "Cluster": {"count": 3},
    "Feedback": {"items": [{"triplet": {"anchor": 1, "closer": 2, "farther": 3}}]},
    "SetWeights": {"weights": {"price": 3, "make": 1}},
}
_ERROR = {
    "code": {"type": "integer", "description": "The HTTP status."},
    "status": _TEXT | {"description": "The name of the gRPC status, such as NOT_FOUND."},
    "message": _TEXT | {"description": "The cause, for people."},
    "field": _TEXT | {"description": "The part of the request that is at fault, if one is."},
    "request_id": _TEXT | {"description": "Finds the call in the server's log."},
}
_REMEDY = {
    "remedy": {
        "type": "object",
        "description": "For a refused file: the `cause` alone, the form's `options` that could "
        "help, any `choices` for them, and the column's `name` and the `cell` that it quotes.",
    }
}


@cache
def document() -> dict[str, Any]:
    error = {"type": "object", "properties": _ERROR | _REMEDY, "required": list(_ERROR)}
    named = {"Error": {"type": "object", "properties": {"error": error}, "required": ["error"]}}
    paths: dict[str, Any] = {}
    for tag, routes in ROUTES.items():
        for route in routes:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, tag, named)
    for call, path in UPLOADS.items():
        paths[path] = {"post": _upload(call, path, named)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Likewise", "version": __version__, "description": _INTRODUCTION},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": dict(sorted(named.items())),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, tag: str, named: dict[str, JsonSchema]) -> dict[str, Any]:
    requests = SchemaContext(True, named)
    reply = route.reply.schema(SchemaContext(False, named))
    operation = _common(route.call, tag, comment(route.call), reply)
    operation["operationId"] = route.operation or route.call
    for name, (field, form) in route.whole_request.members.items():
        text = comment(f"{route.call}Request.{field.name}")
        parameter: JsonSchema = {"name": name, "in": "query", "description": text}
        if name in route.in_path:
            schema = _NAME if field.type == field.TYPE_STRING else form.schema(requests)
            parameter |= {"in": "path", "required": True, "schema": schema}
        elif route.has_body:
            continue
        elif name == "where":
            parameter |= _json(form.schema(requests))
        else:
            parameter |= {"schema": form.schema(requests)}
        operation["parameters"].append(parameter)
    if route.has_body:
        operation["requestBody"] = body = _json(route.request.schema(requests))
        if route.call in _EXAMPLES:
            body["content"]["application/json"]["example"] = _EXAMPLES[route.call]
    return operation


def _upload(call: str, path: str, named: dict[str, JsonSchema]) -> dict[str, Any]:
    method = getattr(UploadCalls, call)
    reply = get_type_hints(method)["return"].model_json_schema(
        ref_template="#/components/schemas/{model}"
    )
    named |= reply.pop("$defs", {})
    operation = _common(call, "Files", method.__doc__, reply)
    if "{case_base}" in path:
        parameter = {"name": "case_base", "in": "path", "required": True, "schema": _NAME}
        operation["parameters"].append(parameter | {"description": "The case base's name."})
    texts = {
        name: _FORM.get(name) or _sentence(DESCRIPTIONS[name])
        for name in ["file", *fields_of(call)]
    }
    # A form sends every value as text, so the server cannot tell the number 2 from the text "2".
    scalar = {"type": ["string", "number", "boolean"]}
    members: JsonSchema = {name: scalar | {"description": text} for name, text in texts.items()}
    members["file"] |= _TEXT | {"format": "binary"}
    form = {"type": "object", "properties": members, "required": ["file"]}
    content = {"multipart/form-data": {"schema": form | {"additionalProperties": False}}}
    return operation | {"requestBody": {"required": True, "content": content}}


def _sentence(setting: Description) -> str:
    """
    >>> _sentence(DESCRIPTIONS["date_order"])
    'How to read 03/04/20: dmy, mdy or ymd.'
    """
    if not setting.choices:
        how = {tuple: "; one a line", bool: ": true or false"}.get(setting.kind, "")
        return f"{setting.text}{how}."
    *others, last = setting.choices
    return f"{setting.text}: {', '.join(others)} or {last}."


def _common(call: str, tag: str, summary: str, reply: JsonSchema) -> dict[str, Any]:
    responses = {"200": {"description": "OK", **_json(reply)}}
    for code in sorted(set(HTTP_CODES.values())):
        statuses = " or ".join(status for status, each in HTTP_CODES.items() if each == code)
        responses[str(code)] = {"description": statuses}
        responses[str(code)] |= _json({"$ref": "#/components/schemas/Error"})
    return {
        "operationId": call,
        "tags": [tag],
        "summary": summary,
        "description": f"With tokens, it needs the role {ROLES[call].name.lower()}.",
        "parameters": [],
        "responses": responses,
    }


def _json(schema: JsonSchema) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
