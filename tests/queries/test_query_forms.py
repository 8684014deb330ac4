"""Ranges, alternatives, examples, variety and pages give the hits of the plain reference."""

import random

import numpy as np
import pytest

import likewise
from support.random_cases import RandomCases
from support.random_measures import SAMPLES, schema_of, values_of
from support.reference import Reference, assert_same_hits, close_to, present

# A mean of several distances is summed in another order, which would show at 1e100.
MODERATE = ["tied", "smooth", "skewed", "mixed", "second", "day", "flag", "colour", "town"]


def random_request(draw, reference):
    rng, request = draw.rng, {}
    usable = [id for id, case in reference.cases.items() if len(case) > 1]
    examples = rng.sample(usable, 5)
    if rng.random() < 0.6:
        request["like"] = examples[: rng.randint(1, 3)]
    if "like" not in request or rng.random() < 0.5:
        request["query"] = {name: draw.wish(name) for name in draw.some(draw.attributes)}
        if "like" in request and draw.attributes[1:] and rng.random() < 0.3:
            request["query"] = {
                draw.attributes[0]: None,
                draw.attributes[1]: draw.wish(draw.attributes[1]),
            }
    if rng.random() < 0.3:
        request["unlike"] = examples[3 : rng.randint(4, 5)]
    return request | {
        "radius": rng.choice([None, None, None, 0, 0.5]),
        "where": rng.choice([None, draw.filter()]),
        "boost": rng.choice([None, None, draw.weights()]),
        "distinct": rng.choice([None, None, rng.choice(draw.attributes)]),
    }


def twins(client, name, seed, count):
    draw = RandomCases(seed, random.Random(seed).sample(MODERATE, 1 + seed % 5))
    cases = draw.cases(count)
    base, reference = client.create(name, cases, draw.schema), Reference(draw.schema, cases)
    for side in (base, reference):
        side.upsert([case | {"id": f"late{n}"} for n, case in enumerate(cases[:30])])
        side.delete([case["id"] for case in cases[5:20]])
    reference.scales = base.model().scales
    return draw, base, reference


def pages(base, request, k):
    cursor = None
    while True:
        yield (page := base.retrieve(k=k, after=cursor, fields=[], **request))
        if not (cursor := page.cursor):
            return


@pytest.mark.parametrize("seed", range(15))
def test_every_form_matches_the_reference_page_by_page(client, name, seed):
    draw, base, reference = twins(client, name, seed, count=[80, 300, 1200][seed % 3])
    for _ in range(8):
        request, k = random_request(draw, reference), draw.rng.choice([1, 7, 40])
        expected = reference.retrieve(k=4 * k + 1, **request)
        found = [page for _, page in zip(range(4), pages(base, request, k), strict=False)]
        assert_same_hits([hit for page in found for hit in page], expected[: 4 * k])
        assert bool(found[-1].cursor) == (len(expected) > 4 * k)
        assert found[-1] or not expected
        for hit in base.retrieve(k=2, explain=True, **request):
            assert sum(part.share for part in hit.explanation) == close_to(hit.distance)
            assert sum(part.weight for part in hit.explanation) == close_to(1)


@pytest.mark.parametrize("seed", [3, 4, 8, 9])
def test_several_examples_lose_no_case_to_their_bounds(client, name, seed):
    draw, base, reference = twins(client, name, seed, count=4500)
    usable = [id for id, case in reference.cases.items() if len(case) > 1]
    for count in (2, 2, 3, 4, 7):
        like = draw.rng.sample(usable, count)
        assert_same_hits(base.retrieve(like=like), reference.retrieve(like=like))


@pytest.mark.parametrize("seed", range(5))
def test_diversity_and_batches_match_the_reference(client, name, seed):
    draw, base, reference = twins(client, name, seed, count=300)
    whole = {"where": {draw.attributes[0]: {"$exists": True}}}
    for diversity in (0, 0.3, 1):
        requests = [random_request(draw, reference) for _ in range(3)]
        options = whole | {"k": 5, "diversity": diversity, "distinct": requests[0]["distinct"]}
        forms = [{key: each.get(key) for key in ("query", "like", "unlike")} for each in requests]
        rows = [(f["query"] or {}) | {"$like": f["like"], "$unlike": f["unlike"]} for f in forms]
        for form, hits in zip(forms, base.retrieve_many(rows, **options), strict=True):
            assert_same_hits(hits, reference.retrieve(**form, **options))


