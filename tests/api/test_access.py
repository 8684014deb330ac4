"""Tokens, roles and TLS, against running servers."""

import contextlib
import json
import re
import time

import grpc
import psutil
import pytest
import trustme
from google.protobuf import message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc

import likewise
from likewise._server_process import ServerProcess
from likewise.v1 import likewise_pb2
from likewise_server.api.access import ROLES, Role
from support.waiting import eventually
from support.web import Api
from support.wire import channel_to

CALLS = list(likewise_pb2.DESCRIPTOR.services_by_name["Likewise"].methods)
NAMES = ["read", "answer", "teach", "write", "admin"]
SECRETS = {name: f"{name}-0123456789abcdef" for name in [*NAMES, "cars"]}
ENTRIES = [{"name": name, "token": SECRETS[name], "role": name} for name in NAMES]
ENTRIES.append({"name": "cars", "token": SECRETS["cars"], "role": "admin", "case_bases": ["cars"]})
ROWS = [{"x": 1}, {"x": 2}, {"x": 5}]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens.yaml").write_text(json.dumps(ENTRIES))
    arguments = ["--tokens", str(folder / "tokens.yaml"), "--log-level", "debug"]
    server = ServerProcess(
        folder / "data", folder / "log", [*arguments, "--limit", "calls_a_second=200"]
    )
    server.tokens, server.client = (
        folder / "tokens.yaml",
        lambda name: likewise.connect(server.address, token=SECRETS.get(name, name)),
    )
    for name in ("cars", "houses"):
        server.client("admin").create(name, ROWS)
    yield server
    server.stop()


def status_of(server, call, token):
    """Makes a call with a request that names a case base that does not exist, or is empty."""
    request = message_factory.GetMessageClass(call.input_type)()
    if hasattr(request, "case_base"):
        request.case_base = "no such"
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with channel_to(server.address) as channel:
        method = channel.stream_stream(f"/likewise.v1.Likewise/{call.name}")
        replies = method(iter([request.SerializeToString()]), metadata=metadata, timeout=10)
        try:
            list(replies)
        except grpc.RpcError as error:
            return error.code()
    return grpc.StatusCode.OK


def test_every_call_has_a_role():
    assert set(ROLES) == {call.name for call in CALLS} | {"InspectFile", "ImportFile", "AddFile"}


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_a_call_needs_a_token_with_its_role(guarded, call):
    for token in (None, "wrong-0123456789abcdef"):
        assert status_of(guarded, call, token) == grpc.StatusCode.UNAUTHENTICATED
    for role in Role:
        denied = (
            status_of(guarded, call, SECRETS[role.name.lower()])
            == grpc.StatusCode.PERMISSION_DENIED
        )
        assert denied == (role < ROLES[call.name])
    denied = status_of(guarded, call, SECRETS["cars"]) == grpc.StatusCode.PERMISSION_DENIED
    assert denied == (call.name != "ListCaseBases")


@pytest.mark.parametrize("workers", ["1", "2"] if psutil.LINUX else ["1"])  # workers need Linux
def test_the_metrics_name_only_the_case_bases_that_the_token_covers(guarded, start_server, workers):
    server = start_server(None, "--tokens", guarded.tokens, "--workers", workers)
    with likewise.connect(server.address, token=SECRETS["admin"]) as admin:
        for name in ("cars", "houses"):
            admin.create(name, ROWS)
    listed = Api(server, token=SECRETS["read"])("GET", "case-bases")["case_bases"]
    uids = {each["name"]: each["uid"] for each in listed}

    def labels(token):
        page = Api(server, token=SECRETS.get(token, token)).send("GET", "/metrics").text
        found = set(re.findall(r'case_base="(.*?)"', page))
        return len(found) >= 2 and found  # a worker may still be catching up

    assert eventually(lambda: labels("read")) == {"cars", "houses"}
    assert eventually(lambda: labels("cars")) == {"cars", uids["houses"]}
    assert eventually(lambda: labels(None)) == {*uids.values()}
    assert eventually(lambda: labels("wrong-0123456789abcdef")) == {*uids.values()}
    eventually(lambda: "the token of a scrape" in server.log.read_text())


def test_the_roles_are_what_their_names_say(guarded):
    read, teach, write = (guarded.client(role)["cars"] for role in ("read", "teach", "write"))
    assert read.retrieve({"x": 1})[0].id == "1"
    assert teach.feedback([likewise.Triplet(1, 2, 3)]) and write.upsert([{"x": 7}]) == ["4"]
    for refused in (
        lambda: read.feedback([likewise.Triplet(1, 2, 3)]),
        lambda: teach.upsert([{"x": 7}]),
        lambda: guarded.client("write").create("more", ROWS),  # though it travels as an import
        lambda: guarded.client("write").drop("cars"),
    ):
        with pytest.raises(likewise.PermissionDenied, match="needs the role"):
            refused()


def test_an_application_deletes_only_its_own_feedback_and_that_is_logged(guarded):
    shop, expert = (guarded.client(role)["houses"] for role in ("answer", "teach"))
    said = [shop.ask().answer("left")]
    theirs, ours = expert.feedback(said, "web"), shop.feedback(said * 2, "web")
    assert [item.token for item in expert.list_feedback()] == ["teach", "answer", "answer"]
    with pytest.raises(likewise.PermissionDenied, match="only its own"):
        shop.delete_feedback([*ours, *theirs])
    with pytest.raises(likewise.PermissionDenied, match="needs the role"):
        shop.list_feedback()
    assert (shop.delete_feedback(ours[:1]), shop.delete_feedback(source="web")) == (1, 1)
    assert [item.id for item in expert.list_feedback()] == theirs
    lines = [line for line in guarded.log.read_text().splitlines() if "feedback deleted" in line]
    assert [json.loads(line)["caller"] for line in lines] == ["answer", "answer"]


