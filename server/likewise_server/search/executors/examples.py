"""The mean of the distances from several examples, as one distance for the kernel."""

from collections.abc import Sequence
from itertools import accumulate, chain, groupby

from likewise_server.measures.targets import Point
from likewise_server.measures.terms import EQUAL, LINEAR, Term
from likewise_server.models.distance import Part
from likewise_server.models.forms import SUM, Form


def mean_of(forms: Sequence[Form], each: Sequence[list[Part]]) -> tuple[Form, list[Part]]:
    """Combines the examples' forms and parts into those of their mean distance.

    The mean of weighted sums is itself a weighted sum. The parts of that sum are sorted by measure,
    and within a measure by falling weight.
    """
    if forms[0].kind != SUM:
        return Form.mean_of(forms, [*map(len, each)]), [*chain(*each)]
    parts: dict[object, Part] = {}
    for number, part in enumerate(chain(*each)):
        is_simple = isinstance(part.target, Point) and type(part.target.value) in (float, str)
        key = (part.place, part.target) if is_simple else number
        weight = part.weight / len(each) + (parts[key].weight if key in parts else 0)
        parts[key] = part._replace(weight=weight)
    return forms[0], sorted(parts.values(), key=lambda part: (part.place, -part.weight))


def bounded_together(parts: Sequence[Part], terms: Sequence[Term | None]) -> list[Term | None]:
    """Links the terms that several examples have for one measure, to tighten their bound.

    Separate bounds would assume that one case can equal every example at once.
    """
    found: list[Term | None] = []
    for _, group in groupby(zip(parts, terms, strict=True), lambda pair: pair[0].place):
        own, each = zip(*group, strict=True)
        kinds = {term.kind if term and not term.choices else None for term in each}
        if kinds == {LINEAR}:
            weighed = sorted(
                (term.query, part.weight) for part, term in zip(own, each, strict=True)
            )
            below = [*accumulate(weight for _, weight in weighed)]
            median = weighed[sum(2 * weight < below[-1] for weight in below)][0]
            found += [term._replace(median=median) for term in each]
        elif kinds == {EQUAL}:
            found += [term._replace(heavier=number) for number, term in enumerate(each)]
        else:
            found += each
    return found
