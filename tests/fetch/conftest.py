"""Loopback servers, and a guard that blocks every other host in the download tests."""

import hashlib
import os
import re
import socket
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """Block other hosts, and remove the developer's proxies and keys from the environment."""
    getaddrinfo = socket.getaddrinfo

    def resolve_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            pytest.fail(f"a test tried to resolve {host}")
        return getaddrinfo(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("CDSAPI", "ECMWF_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def sleep_calls(monkeypatch):
    """The durations passed to `time.sleep`, which returns immediately."""
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    return delays


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.005,), daemon=True).start()
        yield running
        running.shutdown()


class Server(ThreadingHTTPServer):
    """A file server with byte ranges and ETags, like S3.

    `faults[path]` lists the faults of the next requests: an HTTP status, or "truncate" to send
    half of the body. `api`, if set, handles paths under /api.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, defaultdict(deque), []
        self.ranges = self.lengths = self.etags = True
        self.api = None

    def list_requests(self, header=None):
        return [headers.get(header) if header else path for path, headers in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append((path, self.headers))
        fault = server.faults[path].popleft() if server.faults[path] else None
        if isinstance(fault, int):
            self.send_reply(fault, b"", {"Retry-After": "7"} if fault == 429 else {})
        elif server.api and path.startswith("/api"):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_reply(*server.api(path, self.headers, body), {})
        elif path not in server.files:
            self.send_reply(404, b"<Error><Code>NoSuchKey</Code></Error>", {})
        else:
            self.send_reply(*self.select_range(server.files[path]), truncate=fault == "truncate")

    do_POST = do_GET

    def select_range(self, data):
        etag = f'"{hashlib.sha1(data).hexdigest()}"'
        headers = {"ETag": etag} if self.server.etags else {}
        byte_range = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (byte_range and self.server.ranges and self.headers.get("If-Range", etag) == etag):
            return 200, data, headers
        first, last = int(byte_range[1]), min(int(byte_range[2] or len(data)), len(data) - 1)
        if first > last:
            return 416, b"", {}
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return 206, data[first : last + 1], headers

    def send_reply(self, status, body, headers, truncate=False):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if self.server.lengths:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):  # a client may disconnect once it has the status
            self.wfile.write(body[: len(body) // 2] if truncate else body)

    def log_message(self, *_):
        pass
