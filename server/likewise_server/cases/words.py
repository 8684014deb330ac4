"""The words of a text in any script, and their stems."""

import re
import threading
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from likewise_server.cases.scalars import caseless

WITHOUT_STEMS = ("ja", "ko", "th", "vi", "zh")

_WORD = re.compile(r"\w+")
# Unicode keeps org.apache.hadoop in one word, but people search for its parts.
_JOINER = re.compile(r"[.,:;'‘’·]")
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060\ufe0f\ufeff]")  # such as the soft hyphen
# In other scripts, and on й, a mark is part of the letter. Hebrew and Arabic vowels are optional.
_ACCENTS = re.compile("(?<=[a-zα-ωе])[\u0300-\u036f]+|[\u05b0-\u05bc\u064b-\u0652]")
_STROKED = str.maketrans("øđłħ", "odlh")

_stemmers = threading.local()  # one must not serve two threads


def words(text: str) -> list[str]:
    """By Unicode's word boundaries, without case. Text that has none is its own one word.

    >>> words("Won't START."), words("?"), words("打印卡纸")
    (['won', 't', 'start'], ['?'], ['打印', '卡', '纸'])
    """
    return Wording().words(text)


class Wording(NamedTuple):
    """Which spellings count as one word.

    >>> Wording("fr", fold=True).words("Écrans cassés")
    ['ecran', 'cass']
    """

    language: str | None = None  # whose endings are cut off
    fold: bool = False  # accents are ignored

    def words(self, text: str) -> list[str]:
        if self.language in ("tr", "turkish") and not self.fold:
            # Its endings depend on which i a word has, so the two become one only afterwards.
            found = _split(text.replace("I", "ı").replace("İ", "i"), str.casefold)
            return [*map(caseless, self._stems(found))]
        return self._stems(_split(text, _unaccented if self.fold else caseless))

    def _stems(self, found: list[str]) -> list[str]:
        if self.language is None or self.language in WITHOUT_STEMS:
            return found
        return stemmer(self.language).stemWords(found)  # type: ignore[no-any-return]


def stemmer(language: str) -> Any:
    """Snowball's for that code or English name. KeyError if it has none."""
    import Stemmer

    known = vars(_stemmers)
    return known.get(language) or known.setdefault(language, Stemmer.Stemmer(language))


def _split(text: str, plain: Callable[[str], str]) -> list[str]:
    simple = plain(unicodedata.normalize("NFKC", text))
    if simple.isascii():  # the same words, many times as fast
        return _WORD.findall(simple) or [text]
    from icu4py.breakers import WordBreaker

    parts = WordBreaker(_JOINER.sub(" ", _INVISIBLE.sub("", simple)), "")
    return [*filter(_WORD.search, parts)] or [text]


def _unaccented(text: str) -> str:
    apart = unicodedata.normalize("NFD", caseless(text)).translate(_STROKED)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart))
