"""What the blocking and the async connection share: the channel, deadlines and retries."""

import math
import random
import threading
import time
import warnings
from enum import Enum, auto
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from likewise._addresses import Addresses, parsed, target_of
from likewise._errors import (
    Error,
    FailedPrecondition,
    InvalidArgument,
    StaleWarning,
    Unavailable,
    from_status,
    trailer,
)
from likewise._plans import Rpc
from likewise.v1.likewise_pb2_grpc import LikewiseStub

DEFAULT_TIMEOUT = 60.0

File = str | PathLike[str]

# These calls take as long as their data demands. So the client's default timeout does not apply to
# them, only a timeout that the call itself is given.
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
    # The SDK retries by itself, since gRPC's retries cannot replay a large stream.
    ("grpc.enable_retries", 0),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
)
# A channel pings a silent server after this time, and waits as long again for the answer. So a call
# to a machine that has vanished fails over, rather than wait for its deadline.
_KEEPALIVE_MS = 10_000
# With these options added, a channel skips the replicas whose health checks fail because they have
# lost the database.
_IN_TOUCH_OPTIONS = (
    ("grpc.service_config", '{"healthCheckConfig": {"serviceName": "likewise.v1.Likewise"}}'),
    ("grpc.min_reconnect_backoff_ms", 2000),  # how long gRPC waits for a replica to connect
)
_ROUTE_SECONDS = 1.0  # After this time, reads try the usual route again.
# A read tries the route IN_TOUCH twice, since the first replica may just have been stopping.
_TRIES_IN_TOUCH = 2
# It tries more often after a refusal, since a replica's health checks fail only a moment later.
_TRIES_AFTER_REFUSAL = 10


class Route(Enum):
    """Where a read goes. Each route is taken when the one before it has failed."""

    USUAL = auto()  # to any replica, which refuses if it is out of touch with the database
    IN_TOUCH = auto()  # to the replicas whose health checks pass
    STALE = auto()  # to any replica, which answers from what it has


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
        self.revision = 0  # the latest revision that a reply has named
        self._noting = threading.Lock()
        self._target = ""
        self.closed = False
        self._credentials = credentials
        self._opened: dict[bool, tuple[Any, LikewiseStub]] = {}  # by whether it checks health
        self._route, self._route_ends = Route.USUAL, -math.inf

    @property
    def peer(self) -> str:
        """How error messages refer to the server."""
        return f"The Likewise server at {self.address}"

    @property
    def route(self) -> Route:
        return self._route if time.monotonic() < self._route_ends else Route.USUAL

    def divert(self, route: Route) -> None:
        self._route, self._route_ends = route, time.monotonic() + _ROUTE_SECONDS

    def channels(self) -> list[Any]:
        return [channel for channel, _ in [*self._opened.values()]]

    def open(self, checks_health: bool = False) -> LikewiseStub:
        if opened := self._opened.get(checks_health):
            return opened[1]
        self._target = self._target or target_of(self._addresses)
        options: list[Any] = [*_CHANNEL_OPTIONS, *(_IN_TOUCH_OPTIONS if checks_health else ())]
        options.append(("grpc.keepalive_time_ms", _KEEPALIVE_MS))
        options.append(("grpc.http2.ping_timeout_ms", _KEEPALIVE_MS))
        if len(self._addresses) > 1:  # the name that every replica's certificate must have
            options.append(("grpc.default_authority", self._addresses[0]))
        if self._credentials is None:
            channel = self.transport.insecure_channel(self._target, options)
        else:
            channel = self.transport.secure_channel(self._target, self._credentials, options)
        return self._opened.setdefault(checks_health, (channel, LikewiseStub(channel)))[1]

    def resolve_again(self) -> None:
        """Resolves the addresses again, since a replica may be back at another IP address.

        Calls that are under way keep their old channel.
        """
        if self._opened and (target := target_of(self._addresses)) != self._target:
            self._target, self._opened = target, {}

    def note(self, revision: int, demanded: int) -> None:
        """Remembers a reply's revision, so that later calls demand at least that revision.

        A reply has less than was `demanded` only if the store was replaced by an older one. The
        client then goes back to that revision too.
        """
        if revision != self.revision:
            with self._noting:
                if revision > self.revision or revision < demanded:
                    self.revision = revision

    def start(self, attempts: "Attempts", *request: Any, form: str | None = None) -> Any:
        """Makes one attempt at a call, in gRPC's plain form or another, such as "future"."""
        if self.closed:
            raise FailedPrecondition("The client is closed. Connect again.")
        route = attempts.route = self.route if attempts.reads_memory else None
        method = getattr(self.open(route is Route.IN_TOUCH), attempts.rpc.method)
        call = getattr(method, form) if form else method
        metadata = [*self.metadata, ("likewise-revision", str(attempts.revision))]
        if route in (Route.USUAL, Route.IN_TOUCH):
            metadata.append(("likewise-if-stale", "refuse"))
        return call(*request, timeout=attempts.time_left(), metadata=metadata)


class Attempts:
    """The attempts at one call. They share its deadline, and only UNAVAILABLE is retried."""

    def __init__(self, connection: Connection, rpc: Rpc):
        if rpc.timeout is not None:
            timeout = checked_seconds(rpc.timeout, "timeout")
        else:
            timeout = math.inf if rpc.method in _OPEN_ENDED else connection.timeout
        self.rpc, self.revision = rpc, connection.revision
        self._connection = connection
        self._deadline = time.monotonic() + timeout
        self._failing_since: float | None = None
        self.route: Route | None = None  # the route of the last attempt, if the call is a read
        self._misses = 0  # attempts that failed on the route IN_TOUCH

    @property
    def reads_memory(self) -> bool:
        """Whether the reply may be stale. Writes and backups go to the database, so are not."""
        is_write = self.rpc.method == "ImportCases" or hasattr(self.rpc.request, "request_id")
        return not is_write and self.rpc.method != "Backup"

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
        # If a stream resumes at another replica, that replica must be at least this far.
        self.revision = revision
        self._failing_since, self._misses = None, 0
        if self.route is Route.STALE:
            warnings.warn(
                f"{self._connection.peer} is out of touch with its database, so its answer may "
                "lack recent writes and erasures.",
                StaleWarning,
                stacklevel=5,
            )

    def pause_after(self, failure: grpc.RpcError) -> float:
        """The seconds to wait before the next attempt. Raises the error if there is to be none."""
        error = self.error_of(failure)
        # A backup is not retried, since it would start again in the middle of its file.
        if not isinstance(error, Unavailable) or self.rpc.method == "Backup":
            raise error from None
        if (pause := self._reroute(trailer(failure, "likewise-stale") is not None)) is not None:
            return pause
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

    def _reroute(self, is_stale: bool) -> float | None:
        """Chooses the next route for a read that was refused as stale, or failed on IN_TOUCH.

        Returns the seconds to wait before the next attempt, or None if the route stays the same.
        """
        if self.route is Route.USUAL and is_stale:
            self._connection.divert(Route.IN_TOUCH)
            return 0
        if self.route is Route.IN_TOUCH:
            self._misses += 1
            goes_on = self._misses < (_TRIES_AFTER_REFUSAL if is_stale else _TRIES_IN_TOUCH)
            self._connection.divert(Route.IN_TOUCH if goes_on else Route.STALE)
            return _FIRST_PAUSE if is_stale else 0
        return None

    def _patience(self) -> float:
        if self._connection.retry_for is not None:
            return self._connection.retry_for
        return _RETRY_SECONDS if self._connection.has_answered else _RETRY_SECONDS_AT_FIRST
