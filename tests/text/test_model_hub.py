"""A hub that fails for a moment leaves nothing wrong behind."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnx
import pytest

import likewise
from support.embedding_models import pooled_by, write_model

COMMIT = "c0" * 20
WEIGHTS = "model.onnx_data"


class Hub(BaseHTTPRequestHandler):
    """Serves the folders in `server.models`, but 429 for a path that starts with `server.busy`."""

    def do_GET(self):
        parts, models = self.path.partition("?")[0].strip("/").split("/"), self.server.models
        if self.path.startswith(self.server.busy):
            self.answer(429)
        elif parts[:2] == ["api", "models"]:
            files = (models / parts[3]).rglob("*.*")
            names = [{"rfilename": str(file.relative_to(models / parts[3]))} for file in files]
            self.answer(200, json.dumps({"id": parts[3], "siblings": names}).encode())
        elif (file := models.joinpath(*parts[1:2], *parts[4:])).is_file():
            self.answer(200, file.read_bytes())
        else:
            self.answer(404)

    do_HEAD = do_GET

    def answer(self, code, body=b""):
        self.send_response(code)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Retry-After", 0)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The model `tiny/copy` has its weights in a file apart, and its settings in `tiny/first`."""
    models = tmp_path / "models"
    write_model(models / "first", pooled_by("cls_token"))
    write_model(models / "copy", {"README.md": "base_model: tiny/first"})
    graph = models / "copy" / "model.onnx"
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location=WEIGHTS)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.models, hub.busy = models, ()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=hub.serve_forever).start()
        yield hub
        hub.shutdown()


def pools_by_first_token(server, name, **stated):
    """Whether a new case base does so."""
    measure = {"kind": "embedding", "model": "tiny/copy", **stated}
    base = server.client.create(name, {"text": ["w1 w2", "w3"]}, {"measures": {"text": measure}})
    return base.retrieve({"text": "w1 w9"})[0].distance < 1e-6


@pytest.mark.parametrize("busy", ["/api/models/tiny/copy", "/api/models/tiny/first", "/tiny/first"])
def test_a_hub_that_is_busy_is_an_error_and_the_next_try_works(hub, start_server, busy):
    server, hub.busy = start_server(), busy
    with pytest.raises(likewise.FailedPrecondition, match="Try again"):
        pools_by_first_token(server, "notes")
    hub.busy = ()
    assert pools_by_first_token(server, "notes")


def test_a_cache_that_lacks_the_weights_is_mended_and_then_needs_no_hub(
    hub, start_server, tmp_path
):
    pools_by_first_token(server := start_server(), "notes")
    server.stop()
    for pattern in (WEIGHTS, "likewise-files-*"):  # as an earlier release could leave it
        for file in [*(tmp_path / "cache").rglob(pattern)]:
            file.unlink()
    server = start_server()
    assert pools_by_first_token(server, "mended")
    server.stop()
    hub.busy = "/"
    assert pools_by_first_token(start_server(), "without-the-hub")


def test_an_original_that_the_hub_lacks_is_passed_over(hub, start_server):
    (hub.models / "copy" / "README.md").write_text("base_model: tiny/gone")
    assert pools_by_first_token(start_server(), "notes", pooling="cls")
