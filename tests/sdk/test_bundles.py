"""Calls that wait together travel together, and each keeps what is its own."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import likewise
from likewise.v1 import bundles_pb2 as pb
from support.burdens import SCALED_SERIES, series, until_no_call_is_left
from support.waiting import eventually
from support.web import metric
from support.wire import stub_for

COLOURS = ["red", "green", "blue"]


def rows(count):
    random = np.random.default_rng(0)
    return [
        {"id": n, "x": x, "y": y if n % 7 else None, "colour": COLOURS[n % 3], "price": 10 * x + y}
        for n, (x, y) in enumerate(random.random((count, 2)).tolist())
    ]


def asked(number):
    """A call's name and arguments. Many are alike but for their query, and some are wrong."""
    query = {"x": number / 100, "colour": COLOURS[number % 3]}
    return [
        ("retrieve", {"query": query}),
        ("retrieve", {"query": {"y": number / 100}}),
        ("retrieve", {"like": number}),
        ("retrieve", {"like": number + 10**6 * (number % 3 == 0), "k": 3}),
        ("retrieve", {"query": query, "k": 2, "explain": True, "fields": ["x"]}),
        ("retrieve", {"query": query, "where": {"colour": "red"}, "boost": {"x": 3}}),
        ("retrieve", {"query": {"x": {"$gte": number / 100}}, "distinct": "colour"}),
        ("retrieve", {"query": {"z" if number % 3 else "x": 1}, "radius": 0.1}),
        ("predict", {"query": query}),
        ("predict", {"like": number, "k": 3, "explain": True, "coverage": 0.8}),
    ][number % 10]


def whole(outcome):
    if isinstance(outcome, Exception):
        return type(outcome), str(outcome)
    return outcome, [getattr(outcome, name, None) for name in likewise.Result.__slots__]


def outcome_of(cases, number):
    name, arguments = asked(number)
    try:
        return whole(getattr(cases, name)(**arguments))
    except likewise.Error as error:
        return whole(error)


def calls(server, method, status="OK"):
    return metric(server, f'calls_total{{method="{method}",status="{status}"}}') or 0


def test_calls_from_threads_and_tasks_end_as_they_do_alone_and_are_counted(server, client, name):
    cases, numbers = client.create(name, rows(500), {"solution": "price"}), range(300)

    def counts():
        ends = [("Retrieve", s) for s in ("OK", "NOT_FOUND", "INVALID_ARGUMENT")] + [
            ("Predict", "OK")
        ]
        timed = metric(server, 'call_duration_seconds_count{method="Retrieve"}')
        return np.array([timed, *(calls(server, *end) for end in ends)])

    async def by_tasks():
        async with likewise.connect_async(server.address) as other:
            made = [getattr(other[name], call)(**given) for call, given in map(asked, numbers)]
            return [*map(whole, await asyncio.gather(*made, return_exceptions=True))]

    def by_threads():
        with ThreadPoolExecutor(32) as threads:
            return [*threads.map(lambda number: outcome_of(cases, number), numbers)]

    before, bundles = counts(), calls(server, "Bundle")
    alone, counted = [outcome_of(cases, number) for number in numbers], counts() - before
    assert counted.all() and calls(server, "Bundle") == bundles
    for together in (by_threads, lambda: asyncio.run(by_tasks())):
        before, bundles = counts(), calls(server, "Bundle")
        assert together() == alone
        assert (counts() - before == counted).all()
        eventually(lambda bundles=bundles: calls(server, "Bundle") > bundles, 5)


@pytest.fixture
def curves(client, name):
    """A query on `curve` takes minutes, and one on `x` no time."""
    cases = [{**row, "x": number} for number, row in enumerate(series(1000, 3000))]
    return client.create(name, cases, SCALED_SERIES)


def test_slow_calls_hold_no_other_back_and_end_at_their_own_deadlines(server, curves):
    (slow,) = series(1, 3000)

    async def main():
        async with likewise.connect_async(server.address) as client:
            cases = client[curves.name]
            patient = [asyncio.create_task(cases.retrieve(slow)) for _ in range(4)]
            hasty = asyncio.create_task(cases.retrieve(slow, timeout=0.3))
            quick = await asyncio.gather(*(cases.retrieve({"x": x}, k=1) for x in range(8)))
            assert [result[0].case["x"] for result in quick] == [*range(8)]
            with pytest.raises(likewise.DeadlineExceeded, match="did not answer in time"):
                await hasty
            assert not any(task.done() for task in patient)
            for task in patient:
                task.cancel()
            await asyncio.to_thread(until_no_call_is_left, server)

    asyncio.run(main())


