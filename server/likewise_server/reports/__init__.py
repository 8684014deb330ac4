"""Words and lays out a prediction once, for the terminal, the printed page and the console."""
