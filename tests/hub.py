"""A model hub on this machine, which serves one small model and can be told to go wrong."""

import hashlib
import random
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.weights.catalogue import PRETRAINED_MODELS, PinnedFile

FILES = {"config.json": b'{"layers": 1}', "model.safetensors": random.Random(0).randbytes(300_000)}


class Hub(ThreadingHTTPServer):
    cut_after_bytes = None
    takes_ranges = True
    status = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.requests = dict(FILES), []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, dict(self.headers)))
        asked = self.headers.get("Range") if hub.takes_ranges else None
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        content = hub.files[self.path.rpartition("/")[2]][start:]
        self.send_response(hub.status or (206 if asked else 200))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: hub.cut_after_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Every model in the table has `FILES` for its files, and this hub for its home."""
    pinned = tuple(
        PinnedFile(name, len(each), hashlib.sha256(each).hexdigest()) for name, each in FILES.items()
    )
    for name, model in PRETRAINED_MODELS.items():
        monkeypatch.setitem(PRETRAINED_MODELS, name, replace(model, files=pinned))
    with Hub() as server:
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("SEGLADDER_WEIGHTS", str(tmp_path / "weights"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
