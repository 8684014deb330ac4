"""The base class of the measures on words and on sets, which answer from an inverted index."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

from pydantic import field_validator

from likewise_server.cases.strings import Strings
from likewise_server.cases.words import WITHOUT_STEMS, Wording, stemmer
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.measure import Prepared
from likewise_server.measures.postings import Index, Postings


class OnTokens(Prepared):
    """A measure on the tokens of a value, which are its words or its items.

    If the query has tokens, any value that shares none of them must be at distance 1.
    """

    language: str | None = None
    fold: bool = False

    @field_validator("language")
    @classmethod
    def _has_stems(cls, language: str | None) -> str | None:
        # Drop the region, so that pt_BR uses the stemmer for pt.
        language = language and re.split("[-_]", language.lower())[0]
        try:
            if language is not None and language not in WITHOUT_STEMS:
                stemmer(language)
        except (KeyError, UnicodeError):
            raise ValueError(
                "no stemmer has that code. Give one such as en, de or tr, or leave it out"
            ) from None
        return language

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.language, self.fold)

    @property
    def splits_items(self) -> bool:
        """Whether a list is tokenised into its items' words.

        Otherwise each whole item is one token.
        """
        return True

    @property
    def tokenisation(self) -> Hashable:
        """A key for how values become tokens. Measures with equal keys share one inverted index."""
        return self.wording, self.splits_items

    def tokens(self, value: Any) -> Iterable[str]:
        if isinstance(value, str):
            return self.wording.words(value)
        if not self.splits_items:
            return value  # type: ignore[no-any-return]
        items = sorted(value) if isinstance(value, frozenset) else value
        return [word for item in items for word in self.wording.words(item)]

    def weighted(self, postings: Postings) -> Any:
        """Builds the prepared data, which `at` is later given, from the token counts."""
        raise NotImplementedError

    def prepare(self, values: Sequence[Any]) -> Any:
        return self.weighted(Postings.of(values, self.tokens))

    def prepared(self, pool: Strings, unpack: Callable[[bytes], Any]) -> Any:
        def postings() -> Postings:
            return pool.derived.by_value(
                ("postings", self.tokenisation, unpack),
                lambda earlier: Postings.of_pool(pool, lambda v: self.tokens(unpack(v)), earlier),
            )

        return pool.derived.for_owner(self, (self.kind, unpack), lambda: self.weighted(postings()))

    def index(self, prepared: Any) -> Index:
        return prepared  # type: ignore[no-any-return]

    def holders(self, query: Any, prepared: Any, most: int) -> Ints | None:
        """The positions of the values that share a token with the query.

        Returns None if there may be more than `most`, or if the query has no tokens.
        """
        tokens = list(self.tokens(query))
        return self.index(prepared).holders(tokens, most) if tokens else None
