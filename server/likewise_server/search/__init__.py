"""The index, which does not depend on the model, and `pipeline.search`, the one way to query it."""
