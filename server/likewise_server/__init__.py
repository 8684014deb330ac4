"""The Likewise server. It is internal: programs use the `likewise` SDK or the gRPC contract."""
