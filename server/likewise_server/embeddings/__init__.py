"""Sentence embeddings: fetching a model's files, running the model, and keeping its vectors."""
