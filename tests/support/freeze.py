"""Writes a small store with this version, and its answers, for every later version to match.

Run `make freeze` once for each new format version. It never replaces a frozen store. For one
more of the same format, give a word for its name: `make freeze ARGS=WORD`.
"""

import gzip
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import likewise
from likewise import Outcome, Pair, Pick, Ranking, Triplet
from likewise_server.service.admin.restoring import restore
from likewise_server.store.log import FORMAT_VERSION
from support.database import Database
from support.programs import program
from support.random_measures import SAMPLES, prose, schema_of, spelling, values_of
from support.solved_tables import houses, town
from support.waiting import eventually

FROZEN = Path(__file__).parents[1] / "frozen"

# The last learns from feedback, so that erasing a case leaves another profile's model stale.
_LEARNERS = "bed_transformed bed_weighted perceptron interaction shapes power kernel pairwise bayes"
_KINDS = (
    "case_base fit write retained former embeddings delete erase drop profile feedback forget "
    "stale models"
)


def answers(client):
    """All that a store holds, as JSON."""
    found = {}
    for name in client.list():
        cases = client[name]
        rows = list(cases.scan())
        found[name] = {"schema": cases.schema(), "cases": rows}
        for profile in cases.profiles():
            audience, like = cases.profile(profile.name), [row["id"] for row in rows[:3]]
            found[f"{name}/{profile.name}"] = {
                "profile": asdict(profile),
                "feedback": [asdict(item) for item in audience.list_feedback()],
                "models": [
                    asdict(model)
                    | {"hits": _hits(audience, like, model.version)}
                    | (_predictions(audience, like, model.version) if model.k else {})
                    for model in audience.models()
                ],
            }
    return json.loads(json.dumps(found, default=lambda moment: moment.isoformat()))


def _hits(cases, like, version):
    results = cases.retrieve_many(like=like, k=5, model=version, fields=[])
    return [[(hit.id, hit.distance) for hit in result] for result in results]


def _predictions(cases, like, version):
    found = cases.predict_many(like=like, model=version)
    return {
        "predictions": [each.value for each in found],
        "error": cases.evaluate(model=version).error,
    }


