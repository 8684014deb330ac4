"""Learned models beyond the weighted mean are served like any other."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine

import likewise
from likewise import Pair, Triplet
from likewise_server.models.interaction import Interaction
from likewise_server.models.minkowski import Minkowski
from likewise_server.models.shapes import Shapes

MONOTONE = ["interaction", "shapes", "power", "bed_weighted"]
SCANNED = ["kernel", "bed_generalised"]
TRUTHS = {
    "linear": lambda local: local @ [3, 1, 2],
    "interaction": lambda local: local[..., 0] * local[..., 1] + 0.02 * local[..., 2],
    "shapes": lambda local: (1 - np.exp(-12 * local)).sum(axis=-1),
    "minkowski": lambda local: local.max(axis=-1),
}


def triplets(points, truth, count, seed):
    random = np.random.default_rng(seed)
    rows = np.array([random.choice(len(points), 3, replace=False) for _ in range(count)])
    left, right = (truth(np.abs(points[rows[:, 0]] - points[rows[:, n]])) for n in (1, 2))
    rows[left > right] = rows[left > right][:, [0, 2, 1]]
    return rows


def with_feedback(client, name, truth, count=400):
    points = np.random.default_rng(0).random((150, 3))
    base = client.create(
        name,
        [dict(zip(["id", *"xyz"], [n, *p], strict=True)) for n, p in enumerate(points.tolist())],
    )
    base.set_weights({"x": 1})  # pinned, so that only `train` trains
    with pytest.warns(likewise.PinnedWarning):
        base.feedback([Triplet(*row) for row in triplets(points, TRUTHS[truth], count, 1).tolist()])
    return base, points


def held_out_accuracy(base, points, truth):
    results = base.retrieve_many(like=range(len(points)), k=len(points), fields=[])
    places = [{int(hit.id): place for place, hit in enumerate(hits)} for hits in results]
    return np.mean(
        [places[a][b] < places[a][c] for a, b, c in triplets(points, TRUTHS[truth], 1000, 2)]
    )


@pytest.mark.parametrize("truth", ["interaction", "shapes", "minkowski"])
def test_auto_finds_a_model_that_fits_a_hidden_non_linear_distance(client, name, truth):
    base, points = with_feedback(client, name, truth)
    base.train("bayes")
    linear = held_out_accuracy(base, points, truth)
    model = base.train("auto")
    assert model.kind != "mean" and model.indexed and "It chose" in model.reason
    assert held_out_accuracy(base, points, truth) > max(0.95, linear + 0.03)


def test_auto_stays_with_bayes_when_the_truth_is_linear(client, name):
    base, _ = with_feedback(client, name, "linear")
    assert base.train("auto").kind == "mean"
    assert base.compare_learners().recommended == "bayes"


def test_comparing_learners_names_the_family_of_the_truth(client, name):
    base, _ = with_feedback(client, name, "minkowski", 300)
    before, found = base.models(), base.compare_learners()
    scores = {one.learner: one.score for one in found.standings}
    assert (found.data, found.recommended) == ("feedback", "power")
    assert scores["power"] > scores["bayes"]
    assert base.models() == before


def test_a_kernel_machine_beats_the_linear_model_and_says_that_it_scans(client, name):
    base, points = with_feedback(client, name, "interaction")
    base.train("bayes")
    linear = held_out_accuracy(base, points, "interaction")
    model = base.train("kernel")
    assert not model.indexed and "scans all cases" in model.reason
    assert held_out_accuracy(base, points, "interaction") > linear + 0.03
    with pytest.raises(likewise.FailedPrecondition, match="boost"):
        base.retrieve(like=1, boost={"x": 2})


def test_a_pairwise_model_reports_places_and_refuses_a_radius(client, name):
    base, points = with_feedback(client, name, "linear")
    base.train("pairwise")
    hits = base.retrieve(like=0, k=3, explain=True, where={"x": {"$gt": 0.2}})
    assert [hit.distance for hit in hits] == [0, 0.01, 0.02]
    assert all(hit.case["x"] > 0.2 for hit in hits)
    assert sum(part.share for part in hits[2].explanation) == pytest.approx(0.02)
    assert held_out_accuracy(base, points, "linear") > 0.93
    with pytest.raises(likewise.FailedPrecondition, match="radius"):
        base.retrieve(like=0, radius=1)


@pytest.fixture(scope="module")
def mixed(client):
    """Enough cases for a tree, with ties, categories and missing values, and a solution."""
    random = np.random.default_rng(3)
    x, y, ink = (
        random.integers(0, 40, 5000),
        random.normal(size=5000),
        random.choice(list("rgb"), 5000),
    )
    rows = [
        {
            "x": int(a),
            "y": float(b),
            "ink": str(c),
            "word": f"w{n % 400}",
            "kind": f"{a > 20}{b > 0}{c}",
        }
        for n, (a, b, c) in enumerate(zip(x, y, ink, strict=True))
    ]
    for row in random.choice(rows, 600):
        row[random.choice(["x", "y", "ink"])] = None
    schema = {"solution": "kind", "measures": {"word": "levenshtein"}}
    base = client.create("nonlinear-mixed", rows, schema)
    points = np.column_stack([x / 40, y / 5, ink == "r"])
    base.feedback(
        [Triplet(*row) for row in (triplets(points, TRUTHS["minkowski"], 150, 4) + 1).tolist()]
    )
    return base


@pytest.mark.parametrize("learner", MONOTONE + SCANNED)
def test_the_top_k_and_a_range_are_those_of_a_ranking_of_all_cases(mixed, learner):
    model, random = mixed.train(learner), np.random.default_rng(5)
    assert model.indexed == (learner in MONOTONE)
    assert sum(model.weights.values()) == pytest.approx(1)
    for round_ in range(12):
        whole = {"x": random.uniform(-5, 50), "y": random.normal(), "ink": "g", "word": "w17"}
        query = {name: whole[name] for name in random.permutation(list(whole))[: 1 + round_ % 4]}
        options = {"where": {"x": {"$ne": 3}} if round_ % 2 else None, "model": model.version}
        everything = mixed.retrieve(query, k=5000, fields=[], **options)
        hits = mixed.retrieve(query, explain=True, **options)
        assert [(h.id, h.distance) for h in hits] == [(h.id, h.distance) for h in everything[:10]]
        # An explanation is computed by the model in numpy, apart from the kernel.
        for hit in hits:
            assert sum(part.share for part in hit.explanation) == pytest.approx(
                hit.distance, abs=1e-9
            )
            assert {part.measure for part in hit.explanation} == set(query)
        within = [hit.id for hit in everything if hit.distance <= hits[-1].distance]
        assert [
            hit.id for hit in mixed.retrieve(query, radius=hits[-1].distance, fields=[], **options)
        ] == within
    assert mixed.retrieve({"x": 7, "ink": "r"}, k=1, model=model.version)[0].distance == 0
    assert mixed.ask().anchor


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 6))
def test_a_monotone_model_never_falls_as_a_local_distance_rises(seed, count):
    random = np.random.default_rng(seed)
    products = random.random((count, count)) * (random.random((count, count)) < 0.5)
    gaps, heights = np.insert(random.random((2, count, 4)).cumsum(axis=2), 0, 0, axis=2)
    models = [
        Interaction.of(random.random(count), products + products.T),
        Shapes.of(gaps, heights),
        Minkowski(weights=tuple(random.dirichlet(np.ones(count))), p=random.uniform(0.5, 16)),
    ]
    local = random.exponential(size=(50, count))
    farther = local + random.exponential(size=local.shape) * (random.random(local.shape) < 0.4)
    growth = random.uniform(0.2, 5, count)
    for model in models:
        weights, converted = np.array(model.weights), model.converted(growth)
        distances = model.distances(local, weights)
        assert (model.distances(farther, weights) >= distances - 1e-12).all()
        assert model.distances(0 * local, weights) == pytest.approx(0)
        # With other scales, it is the same distance but for one factor.
        ratios = converted.distances(local / growth, np.array(converted.weights)) / distances
        assert ratios == pytest.approx(ratios[0])


def noisy_wines():
    table, kinds = load_wine(return_X_y=True, as_frame=True)
    noise = np.random.default_rng(0).normal(size=(20, len(table)))
    return table.assign(id=table.index, **{f"noise{n}": c for n, c in enumerate(noise)}), kinds


def precision(base, kinds):
    results = base.retrieve_many(like=range(len(kinds)), k=30, fields=[])
    return np.mean(
        [kinds[int(hit.id)] == kinds[n] for n, hits in enumerate(results) for hit in hits]
    )


def test_bed_learns_from_classes_with_no_feedback_and_survives_a_restart(start_server):
    (table, kinds), server = noisy_wines(), start_server()
    base = server.client.create("wines", table.assign(kind=kinds.astype(str)), {"solution": "kind"})
    before, found = precision(base, kinds), base.compare_learners()
    assert (found.data, found.recommended) == ("solutions", "bed")
    base.feedback([Triplet(n, n + 1, 177 - n) for n in range(30)])
    versions = [base.train(learner).version for learner in [*MONOTONE, *SCANNED, "pairwise", "bed"]]
    assert precision(base, kinds) > max(0.92, before + 0.1)
    answers = [base.retrieve(like=5, model=version) for version in versions]
    server.kill()
    again = start_server().client["wines"]
    assert [again.retrieve(like=5, model=version) for version in versions] == answers


def test_bed_learns_from_similar_and_dissimilar_pairs(client, name):
    table, kinds = noisy_wines()
    base = client.create(name, table)
    before = precision(base, kinds)
    pairs = np.random.default_rng(1).permutation(np.transpose(np.triu_indices(len(kinds), 1)))[:900]
    base.feedback([Pair(a, b, similar=bool(kinds[a] == kinds[b])) for a, b in pairs.tolist()])
    base.train("bed")
    assert precision(base, kinds) > before + 0.1


def test_the_weighted_ensemble_is_the_posters_formula(client, name):
    """Differences have the variance 1/2 in a class and 100.5 across, and one dimension has all
    the weight, so the distance is its Bayes estimate less that of no difference."""
    rows = [{"x": centre + n % 2, "kind": str(centre)} for centre in (0, 10) for n in range(400)]
    base = client.create(name, rows, {"solution": "kind"})
    base.train("bed_weighted")

    def estimate(gap):
        similar, dissimilar = (np.exp(-(gap**2) / (2 * v)) / np.sqrt(v) for v in (0.5, 100.5))
        return dissimilar / (similar + dissimilar)

    near, far = (base.retrieve({"x": -gap}, k=1)[0].distance for gap in (1.5, 3.0))
    expected = (estimate(1.5) - estimate(0)) / (estimate(3.0) - estimate(0))
    assert near / far == pytest.approx(expected, rel=0.05)


def test_a_query_of_only_what_bed_gives_no_weight_still_ranks_by_it(client, name):
    """The noise differs within a class, and less between the classes."""
    rows = [{"x": n % 2, "noise": 0 if n % 2 else n % 4 * 5 - 5, "kind": n % 2} for n in range(8)]
    rows += [{"x": 0, "noise": noise, "kind": 0} for noise in (-5, 5) * 40]
    base = client.create(name, rows, {"solution": "kind", "attributes": {"kind": "category"}})
    assert base.train("bed_weighted").weights["noise"] == 0
    hits = base.retrieve({"noise": 4}, k=len(rows))
    assert list(dict.fromkeys(hit.case["noise"] for hit in hits)) == [5, 0, -5]


def test_bed_with_nothing_to_learn_from_says_what_it_needs(client, name):
    with pytest.raises(likewise.FailedPrecondition, match="different solutions"):
        client.create(name, [{"x": 1}, {"x": 2}]).train("bed")


@pytest.mark.parametrize(
    "learner", ["interaction", "shapes", "power", "auto", "kernel", "pairwise"]
)
def test_a_learner_with_no_feedback_still_ranks_by_the_gaps(client, name, learner):
    base = client.create(name, [{"x": x, "same": 1} for x in (0, 9, 3, 1)])
    base.train(learner)
    assert [hit.case["x"] for hit in base.retrieve({"x": 0, "same": 1})] == [0, 1, 3, 9]


def test_noisy_answers_leave_a_kernel_model_at_0_only_for_equal_cases(client, name):
    points = np.random.default_rng(0).random((150, 3))
    base = client.create(name, {"id": np.arange(150), **dict(zip("xyz", points.T, strict=True))})
    rows = triplets(points, TRUTHS["linear"], 300, 1)
    rows[::4] = rows[::4, [0, 2, 1]]
    base.feedback([Triplet(*row) for row in rows.tolist()])
    base.train("kernel")
    assert all(hits[0].distance > 0 for hits in base.retrieve_many(like=range(150), k=1))


def test_a_mean_under_a_pairwise_model_uses_all_its_cases(client, name):
    base = client.create(name, [{"x": x, "price": x} for x in (1, 2, 6)], {"solution": "price"})
    base.train("pairwise")
    assert base.predict({"x": 0}).value == 3


def test_a_pinned_model_that_a_schema_change_undoes_is_retrained(client, name):
    base, _ = with_feedback(client, name, "shapes", 100)
    base.activate(base.train("shapes").version)
    base.update_schema({"ignore": ["z"]})
    model = next(model for model in base.watch_models(timeout=60) if model.kind == "shapes")
    assert list(model.weights) == ["x", "y"] and not model.pinned


def test_changing_one_parameter_of_a_measure_keeps_the_others(client, name):
    schema = {"measures": {"state": {"kind": "ordinal", "order": ["poor", "fair", "good"]}}}
    base = client.create(name, [{"state": "fair", "x": 1}], schema)
    base.update_schema({"measures": {"state": {"weight": 3}}})
    assert base.retrieve({"state": "good"})[0].distance == 0.5
    assert base.model().weights["state"] == 0.75


def test_a_new_cheapest_case_is_ideal_too(client, name):
    schema = {"measures": {"price": {"kind": "curve", "ideal": "min"}}}
    base = client.create(name, [{"price": price} for price in (0, 10, 20, 30)], schema)
    base.upsert([{"price": -15}])
    assert [(h.case["price"], h.distance) for h in base.retrieve({"price": 20}, k=2)] == [
        (0, 0),
        (-15, 0),
    ]
