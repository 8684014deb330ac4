"""When a query is unlike the cases. Warnings and metrics share this limit."""

UNUSUAL_NOVELTY = 0.99
