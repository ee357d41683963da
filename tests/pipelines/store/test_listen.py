import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store import listen as listen_module
from seaken.pipelines.store.listen import UptimeTracker, listen
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.store.read import read_downtime
from seaken.store.status import store_status
from tests.store.samples import START, list_bronze_files, make_log, make_traffic, read_silver

UNTIMED_LOG = encode_log(make_traffic(stations=[None]).drop("time"))
LINES = UNTIMED_LOG.splitlines(keepends=True)


@pytest.fixture(autouse=True)
def short_tick(monkeypatch):
    monkeypatch.setattr(listen_module, "TICK_S", 0.05)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def run_listener(address, store, **options):
    """Run `listen`, and yield a function that waits until it has read a given line count."""
    stop, batches = Event(), []
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(listen, address, store, on_batch=batches.append, stop=stop, **options)

        def has_read(lines):
            return run.done() or (batches and sum(b.counts.read for b in batches) >= lines)

        try:
            yield lambda lines: wait_until(lambda: has_read(lines))
        finally:
            stop.set()
        run.result()


def serve_data(port, data):
    with socket.create_server(("127.0.0.1", port)) as server:
        server.settimeout(120)
        with server.accept()[0] as client:
            client.sendall(data)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_tcp_feed_is_timestamped_and_reconnects(tmp_path):
    port, start_time = find_free_port(), datetime.now(UTC) - timedelta(milliseconds=1)
    with run_listener(f"tcp://127.0.0.1:{port}", tmp_path, feed="cape") as wait_for_lines:
        serve_data(port, b"".join(LINES[:50]) + LINES[50][:20])
        wait_for_lines(51)
        disconnect_time = datetime.now(UTC)
        serve_data(port, b"".join(LINES[50:]))
        wait_for_lines(121)
    reports = read_ais(tmp_path).reports
    assert reports.height == 120
    assert set(reports["station"]) == {"cape"}
    assert reports["time"].is_between(start_time, datetime.now(UTC)).all()
    outages = read_downtime(tmp_path, "cape").rows()
    assert any(start <= disconnect_time <= end for _, start, end in outages)
    assert store_status(tmp_path).feeds[0].counts.rejected == {"cut line": 1}
    assert not list((tmp_path / "live").iterdir())


