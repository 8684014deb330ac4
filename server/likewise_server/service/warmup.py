"""Runs every kernel once, so that no request waits for the compiler."""

import numpy as np

from likewise_server.cases.batches import Batch, encode
from likewise_server.cases.inference import infer
from likewise_server.cases.schema import Schema
from likewise_server.learning import training
from likewise_server.models.distance import Distance
from likewise_server.search.cases import Cases
from likewise_server.search.nearest import Search
from likewise_server.search.tree import BLOCK, GROUP
from likewise_server.service.fitting import fit_measures, starting_model


def warm_up() -> None:
    half = GROUP * BLOCK
    batch: Batch = {
        "id": np.arange(2 * half),
        "x": np.arange(2.0 * half),
        "y": ["a", "b"] * half,
    }
    schema = infer(Schema(), [batch])
    table = encode(schema, [batch])
    measures = fit_measures(schema, table.column)
    cases = Cases().written(table, 1, measures)
    parts = Distance(schema, measures, starting_model(measures)).parts({"x": 1.0, "y": "a"})
    Search(cases).nearest(parts, k=1)
    table.ids.whole_numbers()
    table.ids.compared_with(b"1")
    table.ids.containing(b"1")
    table.ids.find(b"1")
    training.warm_up()  # questions are chosen in this process
