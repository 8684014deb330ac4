"""What the blocking and the async connection share: the channel, deadlines and retries."""

import math
import random
import threading
import time
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from likewise._addresses import Addresses, parsed, target_of
from likewise._bundles import FIELDS, Bundle, Queue
from likewise._errors import Error, FailedPrecondition, InvalidArgument, Unavailable, from_status
from likewise._plans import Rpc
from likewise.v1.likewise_pb2_grpc import LikewiseStub

DEFAULT_TIMEOUT = 60.0

File = str | PathLike[str]

# These take as long as their data demands, so only a call's own timeout limits them.
_OPEN_ENDED = frozenset(
    {
        "Backup",
        "BatchPredict",
        "Cluster",
        "CompareLearners",
        "Evaluate",
        "FindDuplicates",
        "FindRedundant",
        "FindSuspects",
        "ImportCases",
        "Train",
        "UpdateCaseBase",
        "WatchModels",
    }
)

# A wrong address should fail soon, while a server that has answered may be restarting.
_RETRY_SECONDS_AT_FIRST = 1.0
_RETRY_SECONDS = 15.0
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 0.5

# gRPC takes a deadline that overflows its clock for one that has passed.
_LONGEST_TIMEOUT = 1e9

_CHANNEL_OPTIONS = (
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    # Retries are ours, as gRPC's own cannot replay a large stream.
    ("grpc.enable_retries", 0),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 5000),
    # A call to a machine that has vanished fails over, rather than wait for its deadline.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def credentials(
    tls: bool, ca: File | None, cert: File | None, key: File | None
) -> grpc.ChannelCredentials | None:
    if (cert is None) != (key is None):
        raise InvalidArgument("Mutual TLS needs both cert and key.")
    if not tls and ca is None and cert is None:
        return None
    try:
        pems = [None if file is None else Path(file).read_bytes() for file in (ca, key, cert)]
    except OSError as error:
        raise InvalidArgument(f"Cannot read {error.filename}: {error.strerror}.") from None
    return grpc.ssl_channel_credentials(*pems)


def checked_seconds(value: Any, argument: str) -> float:
    if not isinstance(value, int | float) or not value >= 0:
        raise InvalidArgument(f"{argument} is a number of seconds, 0 or more, not {value!r}.")
    return value


