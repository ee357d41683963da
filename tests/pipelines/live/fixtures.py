"""A webhook on loopback, and findings and feeds for the tests of the live audit."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl

from seaken.ais.nmea.encode import encode_log
from tests.audit.scenes import get_timestamp


class WebhookServer(ThreadingHTTPServer):
    """Responds with `status`, and records the arrival time and body of each accepted request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.status, self.request_count, self.alerts = 200, 0, []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.request_count += 1
        if status == 200 and body:
            self.server.alerts.append({**json.loads(body), "arrival_s": time.time()})
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


def wait_until(predicate, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := predicate()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def make_finding(start_minute, end_minute, **columns):
    times = {"start": get_timestamp(start_minute), "end": get_timestamp(end_minute)}
    defaults = {"kind": "silence", "mmsi": 1, "lat": 1.0, "lon": 2.0, "score": 0.5, "reason": "gap"}
    return defaults | times | columns


def encode_tracks(*tracks, vessels=None):
    reports = pl.concat(tracks).with_columns(repeated=False, own_ship=False)
    return encode_log(reports.with_columns(pl.col("mmsi") + 512_000_000), vessels)
