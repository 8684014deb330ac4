"""Reads a table of the user's own database. Only the command line does, and it never writes."""