class Connection:
    """A channel to a server or its replicas, opened by the first call."""

    transport: ModuleType

    def __init__(
        self,
        address: Addresses,
        token: str | None,
        credentials: grpc.ChannelCredentials | None,
        timeout: float | None,
        retry_for: float | None,
    ):
        self._addresses = parsed(address)
        if token is not None and not (token.isascii() and token.isprintable()):
            raise InvalidArgument("The token must be printable ASCII, without a line end.")
        self.address = ",".join(self._addresses)
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.timeout = math.inf if timeout is None else checked_seconds(timeout, "timeout")
        self.retry_for = None if retry_for is None else checked_seconds(retry_for, "retry_for")
        self.has_answered = False
        self.revision = 0  # the last that a reply named
        self._noting = threading.Lock()
        self._target = ""
        self.closed = False
        self.channel: Any = None
        self._credentials = credentials
        self._stub: LikewiseStub | None = None
        self._queues: dict[str, Queue] | None = {}  # None if the server takes no bundles

    @property
    def peer(self) -> str:
        """For messages."""
        return f"The Likewise server at {self.address}"

    def queue_for(self, rpc: Rpc) -> Queue | None:
        """If the call may travel in a bundle."""
        if (queues := self._queues) is None or rpc.method not in FIELDS:
            return None
        if (name := rpc.request.case_base) not in queues:
            queues.setdefault(name, Queue(name, len(self._addresses)))
        return queues[name]

    def send(self, queue: Queue, bundle: Bundle) -> Any:
        rpc = bundle.rpc(queue.case_base)
        bundle.call = self.start(Attempts(self, rpc), rpc.request)
        return bundle.call

    def bundle_failed(self, queue: Queue, failure: Exception) -> None:
        """Learns what the server takes."""
        if isinstance(failure, grpc.RpcError):
            if failure.code() is grpc.StatusCode.UNIMPLEMENTED:
                self._queues = None
            elif "bundle_calls" in (failure.details() or ""):
                queue.most_calls = max(queue.most_calls // 2, 2)

    def open(self) -> Any:
        self._target, options = target_of(self._addresses), list[Any](_CHANNEL_OPTIONS)
        if len(self._addresses) > 1:  # the name that every replica's certificate must have
            options.append(("grpc.default_authority", self._addresses[0]))
        if self._credentials is None:
            channel = self.transport.insecure_channel(self._target, options)
        else:
            channel = self.transport.secure_channel(self._target, self._credentials, options)
        self.channel, self._stub = channel, LikewiseStub(channel)
        return self._stub

    def resolve_again(self) -> None:
        """A replica may be back at another IP address. Calls under way keep their channel."""
        if self._stub and target_of(self._addresses) != self._target:
            self.open()

    def note(self, revision: int, demanded: int) -> None:
        """A reply has less than was demanded only if the store was replaced by an older one."""
        if revision != self.revision:
            with self._noting:
                if revision > self.revision or revision < demanded:
                    self.revision = revision

    def start(self, attempts: "Attempts", *request: Any, form: str | None = None) -> Any:
        """Makes one attempt at a call, in gRPC's plain form or another, such as "future"."""
        if self.closed:
            raise FailedPrecondition("The client is closed. Connect again.")
        method = getattr(self._stub or self.open(), attempts.rpc.method)
        call = getattr(method, form) if form else method
        metadata = (*self.metadata, ("likewise-revision", str(attempts.revision)))
        return call(*request, timeout=attempts.time_left(), metadata=metadata)


class Attempts:
    """The attempts at one call: they share its deadline, and only UNAVAILABLE earns another."""

    __slots__ = ("_connection", "_deadline", "_failing_since", "revision", "rpc")

    def __init__(self, connection: Connection, rpc: Rpc):
        if rpc.timeout is not None:
            timeout = checked_seconds(rpc.timeout, "timeout")
        else:
            timeout = math.inf if rpc.method in _OPEN_ENDED else connection.timeout
        self.rpc, self.revision = rpc, connection.revision
        self._connection = connection
        self._deadline = time.monotonic() + timeout
        self._failing_since: float | None = None

    def time_left(self) -> float | None:
        left = self._deadline - time.monotonic()
        return left if left < _LONGEST_TIMEOUT else None

    def is_awaited(self) -> bool:
        return time.monotonic() < self._deadline and not self._connection.closed

    def abandon(self) -> None:
        self._deadline = -math.inf

    def succeeded(self, reply: Any) -> None:
        self._connection.has_answered = True
        revision = getattr(reply, "revision", self.revision)
        self._connection.note(revision, self.revision)
        self.revision = revision  # a stream that goes on at another replica must not go back
        self._failing_since = None

    def pause_after(self, failure: grpc.RpcError) -> float:
        """The seconds to wait before the next attempt. Raises the error if there is to be none."""
        error = self.error_of(failure)
        # A backup would start again in the middle of its file.
        if not isinstance(error, Unavailable) or self.rpc.method == "Backup":
            raise error from None
        if not getattr(self.rpc.request, "repeatable", True):
            advice = "The rows came from an iterator, which cannot be sent again; a list can."
            raise Unavailable(f"{error} {advice}") from None
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        waited = now - self._failing_since
        pause = min(_FIRST_PAUSE + waited / 2, _LONGEST_PAUSE) * random.uniform(0.5, 1)
        if waited + pause > self._patience() or now + pause + _FIRST_PAUSE > self._deadline:
            raise error from None
        self._connection.resolve_again()
        return pause

    def error_of(self, failure: grpc.RpcError) -> Error:
        if self._connection.closed:
            return FailedPrecondition("The client was closed during the call.")
        return from_status(failure, self._connection.address, self._connection.peer)

    def _patience(self) -> float:
        if self._connection.retry_for is not None:
            return self._connection.retry_for
        return _RETRY_SECONDS if self._connection.has_answered else _RETRY_SECONDS_AT_FIRST
