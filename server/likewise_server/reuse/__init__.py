"""From a search's hits to a solution: the methods, how far to trust them, and how well they do."""
