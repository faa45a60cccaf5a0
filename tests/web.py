"""A web server on loopback that answers range requests. Use it with `from tests.web import web  # noqa: F401`."""

import hashlib
import os
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.videos import write_video


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        file, web = self.server.root / path.lstrip("/"), self.server
        web.requests.append((self.command, path, query))
        if status := web.fault(self.command, path) or (not file.is_file() and 404):
            self.send_error(status)
            return
        data = file.read_bytes()
        tags = {"ETag": f'W/"{hashlib.md5(data).hexdigest()}"', "Last-Modified": formatdate(file.stat().st_mtime)}
        headers = {name: tags[name] for name in web.tags}
        if wanted := web.has_ranges and self.headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            data = data[first : last + 1]
        self.send_response(206 if wanted else 200)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    """Serves `root` at `url`, with the headers named in `tags`. `fault(method, path)` may give an error status."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.fault, self.tags, self.has_ranges = lambda method, path: None, ["ETag", "Last-Modified"], True
        self.requests = []
        self._takes = {}  # the encoder does not always give the same bytes twice

    def put_video(self, name, first=0, size=40_000, time=1e9):
        """The URL of a video of 12 frames that show `first` and up, padded to `size` bytes."""
        path = self.root / name
        data = self._takes.setdefault(first, write_video(path, 12, first=first).read_bytes())
        room = size - len(data)
        path.write_bytes(data + (room.to_bytes(4) + b"free").ljust(room, b"\0"))
        os.utime(path, (time, time))
        return f"{self.url}/{name}"

    def downloads(self, suffix=".mp4"):
        return sum(method == "GET" and path.endswith(suffix) for method, path, _ in self.requests)


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setattr("vidlabel_data.files.remote.RETRY_DELAYS_S", (0, 0, 0))
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path / "user-cache"))  # ports come up again
    with Web(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