def test_a_thread_does_not_wait_for_slow_calls_and_closing_ends_those(server, curves):
    (slow,), client = series(1, 3000), likewise.connect(server.address)
    cases = client[curves.name]
    with ThreadPoolExecutor(6) as threads, client:
        patient = [threads.submit(cases.retrieve, slow) for _ in range(6)]
        with pytest.raises(likewise.DeadlineExceeded):
            cases.retrieve(slow, timeout=0.2)
        assert cases.retrieve({"x": 7}, k=1)[0].case["x"] == 7
        assert not any(call.done() for call in patient)
    assert all(isinstance(call.exception(), likewise.FailedPrecondition) for call in patient)
    until_no_call_is_left(server)


def retrieval(x, **options):
    return {"retrieve": {"query": {"x": {"number": x}}, "k": 1, **options}}


def outcomes_of(address, metadata=(), **request):
    responses = [*stub_for(address).Bundle(pb.BundleRequest(**request), metadata=metadata)]
    return {one.place: one for response in responses for one in response.outcomes}, responses


def test_any_language_can_send_a_bundle(server, client, name):
    client.create(name, [{"id": x, "x": x, "y": 2 * x} for x in range(5)], {"solution": "y"})
    bundled = [
        retrieval(1),
        retrieval(3),
        retrieval(0, k=-1),
        {**retrieval(1), "timeout_seconds": 0},
    ]
    bundled.append({"predict": retrieval(4)["retrieve"]})
    found, _ = outcomes_of(server.address, case_base=name, calls=bundled)
    assert [found[place].retrieve.hits[0].id for place in (0, 1)] == ["1", "3"]
    assert (found[2].failure.code, found[2].failure.field) == (3, "k")
    assert found[2].failure.request_id in server.log.read_text()
    assert found[3].failure.code == grpc.StatusCode.DEADLINE_EXCEEDED.value[0]
    assert found[4].predict.value.number == 8

    found, [response] = outcomes_of(server.address, case_base=name, calls=bundled[:2], batched=True)
    [one] = response.batches
    assert not found and one.places == [0, 1] and one.batch.columns.ids == ["1", "3"]
    assert [hit.id for hit in client[name].retrieve({"x": 3.0}, k=1, after=one.cursors[1])] == ["2"]


@pytest.mark.parametrize(
    ("bundled", "reason"),
    [
        ([{}], "needs retrieve or predict"),
        ([retrieval(1, case_base="other")], 'a call in it names "other"'),
        ([retrieval(1)] * 101, "limit bundle_calls is 100"),
    ],
)
def test_a_bad_bundle_is_refused_whole(server, bundled, reason):
    with pytest.raises(grpc.RpcError) as refusal:
        outcomes_of(server.address, case_base="any", calls=bundled)
    assert reason in refusal.value.details()


def test_each_call_of_a_bundle_meets_the_limits_alone(start_server, tmp_path):
    token = "secret-0123456789abcdef"
    (tokens := tmp_path / "tokens.yaml").write_text(f"- {{name: a, token: {token}, role: admin}}")
    limits = "calls_a_second=20,reply_hits=2"
    server = start_server(None, "--tokens", tokens, "--limit", limits)
    with likewise.connect(server.address, token=token) as client:
        client.create("line", [{"x": x} for x in range(5)])
    bundle = {
        "case_base": "line",
        "batched": True,
        "metadata": [("authorization", f"Bearer {token}")],
    }
    time.sleep(0.2)  # for the allowance to be whole again
    found, _ = outcomes_of(server.address, calls=[retrieval(1)] * 15, **bundle)
    assert [len(one.retrieve.hits) for one in found.values()] == [1] * 15
    found, _ = outcomes_of(server.address, calls=[retrieval(1)] * 100, **bundle)
    refusals = [one.failure.message for one in found.values() if one.HasField("failure")]
    assert 0 < len(refusals) < 100 and all("calls_a_second" in text for text in refusals)


def test_bundles_shrink_to_what_the_server_takes(start_server):
    server = start_server(None, "--limit", "bundle_calls=10")
    server.client.create("line", [{"id": x, "x": x} for x in range(40)])

    async def main():
        async with likewise.connect_async(server.address) as client:
            for _ in range(5):
                each = (client["line"].retrieve({"x": x}, k=1) for x in range(40))
                assert [hits[0].case["x"] for hits in await asyncio.gather(*each)] == [*range(40)]

    asyncio.run(main())
    assert calls(server, "Bundle", "RESOURCE_EXHAUSTED")
    eventually(lambda: calls(server, "Bundle"), 5)


def test_a_flood_from_one_client_is_sent_a_part_at_a_time(start_server):
    server = start_server(None, "--limit", "calls_in_flight=80")
    server.client.create("line", [{"id": x, "x": x} for x in range(100)])

    async def main():
        async with likewise.connect_async(server.address) as client:
            each = (client["line"].retrieve({"x": n % 100}, k=1) for n in range(12_000))
            return [result[0].case["x"] for result in await asyncio.gather(*each)]

    assert asyncio.run(main()) == [*range(100)] * 120
    assert calls(server, "Bundle") > 100 and not calls(server, "Bundle", "RESOURCE_EXHAUSTED")
