"""The novelty from which a prediction warns of its query, and the metrics count it as novel."""

# Such a query lies farther from any case than 99% of the cases do from their nearest.
UNUSUAL_NOVELTY = 0.99
