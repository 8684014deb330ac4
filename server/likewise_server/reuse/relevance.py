"""How well the hits of queries match the cases that are known to answer them."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple


class Relevance(NamedTuple):
    recall: float  # the share of the relevant cases that are among the hits
    mrr: float  # 1 / the rank of the first relevant hit; 0 if there is none
    ndcg: float  # the relevant hits' sum of 1 / log2(rank + 1), over the best possible sum

    @classmethod
    def of(cls, hits: Sequence[str], relevant: Collection[str], k: int) -> "Relevance":
        """
        >>> [round(score, 2) for score in Relevance.of(["a", "b", "c"], {"b", "z"}, k=3)]
        [0.5, 0.5, 0.39]
        """
        ranks = [rank for rank, hit in enumerate(hits, 1) if hit in relevant]
        best = range(1, min(len(relevant), k) + 1)
        found, most = (sum(1 / math.log2(rank + 1) for rank in each) for each in (ranks, best))
        return cls(len(ranks) / len(relevant), 1 / ranks[0] if ranks else 0.0, found / most)

    @classmethod
    def mean(cls, each: Sequence["Relevance"]) -> "Relevance":
        return cls(*(sum(scores) / len(each) for scores in zip(*each, strict=True)))
