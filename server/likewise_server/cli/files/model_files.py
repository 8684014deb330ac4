"""A model as a file: the schema, with the model's weights and scales written into its measures."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cli.files import case_files
from likewise_server.cli.terminal.output import note
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show

if TYPE_CHECKING:
    import likewise

Schema = Mapping[str, Any]

_LEARNED_KINDS = ("positions", "piecewise")


def export(cases: "likewise.CaseBase", path: Path) -> int:
    """Writes the live model, and returns its version."""
    from likewise_server.files.schemas import write_schema

    model, schema = cases.model(), cases.schema()
    schema.pop("learner", None)  # or it would replace the model where the file is read
    if predicts := model.kind == "solutions":  # its distance is a weighted mean
        schema.pop("aggregation", None)
    learned_power = model.kind == "minkowski" and model.learner in ("power", "auto")
    if learned_power or not (predicts or model.kind == _aggregation(schema)["kind"]):
        raise FailedPrecondition(
            f"Model {model.version} is of the kind {model.kind}, which weights do not describe. "
            "Its feedback and learner bring it back: write the feedback with `likewise feedback "
            f"--export`, read it in, and run `likewise train --learner {model.learner}`."
        )
    declared = _measures(schema)
    if declared.keys() != model.weights.keys():
        raise FailedPrecondition(
            f"Model {model.version} is pinned, and the schema's measures have changed since. "
            "Run `likewise train` or set the weights, and export that model."
        )
    measures = {
        name: model.measures.get(name, declared[name])
        | ({"scale": model.scales[name]} if name in model.scales else {})
        | {"weight": weight}
        for name, weight in model.weights.items()
    }
    write_schema(path, {**schema, "measures": measures})
    if fitted := [name for name, measure in measures.items() if _is_fitted_anew(measure)]:
        note(f"Note: {listing(fitted)} will be fitted to the cases where the model is read back.")
    if predicts:
        note("Note: the file has the model's distance, but not its adjustments or its k.")
    return model.version


def restore(cases: "likewise.CaseBase", path: Path) -> "likewise.Model":
    """Makes the file's model live. The schema takes the file's scales and learned measures."""
    saved, schema = case_files.given_schema(path, None, None), cases.schema()
    measures, declared = _saved_measures(path, saved), _measures(schema)
    unlike = [
        name
        for name in measures
        if _definition(measures[name]) != _definition(declared.get(name, {}))
    ]
    learned = {
        name: measures[name] | {"weight": declared[name].get("weight", 1)}
        for name in unlike
        if name in declared and _is_learned_in_place(name, measures[name], declared[name])
    }
    unlike = [name for name in unlike if name not in learned]
    if unlike or _aggregation(saved) != _aggregation(schema):
        what = f"the measures {listing(unlike)}" if unlike else "the aggregation"
        raise FailedPrecondition(
            f"{path} and case base {show(cases.name)} differ in {what}, so the weights would not "
            "mean the same. To copy the model whole, import the cases with this file as --schema."
        )
    if learned:
        declared = _measures(cases.update_schema({"measures": learned}).schema)
        note(f"Note: the schema now has the file's measures {listing(learned)}, in all profiles.")
    weights = {name: measure["weight"] for name, measure in measures.items()}
    model = cases.set_weights(weights)  # only its reply has the scales of a new model
    rescaled = {
        name: declared[name] | {"scale": measure["scale"]}
        for name, measure in measures.items()
        if "scale" in measure
        and measure["scale"] != model.scales.get(name, declared[name].get("scale"))
    }
    if not rescaled:
        return model
    cases.update_schema({"measures": rescaled})
    note(f"Note: the schema now has the file's scales for {listing(rescaled)}, in all profiles.")
    return cases.set_weights(weights)


def _saved_measures(path: Path, saved: Schema) -> dict[str, dict[str, Any]]:
    from likewise_server.measures.scales import seconds

    measures = saved.get("measures")
    remedy = "Give a file that `likewise models --export` wrote."
    if not isinstance(measures, dict) or not measures:
        raise InvalidArgument(f"{path} has no measures. {remedy}")
    for name, measure in measures.items():
        if not isinstance(measure, dict) or type(measure.get("weight")) not in (int, float):
            raise InvalidArgument(f"{path}: {show(name)} has no number as its weight. {remedy}")
        scale = seconds(measure.get("scale", 1))
        is_number = type(scale) in (int, float) and 0 < scale < math.inf
        if not is_number and scale not in ("typical", "range"):
            raise InvalidArgument(f"{path}: {show(name)} has no number above 0 as its scale.")
    return measures


def _measures(schema: Schema) -> dict[str, dict[str, Any]]:
    """The schema's measures, and an empty one for each attribute that has no value yet."""
    skipped = [schema.get("solution"), *schema.get("ignore", ())]
    blank = [
        n for n, kind in schema["attributes"].items() if kind == "unknown" and n not in skipped
    ]
    return {**{name: {} for name in blank}, **schema.get("measures", {})}


def _definition(measure: Schema) -> dict[str, Any]:
    """What must agree for a weight to carry over."""
    return {key: value for key, value in measure.items() if key not in ("weight", "scale")}


def _is_learned_in_place(name: str, saved: Schema, declared: Schema) -> bool:
    """Whether one of the two is what a learner makes of the other."""
    from likewise_server.measures.declared import attributes_read

    is_learned = any(
        m.get("kind") in _LEARNED_KINDS or m.get("projection") for m in (saved, declared)
    )
    return is_learned and attributes_read(name, saved) == attributes_read(name, declared)


def _aggregation(schema: Schema) -> dict[str, Any]:
    given = schema.get("aggregation") or "mean"
    return {"kind": "mean", **given} if isinstance(given, dict) else {"kind": given}


def _is_fitted_anew(measure: Schema) -> bool:
    if measure.get("kind") != "curve":
        return measure.get("kind") in ("tfidf", "bm25")
    return measure.get("scale") in (None, "typical", "range") or measure.get("ideal") in (
        "min",
        "max",
    )
