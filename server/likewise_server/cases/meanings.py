"""Tells what a column means from its name and its values. A doubtful column means nothing special.

Each pattern is matched against the words of a name, in lower case and with single spaces.
"""

import re
from collections.abc import Collection, Iterable
from itertools import chain, count

import numpy as np
from rapidfuzz.distance import DamerauLevenshtein

from likewise_server.cases.grammar import dates
from likewise_server.cases.table import Column
from likewise_server.kernels.arrays import Floats

FEWEST_CASES = 20  # With fewer cases, values that never repeat may do so by chance.

_NEARLY_ALL = 0.9
_SAMPLE = 200
_SHORTEST_WITH_TYPO = 4
_NARROWEST_CODE = 5  # Numbers that all have this many digits are too wide to count floors or weeks.
# The most cases that a group has on average: if its name says that it is one thing, and if not.
_CASES_OF_A_THING, _CASES_OF_ANY_GROUP = 50, 3

# Things that a table may have several rows about.
_THINGS = (
    "patient|subject|participant|person|student|pupil|member|customer|client|user|employee|staff"
    "|account|policy|claim|loan|contract|order|invoice|ticket|case|incident|booking|listing|mls"
    "|parcel|property|house|household|vehicle|machine|device|asset|serial"
)
_NUMBERED = f"{_THINGS}|part|item|product|record|row|phone|telephone|fax|badge|store|branch|agent"
_NUMBER = "(number|num|no|nr|#)"
_ID_NAME = re.compile(
    r"(.* )?(id|identifier|[ugp]u?id|vin|sku|isbn|ean|upc|apn|ssn|zpid)"
    r"|id (?!count|score|length).*"
    rf"|(.* )?({_NUMBERED}) ?(id|{_NUMBER})"
    r"|(.* )?(school|class|child|family|hh|pat|study|site|firm|geo|group|session|movie|cust|emp)id"
    r"|(.* )?(konto|kunden|personal|artikel|auftrags|bestell|rechnungs|vertrags) ?(nummer|nr)"
)
_LOOSE_ID_NAME = re.compile(r"(.* )?(key|code|ref|serial|mls|no|nr|#)")
_POSTCODE_NAME = re.compile(
    r"(.* )?(zip( cd)?|(zip|post|postal|pin) ?code|postal|postleitzahl|plz|cep|fips|tract)"
    r"( ?\d)?"
)
_CODE_NAME = re.compile(
    rf"{_POSTCODE_NAME.pattern}|(?!.* of code)(.* )?(state|county|country|area|status|error)?code"
    r"|(.* )?(blz|bankleitzahl|naics|mcc)|code (insee|commune|client)"
)
_PERSON_NAME = re.compile(r"patient|subject|participant|person")  # a number here is no quantity
_NUMBER_NAME = re.compile(rf".* {_NUMBER}|.+(nummer|nr)|(.* )?((tele)?phone|telefon)")
# A figure about things is a quantity, although its name ends as the things' own does.
_FIGURE_NAME = re.compile(
    r"(.* )?(per|avg|average|mean|median|distinct|population|income) .*|(n|count|total|sum) .*"
)
_THING_NAME = re.compile(rf"id|vin|apn|(.* )?({_THINGS})( ?(id|code|key|ref|{_NUMBER}))?")
_VERSION_NAME = re.compile(r"(.* )?(version( ?s)?|firmware)")
_COUNTER_NAME = re.compile(r"|row|rownames|index|idx|number|record|line|(unnamed|column)( \d+)?")
_LATITUDE = re.compile(r"(.* )?(?:lat|latt?itude?|latitudine|breitengrad)( .*|\d)?")
_LONGITUDE = re.compile(r"(.* )?(?:lon|lng|long|longt?itude?|longitudine|längengrad)( .*|\d)?")
# These are errors or differences of coordinates, or else lateral and longitudinal motion.
_NO_PLACE = re.compile(
    r"\b(err|error|accuracy|std|sd|delta|diff|offset|acc|accel\w*|vel|velocity|speed|force|g)\b"
)
_EVENT_NAME = re.compile(
    r"date|time|datetime|timestamp|datum|buchungstag|fecha|(.* )?(created|creation|opened|reported"
    r"|submitted|filed|received|sold|sale|saledate|transaction|order|ordered|visit|event)( .*)?"
)
# Times that belong to a case, but do not say when it happened.
_OTHER_TIME_NAME = re.compile(
    r".*(deadline|updat|modif|renew|regist|manufactur).*|(.* )?(next|last|built|valid)( .*)?"
)

