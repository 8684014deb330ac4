"""Tells whether the model still fits the cases and the queries that arrive."""
