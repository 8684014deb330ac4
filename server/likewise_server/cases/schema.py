"""A case base's schema: its attributes, their types and their roles."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from likewise_server.cases.scalars import UnfitValue, is_missing
from likewise_server.cases.soft_constraints import is_soft_constraint, soft_constraint_of
from likewise_server.cases.structures import label
from likewise_server.cases.types import TYPES, UNKNOWN, AttributeType
from likewise_server.errors import InvalidArgument, show, suggest

MODEL_KEY = "model"  # an exported model is a schema, with what that cannot say under this key
MERGED_BY_NAME = ("attributes", "measures", "lengths", "units")  # when a schema is changed


class Schema(BaseModel):
    """A schema as a user gives it, or with the rest inferred. Measures are checked elsewhere."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str | None = None
    attributes: dict[str, str] = {}
    solution: str | None = None
    ignore: list[str] = []
    measures: dict[str, dict[str, Any] | str] = {}
    aggregation: dict[str, Any] | str | None = None
    learner: str | None = None  # the default profile's
    constraints: list[str] = []
    lengths: dict[str, PositiveInt] = {}  # of vectors
    units: dict[str, Annotated[str, Field(min_length=1, max_length=32)]] = {}  # of numbers
    # Inferred, by attribute: what the measure of its name has unless it says otherwise.
    defaults: dict[str, dict[str, Any]] = {}

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, Mapping | None):
            raise InvalidArgument(f"A schema is a mapping, not {show(given)}.", "schema")
        if "defaults" in (given or {}):
            raise InvalidArgument('Schema: there is no key "defaults".', "schema")
        own = {k: v for k, v in (given or {}).items() if v is not None and k != MODEL_KEY}
        try:
            json.dumps(own, ensure_ascii=False, default=str).encode()
            schema = cls.model_validate(own)
        except ValidationError as error:
            keys = [key for key in cls.model_fields if key != "defaults"]
            raise InvalidArgument(f"Schema: {describe(error, keys)}", "schema") from None
        except (TypeError, ValueError, RecursionError):
            raise InvalidArgument("The schema holds what JSON cannot.", "schema") from None
        for name, type_name in schema.attributes.items():
            check_attribute_name(name)
            if type_name not in TYPES:
                raise InvalidArgument(
                    f"Schema: attribute {show(name)} has the unknown type {show(type_name)}."
                    + (suggest(type_name, TYPES) or f" The types are {', '.join(TYPES)}."),
                    "schema",
                )
        for name in schema.lengths:
            if schema.attributes.get(name) != "vector":
                raise InvalidArgument(
                    f"Schema: {show(name)} has a length, but is no vector.", "schema"
                )
        for name in schema.units:
            if schema.attributes.get(name, "number") not in ("number", UNKNOWN):
                raise InvalidArgument(
                    f"Schema: {show(name)} has a unit, but is no number.", "schema"
                )
        return schema

    @cached_property
    def id_column(self) -> str:
        return self.id or "id"

    @cached_property
    def types(self) -> dict[str, AttributeType]:
        types = {name: TYPES[type_name] for name, type_name in self.attributes.items()}
        types |= {
            name: types[name].in_unit(unit)
            for name, unit in self.units.items()
            if self.attributes.get(name) == "number"
        }
        return types | {name: types[name].of_length(size) for name, size in self.lengths.items()}

    def order_of(self, attribute: str) -> list[str] | None:
        """An ordinal's values from first to last, as the first measure that has an order says."""
        for name, given in self.measures.items():
            if isinstance(given, dict) and "order" in given:
                named = given.get("attributes", [given.get("attribute", name)])
                if named == [attribute]:
                    return [label(value) for value in given["order"]]
        return None

    def replace(self, **changes: Any) -> "Schema":
        return Schema(**{**self.model_dump(), **changes})

    def type_of(self, name: str, where: str, field: str = "") -> AttributeType:
        """The attribute's type. `where` says who named it, as in 'The filter'."""
        if name == self.id_column:
            raise InvalidArgument(f"{where} names {show(name)}, but that is the id column.", field)
        if name not in self.types:
            raise InvalidArgument(
                f"{where} names {show(name)}, but there is no such attribute."
                + suggest(name, [*self.attributes, self.id_column]),
                field,
            )
        return self.types[name]

    def comparable(
        self, values: Mapping[str, Any], where: str = "The query", *, wishes: bool = True
    ) -> dict[str, Any]:
        """Checks a query, and gives what measures see of the values that it has."""
        seen: dict[str, Any] = {}
        types, kinds = self.types, self.attributes
        for name, value in values.items():
            # The usual values first, since this is on every query's path.
            if type(value) is float and value - value == 0 and kinds.get(name) == "number":
                seen[name] = value
                continue
            if type(value) is int and abs(value) < 2**63 and kinds.get(name) == "number":
                seen[name] = float(value)
                continue
            if (
                type(value) is str
                and len(value) < 64
                and value.isascii()
                and kinds.get(name) == "category"
            ):
                seen[name] = value
                continue
            if name == self.id_column:
                continue
            attribute_type = types.get(name) or self.type_of(name, where, "query")
            if wishes and is_soft_constraint(value, attribute_type):
                subject, one = f"{where}: {show(name)}", partial(self._comparable, where, name)
                seen[name] = soft_constraint_of(
                    value, subject, attribute_type, self.order_of(name), one
                )
            elif not is_missing(value):
                seen[name] = self._comparable(where, name, value)
        return seen

    def _comparable(self, where: str, name: str, value: Any) -> Any:
        try:
            return self.types[name].comparable(value)
        except UnfitValue as unfit:
            error = refusal(where, name, value, self.types[name], unfit, "query")
            is_single = self.types[name].is_single
            hint = ' For alternatives, write {"$in": [...]}.' * (is_single and type(value) is list)
            raise InvalidArgument(f"{error}{hint}", "query") from None


def check_attribute_name(name: str) -> None:
    if not name or name.startswith("$"):
        raise InvalidArgument(
            f"{show(name)} cannot be an attribute's name: a name is not empty and does not start "
            "with $. Rename it."
        )


def refusal(
    where: str, name: str, value: Any, attribute_type: AttributeType, unfit: UnfitValue, field: str
) -> InvalidArgument:
    return InvalidArgument(
        f"{where}: {show(name)} is {show(value)}, but its type is {attribute_type.name}, which "
        f"takes {str(unfit) or attribute_type.takes}.",
        field,
    )


def describe(error: ValidationError, keys: Iterable[str]) -> str:
    """A validation error as one sentence about the first key at fault."""
    problems = error.errors()
    first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ") + "."
    key = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        unknown = str(first["loc"][-1])
        hint = suggest(unknown, keys) or f" The keys are {', '.join(keys)}."
        return f"there is no key {show(unknown)}." + (hint if unknown == key else "")
    if first["type"] == "missing":
        return f"{show(key)} is required."
    # A union fails once for each of its members.
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1] and problem["input"] is first["input"]
    )
    return f"{show(key)} has {show(first['input'])}, but {' or '.join(reasons)}."
