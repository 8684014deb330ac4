"""The contract's messages as JSON objects. They follow the protos, except as listed here."""

from collections.abc import Collection
from dataclasses import fields
from functools import cache, cached_property
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass

from likewise._hits import Contribution, Hit, hits_in
from likewise.v1 import retrieval_pb2
from likewise_server.api.web import forms
from likewise_server.api.web.forms import (
    CaseObjects,
    JsonForm,
    JsonSchema,
    ListOf,
    MapOf,
    SchemaContext,
)
from likewise_server.errors import InvalidArgument, show, suggest
from likewise_server.search.request import LIKE

# JSON has one form where gRPC has a convenient and a fast one. The adapter uses the fast one.
_HIDDEN = {
    *(f"{name}CasesRequest.cases" for name in ("Upsert", "Update", "Insert", "Sync")),
    "RetrieveRequest.columnar",
    "RetrieveResponse.hits",
    "BatchRetrieveRequest.columns",
    "BatchPredictRequest.columns",
    "EvaluateRequest.columns",
    "BatchRetrieveResponse.columns",
    "BatchRetrieveResponse.hit_counts",
    "BatchRetrieveResponse.truncated",
    "Pick.all_chosen",
}
_HIDDEN_IN_ALL_MESSAGES = {"columnar_explanations", "more_like"}
_RENAMED = {"RetrieveResponse.columns": "hits", "CreateCaseBaseRequest.case_base": "name"}
_IDS = {
    "like",
    "unlike",
    "exclude",
    "id",
    "ids",
    "anchor",
    "closer",
    "farther",
    "chosen",
    "shown",
    "order",
    "a",
    "b",
}
_JSON_TEXTS = {"where", "within", "schema", "learned_measure", "exported", "expected", "report"}
# If one of these members is a list of ids, the list goes into the query as $like.
_EXAMPLES = ("like", "anchor")
_CONTRIBUTION = [field.name for field in fields(Contribution)]
_DELETED_IDS = ("DeleteCasesRequest.ids", "DeleteFeedbackRequest.ids")


class Member(NamedTuple):
    field: FieldDescriptor
    form: JsonForm


class Object:
    """The form of a message.

    A reply has every member. An unset member is null, unless it is an alternative in a oneof: then
    it is left out.
    """

    def __init__(self, descriptor: Descriptor, without: Collection[str] = ()) -> None:
        self._descriptor, self.message = descriptor, GetMessageClass(descriptor)
        self._without = {*without, *_HIDDEN_IN_ALL_MESSAGES}

    @cached_property  # not made at once, because a message may contain its own type
    def members(self) -> dict[str, Member]:
        return {
            _name(field): Member(field, _form(field))
            for field in self._descriptor.fields
            if _key(field) not in _HIDDEN and field.name not in self._without
        }

    def read(self, value: Any, place: str) -> Any:
        if not isinstance(value, dict):
            raise forms.unfit(value, place, "an object")
        examples: list[str] = []
        given, within = {}, f"{place}." if place else ""
        for name, item in value.items():
            if name not in self.members:
                hint = suggest(name, self.members) or f" It takes: {', '.join(self.members)}."
                raise InvalidArgument(
                    f"{place or 'The request'} has no member {show(name)}."
                    + (hint if self.members else ""),
                    within + name[:80],
                )
            if _key(self.members[name].field) in _DELETED_IDS and item == []:
                _refuse_other_selection(value)
            if item is not None:
                field, form = self.members[name]
                if name in ("unlike", "exclude") and not isinstance(item, list):
                    item = [item]
                if name in _EXAMPLES and isinstance(item, list):
                    examples = ListOf(form).read(item, within + name)
                else:
                    given[field.name] = form.read(item, within + name)
        if examples:
            given["query"] = given.get("query", {}) | {LIKE: forms.VALUE.read(examples, place)}
        for oneof in self._descriptor.oneofs:
            if len(both := [field.name for field in oneof.fields if field.name in given]) > 1:
                raise InvalidArgument(f"{place} has both {both[0]} and {both[1]}.", place)
        return self.message(**given)

    def write(self, value: Any) -> dict[str, Any]:
        written = {}
        for name, (field, form) in self.members.items():
            if not _is_nullable(field) or value.HasField(field.name):
                written[name] = form.write(getattr(value, field.name))
            elif not _is_alternative(field):
                written[name] = None
        return written

    def schema(self, context: SchemaContext) -> JsonSchema:
        name = self._descriptor.name
        name += "Input" if context.is_request and not name.endswith("Request") else ""
        if context.named.get(name) != {}:
            context.named[name] = {}  # marks it as under way, since it may contain its own type
            context.named[name] = self.whole_schema(context)
        return {"$ref": f"#/components/schemas/{name}"}

    def whole_schema(self, context: SchemaContext) -> JsonSchema:
        properties = {}
        for name, (field, form) in self.members.items():
            schema = form.schema(context)
            if context.is_request and name in (*_EXAMPLES, "unlike"):
                schema = {"anyOf": [each.schema(context) for each in (forms.ID, ListOf(forms.ID))]}
            if schema and (context.is_request or _is_nullable(field)):
                schema = {"anyOf": [schema, {"type": "null"}]}
            properties[name] = schema | {"description": comment(_key(field))}
        whole = {"type": "object", "description": comment(self._descriptor.name)}
        if context.is_request:
            return whole | {"properties": properties, "additionalProperties": False}
        required = [name for name, (field, _) in self.members.items() if not _is_alternative(field)]
        return whole | {"properties": properties, "required": required}


