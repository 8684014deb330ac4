"""A site's name and port, as a header or an operator writes them."""

from typing import NamedTuple
from urllib.parse import urlsplit

_USUAL_PORTS = {"http": 80, "https": 443}


class Site(NamedTuple):
    name: str
    port: int | None  # None stands for the usual ports

    def covers(self, origin: "Site") -> bool:
        ports = [self.port] if self.port else _USUAL_PORTS.values()
        return origin.name == self.name and origin.port in ports


def site_of(text: str) -> Site:
    """The name is spelt as a browser sends it, and is empty if the text has none.

    >>> site_of("[::1]:8080"), site_of("https://Cases.Example/likewise/")
    (Site(name='::1', port=8080), Site(name='cases.example', port=443))
    >>> site_of("bücher.example").name, site_of("*.example").name, site_of("cases:port").name
    ('xn--bcher-kva.example', '', '')
    """
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        name = (parts.hostname or "").encode("idna").decode()
        port = parts.port or _USUAL_PORTS.get(parts.scheme)
    except ValueError:
        return Site("", None)
    return Site("" if "*" in name or "@" in parts.netloc else name, port)
