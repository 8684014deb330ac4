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
# NFKC takes apart a vowel of Thai and one of Lao, which ICU's dictionaries know only whole.
_WHOLE_VOWELS = {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}
# The signs of C# and C++, which are spelt out so that both differ from C.
_SHARP, _PLUSES = re.compile(r"\b([^\W\d_])[#♯](?![^\W\d])"), re.compile(r"\b([^\W\d_])\+\+")
# Where snake_case, camelCase and HTTPServer come apart.
_SEAM = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})")
_MAY_HAVE_SEAM = re.compile(r"_|[A-Za-z\d][A-Z]")
_HANGUL = re.compile("[가-힣]{2,}")
_PARTICLES = "이가은는을를에의도만와과로"  # Korean writes these onto the end of a noun.
_STROKED = str.maketrans("øđłħ", "odlh")

_stemmers = threading.local()  # A stemmer is not thread-safe, so each thread has its own.


def words(text: str) -> list[str]:
    """Splits text into case-folded words, at Unicode's word boundaries.

    The parts of a name such as diskQuota follow at the end. Text without any word, such as "?",
    counts as one word itself.

    >>> words("Won't START."), words("?"), words("打印卡纸")
    (['won', 't', 'start'], ['?'], ['打印', '卡', '纸'])
    >>> words("C++ diskQuota")
    ['cplusplus', 'diskquota', 'disk', 'quota']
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


def whole_words(text: str, plain: Callable[[str], str] = caseless) -> list[str]:
    """The words without their parts, and without a word for text that has none."""
    simple = plain(unicodedata.normalize("NFKC", text))
    if "#" in simple or "++" in simple or "♯" in simple:
        simple = _PLUSES.sub(r"\1plusplus ", _SHARP.sub(r"\1sharp ", simple))
    # For ASCII, a regular expression finds the same words as ICU, many times as fast.
    if simple.isascii():
        return _WORD.findall(simple)
    from icu4py.breakers import WordBreaker

    for apart, whole in _WHOLE_VOWELS.items():
        simple = simple.replace(apart, whole)
    return [*filter(_WORD.search, WordBreaker(_JOINER.sub(" ", _INVISIBLE.sub("", simple)), ""))]


def _split(text: str, plain: Callable[[str], str]) -> list[str]:
    found, parts = whole_words(text, plain), []
    if _MAY_HAVE_SEAM.search(text):
        for name in filter(
            _MAY_HAVE_SEAM.search, _WORD.findall(unicodedata.normalize("NFC", text))
        ):
            if len(own := _SEAM.split(name)) > 1:
                parts += [part for part in own if len(part) > 1]
    found += whole_words(" ".join(parts), plain) if parts else ()
    if not text.isascii():
        found += [
            part
            for word in found
            for run in _HANGUL.findall(word)
            for part in _syllables(run, word)
        ]
    return found or [text]


def _syllables(run: str, word: str) -> list[str]:
    """The pairs of syllables in a Korean word, by which it is found whatever its ending."""
    if len(run) == len(word) == 2:
        return [run[0]] if run[1] in _PARTICLES else []
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _unaccented(text: str) -> str:
    apart = unicodedata.normalize("NFD", caseless(text)).translate(_STROKED)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart))
