"""The state in memory, and the log that it is a view of."""
