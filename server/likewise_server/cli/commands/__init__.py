"""The commands. Each file holds one command, or a few related ones."""
