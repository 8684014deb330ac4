"""The words of a text in any script, and their stems."""

import re
import threading
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from likewise_server.cases.scalars import caseless

WITHOUT_STEMS = ("ja", "ko", "th", "vi", "zh")

_WORD = re.compile(r"\w+")
# Unicode's rules keep org.apache.hadoop as one word. It is split at these marks because people
# search for its parts.
_JOINER = re.compile(r"[.,:;'‘’·]")
# Invisible characters, such as the soft hyphen, which must not split a word.
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060\ufe0f\ufeff]")
# The marks that `fold` removes: accents on Latin and Greek letters and on the Cyrillic e, and the
# optional vowel marks of Hebrew and Arabic. Elsewhere, as on й, a mark makes a different letter.
_ACCENTS = re.compile("(?<=[a-zα-ωе])[\u0300-\u036f]+|[\u05b0-\u05bc\u064b-\u0652]")
_STROKED = str.maketrans("øđłħ", "odlh")

_stemmers = threading.local()  # A stemmer is not thread-safe, so each thread has its own.


def words(text: str) -> list[str]:
    """Splits text into case-folded words, at Unicode's word boundaries.

    Text without any word, such as "?", counts as one word itself.

    >>> words("Won't START."), words("?"), words("打印卡纸")
    (['won', 't', 'start'], ['?'], ['打印', '卡', '纸'])
    """
    return Wording().words(text)


class Wording(NamedTuple):
    """The rules for turning text into words, which decide the spellings that count as one word.

    >>> Wording("fr", fold=True).words("Écrans cassés")
    ['ecran', 'cass']
    """

    language: str | None = None  # The language whose stemmer removes word endings.
    fold: bool = False  # Whether accents are ignored.

    def words(self, text: str) -> list[str]:
        if self.language in ("tr", "turkish") and not self.fold:
            # Turkish endings depend on whether a word has i or ı, so the two letters are merged
            # only after stemming.
            found = _split(text.replace("I", "ı").replace("İ", "i"), str.casefold)
            return [*map(caseless, self._stems(found))]
        return self._stems(_split(text, _unaccented if self.fold else caseless))

    def _stems(self, found: list[str]) -> list[str]:
        if self.language is None or self.language in WITHOUT_STEMS:
            return found
        return stemmer(self.language).stemWords(found)  # type: ignore[no-any-return]


def stemmer(language: str) -> Any:
    """This thread's Snowball stemmer for a language code or English name. Raises KeyError
    if none.
    """
    import Stemmer

    known = vars(_stemmers)
    return known.get(language) or known.setdefault(language, Stemmer.Stemmer(language))


def _split(text: str, plain: Callable[[str], str]) -> list[str]:
    simple = plain(unicodedata.normalize("NFKC", text))
    # For ASCII, a regular expression finds the same words as ICU, many times as fast.
    if simple.isascii():
        return _WORD.findall(simple) or [text]
    from icu4py.breakers import WordBreaker

    parts = WordBreaker(_JOINER.sub(" ", _INVISIBLE.sub("", simple)), "")
    return [*filter(_WORD.search, parts)] or [text]


def _unaccented(text: str) -> str:
    apart = unicodedata.normalize("NFD", caseless(text)).translate(_STROKED)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart))
