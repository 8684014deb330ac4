"""A seeded table with most kinds of attribute, missing values and many ties."""

import numpy as np
import pandas as pd

from likewise import Triplet

WORDS = ["pump", "belt", "noise", "leak", "slow", "hot", "valve", "stuck", "loud", "rust"]
SCHEMA = {
    "solution": "cost",
    "attributes": {"note": "text", "state": "ordinal"},
    "measures": {
        "state": {"kind": "ordinal", "order": ["poor", "fair", "good"]},
        "miles": {"kind": "curve", "above": "exponential"},
    },
}


def mixed(count, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "doors": random.integers(2, 6, count).astype(float),
            "miles": random.gamma(2, 30, count).round(-1),
            "make": random.choice(["audi", "kia", "škoda"], count),
            "state": random.choice(["poor", "fair", "good"], count),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 4, count), "D"),
            "note": [" ".join(random.choice(WORDS, 2)) for _ in range(count)],
        }
    )
    cost = 500 + 9 * table.miles + 300 * (table.make == "audi") + random.normal(0, 20, count)
    table = table.mask((random.random(table.shape) < 0.1) & (table.columns != "doors"))
    return table.assign(cost=cost, id=[f"c{n}" for n in random.permutation(count)])


def teach(base, table, count=60):
    """Simulated answers, by the square of the gap in miles."""
    random, known = np.random.default_rng(1), table.dropna()
    said = []
    for _ in range(count):
        anchor, *others = known.iloc[random.choice(len(known), 3, replace=False)].itertuples()
        others.sort(
            key=lambda row: (row.miles - anchor.miles) ** 2 + 400 * (row.make != anchor.make)
        )
        said.append(Triplet(anchor.id, others[0].id, others[1].id))
    base.feedback(said)
