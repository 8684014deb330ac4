"""A real nginx on loopback, with the configuration that the guide to production gives."""

import re
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import trustme

from support.database import free_port
from support.programs import program
from support.waiting import eventually

NAME = "cases.localhost"  # Chromium takes it for loopback, but the server does not know it

_PAGE = Path(__file__).parents[2] / "docs/guides/production.md"
# One process that needs no root, and writes only in its own folder.
_FRAME = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    %s
}
"""


@contextmanager
def nginx(server, *edits):
    """Gives its `port` and its `authority`'s file. Each edit is an old text and a new one."""
    executable, port = program("nginx", "nginx", "/usr/sbin/nginx"), free_port()
    with tempfile.TemporaryDirectory() as scratch:
        folder, authority = Path(scratch), trustme.CA()
        certificate = authority.issue_cert(NAME, "127.0.0.1")
        authority.cert_pem.write_to_path(folder / "authority.pem")
        certificate.cert_chain_pems[0].write_to_path(folder / "cases.pem")
        certificate.private_key_pem.write_to_path(folder / "cases.key")
        [text] = re.findall(r"^```nginx\n(.*?)^```", _PAGE.read_text("utf-8"), re.M | re.S)
        for old, new in [
            ("127.0.0.1:8080", server.http_address),
            ("listen 443", f"listen 127.0.0.1:{port}"),
            ("/etc/nginx", scratch),
            *edits,
        ]:
            assert old in text, old
            text = text.replace(old, new)
        (folder / "nginx.conf").write_text(_FRAME % text)
        with subprocess.Popen([executable, "-p", scratch, "-c", "nginx.conf"]) as process:
            try:
                eventually(lambda: _listens(process, port))
                yield SimpleNamespace(port=port, authority=str(folder / "authority.pem"))
            finally:
                process.kill()


def _listens(process, port):
    assert process.poll() is None, "nginx refused its configuration."
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
