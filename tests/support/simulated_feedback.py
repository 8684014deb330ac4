"""Small case bases, and what a simulated user says about them."""

import random

from likewise import Pick, Triplet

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


def distance(one, other, weights):
    return sum(weight * abs(one[m] - other[m]) for m, weight in weights.items())


def top_ten(rows, anchor, weights):
    """Ids, which count from 1."""
    others = (n for n in range(1, len(rows) + 1) if n != anchor)
    return sorted(others, key=lambda n: distance(rows[anchor - 1], rows[n - 1], weights))[:10]


def simulated_picks(rows, count, choose, seed=0):
    """Among the top ten under equal weights. `choose` gets them, the best first, and as shown."""
    rng = random.Random(seed)
    for _ in range(count):
        anchor = rng.randrange(len(rows)) + 1
        shown = top_ten(rows, anchor, dict.fromkeys(rows[0], 1))
        best = sorted(shown, key=lambda n: distance(rows[anchor - 1], rows[n - 1], HIDDEN))
        yield Pick(anchor, choose(rng, best, shown), shown)


def recall(rows, weights, hidden=HIDDEN):
    found = [{*top_ten(rows, n, weights)} & {*top_ten(rows, n, hidden)} for n in range(1, 21)]
    return sum(map(len, found)) / 200


def reversed_answers(triplets, share=1.0):
    rng = random.Random(3)
    return [
        Triplet(one.anchor, one.farther, one.closer) if rng.random() < share else one
        for one in triplets
    ]
