"""Schemas, attribute types, columns and filters."""
