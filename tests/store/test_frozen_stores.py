"""What an earlier version stored opens whole, with the answers that it gave."""

import gzip
import json
from contextlib import closing

import pytest

from likewise import Triplet
from likewise_server.store.log import FORMAT_VERSION
from support.database import Database, run_sql
from support.freeze import FROZEN, answers


def frozen(version, name):
    return gzip.decompress((FROZEN / f"format-{version}" / f"{name}.gz").read_bytes())


def assert_holds(found, expected, place=""):
    """A later version may say more of a thing, and a machine may round the last digits."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}/{number}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-9), place
    else:
        assert found == expected, place


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, version, tmp_path):
    if request.param == "sqlite":
        (tmp_path / "likewise.db").write_bytes(frozen(version, "likewise.db"))
        yield tmp_path
    else:
        with closing(Database()) as database:
            run_sql(url := database.create(), frozen(version, "postgresql.sql"))
            yield url


def test_a_frozen_store_gives_its_answers_and_takes_more(store, version, start_server):
    client, expected = start_server(store).client, json.loads(frozen(version, "answers.json"))
    found = answers(client)
    assert found.keys() == expected.keys()
    assert_holds(found, expected)

    taught = client["taught"]
    assert taught.upsert([{"x": 1}]) == ["41"]
    newest = max(model["version"] for each in expected.values() for model in each.get("models", ()))
    assert taught.train("bayes").version == newest + 1
    assert taught.feedback([Triplet(41, 1, 2)])
