"""Whether kills, a full disk or a lost worker change the final contents of a store.

    python -m benchmarks.store_faults [kills | disk DIR | worker]

DIR is an empty directory on a small dedicated file system, such as a tmpfs of 30 MB.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.inputs import make_nmea_log
from benchmarks.measure import WORK_DIRECTORY
from seaken.errors import SeakenError
from seaken.pipelines.store import ingest as ingest_module
from seaken.pipelines.store.ingest import ingest
from seaken.store.bronze import writer
from seaken.store.status import store_status
from tests.store.samples import read_silver

INGEST_SCRIPT = """
import sys
from seaken.ais.nmea.decoder import NmeaDecoder
from seaken.pipelines.store.ingest import ingest
from seaken.store.silver import delta
from seaken.store.bronze import writer
writer.SEGMENT_BYTES = 1 << 20
NmeaDecoder().feed(open(sys.argv[2], "rb").read(100_000))
print("loaded", flush=True)
ingest(sys.argv[2:], sys.argv[1])
"""
"""An ingest that prints a line after its imports, so that kills occur during the writes."""


def check_kills(directory: Path, required_kills: int = 50) -> None:
    """Kill the ingest of overlapping and grown logs up to 3 times per store, then complete it."""
    logs, random_delay = _write_logs(directory), random.Random(0).uniform
    ingest(logs, directory / "reference")
    expected = _read_contents(directory / "reference")
    seconds = _run_ingest(directory / "timed", logs, None)
    states, kill_count, store_count = Counter(), 0, 0
    while kill_count < required_kills:
        store, store_count = directory / f"store-{store_count}", store_count + 1
        for _ in range(min(3, required_kills - kill_count)):
            if _run_ingest(store, logs, random_delay(0, seconds)) is None:
                kill_count += 1
                states[_get_last_written_layer(store)] += 1
            else:
                break
        ingest(logs, store)
        assert _read_contents(store) == expected, store
    print(f"{kill_count} kills in {store_count} stores, each then equal to the reference one")
    print(f"furthest write at the kill: {dict(states)}")


def _run_ingest(store: Path, logs: list[Path], kill_after_s: float | None) -> float | None:
    """Return the seconds that an ingest took after its imports, or None if it was killed."""
    with subprocess.Popen(
        [sys.executable, "-c", INGEST_SCRIPT, store, *logs], stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        start_time = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            assert run.wait(kill_after_s) == 0
            return time.monotonic() - start_time
        run.kill()
    return None


def _get_last_written_layer(store: Path) -> str:
    steps = ["bronze", *(f"silver/{t}" for t in ("reports", "others", "vessels", "rejected"))]
    reached = [step for step in [*steps, "silver/receipts"] if (store / step).exists()]
    return reached[-1] if reached else "nothing"


def check_full_disk(directory: Path, small_directory: Path) -> None:
    """Limit the free space in 40 steps, so that every kind of write fails at least once."""
    logs, store, filler = (
        _write_logs(directory),
        small_directory / "store",
        small_directory / "filler",
    )
    ingest(logs, directory / "reference")
    expected = _read_contents(directory / "reference")
    needed = sum(file.stat().st_size for file in (directory / "reference").rglob("*"))
    failures = Counter()
    for free_bytes in range(0, needed, needed // 40):
        filler.write_bytes(bytes(shutil.disk_usage(small_directory).free - free_bytes))
        try:
            ingest(logs, store)
        except (OSError, SeakenError) as error:
            if "No space left" not in str(error):
                raise
            failures[_get_last_written_layer(store)] += 1
        filler.unlink()
        ingest(logs, store)
        assert _read_contents(store) == expected
        shutil.rmtree(store)
    print(f"{failures.total()} full disks, each store then equal to the reference one")
    print(f"furthest write when the disk filled: {dict(failures)}")


def check_lost_worker(directory: Path) -> None:
    from distributed import Client, LocalCluster

    logs = _write_logs(directory, 600_000)
    ingest(logs[1:], directory / "reference")
    ingest_module.CLUSTER_TASK_BYTES = 1
    store = directory / "store"
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        pids = client.run(os.getpid)
        run = pool.submit(ingest, logs[1:], store, scheduler=cluster.scheduler_address)
        while not ((store / "silver" / "reports").exists() or run.done()):
            time.sleep(0.01)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        os.kill(pids[busy], signal.SIGKILL)
        run.result()
    assert _read_contents(store) == _read_contents(directory / "reference")
    print("a worker was killed while it wrote silver; the store equals the reference one")


def _write_logs(directory: Path, lines: int = 60_000) -> list[Path]:
    """Write a log truncated mid-line, the same log grown, and one that overlaps it."""
    data = make_nmea_log(1_000_000).read_bytes()[: lines * 61]
    third = len(data) // 3
    contents = data[:third], data[: 2 * third], data[data.index(b"\n", third) + 1 :]
    for number, content in enumerate(contents):
        (directory / f"{number}.log").write_bytes(content)
    return sorted(directory.glob("*.log"))


def _read_contents(store: Path) -> object:
    return read_silver(store), store_status(store).feeds[0].counts


if __name__ == "__main__":
    writer.SEGMENT_BYTES = 1 << 20
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:2] or ["kills", "worker"]:
        with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as root:
            check = {"kills": check_kills, "disk": check_full_disk, "worker": check_lost_worker}[
                name
            ]
            check(Path(root), *map(Path, sys.argv[2:]))
