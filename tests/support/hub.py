"""A stand-in for the Hugging Face hub, on loopback."""

import json
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def hub(folder):
    """Serves one model, and yields its URL. Each subfolder is a commit, and `main` is the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, parent, last = self.path.partition("?")[0].split("/")
            is_listing = parent == "revision"
            revision = last if is_listing else parent
            commit = max(folder.iterdir()) if revision == "main" else folder / revision
            if is_listing:
                files = [{"rfilename": file.name} for file in commit.iterdir()]
                body = json.dumps({"id": "some/model", "siblings": files}).encode()
            elif (commit / last).is_file():
                body = (commit / last).read_bytes()
            else:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("X-Repo-Commit", commit.name)
            self.send_header("ETag", sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_GET(self):
            self.do_HEAD()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
