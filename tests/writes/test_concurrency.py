"""Under concurrent writes and swaps, a reply is right for the model and revision that it names."""

from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from likewise import Triplet
from likewise.v1 import cases_pb2 as pb
from support.random_cases import RandomCases
from support.reference import Reference, assert_same_hits
from support.wire import stub_for

SORTS = ["tied", "smooth", "town"]
KINDS = {int: "integer", float: "number", str: "text"}


def on_the_wire(case):
    return {"values": {n: {KINDS[type(v)]: v} for n, v in case.items() if v is not None}}


@pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")
def test_every_reply_is_exact_for_its_model_and_revision(server, client, name):
    draw, stub, done = RandomCases(1, SORTS), stub_for(server.address), Event()
    cases = draw.cases(1100)
    base, reference = client.create(name, cases, draw.schema), Reference(draw.schema, cases)
    lasting = list(reference.cases)[:50]
    states = {0: dict(reference.cases)}  # by revision

    def write():
        """Through raw gRPC, whose replies name their revision."""
        for turn in range(60):
            ids = draw.some(list(reference.cases)[50:], 60)
            if turn % 3 == 2:
                reply = stub.DeleteCases(pb.DeleteCasesRequest(case_base=name, ids=ids))
                reference.delete(ids)
            else:
                cases = [*map(draw.case, ids), *draw.cases(1100 if turn in (10, 30) else 5)]
                request = pb.UpsertCasesRequest(case_base=name, cases=map(on_the_wire, cases))
                reply = stub.UpsertCases(request)
                reference.upsert(cases)
            states[reply.revision] = dict(reference.cases)
            assert base.retrieve({"tied": 1}).revision >= reply.revision

    def swap():
        draw, models = RandomCases(2, SORTS), []
        for turn in range(12):
            base.feedback([Triplet(*draw.rng.sample(lasting, 3))])
            models.append(base.train() if turn % 3 else base.set_weights({SORTS[turn % 2]: 1}))
            if turn % 4 == 3:
                base.activate(draw.rng.choice(models).version)

    def read(seed):
        draw, replies = RandomCases(seed, SORTS), []
        while not done.wait(0.005):
            queries = [draw.query(), draw.query()]
            first, second = base.retrieve_many(queries, fields=[])
            replies += [(queries[0], first), (queries[1], second)]
            replies.append((queries[0], base.retrieve(queries[0], fields=[])))
        return replies

    base.feedback([Triplet(*lasting[:3])])
    base.train()  # starts the trainer, so that the swaps overlap the writes
    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, seed) for seed in (3, 4)]
        try:
            for change in [pool.submit(write), pool.submit(swap)]:
                change.result()
        finally:
            done.set()

    models, revisions, seen = {model.version: model for model in base.models()}, list(states), {}
    for reader in readers:
        named = [result.revision for _, result in reader.result()]
        assert named == sorted(named)
        for query, result in reader.result():
            revision = revisions[bisect_right(revisions, result.revision) - 1]
            seen.setdefault((revision, result.model_version), []).append((query, result))
    assert min(len(set(numbers)) for numbers in zip(*seen, strict=True)) > 2
    for (revision, version), replies in seen.items():
        reference.cases = states[revision]
        reference.weights, reference.scales = models[version].weights, models[version].scales
        for query, result in replies[:4]:  # the reference is slow
            assert_same_hits(result, reference.retrieve(query))


def test_a_reader_never_sees_half_a_write(client, name):
    ids = list(range(1500))
    base = client.create(name, {"id": ids, "turn": [0] * len(ids)})

    def write():
        for turn in range(1, 25):
            (base.upsert if turn % 2 else base.update)({"id": ids, "turn": [turn] * len(ids)})

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            hits = base.retrieve({"turn": 0}, k=2000)
            assert [hit.id for hit in hits] == list(map(str, ids))
            assert len({hit.case["turn"] for hit in hits}) == 1
        writing.result()


def test_concurrent_first_writes_get_distinct_ids(client, name):
    base = client.create(name)
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda x: base.upsert([{"x": x}])[0], range(80)))
    assert sorted(map(int, ids)) == list(range(1, 81))
    assert [case["x"] for case in base.get(ids)] == list(range(80))


def test_concurrent_updates_of_one_case_all_stay(client, name):
    names = list("abcdefgh")
    base = client.create(name, [dict.fromkeys(names, 0)])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda attribute: base.update([{"id": 1, attribute: 1}]), names))
    assert base.get([1]) == [{"id": "1"} | dict.fromkeys(names, 1)]