_CODE = re.compile(r"(?=.*\d)[A-Za-z\d][A-Za-z\d_-]{3,}")
# A quantity such as 250ml, or a period such as 2020Q1, would otherwise pass for a code.
_QUANTITY = re.compile(r"[1-9]\d*[A-Za-z]{0,3}|(19|20)\d\d-?([QMW]\d\d?|-[01]\d)")
_TOKEN = re.compile(r"(?=.*[\d@])\S+")
_URL = re.compile(r"(https?://|www\.)\S+", re.IGNORECASE)


def words_of(name: str) -> str:
    """The words of a column's name, without what it has in brackets.

    >>> words_of("OrderID"), words_of("MLS#"), words_of("ZIP_CODE (5 digits)")
    ('order id', 'mls #', 'zip code')
    """
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)", " ", name[:200])
    return " ".join(re.findall(r"[^\W_]+|#", apart.lower()))


def is_typo_of(name: str, other: str) -> bool:
    """Whether two names differ only in case, in punctuation or in one letter.

    >>> is_typo_of("adress", "Address"), is_typo_of("step_2", "step_1"), is_typo_of("x", "y")
    (True, False, False)
    """
    own, others = (re.sub(r"[\s_.-]", "", each.casefold()) for each in (name, other))
    if re.findall(r"\d+", own) != re.findall(r"\d+", others):
        return False
    # A name may end in a letter that tells it from its siblings, as size_x does.
    if words_of(name)[-2:-1] == " " and words_of(name)[:-1] == words_of(other)[:-1]:
        return own == others
    # Another first letter mostly makes another word, as in height and weight.
    is_rhyme = len(own) == len(others) and own[1:] == others[1:]
    most = 1 if max(len(own), len(others)) >= _SHORTEST_WITH_TYPO and not is_rhyme else 0
    return DamerauLevenshtein.distance(own, others, score_cutoff=most) <= most


def unused_id_name(columns: Collection[str]) -> str:
    """A name for an id column that numbers the rows."""
    taken = {column.casefold() for column in columns}
    return next(n for n in chain(["row"], (f"row_{i}" for i in count(2))) if n not in taken)


def may_be_code(name: str) -> bool:
    words = words_of(name)
    is_named = _names_a_code(words) or _NUMBER_NAME.fullmatch(words)
    return bool(is_named) and not _FIGURE_NAME.fullmatch(words)


def only_look_like_dates(name: str, texts: Iterable[str]) -> bool:
    """Whether texts such as 10.12.14 or 20-11-12 are versions or codes, and so no dates."""
    is_named = may_be_code(name) or _VERSION_NAME.fullmatch(words_of(name))
    return bool(is_named) and all(len(text.strip()) <= len("10.12.14") for text in texts)


def is_code(name: str, numbers: Floats) -> bool:
    """Whether the numbers name things, as postcodes do, so that near ones are not alike.

    >>> is_code("Staff No", np.array([7.0, 12.0])), is_code("floor no", np.array([7.0, 12.0]))
    (True, False)
    """
    if not (may_be_code(name) and len(numbers) and _are_whole(numbers)):
        return False
    narrowest, widest = (len(f"{end:.0f}") for end in (numbers.min(), numbers.max()))
    return _names_a_code(words_of(name)) or narrowest == widest >= _NARROWEST_CODE


def is_identifier(name: str, type_name: str, column: Column) -> bool:
    """Whether nearly every case has a value of its own, which is a code, a link or a row number."""
    words = words_of(name)
    is_named = bool(_ID_NAME.fullmatch(words) or _LOOSE_ID_NAME.fullmatch(words))
    present = int(column.present.sum())
    if type_name == "category" and present:
        texts = [str(value) for value in column.filled().sample(_SAMPLE)]
        if texts and all(map(_URL.fullmatch, texts)):
            return _hardly_repeats(column)
        is_coded = all(_is_code(text) or (is_named and " " not in text) for text in texts)
    elif type_name == "number" and _FIGURE_NAME.fullmatch(words):
        return False
    elif type_name == "number" and (is_named or may_be_code(name)):
        numbers = column.numbers()[column.present]
        is_coded = is_code(name, numbers) or (is_named and _are_whole(numbers))
    else:
        is_counter = type_name == "number" and _COUNTER_NAME.fullmatch(words)
        return bool(is_counter) and counts_rows(column.numbers())
    is_filled = present >= FEWEST_CASES and (is_named or present >= _NEARLY_ALL * len(column.cells))
    # Postcodes may hardly repeat among few cases, but a query that shares one is near that case.
    is_postal = _POSTCODE_NAME.fullmatch(words)
    return is_coded and is_filled and not is_postal and _hardly_repeats(column)


