"""A case base's schema: its attributes, their types and their roles."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from likewise_server.cases.scalars import UnfitValue, is_missing
from likewise_server.cases.soft_constraints import is_soft_constraint, soft_constraint_of
from likewise_server.cases.structures import label
from likewise_server.cases.types import TYPES, UNKNOWN, AttributeType
from likewise_server.errors import InvalidArgument, show, suggest

# An exported model is a schema with one extra key, which holds what a schema cannot express.
MODEL_KEY = "model"
# A change of schema merges these keys entry by entry, and replaces the others whole.
MERGED_BY_NAME = ("attributes", "measures", "lengths", "units", "notations", "monotone")
# Only inference sets these keys. Users neither write nor see them.
HIDDEN = {"defaults", "identifiers", "tentative"}
# A stated `time` or `group` of None is stored as this, to tell it from one that was not stated.
TURNED_OFF = ""

_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of Python's datetimes
_ON_EVERY_MEASURE = ("attribute", "attributes", "weight", "missing")

Notation = Literal["point", "comma", "dmy", "mdy", "ymd"]
_Level = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _dated(given: Any) -> Any:
    """Takes a mapping as well as pairs, and dates as well as their text."""
    pairs = [*given.items()] if isinstance(given, Mapping) else given
    if not isinstance(pairs, list) or not all(isinstance(p, list | tuple) and p for p in pairs):
        return given
    return [(str(time), *rest) for time, *rest in pairs]


class Schema(BaseModel):
    """A schema, either as a user stated it or as inference has completed it.

    The measures' declarations are validated in `measures/declared.py`, not here.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str | None = None
    attributes: dict[str, str] = {}
    solution: str | None = None
    time: str | None = None  # The attribute that says when each case happened.
    group: str | None = None  # Cases that share a value of this attribute are about one thing.
    extensible: bool | None = None  # Whether a write may add attributes.
    ignore: list[str] = []
    measures: dict[str, dict[str, Any] | str] = {}
    aggregation: dict[str, Any] | str | None = None
    learner: str | None = None  # The learner of the default profile.
    constraints: list[str] = []
    monotone: dict[str, Literal["up", "down"]] = {}  # An adjustment never goes the other way.
    # The market's level at some times, to adjust by in place of the learned one.
    time_index: Annotated[list[tuple[str, _Level]], BeforeValidator(_dated)] = []
    lengths: dict[str, PositiveInt] = {}  # The length of each vector attribute.
    # The unit of each number attribute that has one.
    units: dict[str, Annotated[str, Field(min_length=1, max_length=32)]] = {}
    # How to read text that is given for a number (its decimal mark) or a date (its order).
    notations: dict[str, Notation] = {}
    # Inferred parameters, by the name of a measure. Parameters in `measures` override them.
    defaults: dict[str, dict[str, Any]] = {}
    identifiers: list[str] = []  # The entries of `ignore` that were inferred.
    # The attributes whose type was guessed from so few values that the next ones may overturn it.
    tentative: list[str] = []

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, Mapping | None):
            raise InvalidArgument(f"A schema is a mapping, not {show(given)}.", "schema")
        for key in HIDDEN.intersection(given := given or {}):
            raise invalid_schema(f"there is no key {show(key)}.")
        own = {key: TURNED_OFF for key in ("time", "group") if key in given}
        own |= {k: v for k, v in given.items() if v is not None and k != MODEL_KEY}
        try:
            json.dumps(own, ensure_ascii=False, default=str).encode()
            schema = cls.model_validate(own)
        except ValidationError as error:
            keys = [key for key in cls.model_fields if key not in HIDDEN]
            raise invalid_schema(describe(error, keys)) from None
        except (TypeError, ValueError, RecursionError):
            raise InvalidArgument("The schema holds what JSON cannot.", "schema") from None
        for name, type_name in schema.attributes.items():
            check_attribute_name(name)
            if type_name not in TYPES:
                hint = suggest(type_name, TYPES) or f" The types are {', '.join(TYPES)}."
                raise invalid_schema(
                    f"attribute {show(name)} has the unknown type {show(type_name)}.{hint}"
                )
        for name in schema.lengths:
            if schema.attributes.get(name) != "vector":
                raise invalid_schema(f"{show(name)} has a length, but is no vector.")
        for name in schema.units:
            if schema.attributes.get(name, "number") not in ("number", UNKNOWN):
                raise invalid_schema(f"{show(name)} has a unit, but is no number.")
        return schema

    @cached_property
    def id_column(self) -> str:
        return self.id or "id"

    @cached_property
    def types(self) -> dict[str, AttributeType]:
        types = {
            name: TYPES[type_name].spelled(name, self.units.get(name), self.notations.get(name))
            for name, type_name in self.attributes.items()
        }
        return types | {name: types[name].of_length(size) for name, size in self.lengths.items()}

    def order_of(self, attribute: str) -> list[str] | None:
        """An ordinal attribute's values in order, from the first of its measures that has
        an order.
        """
        for name, given in self.measures.items():
            if isinstance(given, dict) and "order" in given:
                named = given.get("attributes", [given.get("attribute", name)])
                if named == [attribute]:
                    return [label(value) for value in given["order"]]
        return None

    @cached_property
    def compared(self) -> list[str]:
        """The attributes that have values to compare, and no role that keeps them out."""
        return [
            name
            for name, type_name in self.attributes.items()
            if name not in (self.solution, *self.ignore) and type_name not in ("json", UNKNOWN)
        ]

    @cached_property
    def forbidden(self) -> set[str | None]:
        """What the user has kept from every model. One that they pinned may read an identifier."""
        return {self.solution, *self.ignore}.difference(self.identifiers)

    @cached_property
    def measured(self) -> dict[str, dict[str, Any]]:
        """For each attribute that the measures name, their parameters other than the weights.

        The declarations may not have been validated yet.
        """
        found: dict[str, dict[str, Any]] = {}
        for title, given in self.measures.items():
            parameters = {"kind": given} if isinstance(given, str) else given
            several = parameters.get("attributes")
            own = {k: v for k, v in parameters.items() if k not in _ON_EVERY_MEASURE}
            for name in several if type(several) is list else [parameters.get("attribute", title)]:
                found[str(name)] = found.get(str(name), {}) | own
        return found

    @cached_property
    def market(self) -> list[tuple[float, float]]:
        """The `time_index` with its times in seconds, in order; empty until there is a time."""
        if self.attributes.get(self.time or "", UNKNOWN) == UNKNOWN:
            return []
        seconds = partial(self._comparable, "The schema's time_index", self.time or "")
        return sorted((seconds(time), level) for time, level in self.time_index)

    def time_at(self, number: float) -> datetime | float:
        """A value of the `time` attribute, from the number by which it is compared."""
        if self.attributes[self.time or ""] == "number":
            return number
        return datetime(1970, 1, 1) + timedelta(
            seconds=min(max(number, _FIRST_SECOND), _LAST_SECOND)
        )

    def has_type_for(self, name: str) -> bool:
        """Whether the schema gives the attribute's type, or a unit that implies it."""
        return self.attributes.get(name, UNKNOWN) != UNKNOWN or name in self.units

    def as_written(self) -> dict[str, Any]:
        """The schema in the form that `parse` takes, without the keys that are empty."""
        whole = self.model_dump(exclude=HIDDEN, exclude_defaults=True)
        return {key: None if value == TURNED_OFF else value for key, value in whole.items()}

    def replace(self, **changes: Any) -> "Schema":
        return Schema(**{**self.model_dump(), **changes})

    def type_of(self, name: str, where: str, field: str = "", remedy: str = "") -> AttributeType:
        """The attribute's type. If there is no such attribute, `where` begins the error message."""
        if name == self.id_column:
            raise InvalidArgument(f"{where} names {show(name)}, but that is the id column.", field)
        if name not in self.types:
            raise InvalidArgument(
                f"{where} names {show(name)}, but there is no such attribute."
                + suggest(name, [*self.attributes, self.id_column])
                + remedy,
                field,
            )
        return self.types[name]

    def comparable(
        self, values: Mapping[str, Any], where: str = "The query", *, allows_soft: bool = True
    ) -> dict[str, Any]:
        """Checks a query's values, and converts them to the form that measures compare.

        Missing values and the id are left out. Ranges and alternatives become a `SoftConstraint`,
        unless `allows_soft` is False.
        """
        seen: dict[str, Any] = {}
        types, kinds = self.types, self.attributes
        for name, value in values.items():
            # Shortcuts for the commonest values, since every query runs this. `value - value` is 0
            # only for a finite float.
            kind = kinds.get(name)
            if kind == "number" and type(value) is float and value - value == 0:
                seen[name] = value
                continue
            if kind == "number" and type(value) is int and abs(value) < 2**63:
                seen[name] = float(value)
                continue
            if kind == "category" and type(value) is str and len(value) < 64 and value.isascii():
                seen[name] = value
                continue
            if name == self.id_column:
                continue
            attribute_type = types.get(name) or self.type_of(name, where, "query")
            if allows_soft and is_soft_constraint(value, attribute_type):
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


def invalid_schema(reason: str) -> InvalidArgument:
    return InvalidArgument(f"Schema: {reason}", "schema")


def check_attribute_name(name: str) -> None:
    # Operators and hidden columns start with $ and a letter, which "$/sqft" does not.
    if not name or (name.startswith("$") and name[1:2].isalpha()):
        raise InvalidArgument(
            f"{show(name)} cannot be an attribute's name: a name is not empty and does not start "
            "with $ and a letter. Rename it."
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
    """Words a pydantic error as one sentence about the first key at fault.

    `keys` are the valid keys.
    """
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
    # Pydantic reports one error for each member of a union type, so their reasons are joined.
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1] and problem["input"] is first["input"]
    )
    return f"{show(key)} has {show(first['input'])}, but {' or '.join(reasons)}."
