"""Runs the PostgreSQL, S3, Dask and TCP examples of docs/store.md, with loopback addresses.

SEAKEN_TEST_POSTGRES=$(.ci/postgres start) python -m benchmarks.store_manual
"""

import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from moto.server import ThreadedMotoServer

from benchmarks.inputs import make_nmea_log
from seaken.store.silver.postgres import split_passwords
from seaken.store.status import store_status

MANUAL = (Path(__file__).parents[1] / "docs" / "store.md").read_text()
STATION = 'id = "2190051"\nlat = 55.052\nlon = 11.989\nantenna_height_m = 100\n'


def find_examples(keyword: str, replacements: dict[str, str]) -> Iterator[list[str]]:
    """Yield the manual's `seaken` commands that contain `keyword`."""
    for line in re.findall(rf"(?m)^seaken .*{keyword}.*", MANUAL):
        print(line, flush=True)
        for old, new in replacements.items():
            line = line.replace(old, new)
        yield [sys.executable, "-m", *shlex.split(line, comments=True)]


@contextmanager
def run_in_background(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_tcp_example(log: bytes) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address = {"192.168.1.20:10110": "{}:{}".format(*server.getsockname())}
        (command,) = find_examples("listen tcp", address)
        with run_in_background(command) as listener:
            with server.accept()[0] as client:
                client.sendall(log)
            server.accept()[0].close()  # it reconnects once it has read everything
    print(f"exit status {listener.returncode}; {store_status('ais').reports:,} reports")
    Path("ais").rename("from-tcp")


def run_postgres_example(url: str) -> None:
    os.environ["PGPASSWORD"] = urlsplit(url).password or ""
    address = {"postgresql://me@db.example.org/ais": split_passwords(url)[0]}
    for command in find_examples("postgresql:", address):
        subprocess.run(command, check=True)
    print(f"{store_status('ais').reports:,} reports")


def run_cluster_examples(stack: ExitStack) -> None:
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    stack.callback(server.stop)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ |= {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    boto3.client("s3").create_bucket(Bucket="bucket")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    dask, loopback = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    loopback += ["--dashboard-address", "127.0.0.1:0"]
    stack.enter_context(run_in_background([*dask, "scheduler", "--port", str(port), *loopback]))
    while is_port_closed(port):
        time.sleep(0.2)
    worker = [*dask, "worker", f"tcp://127.0.0.1:{port}", "--nthreads", "1", *loopback]
    stack.enter_context(run_in_background(worker))
    addresses = {"head:8786": f"127.0.0.1:{port}", "/shared/logs": str(Path("logs").resolve())}
    for command in find_examples("--scheduler", addresses):
        subprocess.run(command, check=True)
    print(f"{store_status('s3://bucket/ais').reports:,} reports")


def is_port_closed(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


if __name__ == "__main__":
    lines = make_nmea_log(50_000).read_bytes()
    with tempfile.TemporaryDirectory() as directory, ExitStack() as cleanup:
        os.chdir(directory)
        os.environ["HOME"] = directory
        Path("logs").mkdir()
        Path("logs/station.log").write_bytes(lines)
        Path("station.toml").write_text(STATION)
        run_tcp_example(lines)
        run_postgres_example(os.environ["SEAKEN_TEST_POSTGRES"])
        run_cluster_examples(cleanup)
