"""A model as a file: what `export_model` gives, in YAML or JSON."""

import json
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


def export(cases: "likewise.CaseBase", path: Path) -> int:
    """Writes the live model, and returns its version."""
    from likewise_server.files.schemas import write_schema

    version = cases.model().version
    exported = cases.export_model(version)
    if "model" in exported and path.suffix.lower() != ".json":  # YAML would be far too slow
        exported["model"] = json.dumps(exported["model"])
    write_schema(path, exported)
    return version


def restore(cases: "likewise.CaseBase", path: Path) -> "likewise.Model":
    """Makes the file's model live. Of one that is only weights, the schema takes the scales."""
    saved, schema = case_files.given_schema(path, None, None), cases.schema()
    if "model" in saved:
        return cases.import_model(saved)
    measures, declared = _saved_measures(path, saved), _measures(schema)
    unlike = [
        name
        for name in measures
        if _definition(measures[name]) != _definition(declared.get(name, {}))
    ]
    if unlike or _aggregation(saved) != _aggregation(schema):
        what = f"the measures {listing(unlike)}" if unlike else "the aggregation"
        raise FailedPrecondition(
            f"{path} and case base {show(cases.name)} differ in {what}, so the weights would not "
            "mean the same. To copy the model whole, import the cases with this file as --schema."
        )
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


def _aggregation(schema: Schema) -> dict[str, Any]:
    given = schema.get("aggregation") or "mean"
    return {"kind": "mean", **given} if isinstance(given, dict) else {"kind": given}
