"""Raw gRPC, for what the SDK hides or never sends."""

import grpc

from likewise.v1 import cases_pb2, likewise_pb2_grpc


def channel_to(address, options=()):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0), *options])


def stub_for(address, options=()):
    return likewise_pb2_grpc.LikewiseStub(channel_to(address, options))


def numbers(name, *values):
    return cases_pb2.Column(name=name, numbers=values)
