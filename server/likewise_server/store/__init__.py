"""The durable log of all changes. The server's state in memory is rebuilt from this log."""
