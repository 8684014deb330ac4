"""Cases are held out as the future will come, so the reported error is the one that users get."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import likewise
from support.solved_tables import dated_houses, held, houses, mean_error


def relisted(table, seed=0):
    """Each house twice, the second time with another banner and slightly different numbers."""
    jitter = np.random.default_rng(seed).normal(1, 0.002, (2, len(table)))
    again = table.assign(
        banner="reduced", area=table.area * jitter[0], price=table.price * jitter[1]
    )
    return pd.concat([table.assign(banner="new"), again], ignore_index=True)


def noisy_houses(count, seed):
    table = houses(count, seed)
    return table.assign(price=table.price + np.random.default_rng(seed + 9).normal(0, 3e4, count))


@pytest.fixture(scope="module")
def market(client):
    table = dated_houses(1500)
    cases = client.create("market", table[:1275], {"solution": "price"})
    cases.train("solutions")
    return cases, table[1275:]


def test_with_a_time_the_latest_cases_are_predicted_from_earlier_ones(opened, name):
    """The prices jump at the start of the last period, which no earlier case can know."""
    days = [date(2020, 1, 1) + timedelta(day) for day in range(3000)]
    rows = {"sold": days, "x": np.arange(3000) % 7, "price": [100] * 2550 + [150] * 450}
    cases = opened.create(name, rows, {"solution": "price"})
    report = cases.evaluate()
    assert (report.split, report.count) == ("time", 450)
    assert (report.error, report.baseline_error) == pytest.approx((50, 50))
    cases.update_schema({"time": None})
    assert cases.evaluate().split == "random" and cases.evaluate().error < 5


def test_the_report_foretells_the_error_on_the_following_months(market):
    cases, later = market
    found = cases.predict_many(later.drop(columns="price"), coverage=0.9)
    true = np.mean(
        [abs(each.value / price - 1) for each, price in zip(found, later.price, strict=True)]
    )
    assert cases.evaluate().relative_error == pytest.approx(true, rel=0.25)
    assert 0.84 < held(found, later.price) < 0.98  # some 200 cases each calibrate and test it


def test_an_interval_widens_with_the_time_since_the_last_case(market):
    cases, later = market
    query = later.drop(columns="price").iloc[0].to_dict()
    soon, far = (
        cases.predict(query | {"sold": query["sold"] + timedelta(days)}, coverage=0.9)
        for days in (0, 730)
    )
    assert np.diff(np.log(far.interval)) > 1.3 * np.diff(np.log(soon.interval))
    assert soon.novelty < 0.99 <= far.novelty


@pytest.mark.parametrize("stated", [False, True])
def test_a_house_that_is_listed_twice_is_not_predicted_from_itself(opened, name, stated):
    table, new = relisted(noisy_houses(200, 0)), noisy_houses(400, 1).assign(banner="new")
    if stated:
        table["listing"] = [f"L{number}" for number in range(200)] * 2
    cases = opened.create(name, table, {"solution": "price"})
    cases.train("solutions")
    report, found = cases.evaluate(), cases.predict_many(new.drop(columns="price"), coverage=0.9)
    assert report.split == "group"
    assert report.error == pytest.approx(mean_error(found, new.price), rel=0.2)
    assert held(found, new.price) == pytest.approx(0.9, abs=0.06)
    # The noise alone is 24,000, and a model that had learned to trust one hit would err by 34,000.
    assert mean_error(found, new.price) < 29_000


def test_a_house_that_is_listed_forty_times_is_not_predicted_from_itself(opened, name):
    table = pd.concat([noisy_houses(40, 0)] * 40, ignore_index=True)
    jitter = np.random.default_rng(0).normal(1, 0.002, (2, len(table)))
    table = table.assign(area=table.area * jitter[0], price=table.price * jitter[1])
    report = opened.create(name, table, {"solution": "price"}).evaluate()
    assert (report.split, report.leaks) == ("group", []) and report.error > 20_000


def test_in_a_panel_a_customers_own_past_is_used(opened, name):
    random = np.random.default_rng(0)
    usual, months = random.uniform(100, 1000, 40), pd.date_range("2020", periods=37, freq="MS")
    table = pd.DataFrame(
        {"customer": f"C{n:03}", "month": month, "spent": level + random.normal(0, 20)}
        for month in months
        for n, level in enumerate(usual)
    )
    cases = opened.create(name, table[:-40], {"solution": "spent"})
    cases.train("solutions")
    assert cases.schema()["group"] == "customer"
    assert cases.evaluate().error < 25 and cases.evaluate(cases=table[-40:]).error < 25


def test_cases_that_share_their_only_value_by_chance_all_count(opened, name):
    random = np.random.default_rng(0)
    rows = {"age": random.integers(20, 70, 200), "wage": random.normal(100, 10, 200)}
    assert opened.create(name, rows, {"solution": "wage"}).evaluate().count == 200


def test_a_few_large_groups_are_each_held_out_whole(opened, name):
    random = np.random.default_rng(0)
    sites = np.repeat(np.arange(5), 40)
    rows = {"site": sites.astype(str), "x": sites + random.normal(0, 0.1, 200), "y": 10.0 * sites}
    cases = opened.create(name, rows, {"solution": "y", "group": "site"})
    assert cases.evaluate().split == "group" and cases.evaluate().error > 8


@pytest.mark.parametrize("seed", range(4))
def test_independent_cases_are_split_at_random(opened, name, seed):
    cases = opened.create(name, houses(40 * 4**seed, seed), {"solution": "price"})
    assert cases.evaluate().split == "random"


def test_the_report_does_not_depend_on_the_order_of_the_rows(opened, name):
    table = relisted(houses(100)).assign(id=range(200))
    errors = []
    for number, rows in enumerate([table, table[::-1]]):
        errors.append(
            opened.create(f"{name}-{number}", rows, {"solution": "price"}).evaluate().error
        )
    assert errors[0] == pytest.approx(errors[1])


def test_given_cases_get_the_figures_of_their_own_predictions(market):
    cases, later = market
    report = cases.evaluate(cases=later, by="district")
    found = cases.predict_many(later.drop(columns="price"), coverage=0.9)
    values, truths = np.array([each.value for each in found]), later.price.to_numpy()
    assert (report.count, report.split, cases.info().case_count) == (225, None, 1275)
    assert report.error == pytest.approx(np.abs(values - truths).mean())
    assert report.relative_error == pytest.approx(np.abs(values / truths - 1).mean())
    assert report.coverage == pytest.approx(held(found, truths))
    first = cases.predict_many(later.drop(columns="price"), model=1)
    assert report.starting_error == pytest.approx(mean_error(first, truths))
    ratios = values / truths
    median = np.median(ratios)
    prb = np.polyfit(np.log2(values / median / 2 + truths / 2), ratios / median - 1, 1)[0]
    expected = [
        median,
        100 * np.abs(ratios / median - 1).mean(),
        ratios.mean() / np.average(ratios, weights=truths),
        prb,
    ]
    assert [
        report.ratios.median,
        report.ratios.cod,
        report.ratios.prd,
        report.ratios.prb,
    ] == pytest.approx(expected)
    assert report.ratios.within_10 == pytest.approx((np.abs(ratios - 1) <= 0.1).mean())
    errors = pd.Series(np.abs(values - truths)).groupby(later.district.to_numpy()).mean()
    assert {key: each.error for key, each in report.segments.items()} == pytest.approx(
        errors.to_dict()
    )


def test_segments_are_months_for_a_time_and_fifths_for_a_number(market):
    cases, later = market
    months = cases.evaluate(cases=later, by="month").segments
    counts = later.sold.map(lambda day: f"{day:%Y-%m}").value_counts().to_dict()
    assert {month: each.count for month, each in months.items()} == counts
    report = cases.evaluate(by="area")
    assert len(report.segments) == 5 and all(" to " in key for key in report.segments)
    assert sum(each.count * each.error for each in report.segments.values()) == pytest.approx(
        report.count * report.error
    )


def test_given_cases_may_have_gaps_and_are_refused_with_a_reason(market):
    cases, _ = market
    rows = [{"id": "a", "area": 900, "price": 1e5}, {"area": 900}, {"price": 2e5}]
    report = cases.evaluate(cases=rows, by="district")
    assert report.count == 2 and [*report.segments] == [None]
    assert {miss.id for miss in report.worst} == {"a", "3"}
    for arguments, words in [
        ({"cases": []}, "cases is empty"),
        ({"cases": [{"area": 1}]}, 'None of the given cases has a "price"'),
        ({"cases": [{"area": "big", "price": 1}]}, "big"),
        ({"cases": [{"aera": 1, "price": 1}]}, 'Did you mean "area"'),
        ({"by": "distrct"}, 'Did you mean "district"'),
    ]:
        with pytest.raises(likewise.InvalidArgument, match=words):
            cases.evaluate(**arguments)


def test_scoring_the_stored_cases_again_is_pointed_out(market):
    cases, later = market
    mixed = pd.concat([dated_houses(1500)[:30], later])
    assert "A stored case equals 30 of the 255 given" in cases.evaluate(cases=mixed).summary
    assert "stored case" not in cases.evaluate(cases=later[["district", "price"]]).summary
    assert "So few cases cannot tell" in cases.evaluate(cases=later[:1]).summary


def test_the_command_line_scores_a_file_by_segment(market, command, tmp_path):
    cases, later = market
    later.to_csv(tmp_path / "later.csv", index=False)
    printed = command("evaluate market --test later.csv --by district").out
    report = cases.evaluate(cases=later)
    assert "225 given cases" in printed and f"{report.error:,.0f}" in printed
    assert f"COD {report.ratios.cod:.1f}" in " ".join(printed.split())
    assert all(f"\n{district} " in printed for district in later.district)
    assert "The latest cases were held out" in command("evaluate market --by month").out
    later.drop(columns="price").to_csv(tmp_path / "bare.csv", index=False)
    assert 'no column "price"' in command("evaluate market --test bare.csv", 1).err


def test_one_report_has_one_figure_for_the_live_model(market):
    cases, _ = market
    errors = {each.learner: each.error for each in cases.compare_learners().standings}
    assert errors["solutions"] == pytest.approx(cases.evaluate().error)
