"""Solved cases are scored as they arrive, queries are watched, and a high error is acted on."""

import numpy as np
import pytest

import likewise
from support.database import run_sql
from support.solved_tables import held, houses, loans, mean_error
from support.waiting import eventually
from support.web import metric

SCHEMA = {"solution": "price"}


def scored(cases, count):
    return eventually(lambda: (live := cases.evaluate().live).count == count and live)


def dearer(count):
    table = houses(count, seed=2)
    return table.assign(price=2 * table.price)


def test_the_scores_are_those_of_predictions_made_just_before(opened, name):
    cases, new = opened.create(name, old := houses(300), SCHEMA), houses(60, seed=1)
    assert cases.evaluate().live.count == 0
    predictions = cases.predict_many(new.drop(columns="price"), coverage=0.9)
    cases.insert(new)
    live = scored(cases, 60)
    assert live.error == pytest.approx(mean_error(predictions, new.price))
    assert live.coverage == pytest.approx(held(predictions, new.price))
    assert live.baseline_error == pytest.approx(np.abs(new.price - old.price.median()).mean(), 0.02)
    assert not live.is_high
    assert cases.evaluate().moved == {}


def test_a_case_is_scored_once_when_it_gets_its_solution(opened, name):
    table = loans(103)[0]
    cases, wrong = opened.create(name, table[:100], {"solution": "outcome"}), []
    for row in table[100:].to_dict("records"):
        outcome = row.pop("outcome")
        (case_id,) = cases.insert([row])
        wrong.append(cases.predict(row).value != outcome)
        cases.update([{"id": case_id, "outcome": outcome}])
        cases.update([{"id": case_id, "outcome": "late"}])
    assert scored(cases, 3).error == pytest.approx(np.mean(wrong))


def test_a_large_write_is_sampled(opened, name):
    cases = opened.create(name, houses(100), SCHEMA)
    cases.insert(houses(1500, seed=1))
    assert not scored(cases, 500).is_high


def test_a_high_error_starts_a_training_and_is_kept_across_a_restart(start_server):
    server = start_server()
    cases = server.client.create("houses", houses(300), SCHEMA)
    first = cases.train("solutions")
    cases.insert(dearer(40))  # far from a fifth of the cases
    live = scored(cases, 40)
    assert live.is_high
    assert eventually(lambda: cases.models()[-1].solved_count > first.solved_count)
    assert "price" in cases.evaluate().moved
    server.kill()
    server = start_server()
    assert server.client["houses"].evaluate().live == live
    assert metric(server, 'live_error{case_base="houses"}') == live.error
    assert metric(server, 'live_coverage{case_base="houses"}') == live.coverage
    assert metric(server, 'live_error_high{case_base="houses"}') == 1


def test_scores_survive_a_checkpoint_but_not_a_new_solution(tmp_path):
    with likewise.open(tmp_path) as client:
        cases = client.create("houses", houses(100), SCHEMA)
        cases.insert(houses(30, seed=1))
        live = scored(cases, 30)
        cases.delete([1], erase=True)
        eventually(lambda: not run_sql(tmp_path, "SELECT 1 FROM log WHERE kind = 'scores'"))
    with likewise.open(tmp_path) as client:
        assert client["houses"].evaluate().live == live
        client["houses"].update_schema({"solution": "area"})
        assert client["houses"].evaluate().live.count == 0


def test_odd_queries_are_counted_and_what_moved_is_named(server, client, name, run):
    cases, queries = client.create(name, houses(400), SCHEMA), houses(100, seed=1).iloc[:, :-1]

    def counts(watched):
        names = "watched_queries", "novel_queries", "unknown_category_queries"
        series = [f'{each}_total{{case_base="{name}"}}' for each in names]
        eventually(lambda: metric(server, series[0]) == watched)
        return [metric(server, each) for each in series[1:]]

    cases.retrieve_many(queries)
    usual, unknown = counts(100)
    assert (usual < 6, unknown, cases.evaluate().moved) == (True, 0, {})
    cases.predict_many(queries.assign(area=queries.area + 9000))
    cases.retrieve({"district": "Atlantis"})
    assert counts(201) == [usual + 101, 1]
    assert cases.evaluate().moved == {"area": pytest.approx(0.5, abs=0.05)}
    assert "area" in run(f"evaluate {name} --by door").partition("moved most")[2]


def test_models_shows_a_training_that_ran_out_of_time(start_server, command):
    server = start_server(None, "--training-timeout", "0.1")
    cases = server.client.create("houses", houses(200), SCHEMA | {"learner": "solutions"})
    assert "took more than" in eventually(lambda: cases.model().training_failure)
    assert "training failed" in command(f"models houses --server {server.address}").out
    server.kill()
    cases = start_server().client["houses"]
    assert eventually(lambda: not cases.model().training_failure)
