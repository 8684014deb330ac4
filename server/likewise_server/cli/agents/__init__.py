"""A case base as an agent's tools, by the Model Context Protocol. It is a client of the SDK."""
