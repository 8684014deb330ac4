"""The use cases that make and choose models, and that pick the next question."""
