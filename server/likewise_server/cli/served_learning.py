"""What `serve --learn` and `--embed` need from the server that they run in.

They call the service within the process, so they need no token or certificate.
"""

from typing import TYPE_CHECKING

from likewise_server.cli import learning
from likewise_server.errors import FailedPrecondition

if TYPE_CHECKING:
    import likewise
    from likewise_server.service.service import Service


def to_learn(service: "Service", names: list[str]) -> dict[str, str]:
    """The solution of each named case base or, with no names, of each that has one."""
    bases = service.journal.catch_up().by_name
    names = names or [name for name, base in bases.items() if base.schema.solution]
    if not names:
        raise FailedPrecondition(
            "--learn needs a case base with a solution. Give a FILE and --solution COLUMN."
        )
    return {name: learning.solution_of_stored(name, bases[name].schema.solution) for name in names}


def hints(service: "Service", names: list[str], server: str) -> list[str]:
    """Suggests --learn for each named case base that could learn, or with no names for one."""
    found = [
        learning.hint(name, base.schema.solution, server)
        for name, base in service.journal.state.by_name.items()
        if base.schema.solution and base.profile().learner != learning.LEARNER
        if name in names or not names
    ]
    return found if names else found[:1]


def client_of(service: "Service") -> "likewise.Client":
    """A client that calls the running service directly. Closing it leaves the service running."""
    from likewise._client import Client
    from likewise._in_process import InProcessConnection
    from likewise_server.hosting.in_process import InProcess

    calls = InProcess(service)
    return Client(InProcessConnection(lambda: calls, "in this process", None))