def _refuse_other_selection(deletion: dict[str, Any]) -> None:
    """Refuses a deletion that has an empty list of ids and also a filter or a source.

    Protobuf cannot tell an empty list from no list, so all that the filter matches would go.
    """
    for name in ("where", "source"):
        if deletion.get(name) is not None:
            raise InvalidArgument(
                f"ids is empty, so nothing was deleted. To delete by {name} alone, leave ids out.",
                "ids",
            )


class _Hits:
    """HitColumns, as one object for each hit."""

    def __init__(self) -> None:
        self._hit = Object(retrieval_pb2.Hit.DESCRIPTOR)

    def read(self, value: Any, place: str) -> Any:
        raise TypeError("No request has hits.")

    def write(self, value: retrieval_pb2.HitColumns) -> list[dict[str, Any]]:
        return [*map(_hit_object, hits_in(value))]

    def schema(self, context: SchemaContext) -> JsonSchema:
        schema = ListOf(self._hit).schema(context)
        hit = context.named["Hit"]
        hit["required"] = ["id", "distance", "similarity", "case"]
        for name in ("distance", "similarity"):
            hit["properties"][name] |= hit["properties"][name].pop("anyOf")[0]
        return schema


def _hit_object(hit: Hit) -> dict[str, Any]:
    names = ["id", "distance", "similarity", "case"]
    if hit.weight is not None:  # The hit is part of a prediction.
        names += ["weight", "adjusted", "adjustments", "factors"]
        names += [name for name in ("kilometres", "days") if getattr(hit, name) is not None]
    names += [] if hit.novelty is None else ["novelty"]
    written = {name: getattr(hit, name) for name in names}
    if hit.explanation is not None:
        written["explanation"] = [
            {n: getattr(c, n) for n in _CONTRIBUTION} for c in hit.explanation
        ]
    return written


class _BatchResults(Object):
    """BatchRetrieveResponse, with one result for each query."""

    def write(self, value: Any) -> dict[str, Any]:
        hits = iter(_hits().write(value.columns))
        results = [
            {"hits": list(islice(hits, count)), "truncated": truncated}
            for count, truncated in zip(value.hit_counts, value.truncated, strict=True)
        ]
        return {"results": results, **super().write(value)}

    def whole_schema(self, context: SchemaContext) -> JsonSchema:
        members = {"hits": _hits().schema(context), "truncated": {"type": "boolean"}}
        result = {"type": "object", "properties": members, "required": list(members)}
        whole = super().whole_schema(context)
        results = {"type": "array", "items": result, "description": "One for each query."}
        whole["properties"] = {"results": results, **whole["properties"]}
        whole["required"].append("results")
        return whole


