"""The gRPC stubs, generated from proto/likewise/v1 by `make stubs`."""
