"""What is wrong with a case base's cases: duplicates, suspects and redundancy."""