def test_udp_accepts_unterminated_and_split_lines(tmp_path):
    port = find_free_port()
    with (
        run_listener(f"udp://127.0.0.1:{port}", tmp_path) as wait_for_lines,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        wait_for_lines(0)
        for datagram in (LINES[0].strip(), LINES[1][:20], LINES[1][20:], LINES[2] + LINES[3]):
            sender.sendto(datagram, ("127.0.0.1", port))
        wait_for_lines(4)
    assert read_ais(tmp_path).reports.height == 4


def test_sealing_between_fragments_keeps_all_rows_and_source_timestamps(tmp_path, monkeypatch):
    monkeypatch.setattr(listen_module, "SEGMENT_BYTES", 100)
    log, port = make_log(make_traffic()), find_free_port()
    offset = log.index(b"\n", log.index(b"!AIVDM,2,1")) + 1
    with (
        socket.create_server(("127.0.0.1", port)) as server,
        run_listener(f"tcp://127.0.0.1:{port}", tmp_path) as wait_for_lines,
        server.accept()[0] as client,
    ):
        client.sendall(log[:offset])
        wait_for_lines(log.count(b"\n", 0, offset) - 1)
        client.sendall(log[offset:])
        wait_for_lines(log.count(b"\n"))
    stored = read_ais(tmp_path)
    assert (stored.reports.height, stored.vessels.height) == (240, 4)
    assert stored.reports["time"].min() == START
    assert len(list_bronze_files(tmp_path)) > 1
    before = read_silver(tmp_path)
    rebuild_store(tmp_path, gold=False)
    assert read_silver(tmp_path) == before


def test_a_failing_callback_does_not_stop_the_recording(tmp_path, monkeypatch):
    (tmp_path / "in").write_bytes(UNTIMED_LOG)
    with (tmp_path / "in").open() as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        with pytest.raises(ZeroDivisionError):
            listen("-", tmp_path, on_batch=lambda _: 1 / 0)
    assert read_ais(tmp_path).reports.height == 120


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_lines_received_before_a_signal_are_stored(tmp_path, signal_number):
    command = [sys.executable, "-m", "seaken", "listen", "-", "--store", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as listener:
        listener.stdin.write(UNTIMED_LOG)
        listener.stdin.flush()
        wait_until(
            lambda: sum(p.stat().st_size for p in tmp_path.glob("live/*.nmea")) > len(UNTIMED_LOG)
        )
        listener.send_signal(signal_number)
        assert listener.wait() == (0 if signal_number == signal.SIGTERM else -signal_number)
    assert read_ais(tmp_path).reports.height == 120
    assert not list((tmp_path / "live").iterdir())


def test_idle_timeout_counts_as_downtime_from_the_last_line():
    uptime = UptimeTracker(0)
    for now in range(2000):
        uptime.record_poll(now, is_connected=True, has_data=now in (0, 100, 1500))
    assert uptime.get_spans() == [[0, 0], [0, 100], [1500, 1999]]


@pytest.mark.parametrize("address", ["tcp://127.0.0.1", "http://127.0.0.1:1", "tcp://:x", "a.log"])
def test_invalid_address_is_rejected(tmp_path, address):
    with pytest.raises(SeakenError, match="tcp://HOST:PORT"):
        listen(address, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_fragments_are_joined_using_source_timestamps(tmp_path, monkeypatch):
    first, second = [
        line for line in make_log(make_traffic()).splitlines(True) if b"VDM,2," in line
    ][:2]
    (tmp_path / "in").write_bytes(first + second[second.index(b"!") :])
    with (tmp_path / "in").open() as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        assert not listen("-", tmp_path).rejected
    assert read_ais(tmp_path).vessels["time"].dt.year().to_list() == [2024]


def test_udp_senders_are_separate_and_recorded(tmp_path):
    def encode_voyage(mmsi, destination):
        vessel = pl.DataFrame({"mmsi": mmsi, "name": "SHIP", "destination": destination})
        return encode_log(make_traffic().clear(), vessel).splitlines()

    port = find_free_port()
    voyages = (
        encode_voyage(219_000_001, "ROTTERDAM"),
        encode_voyage(219_000_002, "HAMBURG VIA KIEL"),
    )
    with (
        run_listener(f"udp://127.0.0.1:{port}", tmp_path, feed="cape") as wait_for_lines,
        socket.socket(type=socket.SOCK_DGRAM) as first,
        socket.socket(type=socket.SOCK_DGRAM) as second,
    ):
        wait_for_lines(0)
        for lines in (*zip(*voyages, strict=True), LINES[:2]):
            for sender, line in zip((first, second), lines, strict=True):
                sender.sendto(line, ("127.0.0.1", port))
        wait_for_lines(6)
        expected = {f"127.0.0.1:{sender.getsockname()[1]}" for sender in (first, second)}
    stored = read_ais(tmp_path)
    assert stored.vessels["destination"].to_list() == ["ROTTERDAM", "HAMBURG VIA KIEL"]
    assert set(stored.reports["station"]) == expected


def test_arrival_time_settles_the_date_order(tmp_path, monkeypatch):
    now = datetime.now(UTC)
    (tmp_path / "in").write_bytes(f"{now:%d/%m/%Y %H:%M:%S} ".encode() + LINES[0])
    with (tmp_path / "in").open() as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        assert listen("-", tmp_path).read == 1
    assert abs(read_ais(tmp_path).reports.item(0, "time") - now) < timedelta(minutes=2)
