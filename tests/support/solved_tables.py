"""Seeded tables whose solutions follow known rules."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

PREMIUMS = {"hill": 60_000, "ridge": 58_000, "docks": -30_000, "yards": -32_000, "centre": 10_000}


def houses(count, seed=0):
    """The price is 100 a square foot, less 500 a year, plus the district's premium, and noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "area": random.uniform(600, 3000, count).round(),
            "age": random.integers(0, 80, count),
            "district": random.choice(list(PREMIUMS), count),
            "number": random.uniform(1, 200, count),
            "door": random.choice(["red", "green", "blue"], count),
        }
    )
    worth = 100_000 + 100 * table.area - 500 * table.age + table.district.map(PREMIUMS)
    return table.assign(price=worth + random.normal(0, 4000, count))


def dated_houses(count, seed=0):
    """Sales of three years in their order, in a market that rises and wanders."""
    table, random = houses(count, seed), np.random.default_rng(seed)
    days = np.sort(random.integers(1095, size=count))
    level = np.exp(
        random.normal(0.0002, 0.001, 1095).cumsum()[days] + random.normal(0, 0.05, count)
    )
    sold = [date(2020, 1, 1) + timedelta(int(day)) for day in days]
    return table.assign(sold=sold, price=table.price * level)


def loans(count, seed=0):
    """With the true chance of each `outcome`, of which "late" is the rarer."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 6))).add_prefix("x")
    table["home"] = random.choice(["own", "rent", "other"], count)
    chances = 1 / (1 + np.exp(1 - 2 * table.x0 + table.x1 - (table.home == "rent")))
    table["outcome"] = np.where(random.random(count) < chances, "late", "paid")
    return table, chances.to_numpy()


def mean_error(predictions, truths):
    return np.abs(np.array([each.value for each in predictions]) - truths).mean()


def held(predictions, truths):
    pairs = zip(predictions, truths, strict=True)
    return np.mean([each.interval[0] <= truth <= each.interval[1] for each, truth in pairs])


def town(count, seed=0):
    """Dated sales whose attributes act together, in a market that rises by 10% a year."""
    random = np.random.default_rng(seed)
    days, kind = random.integers(0, 730, count), random.choice(["flat", "terrace", "villa"], count)
    area, age = random.integers(40, 250, count), random.integers(0, 100, count)
    north, east = random.uniform(0, 0.1, (2, count)).round(4)
    by_the_lake = np.hypot(north - 0.03, east - 0.06) < 0.03
    factor = (1 + 0.4 * by_the_lake * (kind == "villa") + 0.2 * by_the_lake) * (
        1 + abs(age - 70) / 200
    )
    price = 3000 * area * factor * np.exp(0.1 * days / 365 + random.normal(0, 0.03, count))
    sold = [date(2021, 1, 1) + timedelta(int(day)) for day in days]
    values = {"area": area, "age": age, "kind": kind, "lat": 50 + north, "lon": 8 + east}
    return pd.DataFrame(values | {"sold": sold, "price": price.round()})
