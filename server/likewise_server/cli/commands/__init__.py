"""The commands, one or a few to a file."""
