"""Seeded nonsense, sent to our own server and readers, only ever earns a clear refusal."""

import contextlib
import gzip
import json
import os
import random

import grpc
import pytest
from google.protobuf import message_factory

from likewise.v1 import likewise_pb2
from likewise_server.errors import Error
from likewise_server.files.reading import read_table
from likewise_server.files.schemas import read_schema
from likewise_server.measures.measure import MEASURES
from support.wire import channel_to

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))

pytestmark = pytest.mark.timeout(5 * ROUNDS)
CALLS = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"].methods
ROW = {
    "x": 1.5, "n": 2, "ok": True, "ink": "red", "day": "2020-01-02", "tags": ["a"], "v": [1.0, 2.0],
    "at": {"lat": 1, "lon": 2}, "g": {"nodes": {"1": "C"}}, "note": {"a": 1}, "blank": None,
    "price": 3,
}  # fmt: skip
TYPES = (
    "number boolean category ordinal datetime text set sequence series vector location graph json"
)
OPERATORS = "$eq $ne $gt $gte $lt $lte $in $nin $exists $contains $icontains $and $or $not"
PARAMETERS = sorted(
    {field for kind in MEASURES.values() for field in kind.model_fields} - {"model"}
)
KINDS = sorted(MEASURES.keys() - {"embedding"})  # which would go to the hub for its model
WORDS = [
    *ROW,
    "id",
    "",
    " ",
    "1",
    "2",
    "3",
    "é\0",
    "9999-12-31T23:59:59-23:00",
    "x >= n",
    "mean",
    "maximum",
    "range",
    "min",
    "bed",
    "shapes",
    "vote",
]
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    0.5,
    1e-320,
    1e308,
    -1e308,
    2**63 - 1,
    -(2**63),
    10**30,
    float("nan"),
    float("inf"),
]


def anything(chance, depth=0):
    kind = chance.randrange(7 if depth < 3 else 4)
    if kind < 4:
        return chance.choice([WORDS, NUMBERS, [None, True, False], list(ROW.values())][kind])
    if kind == 4:
        return [anything(chance, depth + 1) for _ in range(chance.randrange(3))]
    keys = chance.sample(
        [*WORDS, *OPERATORS.split(), "kind", "lat", "lon", "nodes", "edges"], chance.randrange(3)
    )
    return {key: anything(chance, depth + 1) for key in keys}


def a_filter(chance):
    test = {chance.choice(OPERATORS.split()): anything(chance, 2)}
    return chance.choice([{chance.choice([*ROW, "id"]): test}] * 4 + [test, anything(chance)])


def a_schema(chance):
    measure = {"kind": chance.choice(KINDS)}
    fields = [field for field in MEASURES[measure["kind"]].model_fields if field != "attributes"]
    measure |= {
        chance.choice(fields if chance.random() < 0.9 else PARAMETERS): anything(chance, 1)
        for _ in range(chance.randrange(3))
    }
    parts = [
        {"measures": {chance.choice(list(ROW)): measure}},
        {"attributes": {chance.choice(WORDS): chance.choice(TYPES.split())}},
        {
            chance.choice(
                [
                    "id",
                    "solution",
                    "ignore",
                    "measures",
                    "aggregation",
                    "constraints",
                    "lengths",
                    "attributes",
                ]
            ): anything(chance)
        },
    ]
    return chance.choices(parts, [4, 1, 2])[0]


def fill(message, chance, case_base):
    def scalar(field):
        special = {"where": a_filter, "schema": a_schema, "json": anything}.get(field.name)
        if special:
            return json.dumps(special(chance))
        if field.type == field.TYPE_STRING:
            return chance.choice(WORDS)
        if field.type == field.TYPE_BOOL:
            return chance.random() < 0.6
        return chance.choice(
            NUMBERS if field.type == field.TYPE_DOUBLE else [0, 1, 1, 2, 3, -1, 2**31 - 1]
        )

    for field in message.DESCRIPTOR.fields:
        held = getattr(message, field.name)
        if field.name == "case_base":
            message.case_base = case_base
        elif field.name in ("request_id", "profile", "page_token") and chance.random() < 0.9:
            continue
        elif chance.random() < (0.7 if field.name in ("query", "schema", "items", "name") else 0.3):
            for _ in range(chance.randrange(1, 3)):
                with contextlib.suppress(ValueError):  # out of the field's range
                    if field.message_type and field.message_type.GetOptions().map_entry:
                        key, value = (
                            chance.choice(WORDS[:14]),
                            field.message_type.fields_by_name["value"],
                        )
                        fill(held[key], chance, "") if value.message_type else held.__setitem__(
                            key, scalar(value)
                        )
                    elif field.message_type:
                        fill(held.add() if field.is_repeated else held, chance, "")
                    elif field.is_repeated:
                        held.append(scalar(field))
                    else:
                        setattr(message, field.name, scalar(field))


