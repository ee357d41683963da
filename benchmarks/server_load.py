"""`seaken serve` under load, and idle. Every ship is simulated, and all sockets are on loopback.

    python -m benchmarks.server_load load [SECONDS] [--warm] [--browser]
    python -m benchmarks.server_load idle [SECONDS]

`--warm` first ingests 7 hours of the same fleet, so that the audit's window is full from the start.
`--browser` adds Chromium after the measurement, and times its frames while it pans the map.
"""

import selectors
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.service_process import ServiceProcess, TcpFeed, find_free_port, wait_for_audit
from seaken.ais.nmea.encode import encode_log
from seaken.ais.schema import TIME
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_destination
from seaken.pipelines.store.ingest import ingest
from seaken.store.read import read_store
from tests.pipelines.live.fixtures import WebhookServer, wait_until

SHIP_COUNT, LINES_PER_S, CLIENT_COUNT = 5000, 2000, 20
TICKS_PER_S = 20
FIRST_MMSI, FIRST_PROBE_MMSI = 211_000_000, 212_000_000
FEEDS = ("udp-1", "udp-2", "tcp")
STATION = 'id = "udp-1"\nlat = 55\nlon = 4\nantenna_height_m = 100\n'


class Fleet:
    """Ships on straight courses in and around the North Sea, a fifth of them stationary."""

    def __init__(self, ship_count: int, radius_km: float) -> None:
        random, self.epoch_s = np.random.default_rng(0), time.time()
        bearing, km = (
            random.uniform(0, 360, ship_count),
            radius_km * random.random(ship_count) ** 0.5,
        )
        self._lat, self._lon = compute_destination(55.0, 4.0, bearing, km)
        self._cog = random.uniform(0, 359, ship_count).round()
        self._sog = random.uniform(6, 14, ship_count).round(1) * (random.random(ship_count) > 0.2)

    def build_reports(self, ships: np.ndarray, offsets_s: np.ndarray) -> pl.DataFrame:
        sog, cog = self._sog[ships], self._cog[ships]
        km = sog * KM_PER_NAUTICAL_MILE * offsets_s / 3600
        lat, lon = compute_destination(self._lat[ships], self._lon[ships], cog, km)
        columns = {"lat": lat, "lon": lon, "sog": sog, "cog": cog, "heading": cog}
        return pl.DataFrame({"mmsi": FIRST_MMSI + ships, **columns, "status": (sog == 0) * 1})

    def ingest_history(self, store: Path, feeds: tuple[str, ...], interval_s: int) -> None:
        """Store the 7 hours before `epoch_s`, each ship in the feed that it uses later."""
        for index, feed in enumerate(feeds):
            ships = np.arange(index, len(self._sog), len(feeds))
            ships, slots = (
                a.ravel() for a in np.meshgrid(ships, np.arange(-25_200, 0, interval_s))
            )
            offsets_s = slots + ships % interval_s
            times = pl.Series(((self.epoch_s + offsets_s) * 1e6).astype(np.int64)).cast(TIME)
            path = store.with_name(f"{feed}.parquet")
            self.build_reports(ships, offsets_s).with_columns(time=times).write_parquet(path)
            ingest(path, store, feed)


