"""The use cases that read one snapshot: retrieval, prediction, clustering and listing."""
