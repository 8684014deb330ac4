"""The server process: its ports, workers, logs and metrics."""
