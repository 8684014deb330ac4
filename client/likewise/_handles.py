"""The parts of a client and of a case base that make no call, and so need no async twin."""

from typing import Generic, Self, TypeVar

from likewise._connection import Connection

C = TypeVar("C", bound=Connection)


class ClientHandle(Generic[C]):
    # Without this, Python would loop over client[0], client[1] and so on for ever.
    __iter__ = None

    def __init__(self, connection: C):
        self._connection = connection

    @property
    def address(self) -> str:
        """The server's HOST:PORT, or the replicas' with commas between."""
        return self._connection.address

    @property
    def revision(self) -> int:
        """The store's last revision that this client has seen. No later call sees an older one."""
        return self._connection.revision

    def __repr__(self) -> str:
        return f"<likewise.{type(self).__name__} {self.address}>"


class CaseBaseHandle(Generic[C]):
    def __init__(self, connection: C, name: str, profile: str = ""):
        self._connection = connection
        self._name = name
        self._profile = profile

    @property
    def name(self) -> str:
        """The case base's name."""
        return self._name

    def profile(self, name: str) -> Self:
        """The same cases, with another audience's feedback and models. Makes no call."""
        return type(self)(self._connection, self._name, name)

    def __repr__(self) -> str:
        profile = f", profile {self._profile!r}" if self._profile else ""
        return f"<likewise.{type(self).__name__} {self._name!r}{profile}>"
