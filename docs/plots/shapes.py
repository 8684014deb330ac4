"""Draws shapes.png from a server's own answers: python docs/plots/shapes.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import likewise

CURVES = {
    "linear": {"shape": "linear"},
    "step": {"shape": "step"},
    "exponential": {"shape": "exponential"},
    "sigmoid": {"shape": "sigmoid"},
    "polynomial, power: 3": {"shape": {"kind": "polynomial", "power": 3}},
    "smooth": {"shape": "smooth"},
    "points: [[0.5, 0.1], [1.5, 1.5]]": {
        "shape": {"kind": "points", "points": [[0.5, 0.1], [1.5, 1.5]]}
    },
    "below: linear, above: constant": {"above": "constant"},
}

figure, panels = plt.subplots(
    2, 4, figsize=(11, 4.6), sharex=True, sharey=True, layout="constrained"
)
with likewise.testing.server() as client:
    gaps = client.create("gaps", {"x": np.linspace(-2, 2, 801)})
    for panel, (title, parameters) in zip(panels.flat, CURVES.items(), strict=True):
        gaps.update_schema({"measures": {"x": {"kind": "curve", "scale": 1, **parameters}}})
        points = sorted((hit.case["x"], hit.distance) for hit in gaps.retrieve({"x": 0}, k=801))
        panel.plot(*zip(*points, strict=True))
        panel.set_title(title, fontsize=10)
        panel.grid(alpha=0.3)
figure.supxlabel("(case - query) / scale", fontsize=10)
figure.supylabel("local distance", fontsize=10)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
