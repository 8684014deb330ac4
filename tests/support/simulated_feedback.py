"""Small case bases, and what a simulated user says about them."""

import random

from likewise import Triplet

# Beside "o", the case "x" differs in x alone, and so on.
CORNERS = [
    {"id": "o", "x": 0, "y": 0, "z": 0},
    {"id": "x", "x": 1, "y": 0, "z": 0},
    {"id": "y", "x": 0, "y": 1, "z": 0},
    {"id": "z", "x": 0, "y": 0, "z": 1},
    {"id": "xy", "x": 1, "y": 1, "z": 0},
    {"id": "xz", "x": 1, "y": 0, "z": 1},
    {"id": "yz", "x": 0, "y": 1, "z": 1},
]
X_MATTERS = Triplet("o", "y", "x")
Y_MATTERS = Triplet("o", "x", "y")
HIDDEN = {"m0": 0.7, "m1": 0.3}


def table(count=300, measures=5):
    rng = random.Random(0)
    return [{f"m{n}": rng.random() for n in range(measures)} for _ in range(count)]


def simulated_triplets(rows, count, hidden=HIDDEN):
    rng = random.Random(2)
    for _ in range(count):
        anchor, *pair = rng.sample(range(len(rows)), 3)
        gaps = {
            n: sum(weight * abs(rows[anchor][m] - rows[n][m]) for m, weight in hidden.items())
            for n in pair
        }
        yield Triplet(anchor + 1, *(n + 1 for n in sorted(pair, key=gaps.get)))