def _fill(client, backup):
    chance = random.Random(1)
    schema = schema_of(SAMPLES, chance)
    schema["attributes"] |= {"notes": "text", "title": "text", "extra": "json"}
    schema["measures"] |= {"title": "bm25", "name": "jaro_winkler"}
    others = {"flag": True, "serial": 2**62 + 1, "extra": {"a": [1, None]}}
    rows = [
        values_of(SAMPLES, chance, 0.05)
        | {"notes": prose(chance), "title": prose(chance), "name": spelling(chance), **others}
        for _ in range(12)
    ]
    client.create("measures", rows, schema).set_weights(dict.fromkeys(SAMPLES, 1))
    for aggregation in ("euclidean", "maximum", "minimum"):
        client.create(aggregation, {"x": [1, 2, 4], "y": [3, 0, 1]}, {"aggregation": aggregation})
    solved = client.create("solved", houses(150), {"solution": "price", "learner": "solutions"})
    solved.activate(solved.train().version)
    client.create("imported", houses(30), solved.export_model())
    meaning = {"kind": "embedding", "model": "Xenova/all-MiniLM-L6-v2"}
    faults = {"fault": ["The car will not start.", "Engine dead", "No picture"]}
    client.create("embedded", faults, {"measures": {"fault": meaning}}).wait_for_embeddings()
    kinds = [chance.randrange(2) for _ in range(60)]
    vectors = [[kind + chance.gauss(0, 0.1), chance.gauss(0, 30)] for kind in kinds]
    schema = {"solution": "kind", "measures": {"v": "euclidean"}}
    mapped = client.create("mapped", {"v": vectors, "kind": [*map(bool, kinds)]}, schema)
    mapped.activate(mapped.train("solutions").version)
    _fill_with_trees_scores_and_outcomes(client, chance)
    client.create("dropped", {"x": [1]})
    client.drop("dropped")
    client.create("empty")
    synced = client.create(
        "synced", [{"id": "a", "x": 1}, {"id": "b", "x": 2}, {"id": "c", "x": 4}]
    )
    synced.activate(1)
    synced.feedback([Triplet({"x": 4}, "b", "a")])
    synced.retain({"id": "own", "x": 8})
    synced.retain({"x": 16})
    synced.delete(["c"])

    def row():
        x = chance.uniform(0, 9)
        return {"x": x, "y": chance.randrange(9), "ink": chance.choice("rgb"), "size": x > 4}

    schema = {"solution": "size", "constraints": ["x >= ink"]}
    taught = client.create("taught", [row() for _ in range(30)], schema)
    taught.activate(1)  # which pins it, so that nothing is trained in the background
    xs = {case["id"]: case["x"] for case in taught.scan()}
    for anchor, *pair in (chance.sample(list(xs), 3) for _ in range(25)):
        taught.feedback([Triplet(anchor, *sorted(pair, key=lambda i: abs(xs[i] - xs[anchor])))])
    said = [Pick({"x": 1}, 5, [4, 5, 6]), Ranking(1, [2, 3, 4]), Pair(1, 2, similar=False)]
    taught.feedback([*said, Triplet(1, 2, 3, "same"), Triplet(1, 2, 4, "skip")], source="others")
    taught.upsert([row() for _ in range(10)])
    taught.refit()
    for learner in _LEARNERS.split():
        model = taught.train(learner)
    taught.keep(model.version)
    for name in ("dealers", "dropped", "cut"):
        taught.profile(name).set_weights({"y": 1})
        taught.profile(name).feedback([Triplet(7, 8, 9), Triplet(8, 9, 10)])
    taught.drop_profile("dropped")
    taught.profile("cut").delete_feedback([taught.profile("cut").list_feedback()[0].id])
    taught.profile("dealers").activate(taught.profile("dealers").train().version)
    taught.activate(model.version)
    eventually(lambda: client.backup(backup) and {"profile", "former"} <= _kinds_in(backup))
    taught.update([{"id": 2, "y": None}])
    taught.delete([30])
    taught.delete([29], erase=True)  # last, since a checkpoint soon takes its record's place
    client.backup(backup)
    lacking = set(_KINDS.split()) - _kinds_in(backup)
    assert not lacking, f"The log has no {lacking}. If a checkpoint came first, run it again."


def _fill_with_trees_scores_and_outcomes(client, chance):
    sales = town(720).sort_values("sold")
    dated = client.create("dated", sales[:700], {"solution": "price", "monotone": {"area": "up"}})
    assert "trees" in dated.activate(dated.train("solutions").version).reason
    for sale in sales[700:].to_dict("records"):
        dated.retain(sale)
    eventually(lambda: dated.evaluate().live.count)
    memory = client.create("memory")
    for number in range(30):
        memory.retain({"id": f"m{number}", "problem": prose(chance), "zip": 30411 + number % 3})
    memory.refit()
    memory.activate(memory.model().version)
    for source in range(6):
        said = [Outcome(f"m{9 + source}", f"m{number}", number > 1) for number in range(8)]
        memory.feedback(said, source=str(source))


def _kinds_in(backup):
    with closing(sqlite3.connect(backup)) as db:
        return {kind for (kind,) in db.execute("SELECT kind FROM log")}


def _dump(backup):
    """The same store in PostgreSQL, as SQL."""
    with closing(Database()) as database:
        restore(backup, url := database.create())
        pg_dump = program("postgresql", "/usr/lib/postgresql/*/bin/pg_dump", "pg_dump")
        text = subprocess.check_output([pg_dump, "--inserts", "--no-owner", url], text=True)
    return "".join(line for line in text.splitlines(True) if not line.startswith(("\\", "--")))


def main():
    folder = FROZEN / "-".join([f"format-{FORMAT_VERSION}", *sys.argv[1:]])
    if folder.exists():
        sys.exit(f"{folder} exists, and must stay as it is.")
    with tempfile.TemporaryDirectory() as scratch, likewise.testing.server() as client:
        backup = Path(scratch, "likewise.db")
        with warnings.catch_warnings(action="ignore", category=likewise.PinnedWarning):
            _fill(client, backup)
        contents = {
            "likewise.db": backup.read_bytes(),
            "postgresql.sql": _dump(backup).encode(),
            "answers.json": json.dumps(answers(client), indent=1).encode(),
        }
    folder.mkdir(parents=True)
    for name, content in contents.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    main()
