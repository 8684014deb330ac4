"""Finds faults among a case base's cases: duplicates, suspect solutions and redundant cases."""
