"""`seaken serve` under kills, a stalled client, a dead webhook and a restarted feed. Simulated.

One day of a simulated station is replayed twice, and the alerts of the two runs are compared. After
a kill the feed resends its last hour, as a buffering forwarder does, so both runs get every line.
"""

import random
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import polars as pl

from benchmarks.service_process import ServiceProcess, TcpFeed, wait_for_audit
from seaken.pipelines.demo import SCENE
from seaken.pipelines.simulate import WorldFiles, simulate_world
from tests.pipelines.live.fixtures import WebhookServer, wait_until

CHUNK_S, CHUNK_INTERVAL_S = 600, 0.5
"""The report time in each chunk of the log, and the wall time between two."""
RESENT_CHUNKS = 6


def split_log(path: Path) -> tuple[list[bytes], float]:
    """Return the log in chunks of `CHUNK_S`, and its last timestamp."""
    lines = pl.Series(path.read_text().splitlines(keepends=True))
    seconds = lines.str.extract(r"c:(\d{10})").cast(pl.Int64).forward_fill().cum_max()
    chunks = pl.DataFrame({"line": lines, "chunk": seconds // CHUNK_S}).group_by("chunk")
    texts = chunks.agg(pl.col("line").str.join("")).sort("chunk")["line"]
    return [text.encode() for text in texts], seconds[-1]


def replay_world(world: WorldFiles, store: Path, kill_count: int) -> list[dict]:
    """Return the alerts that the webhook has accepted, each with its finding's final values."""
    (chunks, end_s), generator, feed = split_log(world.log), random.Random(1), TcpFeed()
    kill_indices = set(generator.sample(range(len(chunks)), kill_count))
    with WebhookServer() as webhook:
        options = "--listen", feed.url, "--station", world.station, "--webhook", webhook.url
        service = ServiceProcess(store, *options)
        stalled_clients = [service.open_stream()] if kill_count else []
        for index, chunk in enumerate(chunks):
            if kill_count:
                webhook.status = 503 if 0.25 < index / len(chunks) < 0.7 else 200
            if kill_count and index == len(chunks) // 2:
                feed.disconnect()
            feed.send_lines(chunk)
            time.sleep(generator.uniform(0, 4) if index in kill_indices else CHUNK_INTERVAL_S)
            if index in kill_indices:
                service.kill()
                feed.disconnect()
                service = ServiceProcess(store, *options)
                stalled_clients.append(service.open_stream())
                feed.send_lines(b"".join(chunks[max(index + 1 - RESENT_CHUNKS, 0) : index + 1]))
        with service:
            wait_for_audit(service, end_s)
            wait_until(lambda: not service.read_metric("alerts", state="pending"), 600)
            final = {finding["id"]: finding for finding in service.get_json("findings")}
    return [final[alert["id"]] for alert in webhook.alerts]


def is_same_finding(one: dict, other: dict) -> bool:
    (start, end), (other_start, other_end) = (
        [datetime.fromisoformat(alert[key]) for key in ("start", "end")] for alert in (one, other)
    )
    is_same_subject = (one["kind"], one["mmsi"]) == (other["kind"], other["mmsi"])
    return is_same_subject and start <= other_end and other_start <= end


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        world = simulate_world(Path(name, "world"), 1, bbox=SCENE)
        expected = replay_world(world, Path(name, "undisturbed"), 0)
        actual = replay_world(world, Path(name, "disturbed"), int([*sys.argv, 20][1]))
        print(Path(name, "disturbed.log").read_text().count("step failed"), "audit errors")
    ids = [{a["id"] for a in actual if is_same_finding(a, alert)} for alert in expected]
    distinct_ids = {alert["id"] for alert in actual}
    print(f"undisturbed: {len(expected)} findings")
    print(f"disturbed: {len(distinct_ids)} findings in {len(actual)} deliveries")
    print(f"delivered under exactly one ID: {sum(len(matches) == 1 for matches in ids)}")
    print(f"under the same ID in both runs: {sum(a['id'] in distinct_ids for a in expected)}")
    for alert, matches in zip(expected, ids, strict=True):
        if len(matches) != 1:
            print(f"  {len(matches)} IDs for {alert}")
    for alert in actual:
        if not any(is_same_finding(alert, other) for other in expected):
            print(f"  only when disturbed: {alert}")
