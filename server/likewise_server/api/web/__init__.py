"""The calls as a JSON API, and its OpenAPI document."""
