"""A minute of 20,000 lines a second over TCP, with the server restarting half way.

python -m benchmarks.store_listen
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import WORK_DIRECTORY
from seaken.ais.nmea.encode import encode_log
from seaken.pipelines.io.ais_reader import read_ais
from seaken.store.read import read_downtime

RATE, SECONDS, PACKETS_PER_SECOND, SHIPS = 20_000, 60, 100, 20_000
DOWN_S = 2


def make_packets() -> list[bytes]:
    """Return packets of distinct synthetic reports without timestamps."""
    step, ship = np.divmod(np.arange(RATE * SECONDS), SHIPS)
    reports = {"mmsi": 219_000_000 + ship, "lat": 50 + ship / 2000, "lon": 3 + step / 10_000}
    lines, size = encode_log(pl.DataFrame(reports)).splitlines(True), RATE // PACKETS_PER_SECOND
    return [b"".join(lines[start : start + size]) for start in range(0, len(lines), size)]


def serve_packets(port: int, packets: list[bytes]) -> float:
    """Send at `RATE`, and return the sender's maximum lag in seconds."""
    with socket.create_server(("127.0.0.1", port)) as server, server.accept()[0] as client:
        start_time, max_lag_s = time.monotonic(), 0.0
        for index, packet in enumerate(packets):
            deadline = start_time + index / PACKETS_PER_SECOND
            time.sleep(max(deadline - time.monotonic(), 0))
            client.sendall(packet)
            max_lag_s = max(max_lag_s, time.monotonic() - deadline)
    return max_lag_s


def main(store: Path) -> None:
    all_packets = make_packets()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "seaken", "listen", f"tcp://127.0.0.1:{port}"]
    listener = subprocess.Popen([*command, "--store", store])
    try:
        max_lag_s = serve_packets(port, all_packets[: len(all_packets) // 2])
        time.sleep(DOWN_S)
        max_lag_s = max(max_lag_s, serve_packets(port, all_packets[len(all_packets) // 2 :]))
        time.sleep(1)
    finally:
        listener.send_signal(signal.SIGTERM)
    _, status, usage = os.wait4(listener.pid, 0)
    assert status == 0
    print(f"sent {RATE * SECONDS:,} lines, stored {read_ais(store).reports.height:,} reports")
    print(f"the sender was at most {max_lag_s:.2f} s behind its schedule")
    print(f"listener: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB")
    print(read_downtime(store))


if __name__ == "__main__":
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as directory:
        main(Path(directory))
