"""What an agent sends to each tool and gets back. The descriptions are written for the agent."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool

Query = Annotated[dict[str, Any], Field(description="The problem, by any of its attributes.")]
Where = Annotated[
    dict[str, Any] | None,
    Field(description='Only cases that pass, as in {"customer": "acme", "year": {"$gte": 2020}}.'),
]

_TEXT, _NUMBERS = {"type": "string"}, {"type": "array", "items": {"type": "number"}}
_LABELS = {"type": "array", "items": _TEXT}
_JSON_TYPES: dict[str, dict[str, Any]] = {
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "datetime": _TEXT | {"description": "ISO 8601"},
    "location": {"type": "object", "description": 'such as {"lat": 50.8, "lon": 8.8}'},
    **dict.fromkeys(["text", "category", "ordinal"], _TEXT),
    **dict.fromkeys(["set", "sequence"], _LABELS),
    **dict.fromkeys(["vector", "series"], _NUMBERS),
}


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Retrieve(Arguments):
    query: Query
    k: Annotated[int, Field(ge=1, le=50, description="The most cases to return.")] = 4
    max_novelty: Annotated[
        float | None,
        Field(ge=0, le=1, description="Drops poor matches. 0.8 answers 8 in 10 ordinary queries."),
    ] = None
    where: Where = None
    whole: Annotated[bool, Field(description="Do not shorten long values.")] = False


class Hit(BaseModel):
    id: str
    distance: float
    novelty: Annotated[
        float | None, Field(description="From 0 to 1. Above 0.9 it is probably another problem.")
    ]
    case: dict[str, Any]
    outcomes: Annotated[str | None, Field(description="Given if it seldom helps.")] = None


class Retrieved(BaseModel):
    hits: list[Hit]
    note: str | None = None


class Predict(Arguments):
    query: Query
    where: Where = None


class Predicted(BaseModel):
    value: Annotated[Any, Field(description="The suggested solution; null if no case matches.")]
    interval: Annotated[list[float] | None, Field(description="Holds 9 times in 10.")] = None
    candidates: Annotated[list[Any] | None, Field(description="Hold 9 times in 10.")] = None
    novelty: float | None = None
    cases: Annotated[list[str], Field(description="The ids of the cases that count most.")]
    note: str | None = None


class Retain(Arguments):
    case: Annotated[dict[str, Any], Field(description="The problem, with its solution.")]
    unless_within: Annotated[
        float, Field(ge=0, description="Do not keep it if a case this near has the same solution.")
    ] = 0
    where: Annotated[Where, Field(description="Only cases that pass can stand in for it.")] = None


class Retained(BaseModel):
    id: str | None
    note: str | None = None


class ReportOutcome(Arguments):
    query: Annotated[Query, Field(description="The query for which the case was retrieved.")]
    id: Annotated[str, Field(description="The id of the case that was tried.")]
    helped: StrictBool


class Reported(BaseModel):
    stored: bool


class Delete(Arguments):
    ids: Annotated[list[str], Field(min_length=1, description="The ids of the cases.")]


class Deleted(BaseModel):
    deleted: int


def input_schema(
    arguments: type[Arguments], schema: Mapping[str, Any], id_column: str
) -> dict[str, Any]:
    """The arguments' JSON Schema, in which a query and a case have the case base's attributes."""
    whole, solution = arguments.model_json_schema(), schema.get("solution")
    attributes = {name: _attribute(name, schema) for name in schema.get("attributes", {})}
    uncompared = {solution, *schema.get("ignore", ())}
    compared = {name: each for name, each in attributes.items() if name not in uncompared}
    own_id = {id_column: {"type": "string", "description": "Leave it out to get a new one."}}
    for name, properties in (("query", compared), ("case", attributes | own_id)):
        if name in whole["properties"]:
            is_open = bool(schema.get("extensible"))
            whole["properties"][name] |= {"properties": properties, "additionalProperties": is_open}
    return whole


def _attribute(name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    found = {**_JSON_TYPES.get(schema["attributes"][name], {})}
    if order := schema.get("measures", {}).get(name, {}).get("order"):
        found["enum"] = [*map(str, order)]
    if unit := schema.get("units", {}).get(name):
        found["description"] = f"in {unit}"
    return found | ({"description": "The solution."} if name == schema.get("solution") else {})
