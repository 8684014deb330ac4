"""Whom learning heeds. All users are simulated."""

import asyncio
import json
from dataclasses import replace

import pytest

import likewise
from support.simulated_feedback import (
    recall,
    reversed_answers,
    simulated_picks,
    simulated_triplets,
    table,
)
from support.web import Api

ROWS = table()
ANSWERS = list(simulated_triplets(ROWS, 1150))
FLOODS = {
    "random": reversed_answers(ANSWERS[150:], share=0.5),
    "reversed": reversed_answers(ANSWERS[150:]),
    "of another taste": list(simulated_triplets(ROWS, 1150, {"m3": 1, "m4": 1}))[150:],
}


@pytest.fixture
def base(client, name):
    base = client.create(name, ROWS)
    base.feedback([replace(one, source="abc"[n % 3]) for n, one in enumerate(ANSWERS[:150])])
    return base


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_is_discounted_and_named(base, flood):
    alone = recall(ROWS, base.train().weights)
    base.feedback(FLOODS[flood], source="flood")
    assert recall(ROWS, base.train().weights) > alone - 0.05
    *good, bad = base.sources()
    assert [(one.name, one.count, one.discounted) for one in good] == [
        (name, 50, False) for name in "abc"
    ]
    assert (bad.name, bad.count, bad.discounted) == ("flood", 1000, True)
    assert bad.reliability < 0.2 and min(one.reliability for one in good) > 0.8
    report = base.evaluate()
    assert report.sources[0] == bad and '"flood"' in report.summary


@pytest.mark.parametrize("visitors", [0, 200], ids=["with no names", "two clicks each"])
@pytest.mark.parametrize("said", ["triplets", "picks"])
def test_a_crowd_that_clicks_at_random_does_not_overrule_one_expert(client, name, visitors, said):
    base, best = client.create(name, ROWS), lambda rng, best, shown: best[0]
    taught = ANSWERS[:60] if said == "triplets" else list(simulated_picks(ROWS, 60, best, seed=1))
    base.feedback(taught, source="expert" if visitors or said == "picks" else None)
    alone = recall(ROWS, base.train().weights)
    clicks = simulated_picks(ROWS, 400, lambda rng, best, shown: rng.choice(shown))
    base.feedback(
        [replace(c, source=f"v{n // 2}" if visitors else None) for n, c in enumerate(clicks)]
    )
    assert recall(ROWS, base.train().weights) > alone - 0.05 > 0.7
    assert "expert" not in [one.name for one in base.sources() if one.discounted]


def test_a_source_that_says_much_and_agrees_is_heeded(base):
    base.feedback(reversed_answers(ANSWERS[150:], share=0.1), source="keen")
    *_, keen = base.sources()
    assert not keen.discounted and keen.reliability == pytest.approx(0.8, abs=0.1)


def test_neither_a_source_nor_skips_push_the_others_out_of_the_window(base):
    base.set_weights({"m4": 1})  # so that nothing is trained in the background
    with pytest.warns(likewise.PinnedWarning):
        base.feedback(FLOODS["random"] * 11, source="flood")
        base.feedback([replace(ANSWERS[0], answer="skip")] * 11_000, source="a")
    model = base.train()
    assert recall(ROWS, model.weights) > 0.85
    assert model.feedback_count == base.ask().feedback_count == 11_150
    assert base.info().answer_count == base.profiles()[0].answer_count == 11_150
    assert base.sources()[0].count == 50


def test_every_api_lists_the_sources(base, server, run):
    base.feedback(FLOODS["reversed"][:50], source="<b>=odd")
    expected = [(one.name, one.discounted) for one in base.sources()]
    assert expected[0] == ("<b>=odd", True)

    async def listed():
        async with likewise.connect_async(server.address) as client:
            return [(one.name, one.discounted) for one in await client[base.name].sources()]

    assert asyncio.run(listed()) == expected
    for sources in (
        Api(server)("GET", f"case-bases/{base.name}/sources")["sources"],
        json.loads(run(f"sources {base.name} --json")),
    ):
        assert [(one["name"], one["discounted"]) for one in sources] == expected
    (line,) = (line for line in run(f"sources {base.name}").splitlines() if "<b>=odd" in line)
    assert line.endswith("discounted")
