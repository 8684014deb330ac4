"""A table in which inference finds a time, a group, a place, a code, an identifier and classes."""

import numpy as np
import pandas as pd


def floods(count=60):
    """The houses in the north are flooded."""
    random = np.random.default_rng(0)
    north = 0.3 * random.random(count)
    return pd.DataFrame(
        {
            "url": [f"https://homes.example/{row}" for row in range(count)],
            "parcel": [f"P-{100 + row // 2}" for row in range(count)],
            "sold": pd.date_range("2020-01-01", periods=count, freq="9D"),
            "zip": random.choice([30411, 30412, 30500], count),
            "lat": (47 + north).round(5),
            "lon": (-122 - 0.3 * random.random(count)).round(5),
            "area": random.integers(50, 200, count),
            "flooded": (north > 0.15).astype(int),
        }
    )
