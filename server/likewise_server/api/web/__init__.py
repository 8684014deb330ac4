"""The HTTP port: the JSON API, the console, metrics and probes."""
