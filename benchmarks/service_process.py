"""`seaken serve` as a child process, with loopback feeds and clients, for the server benchmarks."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.pipelines.live.fixtures import wait_until


def find_free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ServiceProcess:
    """Starts the service and waits until it responds. Its log is appended to `STORE.log`."""

    def __init__(self, store: Path, *options: object) -> None:
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [sys.executable, "-m", "seaken", "serve", store, "--port", self.port, *options]
        with store.with_suffix(".log").open("ab") as log:
            self._child = subprocess.Popen(list(map(str, command)), stderr=log)
        self.process = psutil.Process(self._child.pid)
        wait_until(self._is_responding)

    def __enter__(self) -> ServiceProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.terminate()
        self._child.wait()

    @property
    def memory_mb(self) -> float:
        return self.process.memory_info().rss / 1e6

    @property
    def peak_memory_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    @property
    def cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def get_json(self, path: str, **parameters: object) -> list | dict:
        return requests.get(f"{self.url}/api/{path}", parameters, timeout=300).json()

    def read_metric(self, name: str, **labels: str) -> float:
        """Return the sum of the samples of `seaken_NAME` that have `labels`."""
        text = requests.get(f"{self.url}/metrics", timeout=300).text
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"seaken_{name}" and labels.items() <= sample.labels.items()
        )

    def open_stream(self) -> socket.socket:
        """Request `/api/stream`. HTTP/1.0 has no chunked encoding, so the events arrive as is."""
        client = socket.create_connection(("127.0.0.1", self.port))
        client.sendall(b"GET /api/stream HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return client

    def _is_responding(self) -> bool:
        if self._child.poll() is not None:
            raise RuntimeError(f"seaken serve exited with {self._child.returncode}")
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/healthz", timeout=300).ok
        return False


class TcpFeed:
    """A TCP server for one client at a time. What is sent while none is connected is lost."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self.connection: socket.socket | None = None
        threading.Thread(target=self._accept_clients, daemon=True).start()

    def send_lines(self, lines: bytes) -> None:
        wait_until(lambda: self.connection).sendall(lines)

    def disconnect(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            connection.close()

    def _accept_clients(self) -> None:
        while True:
            self.connection = self._listener.accept()[0]


def wait_for_audit(service: ServiceProcess, until_s: float) -> None:
    """Wait until a full audit has covered the reports up to about `until_s`."""
    while service.read_metric("audited_timestamp_seconds") < until_s - 60:
        time.sleep(2)