def iter_ticks(fleet: Fleet, duration_s: int) -> Iterator[tuple[list, list[int], list[int]]]:
    """Yield each tick's (feed index, line) pairs, its probes' MMSIs and its jumps' MMSIs.

    Each second has a probe, a ship that is new and whose latency the clients measure, and every
    fifth second has a jump of one report, each in another ship.
    """
    random, per_tick = np.random.default_rng(1), LINES_PER_S // TICKS_PER_S
    jumped: set[int] = set()
    for second in range(duration_s):
        ships = np.arange(second * LINES_PER_S, (second + 1) * LINES_PER_S) % SHIP_COUNT
        offsets_s = time.time() - fleet.epoch_s + np.arange(LINES_PER_S) / LINES_PER_S
        reports = fleet.build_reports(ships, offsets_s)
        probe_row, jump_row = random.choice(LINES_PER_S, 2, replace=False).tolist()
        reports[probe_row, "mmsi"] = FIRST_PROBE_MMSI + second
        jumping = reports[jump_row, "mmsi"]
        if has_jump := second >= 10 and second % 5 == 0 and jumping not in jumped:
            reports[jump_row, "lat"] += 0.5
            jumped.add(jumping)
        lines = encode_log(reports).splitlines(keepends=True)
        for tick in range(TICKS_PER_S):
            probes = [FIRST_PROBE_MMSI + second] * (probe_row // per_tick == tick)
            jumps = [jumping] * (has_jump and jump_row // per_tick == tick)
            rows = range(tick * per_tick, (tick + 1) * per_tick)
            yield [(ships[row] % len(FEEDS), lines[row]) for row in rows], probes, jumps


def read_streams(clients: list[socket.socket], arrivals: list[tuple[int, float]]) -> None:
    """Record the time at which each client receives each probe."""
    selector, marker = selectors.DefaultSelector(), b'"mmsi":212'
    for client in clients:
        selector.register(client, selectors.EVENT_READ, [b""])
    while selector.get_map():
        for key, _ in selector.select():
            try:
                chunk = key.fileobj.recv(1 << 20)
            except ConnectionError:
                chunk = b""
            if not chunk:
                selector.unregister(key.fileobj)
            events, _, key.data[0] = (key.data[0] + chunk).rpartition(b"\n\n")
            now_s = time.time()
            arrivals += [(212_000_000 + int(part[:6]), now_s) for part in events.split(marker)[1:]]


def format_latencies(latencies_s: list[float], expected_count: int) -> str:
    median, high, highest = np.quantile(latencies_s or [np.nan], [0.5, 0.95, 1])
    return (
        f"{len(latencies_s):,} of {expected_count:,} arrived; median {median:.2f} s, "
        f"95th percentile {high:.2f} s, maximum {highest:.2f} s"
    )


def measure_load(directory: Path, duration_s: int, is_warm: bool, has_browser: bool) -> None:
    fleet, tcp, store = Fleet(SHIP_COUNT, 300), TcpFeed(), directory / "store"
    if is_warm:
        fleet.ingest_history(store, FEEDS, 180)
    ports = [find_free_port(socket.SOCK_DGRAM) for _ in FEEDS[:2]]
    urls = [*(f"udp://127.0.0.1:{port}" for port in ports), tcp.url]
    options = [f"--listen={feed}={url}" for feed, url in zip(FEEDS, urls, strict=True)]
    udp, arrivals, sent_s, memory_mb = socket.socket(type=socket.SOCK_DGRAM), [], {}, []

    def send_ticks(seconds: int) -> int:
        start_s, line_count = time.time(), 0
        for tick, (lines, probes, jumps) in enumerate(iter_ticks(fleet, seconds)):
            time.sleep(max(start_s + tick / TICKS_PER_S - time.time(), 0))
            for mmsi in probes + jumps:
                sent_s.setdefault(mmsi, time.time())
            for feed, line in lines:
                if feed < len(ports):
                    udp.sendto(line, ("127.0.0.1", ports[feed]))
            tcp.send_lines(b"".join(line for feed, line in lines if feed == len(ports)))
            line_count += len(lines)
            if tick % TICKS_PER_S == 0:
                memory_mb.append(service.memory_mb)
        return line_count

    with (
        WebhookServer() as webhook,
        ServiceProcess(store, *options, "--webhook", webhook.url) as service,
    ):
        if is_warm:
            wait_for_audit(service, fleet.epoch_s - 180)
        clients = [service.open_stream() for _ in range(CLIENT_COUNT)]
        threading.Thread(target=read_streams, args=(clients, arrivals), daemon=True).start()
        start_s, start_cpu_s = time.time(), service.cpu_s
        line_count = send_ticks(duration_s)
        elapsed_s, cpu_s = time.time() - start_s, service.cpu_s - start_cpu_s
        time.sleep(8)
        print(f"sent {line_count:,} lines in {elapsed_s:.0f} s; {cpu_s / elapsed_s:.0%} of a core")
        latencies_s = [arrival_s - sent_s[mmsi] for mmsi, arrival_s in arrivals]
        print("to a client:", format_latencies(latencies_s, duration_s * CLIENT_COUNT))
        alerts = [alert for alert in webhook.alerts if alert["kind"] == "jump"]
        latencies_s = [a["arrival_s"] - sent_s[a["mmsi"]] for a in alerts if a["mmsi"] in sent_s]
        jump_count = sum(mmsi < FIRST_PROBE_MMSI for mmsi in sent_s)
        print("to the webhook:", format_latencies(latencies_s, jump_count))
        print("all alerts:", dict(Counter(alert["kind"] for alert in webhook.alerts)))
        by_minute = [round(np.median(memory_mb[i : i + 60])) for i in range(0, duration_s, 60)]
        print(f"median MB by minute: {by_minute}; peak {service.peak_memory_mb:.0f} MB")
        for name in ("audit_window_reports", "audit_duration_seconds", "audit_errors_total"):
            print(f"{name}: {service.read_metric(name):,.1f}", flush=True)
        if has_browser:
            extra_counts = []
            sender = threading.Thread(target=lambda: extra_counts.append(send_ticks(30)))
            sender.start()
            measure_browser(service.url, directory.parent / "server-load.png")
            sender.join()
            line_count += extra_counts[0]
            time.sleep(1)
    start = pl.Series([int(fleet.epoch_s * 1e6)]).cast(TIME).item()
    stored_count = sum(len(batch.reports) for batch in read_store(store, start))
    print(f"in the store: {stored_count:,} of {line_count:,} reports")


def measure_browser(url: str, screenshot: Path) -> None:
    """Drag the map while updates arrive, and print the intervals between its frames."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)
        page.locator("body[data-ready]").wait_for()
        page.evaluate(
            "() => { window.frameTimes = []; const record = (time) => (frameTimes.push(time), "
            "requestAnimationFrame(record)); requestAnimationFrame(record); }"
        )
        page.mouse.move(800, 400)
        page.mouse.down()
        for offset in (40, -40) * 5:
            page.mouse.move(800 + offset, 400, steps=30)
        page.mouse.move(800, 400)
        page.mouse.up()
        intervals_ms = np.diff(page.evaluate("frameTimes"))
        median, high, highest = np.quantile(intervals_ms, [0.5, 0.95, 1])
        ship_count = page.get_attribute(".ship-layer", "data-ship-count")
        page.screenshot(path=screenshot)
    print(
        f"panning with {ship_count} ships in view: frames {median:.0f} ms apart, "
        f"95th percentile {high:.0f} ms, maximum {highest:.0f} ms"
    )


def measure_idle(directory: Path, duration_s: int) -> None:
    """One station with 20 ships, one line a second, a full window and one client."""
    fleet, store, port = Fleet(20, 30), directory / "store", find_free_port(socket.SOCK_DGRAM)
    fleet.ingest_history(store, FEEDS[:1], 20)
    (station := directory / "station.toml").write_text(STATION)
    options = "--listen", f"{FEEDS[0]}=udp://127.0.0.1:{port}", "--station", station
    with ServiceProcess(store, *options) as service, socket.socket(type=socket.SOCK_DGRAM) as udp:
        threading.Thread(
            target=read_streams, args=([service.open_stream()], []), daemon=True
        ).start()
        samples = []
        for second in range(2 * duration_s):
            ship, offset_s = np.array([second % 20]), np.array([time.time() - fleet.epoch_s])
            udp.sendto(encode_log(fleet.build_reports(ship, offset_s)), ("127.0.0.1", port))
            time.sleep(1)
            samples.append((time.time(), service.cpu_s))
        elapsed_s, cpu_s = np.subtract(samples[-1], samples[duration_s])
        wait_until(lambda: service.read_metric("audit_window_reports"))
        print(
            f"{cpu_s / elapsed_s:.1%} of a core over {elapsed_s:.0f} s, {service.memory_mb:.0f} MB"
        )


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument.isdigit()]
    with tempfile.TemporaryDirectory() as name:
        if "idle" not in sys.argv:
            flags = "--warm" in sys.argv, "--browser" in sys.argv
            measure_load(Path(name), numbers[0] if numbers else 600, *flags)
        else:
            measure_idle(Path(name), numbers[0] if numbers else 180)
        print(Path(name, "store.log").read_text()[-3000:])
