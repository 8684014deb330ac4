"""The calls, and their gRPC and JSON forms. They convert, call the service and convert back."""
