"""The store against AISdb, and a 40M-line day.

python -m benchmarks.store peer    1M lines into each; AISDB_PYTHON names a Python with aisdb
python -m benchmarks.store day     ingest the day, then query one port for one hour
python -m benchmarks.store files   10,000 logs of 100 lines against one log; then `store verify`
python -m benchmarks.store gold    the rate of gold, and of PostgreSQL at SEAKEN_TEST_POSTGRES
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.inputs import DAY, DAY_START_S, make_nmea_log
from benchmarks.measure import WORK_DIRECTORY, Cost, measure_call, measure_command
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.store.status import store_status

AISDB = """
import sys, time
from aisdb import SQLiteDBConn, decode_msgs
imported = time.process_time()
with SQLiteDBConn(dbpath=sys.argv[2]) as database:
    decode_msgs([sys.argv[1]], database, "log", type_preference="nmea", verbose=False)
print(time.process_time() - imported, time.process_time())
"""
COPENHAGEN = "12.5,55.6,12.75,55.75"


def make_tagged_log(lines: int) -> Path:
    """Return a log of real sentences with all times in tag blocks, the only form AISdb reads."""
    path = WORK_DIRECTORY / f"tagged-{lines}.nm4"
    if not path.exists():
        text = make_nmea_log(lines * 13 // 10).read_bytes().decode(errors="replace").splitlines()
        line = pl.col("line")
        clock = line.str.extract_groups(r"^(?:2024-01-15 |.*PGHP,1,2024,1,15,)(\d+)\D(\d+)\D(\d+)")
        seconds = sum(clock.struct[n].cast(int) * unit for n, unit in enumerate((3600, 60, 1)))
        epoch = line.str.extract(r"(?:^|c:|\*..,)(\d{10})\b").cast(int)
        rows = pl.DataFrame({"line": text}).select(
            tags=pl.format("s:log,c:{}", pl.coalesce(seconds + DAY_START_S, epoch).forward_fill()),
            sentence=line.str.extract(r"(![A-Z]{2}VD[MO],[^*]*\*[0-9A-F]{2})"),
        )
        rows = rows.drop_nulls().head(lines)
        tag_bytes = np.frombuffer("".join(rows["tags"]).encode(), np.uint8).reshape(lines, -1)
        checksums = np.bitwise_xor.reduce(tag_bytes, axis=1)
        fields = zip(rows["tags"], checksums, rows["sentence"], strict=True)
        path.write_text(
            "".join(f"\\{tags}*{checksum:02X}\\{sentence}\n" for tags, checksum, sentence in fields)
        )
    return path


def count_bytes(root: Path) -> int:
    return sum(file.stat().st_size for file in root.rglob("*") if file.is_file())


def compare_with_aisdb(directory: Path, repeats: int = 3) -> None:
    log, store, database = (
        make_tagged_log(1_000_000),
        directory / "store",
        directory / "aisdb.sqlite",
    )
    peer, command = [], []
    for _ in range(repeats):
        database.unlink(missing_ok=True)
        run = [os.environ.get("AISDB_PYTHON", sys.executable), "-c", AISDB, log, database]
        output = subprocess.run(run, capture_output=True, text=True, check=True).stdout
        peer.append([float(seconds) for seconds in output.splitlines()[-1].split()])
        shutil.rmtree(store, ignore_errors=True)
        command.append(measure_command("ingest", log, "--store", store).cpu_s)
    call = measure_call(lambda: ingest(log, tempfile.mkdtemp(dir=directory)), repeats + 1).cpu_s
    peer_call, peer_process = min(peer)
    print(
        f"CPU s, without imports: seaken {call:.2f}, AISdb {peer_call:.2f}: "
        f"1/{peer_call / call:.1f}"
    )
    print(
        f"CPU s, whole process: seaken {min(command):.2f}, AISdb {peer_process:.2f}: "
        f"1/{peer_process / min(command):.1f}"
    )
    with sqlite3.connect(database) as tables:
        (aisdb_count,) = tables.execute("SELECT count(*) FROM ais_202401_dynamic").fetchone()
    seaken_count = store_status(store).reports
    sizes = (count_bytes(store / "silver") / seaken_count, database.stat().st_size / aisdb_count)
    print(f"reports kept: seaken {seaken_count:,}, AISdb {aisdb_count:,}")
    print(f"bytes per report: all of silver {sizes[0]:.1f}, AISdb {sizes[1]:.1f}")
    print(f"bronze: {count_bytes(store / 'bronze') / log.stat().st_size:.0%} of the log")


def measure_day(directory: Path, lines: int = 40_000_000) -> None:
    log, store = make_nmea_log(lines), directory / "store"
    print(f"ingest {lines:,} lines: {measure_command('ingest', log, '--store', store)}")
    sizes = [
        f"{layer} {count_bytes(store / layer) / 1e6:,.0f} MB" for layer in ("bronze", "silver")
    ]
    print(f"{store_status(store).reports:,} reports; {', '.join(sizes)}")
    hour = {"start": f"{DAY}T12:00", "end": f"{DAY}T13:00", "bbox": COPENHAGEN}
    cost = measure_call(lambda: read_ais(store, **hour), repeats=1)
    print(f"one hour of one port, {read_ais(store, **hour).reports.height:,} reports: {cost}")
    flags = [f"--{name}={value}" for name, value in hour.items()]
    print(f"command: {measure_command('convert', store, *flags, '-o', directory / 'port.parquet')}")
    print(f"the same log again: {measure_command('ingest', log, '--store', store)}")


def measure_small_files(directory: Path, files: int = 10_000, repeats: int = 2) -> None:
    log, logs = make_tagged_log(100 * files), directory / "logs"
    lines = log.read_bytes().splitlines(True)
    logs.mkdir()
    for number in range(files):
        (logs / f"{number:05}.log").write_bytes(b"".join(lines[number * 100 : number * 100 + 100]))
    costs: dict[Path, list[Cost]] = {log: [], logs: []}
    for source in [log, logs] * repeats:
        store = tempfile.mkdtemp(dir=directory)
        costs[source].append(measure_command("ingest", source, "--store", store))
    single, many = min(costs[log]), min(costs[logs])
    print(f"one log: {single}\n{files:,} logs of 100 lines: {many}")
    print(f"ratio: {many.wall_s / single.wall_s:.1f} wall, {many.cpu_s / single.cpu_s:.1f} CPU")
    for flags in ([], ["--quick"]):
        print("verify", *flags, measure_command("store", "verify", store, *flags))


def measure_gold_and_postgres(directory: Path, lines: int = 3_000_000) -> None:
    log, store, station = make_nmea_log(lines), directory / "store", directory / "station.toml"
    station.write_text('id = "2190051"\nlat = 55.052\nlon = 11.989\nantenna_height_m = 100\n')
    ingest(log, store)
    cost = measure_command("store", "gold", store, "--station", station)
    print(f"gold from {lines:,} lines: {cost}; {count_bytes(store / 'gold') / 1e6:.1f} MB")
    if url := os.environ.get("SEAKEN_TEST_POSTGRES"):
        cost = measure_command(
            "ingest", make_nmea_log(10**6), "--store", directory / "pg", "--silver", url
        )
        print(f"1,000,000 lines into PostgreSQL, not counting the server's CPU: {cost}")


BENCHMARKS = {
    "peer": compare_with_aisdb,
    "day": measure_day,
    "files": measure_small_files,
    "gold": measure_gold_and_postgres,
}

if __name__ == "__main__":
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for benchmark in sys.argv[1:2] or BENCHMARKS:
        with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as root:
            BENCHMARKS[benchmark](Path(root), *map(int, sys.argv[2:]))