def test_a_token_for_one_case_base_learns_nothing_of_the_others(guarded):
    client = guarded.client("cars")
    assert client.list() == ["cars"] and client["cars"].count()
    with pytest.raises(likewise.PermissionDenied) as refusal:
        client["house"].count()
    assert "houses" not in str(refusal.value)


def test_health_needs_no_token(guarded):
    reply = health_pb2_grpc.HealthStub(channel_to(guarded.address)).Check(
        health_pb2.HealthCheckRequest()
    )
    assert reply.status == reply.SERVING


def test_tokens_are_reloaded_and_a_broken_file_leaves_the_old_ones(guarded):
    new = guarded.client("newcomer-0123456789abcdef")

    def works_after(content):
        guarded.tokens.write_text(content)
        time.sleep(0.7)
        try:
            return bool(new.list())
        except likewise.Unauthenticated:
            return False

    entry = {"name": "new", "token": "newcomer-0123456789abcdef", "role": "read"}
    assert works_after(json.dumps([*ENTRIES, entry]))
    assert works_after("- {name: new, token: newcomer-0123456789abcdef")
    assert not works_after(f"# {json.dumps([entry])}")
    assert not works_after(json.dumps(ENTRIES))
    assert "tokens not reloaded" in guarded.log.read_text()


def test_one_tokens_burst_is_cut_off_and_leaves_the_others_alone(guarded):
    hasty = guarded.client("teach")
    with pytest.raises(likewise.ResourceExhausted, match="calls_a_second is 200"):
        for _ in range(20_000):
            with contextlib.suppress(likewise.NotFound):
                hasty["absent"].count()
    assert guarded.client("read").list()

    def is_served():
        with contextlib.suppress(likewise.ResourceExhausted):
            return hasty.list()

    eventually(is_served, 2)


def test_the_log_has_request_ids_but_no_token_and_no_value(guarded):
    with pytest.raises(likewise.InvalidArgument, match="very private"):
        guarded.client("write")["cars"].upsert([{"x": "very private"}])
    text = guarded.log.read_text()
    assert "very private" not in text and "0123456789abcdef" not in text
    last = [
        line
        for line in map(json.loads, text.splitlines())
        if line.get("status") == "INVALID_ARGUMENT"
    ][-1]
    assert (last["method"], last["caller"], len(last["request_id"])) == ("UpsertCases", "write", 16)


def test_the_command_line_takes_a_token(guarded, command):
    assert "houses" in command(f"list --server {guarded.address} --token {SECRETS['read']}").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--host 0.0.0.0", "--allow-anonymous"),
        ("--tokens absent.yaml", "No such file"),
        ("--tls-cert absent.pem", "both --tls-cert and --tls-key"),
        ("--tls-cert absent.pem --tls-key absent.pem", "Cannot use the TLS files"),
        ("--limit kk=3", 'Did you mean "k"'),
    ],
)
def test_an_unsafe_or_broken_start_is_refused(start_server, arguments, message):
    with pytest.raises(likewise.Unavailable, match=message):
        start_server(None, *arguments.split())


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_admits_only_those_that_it_should(start_server, tmp_path, mutual):
    ours, other = trustme.CA(), trustme.CA()
    pems = {"ca": ours.cert_pem, "other": other.cert_pem}
    for name, authority in (("server", ours), ("friend", ours), ("stranger", other)):
        pems[name] = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    files = {name: tmp_path / f"{name}.pem" for name in pems}
    for name, pem in pems.items():
        pem.write_to_path(files[name])
    arguments = ["--tls-cert", files["server"], "--tls-key", files["server"]]
    server = start_server(None, *arguments, *(["--tls-client-ca", files["ca"]] if mutual else []))

    def admitted(ca=None, identity=None):
        pair = files.get(identity)
        try:
            return (
                likewise.connect(
                    server.address, ca=files.get(ca), cert=pair, key=pair, retry_for=0
                ).list()
                == []
            )
        except likewise.Unavailable:
            return False

    assert admitted("ca", "friend")
    assert not admitted() and not admitted("other", "friend")
    assert admitted("ca") == (not mutual)
    assert not mutual or not admitted("ca", "stranger")


def test_a_suggestion_names_no_case_base_that_the_token_does_not_cover(start_server, tmp_path):
    scoped = {"name": "shop", "token": SECRETS["cars"], "role": "admin"}
    entries = [ENTRIES[NAMES.index("admin")], scoped | {"case_bases": ["house", "car", "carts"]}]
    (tmp_path / "tokens.yaml").write_text(json.dumps(entries))
    server = start_server(None, "--tokens", tmp_path / "tokens.yaml")
    with (
        likewise.connect(server.address, token=SECRETS["admin"]) as admin,
        likewise.connect(server.address, token=SECRETS["cars"]) as shop,
    ):
        for name in ("houses", "cars", "carts"):
            admin.create(name, ROWS)
        for client, name, hint in [
            (admin, "house", ' Did you mean "houses"?'),
            (shop, "house", ""),
            (shop, "car", ' Did you mean "carts"?'),
        ]:
            with pytest.raises(likewise.NotFound) as refusal:
                client.drop(name)
            assert str(refusal.value) == f'There is no case base "{name}".{hint}'
