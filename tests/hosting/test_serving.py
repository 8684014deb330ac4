"""What operators and clients without the SDK rely on."""

import json

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict, ParseDict
from google.rpc.error_details_pb2 import BadRequest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

import likewise
from likewise import Triplet
from likewise.v1.retrieval_pb2 import RetrieveRequest
from support.web import Api, samples
from support.wire import channel_to, stub_for

pytestmark = pytest.mark.fresh_process

SERVICE = "likewise.v1.Likewise"


@pytest.mark.parametrize("service", ["", SERVICE])
def test_the_standard_health_check_says_serving(client, service):
    health = health_pb2_grpc.HealthStub(channel_to(client.address))
    reply = health.Check(health_pb2.HealthCheckRequest(service=service))
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection_describes_the_service(client):
    database = ProtoReflectionDescriptorDatabase(channel_to(client.address))
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    retrieve = DescriptorPool(database).FindServiceByName(SERVICE).methods_by_name["Retrieve"]
    assert "query" in retrieve.input_type.fields_by_name


def test_a_request_written_by_hand_gets_readable_hits(client, name):
    client.create(name, {"price": [10, 30], "make": ["audi", "fiat"]})
    written = {"case_base": name, "query": {"price": {"number": 10}}, "explain": True}
    reply = MessageToDict(stub_for(client.address).Retrieve(ParseDict(written, RetrieveRequest())))
    assert reply["modelVersion"] == 1
    scores = [(hit["id"], hit["distance"], hit["similarity"]) for hit in reply["hits"]]
    assert scores == [("1", 0, 1), ("2", 1, 0)]
    last = reply["hits"][1]
    assert (last["case"]["make"], last["case"]["price"]) == ({"text": "fiat"}, {"integer": "30"})
    assert [(part["measure"], part["share"]) for part in last["explanation"]] == [("price", 1)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("k", 0),
        ("radius", -1),
        ("where", "{"),
        ("query", {"y": {"number": 1}}),
        ("boost", {"x": -1}),
        ("weights", {"values": {"x": 0}}),
        ("fields", {"names": ["y"]}),
    ],
)
def test_an_invalid_argument_names_its_field(client, name, field, value):
    client.create(name, {"x": [1, 2]})
    request = RetrieveRequest(case_base=name, **{"query": {"x": {"number": 1}}, field: value})
    with pytest.raises(grpc.RpcError) as refusal:
        stub_for(client.address).Retrieve(request)
    (detail,) = rpc_status.from_call(refusal.value).details
    assert [one.field for one in BadRequest.FromString(detail.value).field_violations] == [field]


def test_probes_metrics_and_logs_tell_what_happened(start_server):
    server = start_server()
    api = Api(server)
    statuses = [api.send("GET", path).status_code for path in ("/healthz", "/readyz", "/nothing")]
    assert statuses == [200, 200, 404]

    cars = server.client.create("cars", {"x": [1, 2, 3], "owner": ["Confidential"] * 3})
    cars.retrieve(like=1)
    cars.retrieve(like=2)
    for base, k in [(cars, 0), (server.client["absent"], 1)]:
        with pytest.raises(likewise.Error):
            base.retrieve({"owner": "Confidential"}, k=k)
    calls = samples(server, "likewise_calls_total", "method", "status")
    retrievals = {status: n for (method, status), n in calls.items() if method == "Retrieve"}
    assert retrievals == {"OK": 2, "INVALID_ARGUMENT": 1, "NOT_FOUND": 1}
    assert samples(server, "likewise_cases", "case_base") == {("cars",): 3}

    cars.feedback([Triplet(1, 2, 3)])
    cars.train()
    server.client.drop("cars")
    assert '"cars"' not in api.send("GET", "/metrics").text

    assert server.stop() == 0
    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert all({"event", "level", "timestamp"} <= set(line) for line in lines)
    assert "ready" in [line["event"] for line in lines]
    assert "error" not in [line["level"] for line in lines]
    assert "Confidential" not in log
