"""The gRPC and HTTP adapters. They convert, call the service and convert back."""
