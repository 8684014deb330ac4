"""Large files are read by Arrow, and must read as small ones do."""

import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise_server.errors import InvalidArgument
from likewise_server.files.formats import arrow
from likewise_server.files.reading import read_table
from likewise_server.files.table import python_values

ROWS = 30_000


def write(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return path


def large_rows():
    chance = random.Random(0)
    return [
        {
            "id": number,
            "long": chance.uniform(-1, 1) * 10 ** chance.randint(-6, 14),
            "short": round(chance.gauss(0, 100), 2),
            "whole": chance.choice([None, chance.randint(-(10**17), 10**17)]),
            "text": chance.choice(
                ["Köln", 'a "b"', "a,b", "NA", "two\nlines" if number < 9 else "x"]
            ),
        }
        for number in range(ROWS)
    ]


@pytest.mark.parametrize("dialect", [{}, {"delimiter": "\t", "quoting": csv.QUOTE_ALL}])
def test_a_large_file_gives_the_exact_values(tmp_path, dialect):
    rows = large_rows()
    table = read_table(write(tmp_path / "a.csv", rows, **dialect))
    for name, values in table.whole_columns().items():
        assert python_values(values) == [row[name] for row in rows]


@pytest.mark.parametrize("cell", ["1o", "1.2.3", "1-2", "1e999"])
def test_a_typo_deep_in_a_large_file_is_refused_with_its_line(tmp_path, cell):
    rows = large_rows()
    rows[-2]["short"] = cell
    line = ROWS + sum("\n" in row["text"] for row in rows)
    with pytest.raises(InvalidArgument, match=f'line {line}: short is "{cell}"'):
        read_table(write(tmp_path / "a.csv", rows))


def test_one_leading_zero_makes_a_large_column_codes(tmp_path):
    rows = [{"zip": "10115"}] * ROWS + [{"zip": "01234"}]
    values = read_table(write(tmp_path / "a.csv", rows)).whole_columns()["zip"]
    assert (values[0], values[-1]) == ("10115", "01234")


def test_numbers_round_as_python_rounds_them():
    chance = random.Random(0)
    digits = [str(chance.randrange(10 ** chance.randint(1, 19))) for _ in range(100_000)]
    digits += [str((2**52 + number) * 10 + 5) for number in range(100)]
    cells = [f"{text[:at]}.{text[at:]}" for text in digits for at in [chance.randint(1, len(text))]]
    cells += [f"{2**52 + number}.5" for number in range(100)]  # exactly between two floats
    [values] = arrow.plain_numbers(["\0".join(cells)], ".")
    assert values.tolist() == list(map(float, cells))


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'a,," \r\né', '""', "a,a\n", '"a,\n"', "\u00a0"])).map("".join))
def test_the_short_cut_splits_as_the_csv_module_or_not_at_all(text):
    if found := text and arrow.split(text, ",", 2):
        reader = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True)
        expected = [[*map(str.strip, row)] for row in reader if "".join(row).strip()]
        rows = zip(*(column.split("\0") for column in found[0]), strict=True)
        assert [[*map(str.strip, row)] for row in rows] == expected
