"""A real S3-protocol server on loopback, which counts the bytes that it serves.

Use it with `from tests.s3 import s3, s3_server  # noqa: F401`, and take the fixture `s3`.
"""

import logging
import os
import threading
import uuid
from pathlib import Path

import pytest


class Bucket:
    """A fresh bucket at `url`. The environment points every client at it, in child processes too."""

    def __init__(self, server):
        import boto3

        self._server = server
        self._client = boto3.client("s3")
        self.name = f"bucket-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.http_url = f"{server.endpoint}/{self.name}"
        self._client.create_bucket(Bucket=self.name)

    def upload(self, path, key):
        """Copy a file, or all of a folder, to `key`, and return its URL."""
        path = Path(path)
        for file in [path] if path.is_file() else [x for x in path.rglob("*") if x.is_file()]:
            name = key if file == path else f"{key}/{file.relative_to(path).as_posix()}"
            self._client.put_object(Bucket=self.name, Key=name, Body=file.read_bytes(), ACL="public-read")
        return f"{self.url}/{key}"

    def reads(self, suffix=""):
        """The size of each answer to a GET of an object whose key ends in `suffix`."""
        ours = f"/{self.name}/"
        return [size for path, size in self._server.served if path.startswith(ours) and path.endswith(suffix)]

    def bytes_served(self, suffix=""):
        return sum(self.reads(suffix))

    def reset_counts(self):
        self._server.served.clear()

    def fail_next_reads(self, count):
        """Answer that many GETs with 503, as a store under load does."""
        self._server.faults = count


class _Server:
    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.served, self.faults = [], 0
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.http = make_server("127.0.0.1", 0, self, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self.http.server_port}"

    def __call__(self, environ, start_response):
        is_read = environ["REQUEST_METHOD"] == "GET"
        if is_read and self.faults:
            self.faults -= 1
            start_response("503 Slow Down", [("Content-Length", "0")])
            return [b""]
        body = b"".join(self._moto(environ, start_response))
        if is_read:
            self.served.append((environ["PATH_INFO"], len(body)))
        return [body]


@pytest.fixture(scope="module")
def s3_server():
    import s3fs

    server = _Server()
    threading.Thread(target=server.http.serve_forever, daemon=True).start()
    settings = {
        "AWS_ENDPOINT_URL": server.endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr("boto3.DEFAULT_SESSION", None)
        s3fs.S3FileSystem.clear_instance_cache()  # a client keeps the endpoint that it was made for
        yield server
        s3fs.S3FileSystem.clear_instance_cache()
    server.http.shutdown()


@pytest.fixture
def s3(s3_server):
    s3_server.faults = 0
    return Bucket(s3_server)
