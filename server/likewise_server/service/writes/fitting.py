"""Fits the measures to the cases, and converts the live models to the new fit."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from likewise_server.cases.retyping import retyped_attributes, retyped_columns
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Columns
from likewise_server.cases.types import UNKNOWN
from likewise_server.engine import profile_records, records
from likewise_server.engine.journal import Outdated
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, Fit, Version
from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.constraints import Constraints, parse_constraints
from likewise_server.learning.learner import registration_of
from likewise_server.measures.declared import Measures, attributes_of, measures_of
from likewise_server.measures.local import fitted
from likewise_server.models.model import Model, declared_model, normalised
from likewise_server.service.training.pruning import with_version
from likewise_server.store.log import Record

LITTLE_GROWTH = 0.02  # So many more values hardly change what is fitted or inferred from them.


def checked_measures(schema: Schema) -> Measures:
    """Returns the schema's unfitted measures.

    It also checks the constraints, the aggregation and the learner.
    """
    measures = measures_of(schema)
    parse_constraints(schema.constraints, list(measures))
    starting_model(schema, measures)
    if schema.learner is not None:
        _check_learner(schema.learner, schema)
    return measures


def _check_learner(name: str, schema: Schema) -> None:
    if registration_of(name).has_base_model and schema.solution is None:
        raise InvalidArgument(
            f"Schema: the learner {name} needs a solution attribute. Name one as solution.",
            "schema",
        )


def fit_measures(
    schema: Schema, column: Columns, base: CaseBase | None = None, settled: Collection[str] = ()
) -> Measures:
    """Fits the schema's measures to the columns. For a refit, `base` is the case base so far.

    A measure that is declared as before, and reads only `settled` attributes, keeps its fit.
    """
    earlier = base.fit.measures if base and base.fits else {}
    as_before = measures_of(base.schema) if base and settled else {}
    measures = {}
    for name, declared in checked_measures(schema).items():
        measure = declared.succeeding(earlier.get(name, declared))
        if as_before.get(name) == declared and {*declared.attributes} <= {*settled}:
            measure = earlier[name]
        if measure.needs_fit:
            measure = fitted(measure, schema, [*map(column, measure.attributes)])
        measures[name] = measure
    return measures


def starting_model(schema: Schema, measures: Measures) -> Model:
    return declared_model(schema.aggregation, np.array([m.weight for m in measures.values()]))


def check_same_schema(before: CaseBase, base: CaseBase) -> None:
    """Raises `Outdated` if the schema has changed since the work was prepared on `before`."""
    now, then = ((each.uid, each.schema, each.stated, bool(each.fits)) for each in (base, before))
    if now != then:
        raise Outdated


def check_same_fit(before: CaseBase, base: CaseBase) -> None:
    """Like `check_same_schema`, but also raises `Outdated` after a refit or an erasure."""
    check_same_schema(before, base)
    if base.erased_at != before.erased_at or (base.fits and base.fit is not before.fit):
        raise Outdated


@dataclass(frozen=True)
class Refit:
    """A schema with its measures fitted to the cases, ready to be committed."""

    stated: Schema
    schema: Schema
    fit: Fit

    @classmethod
    def of(
        cls, base: CaseBase, stated: Schema, schema: Schema, cases: "CasesToFit", *, whole: bool
    ) -> Self:
        """Unless it is `whole`, the refit skips the attributes that have gained few values."""
        column = retyped_columns(cases.column, cases.schema, schema)
        then = {} if whole else base.fit.value_counts or {}
        settled = {
            name: count
            for name, count in then.items()
            if cases.value_counts.get(name, 0) <= (1 + LITTLE_GROWTH) * count
        }
        measures = fit_measures(schema, column, base, settled)
        number, start = max(base.fits, default=0) + 1, starting_model(schema, measures)
        counts = dict.fromkeys(schema.attributes, 0) | cases.value_counts | settled
        writes = base.fit.case_writes if settled else cases.case_writes
        fit = Fit(number, measures, start, cases.case_count, schema.attributes, counts, writes)
        return cls(stated, schema, fit)

    def records(self, before: CaseBase, base: CaseBase) -> list[Record]:
        """The records of the new fit and its models, if the work on `before` holds for `base`."""
        check_same_fit(before, base)
        if retyped_attributes(base.schema.attributes, self.schema.attributes):
            check_same_cases(before, base)  # A case written since might not fit the new type.
        changes = _refit(base, self)
        if base.fits and _learning_depends_on(self.schema) != _learning_depends_on(base.schema):
            changes += retraining(base, self.schema)
        return changes


class CasesToFit(NamedTuple):
    """The cases as they will be when a refit is committed."""

    schema: Schema  # the schema whose types the columns have
    column: Columns
    case_count: int
    value_counts: dict[str, int]
    case_writes: int

    @classmethod
    def of(cls, base: CaseBase) -> Self:
        live = base.cases.select(base.cases.matching())
        counts = base.cases.value_counts(base.schema.attributes)
        return cls(base.schema, live.column, live.count, counts, base.case_writes)


def check_same_cases(before: CaseBase, base: CaseBase) -> None:
    """Raises `Outdated` if any case has changed, for a write that depends on all the cases."""
    if (base.uid, base.cases.revision) != (before.uid, before.cases.revision):
        raise Outdated


def _learning_depends_on(schema: Schema) -> dict[str, Any]:
    """Inferred starting weights drift as cases come, which is no reason to learn all over again."""
    unweighted = {name: {**each, "weight": 1} for name, each in schema.defaults.items()}
    kept = {name: each for name, each in unweighted.items() if len(each) > 1}
    return schema.model_dump(exclude={"tentative", "extensible"}) | {"defaults": kept}


def _refit(base: CaseBase, refit: Refit) -> list[Record]:
    """Returns the records of the new fit, and of the live models converted to it.

    A pinned model keeps its old fit for as long as that fit suits the schema.
    """
    schema, fit, measures = refit.schema, refit.fit, refit.fit.measures
    rules = schema.aggregation, schema.constraints
    same_rules = rules == (base.schema.aggregation, base.schema.constraints)
    is_same = base.fits and same_rules and [*measures.items()] == [*base.fit.measures.items()]
    if is_same and base.fit.suits(schema):
        return [records.fitted(base, schema, replace(fit, number=base.fit.number), refit.stated)]
    changes = [records.fitted(base, schema, fit, refit.stated)]
    if not base.fits:
        reason = "The schema's weights."
        first = Version(1, DEFAULT_PROFILE, fit.number, fit.start, "schema", time.time(), reason)
        chosen = {"learner": schema.learner, "changes": 1} if schema.learner else {}
        return [*changes, with_version(base, base.profile(), first, **chosen)]
    constraints = parse_constraints(schema.constraints, list(measures))
    number = base.last_version
    for profile in base.profiles.values():
        if profile.live is None:
            continue
        live = base.version(profile.name)
        old = base.fits[live.fit]
        converted = carried(live, old, fit, constraints)
        loses_kind = bool(live.learner) and converted.model.kind != live.model.kind
        # What was learned serves better than its bare weights until it has been trained again.
        can_wait = loses_kind and refit.stated == base.stated
        is_held = profile.pinned and old.case_count > 0 and not _guessed_early(old, refit)
        if (is_held or (can_wait and not profile.pinned)) and old.suits(schema):
            continue
        number += 1
        version = replace(
            converted,
            number=number,
            profile=profile.name,
            created=time.time(),
            reason=f"Model {live.number}, with its measures fitted to {fit.case_count:,} cases.",
        )
        settings = {}
        if loses_kind:
            # The learned model's kind did not carry over, so unpin it and have it retrained.
            version = replace(
                version, reason=f"The weights of model {live.number}, until it is retrained."
            )
            settings = {"pinned": False, "changes": profile.changes + 1, "relearn_at": 0}
        changes.append(with_version(base, profile, version, **settings))
    return changes


def _guessed_early(old: Fit, refit: Refit) -> bool:
    """Whether the fit compares an attribute by a guess that more values have since overturned."""
    for name in attributes_of(old.measures):
        was, now = old.types.get(name), refit.schema.attributes[name]
        is_prose = (was, now) == ("category", "text") and not refit.stated.has_type_for(name)
        if was == UNKNOWN != now or (is_prose and old.number > 0):  # an imported fit is no guess
            return True
    return False


def retraining(base: CaseBase, schema: Schema) -> Iterator[Record]:
    """Yields records that make each profile with anything to learn from train again."""
    for profile in base.profiles.values():
        learner = profile.learner
        if profile.name == DEFAULT_PROFILE and schema.learner not in (None, base.schema.learner):
            learner = schema.learner or learner
        if profile.feedback or learner != profile.learner or registration_of(learner).solved_cases:
            counts = {"changes": profile.changes + 1, "overrides": profile.overrides + 1}
            yield profile_records.models_changed(
                base, profile, None, (), learner=learner, relearn_at=0, **counts
            )


def on_latest_fit(base: CaseBase, version: Version) -> Model:
    return carried(version, base.fits[version.fit], base.fit, base.constraints).model


def carried(version: Version, old: Fit, new: Fit, constraints: Constraints) -> Version:
    """Converts a version to another fit, changing its weights so that it ranks as before."""
    start = new.start
    if version.fit == new.number:
        return version
    if version.origin == "schema":
        return replace(version, fit=new.number, model=start)
    learned = version.origin == "learned"
    ratios = _scale_ratios(old.measures, new.measures)
    model, intervals = version.model.refitted(ratios), None
    used = {*attributes_of(old.measures), version.model.learned_solution}
    is_retyped = used.intersection(retyped_attributes(old.types, new.types))
    are_same_measures = list(old.measures) == list(new.measures) and not is_retyped
    if not are_same_measures or old.start.parameters() != start.parameters():
        known = dict(zip(old.measures, weights_for(start, model), strict=True))
        for name, measure in new.measures.items():
            # A place takes over the weights that its latitude and its longitude had.
            if name not in known and all(part in known for part in measure.attributes):
                known[name] = sum(known[part] for part in measure.attributes)
        pairs = zip(new.measures, start.weights, strict=True)
        # Weights that were set by hand leave a new measure out. A learner has yet to judge it.
        weights = [known.get(name, weight if learned else 0) for name, weight in pairs]
        model = start.with_weights(np.array(weights))
    elif version.intervals:
        ratios = version.model.own_growth(ratios)
        factors = ratios / (ratios @ version.model.weights)
        intervals = np.minimum(np.array(version.intervals) * factors[:, None], 1).tolist()
    if learned and model.kind == start.kind and not constraints.allow(np.array(model.weights)):
        model, intervals = model.with_weights(constraints.enforced(np.array(model.weights))), None
    return replace(version, fit=new.number, model=model, intervals=intervals)


def weights_for(start: Model, model: Model) -> Floats:
    """The weights with which the schema's aggregation comes nearest to another kind of model."""
    return np.array(normalised(np.array(model.weights) ** (start.degree / model.degree)))


def _scale_ratios(old: Measures, new: Measures) -> Floats:
    ratios = np.ones(len(old))
    for place, (name, before) in enumerate(old.items()):
        after = new.get(name)
        # A measure whose values were all equal has only a placeholder for its scale.
        if not after or after.kind != before.kind or before.needs_fit or after.needs_fit:
            continue
        if after.unit and before.unit:
            ratios[place] = min(max(after.unit / before.unit, 1e-100), 1e100)
    return ratios
