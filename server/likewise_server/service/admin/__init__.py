"""The use cases around a running server: restoring, inspecting a file, and warming up."""
