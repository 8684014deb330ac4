"""Sentence embeddings: a model's files, how it is to be run, running it, and what it gave."""
