"""The limits that keep a single request from overloading a service. `serve --limit`
changes them.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from typing import Self

from likewise_server.errors import InvalidArgument, ResourceExhausted, show, suggest

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
# The highest values that these limits can be set to. gRPC counts a message's bytes in 32 bits, each
# call or watcher needs a thread, and each level of nesting uses Python's finite stack.
_CEILINGS = {"message_bytes": 2**31 - 1, "calls_in_flight": 4096, "watchers": 4096, "depth": 200}


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 256 << 20
    k: int = 1_000_000
    batch_queries: int = 100_000
    bundle_calls: int = 100
    examples: int = 100
    alternatives: int = 1000
    range_hits: int = 10_000
    reply_hits: int = 2_000_000
    reply_bytes: int = 1024 << 20
    attributes: int = 5000
    value_bytes: int = 16 << 20
    vector_length: int = 65_536
    filter_depth: int = 32
    depth: int = 100
    item_cases: int = 1000
    case_bases: int = 10_000
    profiles: int = 10_000
    # 0 means no limit. `serve` sets it to most of the memory of the machine or container.
    memory_bytes: int = 0
    calls_in_flight: int = 128
    calls_a_second: int = 20_000
    watchers: int = 64

    @property
    def spare_calls(self) -> int:
        """How many calls may run beyond `calls_in_flight`.

        These extra places are kept for other case bases when one case base has taken all the
        ordinary places.
        """
        return self.calls_in_flight // 4

    def check(self, name: str, amount: float, what: str) -> None:
        """Raises ResourceExhausted if `amount` is above the limit called `name`.

        `what` begins the message. It is a format string with {} for the amount, so it must not
        contain text from a user.
        """
        if amount > getattr(self, name):
            raise self.refusal(name, what.format(f"{amount:,.0f}"))

    def refusal(self, name: str, reason: str) -> ResourceExhausted:
        error = ResourceExhausted(
            f"{reason}, but the server's limit {name} is {getattr(self, name):,}."
        )
        error.limit = name
        return error

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Makes `current_limits` return these limits in this thread or task, until the
        block ends.
        """
        token = limits_in_force.set(self)
        try:
            yield
        finally:
            limits_in_force.reset(token)

    def changed(self, settings: Iterable[str]) -> Self:
        """Copies the limits, changed by settings such as "k=500" or
        "memory_bytes=8G,profiles=10".
        """
        names, changes = [field.name for field in fields(self)], {}
        for setting in (part for each in settings for part in each.split(",")):
            name, _, text = (word.strip() for word in setting.partition("="))
            if name not in names:
                hint = suggest(name, names) or f" The limits are {', '.join(names)}."
                raise InvalidArgument(f"There is no limit {show(name)}.{hint}")
            unit = _UNITS.get(text[-1:], 1)
            digits, most = text[:-1] if unit > 1 else text, _CEILINGS.get(name, 2**62)
            if not (digits.isdecimal() and len(digits) < 20 and 0 < int(digits) * unit <= most):
                raise InvalidArgument(
                    f"The limit {name} is a whole number from 1 to {most:,}, as in {name}=100 or "
                    f"{name}=2K, not {show(text)}."
                )
            changes[name] = int(digits) * unit
        return replace(self, **changes)


limits_in_force: ContextVar[Limits] = ContextVar("limits", default=Limits())  # noqa: B039 (it is frozen)

# Returns the limits of the service whose call or background task is running. Code that runs outside
# any service gets the default limits.
current_limits = limits_in_force.get