def counts_rows(numbers: Floats) -> bool:
    """Whether the numbers could be those of a table's rows, of which some may have been dropped."""
    if len(numbers) < FEWEST_CASES or not _are_whole(numbers):
        return False
    return bool(
        numbers.min() >= 0
        and numbers.max() * _NEARLY_ALL <= len(np.unique(numbers)) == len(numbers)
    )


def may_be_group(name: str, type_name: str) -> bool:
    is_named = _THING_NAME.fullmatch(words := words_of(name)) or _ID_NAME.fullmatch(words)
    is_figure = type_name == "number" and _FIGURE_NAME.fullmatch(words)
    return bool(is_named) and not is_figure and type_name in ("number", "category")


def is_group(name: str, column: Column) -> bool:
    """Whether a column that `may_be_group` identifies things, some with several cases."""
    words, counts = words_of(name), column.counts()
    if len(counts) < FEWEST_CASES // 2 or counts.max() == 1:
        return False
    # A bare "order" or "loan" may be a quantity, and a bare "customer" a kind of customer.
    values = column.filled().sample(_SAMPLE)
    is_coded = _ID_NAME.fullmatch(words) or all(
        _TOKEN.fullmatch(value) if type(value) is str else _PERSON_NAME.fullmatch(words)
        for value in values
    )
    most = _CASES_OF_A_THING if _THING_NAME.fullmatch(words) else _CASES_OF_ANY_GROUP
    return bool(is_coded) and bool(counts.mean() <= most)


def coordinate_pairs(names: Collection[str]) -> dict[str, tuple[str, str]]:
    """The columns that are named as a latitude and its longitude, by a name for their place.

    >>> coordinate_pairs(["Lattitude", "price", "long"])
    {'place': ('Lattitude', 'long')}
    >>> list(coordinate_pairs(["from_lat", "from_lon", "to_lat", "to_lon"]))
    ['from_place', 'to_place']
    """
    latitudes, longitudes = (
        {
            " ".join(found.groups("")).strip(): name
            for name in names
            if (found := pattern.fullmatch(words_of(name)))
        }
        for pattern in (_LATITUDE, _LONGITUDE)
    )
    pairs = {
        rest: (name, longitudes[rest])
        for rest, name in latitudes.items()
        if rest in longitudes and not _NO_PLACE.search(rest)
    }
    return {
        "_".join([*(rest.split() if len(pairs) > 1 else ()), "place"]): pair
        for rest, pair in pairs.items()
    }


def are_degrees(latitudes: Column, longitudes: Column) -> bool:
    """Whether nearly all the numbers come in pairs that lie on the globe, unlike a projection's."""
    both = latitudes.present & longitudes.present
    north, east = latitudes.numbers()[both], longitudes.numbers()[both]
    on_globe = (np.abs(north) <= 90) & (east >= -180) & (east <= 360)
    either = latitudes.present | longitudes.present
    return bool(both.any() and on_globe.sum() >= _NEARLY_ALL * either.sum())


def may_be_time(name: str) -> bool:
    words = words_of(name)
    return not (_OTHER_TIME_NAME.fullmatch(words) or dates.is_birth_or_expiry(words))


def time_among(shares: dict[str, float]) -> str | None:
    """The one datetime that clearly says when a case happened. `shares` says how full each is.

    >>> time_among({"Created": 1, "Resolved": 1}), time_among({"date_of_birth": 1})
    ('Created', None)
    """
    names = [name for name, share in shares.items() if share >= 0.5 and may_be_time(name)]
    names = (
        [name for name in names if _EVENT_NAME.fullmatch(words_of(name))] if names[1:] else names
    )
    return names[0] if len(names) == 1 else None


def _names_a_code(words: str) -> bool:
    return any(pattern.fullmatch(words) for pattern in (_ID_NAME, _CODE_NAME, _PERSON_NAME))


def _hardly_repeats(column: Column) -> bool:
    counts = column.counts()
    return bool(len(counts) >= _NEARLY_ALL * counts.sum())


def _are_whole(numbers: Floats) -> bool:
    return bool((numbers == numbers.round()).all())


def _is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text)) and not _QUANTITY.fullmatch(text)
