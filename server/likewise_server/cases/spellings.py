"""Recognises a column of texts that all spell numbers, or all spell dates."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

from likewise_server.cases.grammar import amounts, dates, units
from likewise_server.cases.grammar.markers import is_marker
from likewise_server.cases.meanings import only_look_like_dates
from likewise_server.cases.scalars import LONGEST_SPELLING, parse_time
from likewise_server.cases.schema import Notation

# Text that a program could have sent as a number, had it meant one, such as "10115" or "3.10".
_PLAIN = re.compile(r"[^,'\u2019\s.]*\.?[^,'\u2019\s.]*")


class Spelling(NamedTuple):
    """What the schema needs to say of an attribute, for it to take these texts."""

    type_name: str
    unit: str | None = None
    notation: Notation | None = None


def may_be_spelled(text: str) -> bool:
    """A quick test of one text, which spares most columns the work of `spelling_of`."""
    if len(text := text.strip()) > LONGEST_SPELLING:
        return False
    is_amount = amounts.unit_of(text) is not None or amounts.is_zero_rooms(text, "rooms")
    return is_marker(text) or is_amount or bool(dates.DATE.fullmatch(text)) or _is_iso(text)


def spelling_of(
    name: str, counts: Mapping[str, int], notation: Notation | None = None
) -> Spelling | None:
    """How the texts are read, or None if they stay text. `counts` says how often each occurs.

    A `notation` that the user stated settles what the texts leave open. Markers such as N/A are
    missing.

    >>> spelling_of("sold", {"3/12/2016": 1}), spelling_of("sold", {"3/12/2016": 1, "13/1/2017": 1})
    (None, Spelling(type_name='datetime', unit=None, notation='dmy'))
    """
    filled = {text: count for text, count in counts.items() if not is_marker(text)}
    if not filled or any(len(text) > LONGEST_SPELLING for text in filled):
        return None
    if only_look_like_dates(name, filled):
        return _of_amounts(name, filled, notation)
    return _of_dates(filled, notation) or _of_amounts(name, filled, notation)


def _is_iso(text: str) -> bool:
    return bool(parse_time(text) or dates.ISO.fullmatch(text))


def _of_dates(texts: Collection[str], notation: str | None) -> Spelling | None:
    spelled = [text.strip() for text in texts if not parse_time(text)]
    if not all(_is_iso(text) or dates.DATE.fullmatch(text) for text in spelled):
        return None
    order = notation or next(iter(dates.proven_orders(filter(dates.is_open, spelled))), None)
    if not all(dates.read(text, order) for text in spelled):
        return None
    return Spelling("datetime", None, cast(Notation | None, dates.notation_of(spelled, order)))


def _of_amounts(name: str, counts: Mapping[str, int], notation: str | None) -> Spelling | None:
    if all(map(str.isdigit, counts)):
        return None
    named, others = amounts.units_in(counts)
    has_bare = bool(named.pop("", 0))
    unit = units.shared(named, name)
    if not all(amounts.is_zero_rooms(text, name, unit) for text in others):
        return None
    if named:
        # Beside "2 TB", a bare 512 could be in any unit, but money is often written without one.
        is_sure = unit and (units.is_currency(unit) or not has_bare)
        if not is_sure or units.may_not_be_metres(name, unit or "", counts):
            return None
    elif not (notation or others) and all(_PLAIN.fullmatch(text.strip()) for text in counts):
        return None
    marks = [amounts.MARKS.get(notation)] if notation else [*amounts.proven_marks(counts)]
    if not marks and all(amounts.suggests_point(t) for t in counts if amounts.marks_of(t)):
        marks = ["."]
    if len(marks) != 1 or not (mark := marks[0]):
        return None
    if not all(text in others or amounts.read(text, mark) for text in counts):
        return None
    return Spelling("number", unit, cast(Notation | None, amounts.notation_of(counts, mark)))