class _Pick(Object):
    """The form of a Pick, whose `chosen` is an id or a list of ids."""

    _ids = ListOf(forms.ID)

    def read(self, value: Any, place: str) -> Any:
        if not (isinstance(value, dict) and isinstance(value.get("chosen"), list)):
            return super().read(value, place)
        pick = super().read(value | {"chosen": None}, place)
        pick.all_chosen.SetInParent()
        pick.all_chosen.ids.extend(self._ids.read(value["chosen"], f"{place}.chosen"))
        return pick

    def write(self, value: Any) -> dict[str, Any]:
        several = {"chosen": value.all_chosen.ids[:]} if value.HasField("all_chosen") else {}
        return super().write(value) | several

    def whole_schema(self, context: SchemaContext) -> JsonSchema:
        whole = super().whole_schema(context)
        whole["properties"]["chosen"] = {
            "anyOf": [whole["properties"]["chosen"], self._ids.schema(context)],
            "description": "The id of the chosen case, or a list of ids: [] if none would do.",
        }
        return whole


_hits = cache(_Hits)


def form_of(descriptor: Descriptor) -> JsonForm:
    if descriptor.name == "HitColumns":
        return _hits()
    if descriptor.name == "BatchRetrieveResponse":
        return _BatchResults(descriptor)
    if descriptor.name == "Pick":
        return _Pick(descriptor)
    return forms.WRAPPERS.get(descriptor.name) or Object(descriptor)


def _form(field: FieldDescriptor) -> JsonForm:
    inner = field.message_type
    if inner and inner.GetOptions().map_entry:
        return MapOf(_form(inner.fields_by_name["value"]))
    if inner and inner.name == "Column":
        return CaseObjects()
    if inner:
        form = form_of(inner)
    elif field.enum_type:
        form = forms.choice(field.enum_type)
    elif field.name in _JSON_TEXTS:
        form = forms.OBJECT
    elif field.name in _IDS and field.type == field.TYPE_STRING:
        form = forms.ID
    else:
        form = forms.SCALARS[field.type]
    return ListOf(form) if field.is_repeated else form


def _key(field: FieldDescriptor) -> str:
    return field.full_name.removeprefix("likewise.v1.")


def _name(field: FieldDescriptor) -> str:
    return _RENAMED.get(_key(field), "cases" if field.name == "columns" else field.name)


def _is_nullable(field: FieldDescriptor) -> bool:
    """Whether the field is optional or in a oneof. Protobuf makes a oneof of each optional."""
    return field.containing_oneof is not None


def _is_alternative(field: FieldDescriptor) -> bool:
    return field.containing_oneof is not None and len(field.containing_oneof.fields) > 1


def comment(key: str) -> str:
    """What the protos say of a message, a field such as "Hit.id", or a call."""
    text = _comments()[key]
    if text == "As in RetrieveRequest.":
        return comment(
            f"Retrieve{'Request' if 'Request' in key else 'Response'}.{key.split('.')[1]}"
        )
    return text


@cache
def _comments() -> dict[str, str]:
    contract = FileDescriptorSet.FromString((files("likewise.v1") / "likewise.binpb").read_bytes())
    comments = {}
    for file in contract.file:
        for location in file.source_code_info.location:
            match location.path[:]:  # the numbers are those of descriptor.proto's fields
                case [4, message]:
                    key = file.message_type[message].name
                case [4, message, 2, field]:
                    within = file.message_type[message]
                    key = f"{within.name}.{within.field[field].name}"
                case [6, service, 2, method]:
                    key = file.service[service].method[method].name
                case _:
                    continue
            comments[key] = " ".join(location.leading_comments.split())
    return comments