@pytest.mark.parametrize(
    "call", [c for c in CALLS if not c.server_streaming], ids=lambda call: call.name
)
def test_no_request_fails_inside_the_server_or_hangs(client, name, call):
    chance, rows = (
        random.Random(call.name),
        [{**ROW, "x": n, "ink": "rgb"[n % 3], "price": n} for n in range(8)],
    )
    base = client.create(name, rows, {"solution": "price"})
    rounds = ROUNDS // 10 if call.name in ("Train", "CompareLearners", "NextQuestion") else ROUNDS
    with channel_to(client.address) as channel:
        method = channel.stream_unary(f"/likewise.v1.Likewise/{call.name}")
        for _ in range(
            rounds * (5 if call.name in ("Retrieve", "UpdateCaseBase", "ListCases") else 1)
        ):
            request = message_factory.GetMessageClass(call.input_type)()
            fill(
                request,
                chance,
                f"{name}-new" if call.name in ("CreateCaseBase", "DeleteCaseBase") else name,
            )
            data = request.SerializeToString()
            try:
                method(iter([data if chance.random() < 0.97 else data[:-1]]), timeout=30)
            except grpc.RpcError as error:
                assert error.code().name not in (
                    "INTERNAL",
                    "UNKNOWN",
                    "DEADLINE_EXCEEDED",
                    "UNAVAILABLE",
                ), request
                continue
            if f"{name}-new" in (listed := client.list()):
                client.drop(f"{name}-new")
            assert name in listed
            if call.name == "UpdateCaseBase":  # whatever schema was taken must also work
                assert len(base.retrieve(like=1, explain=True)) == 7, request
    assert base.count() == len(list(base.scan()))
    client.drop(name)


SAMPLES = {
    "a.csv": 'id;price;day;note\n1;1.234,5;31.12.2020;"a;b"\n2;7 €;01.01.2021;\n',
    "a.jsonl": '{"id": 1, "a": {"b": [1, 2]}, "c": "2020-01-01"}\n{"id": 2, "a": null}\n',
    "a.json": '[{"id": 1, "a": {"b": 1.5}}, {"id": 2, "c": true}]',
    "a.yaml": "- {id: 1, a: &x [1, 2]}\n- id: 2\n  a: *x\n  b: 2020-01-01\n",
    "a.csv.gz": gzip.compress(b"x,y\n1,2\n3,4\n", mtime=0),
    "schema.yaml": "id: vin\nattributes: {a: number}\nmeasures:\n  a: {kind: linear, scale: 2}\n",
}


@pytest.mark.parametrize("file", SAMPLES)
def test_a_mangled_file_is_read_or_refused(tmp_path, file):
    chance, sample = random.Random(file), SAMPLES[file]
    pieces = [
        *(bytes([b]) for b in b'",;\t\n\r\0{}[]:-&*!#.e9\xff\xfe '),
        b"\xef\xbb\xbf",
        b"1e999",
        b"9" * 30,
        b"",
    ]
    outcomes = set()
    for _ in range(5 * ROUNDS):
        data = bytearray(sample.encode() if isinstance(sample, str) else sample)
        for _ in range(chance.randrange(4)):
            place = chance.randrange(len(data))
            data[place : place + chance.randrange(3)] = chance.choice(pieces)
        (tmp_path / file).write_bytes(data)
        try:
            (read_schema if file == "schema.yaml" else read_table)(tmp_path / file)
            outcomes.add("read")
        except Error:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
