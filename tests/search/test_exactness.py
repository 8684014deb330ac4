"""The server gives the hits of the plain reference, whatever the cases and the request."""

import pytest

import likewise
from support.random_cases import RandomCases
from support.reference import Reference, assert_same_hits, close_to, present
from support.waiting import eventually


class Twins:
    """A case base on a server and in the reference, which get the same random calls."""

    def __init__(self, client, name, draw, count):
        cases = draw.cases(count)
        self.draw, self.rng = draw, draw.rng
        self.base = client.create(name, cases, schema=draw.schema)
        self.reference = Reference(draw.schema, cases)

    def both(self, call, *arguments, **options):
        sides = (self.base, self.reference)
        replies = [getattr(side, call)(*arguments, **options) for side in sides]
        # A large case base is refitted in the background.
        scales = pytest.approx(self.reference.scales, rel=1e-12, abs=0)
        eventually(lambda: self.base.model().scales == scales)
        return replies

    def write(self, most):
        draw, kind = self.draw, self.rng.random()
        ids = draw.some(self.reference.cases, most)
        if kind < 0.35 or not ids:
            self.both("upsert", draw.cases(self.rng.randint(1, most)))
        elif kind < 0.55:
            self.both("upsert", [*draw.cases(2), *map(draw.case, ids)])
        elif kind < 0.75:
            self.both("update", [draw.change(id) for id in ids])
        else:
            deleted, expected = self.both(
                "delete", ids, where=draw.filter() if kind > 0.9 else None
            )
            assert deleted == expected
            if kind < 0.8:  # a deleted id comes back as a new case
                self.both("upsert", [draw.case(ids[0])])

    def options(self):
        rng, draw = self.rng, self.draw
        return {
            "k": rng.choice([None, 1, 3, 70, 300]),
            "radius": rng.choice([None, None, None, 0, 0.05, 0.25, 0.5]),
            "where": rng.choice([None, draw.filter()]),
            "weights": rng.choice([None, None, draw.weights()]),
            "boost": rng.choice([None, None, draw.weights()]),
        }

    def check(self, requests):
        reference, scales = self.reference, self.base.model().scales
        assert scales == pytest.approx(reference.scales, rel=1e-12, abs=0)
        reference.scales = scales  # their last bit depends on the order of summation
        for _ in range(requests):
            self.check_one(self.options())
        options = self.options() | {"weights": None}
        queries = [self.draw.query() for _ in range(2)]
        results = self.base.retrieve_many(queries, fields=[], **options)
        for query, result in zip(queries, results, strict=True):
            assert_same_hits(result, reference.retrieve(query, **options))

    def check_one(self, options):
        reference = self.reference
        if reference.cases and self.rng.random() < 0.3:
            like = self.rng.choice(list(reference.cases))
            query, options = reference.cases[like], options | {"like": like}
        else:
            query = self.draw.query()
            options = options | {"query": query}
        weights = reference.weights_for(query, options["weights"], options["boost"])
        if weights is None:
            with pytest.raises(likewise.InvalidArgument):
                self.base.retrieve(**options)
            return
        explain = options["k"] in (1, 3)
        hits, expected = (
            self.base.retrieve(**options, explain=explain),
            reference.retrieve(**options),
        )
        assert_same_hits(hits, expected)
        assert [present(hit.case) for hit in hits] == [reference.cases[hit.id] for hit in hits]
        for hit, right in zip(hits, expected, strict=True) if explain else ():
            self.check_explanation(hit, query, weights, right.local)

    def check_explanation(self, hit, query, weights, local):
        assert sum(part.share for part in hit.explanation) == close_to(hit.distance)
        weighing = {part.measure: part.weight for part in hit.explanation if part.weight}
        assert weighing == close_to({name: weight for name, weight in weights.items() if weight})
        for part in hit.explanation:
            attribute = self.reference.measures[part.measure].attribute
            assert (part.query_value, part.case_value) == (query[attribute], hit.case[attribute])
            assert part.distance == close_to(local[part.measure])
            assert part.share == close_to(part.weight * part.distance)

    def check_cases(self):
        assert list(map(present, self.base.scan())) == list(self.reference.cases.values())


@pytest.mark.parametrize("seed", range(40))
def test_small_case_bases_match_the_reference_between_writes(client, name, seed):
    twins = Twins(client, name, RandomCases(seed), count=[0, 1, 2, 20, 150][seed % 5])
    for _ in range(10):
        twins.check(requests=3)
        twins.write(most=twins.rng.choice([1, 4, 40]))
    twins.check_cases()


@pytest.mark.parametrize("count", [63, 64, 65, 1024, 1025, 4096, 4097])
def test_case_bases_at_the_edges_of_blocks_match_the_reference(client, name, count):
    Twins(client, name, RandomCases(count), count).check(requests=15)


@pytest.mark.parametrize(
    "sorts",
    [
        ["tied", "flag", "colour"],
        ["town", "smooth", "day"],
        ["huge", "tiny", "offset", "second"],
        ["int64", "constant", "mixed", "skewed"],
    ],
    ids="-".join,
)
def test_large_case_bases_match_the_reference_between_large_writes(client, name, sorts):
    twins = Twins(client, name, RandomCases(sorts[0], sorts), count=4500)
    for _ in range(4):
        twins.both("upsert", twins.draw.cases(1200))
        twins.write(most=2500)
        twins.write(most=5)
        twins.check(requests=5)
    twins.check_cases()


def test_a_restart_changes_no_answer(start_server):
    server = start_server()
    sizes = {"none": 0, "few": 30, "many": 3000}
    all_twins = {n: Twins(server.client, n, RandomCases(n), count) for n, count in sizes.items()}
    for name, twins in all_twins.items():
        for _ in range(8):
            twins.write(most=sizes[name] // 2 + 1)
    server.kill()
    client = start_server().client
    for name, twins in all_twins.items():
        twins.base = client[name]
        twins.check_cases()
        for _ in range(3):
            twins.check(requests=5)
            twins.write(most=sizes[name] + 1)


def test_values_at_the_ends_of_float64_are_still_ranked(client, name):
    base = client.create(name, [{"x": x} for x in (-1.7e308, 0.0, 1e308, 1.7e308)])
    hits = base.retrieve({"x": 1.7e308})
    assert [hit.id for hit in hits] == ["4", "3", "2", "1"]
    assert hits[0].distance == 0


def test_a_radius_alone_reports_when_it_reaches_its_limit(client, name):
    base = client.create(name, {"x": list(range(10_001))}, {"measures": {"x": {"scale": 1}}})
    whole, cut = (base.retrieve({"x": 0}, radius=radius, fields=[]) for radius in (9_999, 10_000))
    assert (whole.truncated, cut.truncated) == (False, True)
    assert [hit.distance for hit in cut] == [hit.distance for hit in whole] == list(range(10_000))
