"""The durable log, of which memory is a view."""
