"""What the tests share: references, seeded data, and ways to reach a server."""
