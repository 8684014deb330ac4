"""A model as plain data, which gives the same distances wherever it is taken in.

It is a schema whose measures have the model's weights and scales, so those can be read and edited.
What a schema cannot say is under one more key: the model's `parameters`, the `order` of the
measures that they refer to, and what was `fitted` for each, such as word counts.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from likewise_server.cases.inference import infer
from likewise_server.cases.schema import MODEL_KEY, Schema
from likewise_server.cases.table import Column
from likewise_server.cases.types import UNKNOWN
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.measures import declared
from likewise_server.measures.declared import Measures
from likewise_server.measures.installed import Absent
from likewise_server.measures.local import fitted
from likewise_server.measures.measure import FITTED_STATE, Measure
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model, declared_model, normalised


def exported(distance: Distance) -> dict[str, Any]:
    schema, measures, model = distance.schema, distance.fitted, distance.model
    whole = declared.spelled_out(schema, measures)
    whole.pop("learner", None)  # or it would replace the model where this is read
    declarations, states, unfitted = {}, {}, []
    for (name, measure), weight in zip(measures.items(), model.weights, strict=True):
        scale = {"scale": measure.unit} if measure.unit else {}
        declaration = _declaration(name, measure, whole.get("measures", {}).get(name, {}), schema)
        declarations[name] = declaration | scale | {"weight": weight}
        read_back = declared.measure_from(name, declarations[name], schema).model_dump(mode="json")
        unsaid = {key: v for key, v in measure.declaration().items() if v != read_back[key]}
        if state := {key: v for key, v in unsaid.items() if key not in scale}:
            states[name] = state
        if measure.needs_fit and not scale:  # its values were all equal
            unfitted.append(name)
    whole["measures"] = declarations
    if newer := _added_since(distance):
        whole["ignore"] = [*schema.ignore, *newer]
    if measures.keys() != declared.measures_of(schema).keys():
        whole.pop("constraints", None)  # they may name measures that the model lacks
    parameters, plain = _parameters(model), declared_model(schema.aggregation, np.ones(1))
    if states or unfitted or parameters != _parameters(plain):
        more = {"order": [*measures], "fitted": states, "unfitted": unfitted}
        whole[MODEL_KEY] = {"parameters": parameters, **more}
    return whole


def _added_since(distance: Distance) -> list[str]:
    """Attributes that the model does not compare, but a schema would unless it ignored them."""
    schema = distance.schema
    known = [schema.solution, *schema.ignore, *declared.attributes_of(distance.fitted)]
    return [
        name for name, kind in schema.types.items() if kind.default_measure and name not in known
    ]


def _declaration(
    name: str, measure: Measure, given: dict[str, Any], schema: Schema
) -> dict[str, Any]:
    """The schema's, unless the model has a measure that the schema does not."""
    with suppress(InvalidArgument):
        meant = declared.measure_from(name, given, schema)
        if (meant.kind, meant.attributes) == (measure.kind, measure.attributes):
            return given
    own = measure.model_dump(mode="json", exclude_defaults=True, exclude={*FITTED_STATE})
    return {"kind": measure.kind, **own}


def _parameters(model: Model) -> dict[str, Any]:
    return {key: value for key, value in model.to_json().items() if key != "weights"}


@dataclass(frozen=True)
class Imported:
    """`lacking` names the measures that are still to be fitted, as those of a plain schema are."""

    schema: Schema
    measures: Measures
    model: Model
    lacking: list[str]

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, Mapping) or not given.get("attributes"):
            raise InvalidArgument(f"{show(given)} is not what export_model gives.", "exported")
        schema = infer(Schema.parse(given), [])
        measures, rest = declared.measures_of(schema), given.get(MODEL_KEY)
        if rest is None:
            model = declared_model(
                schema.aggregation, np.array([m.weight for m in measures.values()])
            )
            return cls(schema, measures, model, [n for n, m in measures.items() if m.needs_fit])
        try:
            rest = json.loads(rest) if isinstance(rest, str) else rest  # as a YAML file has it
            if sorted(rest["order"]) != sorted(measures):
                raise ValueError("measures were added or removed")
            measures = {
                n: _with_state(measures[n], rest["fitted"].get(n, {})) for n in rest["order"]
            }
            weights = [measure.weight for measure in measures.values()]
            if abs(sum(weights) - 1) > 1e-9:
                weights = [*normalised(np.array(weights))]
            model = Model.from_json({**rest["parameters"], "weights": weights})
            model.check()
            model.check_reads(schema)
            lacking = [n for n, m in measures.items() if m.needs_fit and n not in rest["unfitted"]]
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            reason = str(error) if type(error) is ValueError else "a part is lacking or wrong"
            raise InvalidArgument(
                f"The exported model is damaged: {reason}. Export it again, or remove its key "
                f"{show(MODEL_KEY)} to go by the weights alone.",
                "exported",
            ) from None
        return cls(schema, measures, model, lacking)

    def fitted_to(self, schema: Schema, column: Callable[[str], Column]) -> Self:
        """With what it lacks taken from the cases."""
        measures = dict(self.measures)
        for name in self.lacking:
            measures[name] = fitted(
                measures[name], schema, [*map(column, measures[name].attributes)]
            )
        return replace(self, measures=measures, lacking=[])

    def check_suits(self, schema: Schema, whose: str) -> None:
        """`whose` names the cases that have that schema."""
        for measure in (*self.measures.values(), *self.model.own_measures(self.measures).values()):
            if isinstance(measure, Absent):
                raise FailedPrecondition("The model has learned a measure that cannot be read.")
            for name in measure.attributes:
                if name == schema.solution or name in schema.ignore:
                    role = "the solution" if name == schema.solution else "ignored"
                    raise FailedPrecondition(
                        f"The model compares {show(name)}, which is {role} in {whose}."
                    )
        needed = [*declared.attributes_of(self.measures), *self.model.adjusted_attributes]
        if schema.solution and schema.solution == self.model.learned_solution:
            needed.append(schema.solution)
        for name in needed:
            ours, theirs = _form_of(name, self.schema), _form_of(name, schema)
            if ours != theirs and not (ours == UNKNOWN and theirs != "absent"):
                raise FailedPrecondition(
                    f"In the model {show(name)} is {ours}, but in {whose} it is {theirs}."
                )


def _with_state(measure: Measure, state: Mapping[str, Any]) -> Measure:
    form = declared.in_current_format({"kind": measure.kind, **measure.model_dump(), **state})
    if (form.pop("kind"), tuple(form["attributes"])) != (measure.kind, measure.attributes):
        raise ValueError("a measure's fitted state is that of another measure")
    return measure.changed(**form)


def _form_of(name: str, schema: Schema) -> str:
    """All that must agree for its values to mean the same."""
    kind = schema.attributes.get(name, "absent")
    kind = "text or a category" if name in schema.types and schema.types[name].is_label else kind
    unit, length = schema.units.get(name), schema.lengths.get(name)
    return kind + (f" in {unit}" if unit else "") + (f" of length {length}" if length else "")
