"""A write is judged by what the store holds, however far behind its own process is."""

from contextlib import closing

import pytest

from likewise_server.engine.journal import Journal
from likewise_server.errors import InvalidArgument, NotFound
from likewise_server.service.writes import case_writes
from likewise_server.store.opening import open_store


@pytest.fixture
def journals(new_store):
    """Two on one store. Nothing follows the log for them, so each lags behind the other."""
    location = new_store()
    with (
        closing(open_store(location)),
        closing(open_store(location, is_worker=True)) as one,
        closing(open_store(location, is_worker=True)) as other,
    ):
        yield Journal(one), Journal(other)


def test_a_write_finds_a_case_base_that_another_process_has_just_created(journals):
    one, other = journals
    case_writes.create(one, "pens", None, [{"x": [1, 2]}])
    assert case_writes.write(other, "pens", [{"x": [3]}])["first_generated_id"] == 3
    with pytest.raises(NotFound):
        case_writes.write(other, "inks", [{"x": [3]}])


def test_a_write_is_checked_against_the_latest_schema(journals):
    one, other = journals

    def replace_pens(value):
        case_writes.drop(one, "pens")
        case_writes.create(one, "pens", None, [{"x": [value]}])

    case_writes.create(other, "pens", None, [{"x": [1]}])
    replace_pens("red")
    assert case_writes.write(other, "pens", [{"x": ["blue"]}])["case_count"] == 1
    replace_pens(1)
    with pytest.raises(InvalidArgument, match="blue"):
        case_writes.write(other, "pens", [{"x": ["blue"]}])


def test_a_write_that_is_accepted_reads_only_within_its_transaction(journals, monkeypatch):
    one, _ = journals
    case_writes.create(one, "pens", None, [{"x": [1]}])
    monkeypatch.setattr(one.store, "reading", None)
    assert case_writes.write(one, "pens", [{"x": [2]}])["case_count"] == 1
