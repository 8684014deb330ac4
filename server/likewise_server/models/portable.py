"""Exports a model as plain data, and imports it so that it gives the same distances.

An exported model is a schema whose measures carry the model's weights and scales, so that a user
can read and edit them. What a schema cannot express is under one more key: the model's
`parameters`, the `order` of the measures that the parameters refer to, and the state that was
`fitted` for each measure, such as word counts.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from likewise_server.cases.inference import of_rows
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
    whole.pop("learner", None)  # or, on import, that learner would train and replace the model
    whole.pop("extensible", None)
    declarations, states, unfitted = {}, {}, []
    for (name, measure), weight in zip(measures.items(), model.weights, strict=True):
        scale = {"scale": measure.unit} if measure.unit else {}
        declaration = _declaration(name, measure, whole.get("measures", {}).get(name, {}), schema)
        declarations[name] = declaration | scale | {"weight": weight}
        read_back = declared.measure_from(name, declarations[name], schema).model_dump(mode="json")
        unsaid = {key: v for key, v in measure.declaration().items() if v != read_back[key]}
        if state := {key: v for key, v in unsaid.items() if key not in scale}:
            states[name] = state
        if measure.needs_fit and not scale:  # the cases all had one value, so there is no scale
            unfitted.append(name)
    whole["measures"] = declarations
    read = declared.attributes_of(measures)  # which may include what is now an identifier
    whole["ignore"] = [
        name for name in [*schema.ignore, *_added_since(distance)] if name not in read
    ]
    if not whole["ignore"]:
        del whole["ignore"]
    if measures.keys() != declared.measures_of(schema).keys():
        whole.pop("constraints", None)  # the constraints may name measures that the model lacks
    parameters, plain = model.parameters(), declared_model(schema.aggregation, np.ones(1))
    if states or unfitted or parameters != plain.parameters():
        more = {"order": [*measures], "fitted": states, "unfitted": unfitted}
        whole[MODEL_KEY] = {"parameters": parameters, **more}
    return whole


def _added_since(distance: Distance) -> list[str]:
    """Returns the attributes that the model does not compare, but that a schema compares by
    default. The exported schema has to ignore them.
    """
    schema = distance.schema
    known = [schema.solution, *schema.ignore, *declared.attributes_of(distance.fitted)]
    return [
        name for name, kind in schema.types.items() if kind.default_measure and name not in known
    ]


def _declaration(
    name: str, measure: Measure, given: dict[str, Any], schema: Schema
) -> dict[str, Any]:
    """Returns the schema's declaration `given` if it describes `measure`, or else a new one."""
    with suppress(InvalidArgument):
        meant = declared.measure_from(name, given, schema)
        if (meant.kind, meant.attributes) == (measure.kind, measure.attributes):
            return given
    own = measure.model_dump(mode="json", exclude_defaults=True, exclude={*FITTED_STATE})
    return {"kind": measure.kind, **own}


@dataclass(frozen=True)
class Imported:
    """A parsed model. `lacking` names the measures that must still be fitted to the cases."""

    schema: Schema
    measures: Measures
    model: Model
    lacking: list[str]

    @classmethod
    def parse(cls, given: object) -> Self:
        if not isinstance(given, Mapping) or not given.get("attributes"):
            raise InvalidArgument(f"{show(given)} is not what export_model gives.", "exported")
        schema = of_rows(Schema.parse(given))[0]
        measures, rest = declared.measures_of(schema), given.get(MODEL_KEY)
        if rest is None:
            model = declared_model(
                schema.aggregation, np.array([m.weight for m in measures.values()])
            )
            return cls(schema, measures, model, [n for n, m in measures.items() if m.needs_fit])
        try:
            # A YAML export holds this part as JSON text.
            rest = json.loads(rest) if isinstance(rest, str) else rest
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
        """Fits the measures in `lacking` to the cases, whose columns `column` returns."""
        measures = dict(self.measures)
        for name in self.lacking:
            measures[name] = fitted(
                measures[name], schema, [*map(column, measures[name].attributes)]
            )
        return replace(self, measures=measures, lacking=[])

    def check_suits(self, schema: Schema, whose: str) -> None:
        """Refuses the model unless it can run on `schema`. Messages call those cases `whose`."""
        for measure in (*self.measures.values(), *self.model.own_measures(self.measures).values()):
            if isinstance(measure, Absent):
                raise FailedPrecondition("The model has learned a measure that cannot be read.")
            for name in measure.attributes:
                if name in schema.forbidden:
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
    """Describes an attribute's type, unit and length, which must match between two schemas."""
    kind = schema.attributes.get(name, "absent")
    kind = "text or a category" if name in schema.types and schema.types[name].is_label else kind
    unit, length = schema.units.get(name), schema.lengths.get(name)
    return kind + (f" in {unit}" if unit else "") + (f" of length {length}" if length else "")
