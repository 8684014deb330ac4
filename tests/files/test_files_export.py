"""Whatever is exported, of any type, is read back unchanged."""

import csv
import io
from datetime import UTC

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from likewise_server.cases.types import TYPES, UNKNOWN
from likewise_server.files import writing
from likewise_server.files.formats import parquet
from likewise_server.files.reading import read_table

TEXT = (
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
    | st.text("'=+-@# \t\r\n\",;|1e\u0301", max_size=6)
    | st.lists(st.sampled_from([";", "\t", "\n", "'", "''", '"', " ", "=", "-", "a"])).map("".join)
    | st.sampled_from(["NA", "true", "007", "1,5", "2020-01-01", "Total", "'Total", "a b", "id"])
)
FLOATS = st.floats(-1e100, 1e100) | st.just(1.234)
NUMBERS = st.integers(-(2**63), 2**63 - 1) | FLOATS
VALUES = {
    "number": NUMBERS,
    "boolean": st.booleans(),
    "category": TEXT,
    "ordinal": TEXT,
    "text": TEXT,
    "datetime": st.dates() | st.datetimes(timezones=st.sampled_from([None, UTC])),
    "set": st.lists(TEXT, max_size=3),
    "sequence": st.lists(TEXT | NUMBERS, max_size=3),
    "series": st.lists(FLOATS, min_size=1, max_size=3),
    "vector": st.lists(FLOATS, min_size=2, max_size=2),
    "location": st.fixed_dictionaries({"lat": st.floats(-90, 90), "lon": st.integers(0, 180)}),
    "graph": st.builds(lambda a, b: {"nodes": {"1": a, "2": b}, "edges": [["1", "2"]]}, TEXT, TEXT),
    "json": TEXT | NUMBERS | st.lists(st.booleans()) | st.dictionaries(TEXT, TEXT, max_size=2),
    UNKNOWN: st.none(),
}


@st.composite
def case_bases(draw):
    kinds = draw(st.lists(st.sampled_from(list(TYPES)), unique=True, min_size=1))
    ids = draw(st.lists(TEXT.filter(bool), unique=True, min_size=1, max_size=4))
    values = st.fixed_dictionaries({kind: st.none() | VALUES[kind] for kind in kinds})
    return {kind: kind for kind in kinds}, [{"id": one} | draw(values) for one in ids]


@pytest.mark.parametrize(
    ("name", "replacing", "write"),
    [
        ("a.csv", writing.replacing, writing.write_csv),
        ("a.jsonl", writing.replacing, writing.write_json_lines),
        ("a.parquet", writing.replacing_bytes, parquet.write),
    ],
)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(case_base=case_bases())
def test_what_is_written_is_read_back_unchanged(
    tmp_path_factory, name, replacing, write, case_base
):
    types, cases = case_base
    path = tmp_path_factory.getbasetemp() / name
    with replacing(path) as file:
        write(file, {"id": "category"} | types, cases)
    table = read_table(path, {"attributes": types})
    assert [row for _, row in table.rows()] == [
        {name: value for name, value in case.items() if value is not None} for case in cases
    ]


def exported(types, cases):
    file = io.StringIO(newline="")
    writing.write_csv(file, types, cases)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(text=TEXT)
@example(text="see;=1+1;ok")
@example(text='see\t=1+1\t"@A1"\n+1; -1')
def test_no_cell_is_a_formula_whatever_delimiter_a_spreadsheet_expects(delimiter, text):
    types = {"id": "category", "note": "text", "tags": "set", f"x{text}": "json"}
    content = exported(types, [dict.fromkeys(types, text) | {"tags": [text]}] * 2)
    rows = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_only_a_row_that_looks_like_sums_has_an_apostrophe_before_its_word():
    types = {"id": "category", "Total": "category", "n": "number"}
    rows = [["1", "Average", 2], ["Mean", "Sum", 3], ["Average", None, 4]]
    content = exported(types, [dict(zip(types, row, strict=True)) for row in rows])
    assert content.split() == ["id,Total,n", "1,Average,2", "Mean,Sum,3", "'Average,,4"]


def test_a_quotation_in_another_program_s_file_keeps_its_apostrophes(tmp_path):
    (tmp_path / "a.csv").write_text("id,note\n1,\"Try\n'-v' first\"\n")
    assert read_table(tmp_path / "a.csv").whole_columns()["note"] == ["Try\n'-v' first"]
