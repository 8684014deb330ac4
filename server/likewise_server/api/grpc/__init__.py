"""The calls as gRPC handlers."""
