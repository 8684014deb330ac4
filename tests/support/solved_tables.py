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