@pytest.mark.parametrize("seed", range(4))
def test_pages_neither_repeat_nor_skip_a_case_under_writes(client, name, seed):
    draw, base, reference = twins(client, name, seed + 1, count=300)
    like = next(id for id, case in reference.cases.items() if len(case) > 1)
    expected, changed, found = reference.retrieve(like=like, k=1000), set(), []
    for number, page in enumerate(pages(base, {"like": like}, 50)):
        found += page
        ids = [*draw.rng.sample(sorted(reference.cases.keys() - {like}), 6), like]
        new = base.upsert([*map(draw.case, ids[3:]), *draw.cases(0 if number else 700)])
        base.delete(ids[:3] + [like] * number)
        base.set_weights(draw.weights())
        changed.update(ids, new)
    assert base.model().version > page.model_version
    assert_same_hits(
        *([hit for hit in hits if hit.id not in changed] for hits in (found, expected))
    )


@pytest.mark.parametrize("sample", SAMPLES)
def test_alternatives_are_at_the_least_distance_under_every_measure(client, name, sample):
    rng = random.Random(sample)
    rows = [{"n": n} | values_of([sample], rng, missing=0.05) for n in range(300)]
    schema = schema_of([sample], rng) | {"ignore": ["n"]}
    base = client.create(name, rows, schema)
    values = [values_of([sample], rng)[sample] for _ in range(3)]
    each = base.retrieve_many([{sample: value} for value in values], k=300, fields=[])
    least = np.min([[h.distance for h in sorted(r, key=lambda h: int(h.id))] for r in each], axis=0)
    best = np.argsort(least, kind="stable")[:12]
    found = pages(base, {"query": {sample: {"$in": values}}}, 6)
    hits = [*next(found), *next(found)]
    assert [hit.distance for hit in hits] == close_to(least[best].tolist())
    assert [int(hit.id) - 1 for hit in hits] == best.tolist()


@pytest.mark.parametrize(
    "model", ["euclidean", "maximum", "minimum", "shapes", "interaction", "power", "kernel"]
)
def test_the_forms_hold_under_other_models(client, name, model):
    rng = np.random.default_rng(0)
    table = {key: rng.random(500) for key in "xyz"} | {"id": range(500)}
    table["z"][::7] = np.nan
    is_learned = model in ("shapes", "interaction", "power", "kernel")
    base = client.create(name, table, {} if is_learned else {"aggregation": model})
    if is_learned:
        gaps = np.maximum(*(np.abs(table[key][:, None] - table[key]) for key in "xy"))
        drawn = (rng.choice(500, 3, replace=False) for _ in range(80))
        base.feedback(
            [likewise.Triplet(a, *sorted(bc, key=gaps[a].__getitem__)) for a, *bc in drawn]
        )
        base.train(model)

    def to_all(query):
        return np.array(
            [h.distance for h in sorted(base.retrieve(query, k=500), key=lambda h: int(h.id))]
        )

    each = [to_all(present(case)) for case in base.get([0, 1, 2, 3])]
    mean = np.where(np.min(each[:3], axis=0) <= each[3], np.mean(each[:3], axis=0), np.inf)[4:]
    hits = base.retrieve(like=[0, 1, 2], unlike=3, explain=True)
    assert [hit.distance for hit in hits] == close_to(np.sort(mean)[:10].tolist())
    assert sum(part.share for part in hits[0].explanation) == pytest.approx(hits[0].distance)
    clamped = [{"x": min(max(x, 0.2), 0.3), "y": 0.5} for x in table["x"]]
    for hit in base.retrieve({"x": {"$gte": 0.2, "$lte": 0.3}, "y": 0.5}):
        assert hit.distance == close_to(base.compare(clamped[int(hit.id)], hit.id).distance)
