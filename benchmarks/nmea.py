"""Decoding of 1M real NMEA lines against aiscat, then start-up and compilation time.

aiscat skips lines that begin with a timestamp, so its input has those removed.
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import aiscat
import polars as pl

from benchmarks.inputs import make_nmea_log
from benchmarks.measure import DATA, Cost, measure_call, measure_command
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.io.convert import convert

POSITION_TYPES = {1, 2, 3, 18, 19, 27}
COLUMNS = {
    "rxuxtime": pl.Float64,
    "mmsi": pl.Int64,
    "lat": pl.Float64,
    "lon": pl.Float64,
    "speed": pl.Float64,
    "course": pl.Float64,
    "heading": pl.Int16,
    "status": pl.Int8,
    "type": pl.Int8,
}


def decode_with_aiscat(path) -> pl.DataFrame:
    rows = [
        tuple(map(message.get, COLUMNS))
        for message in aiscat.from_file(path)
        if message["type"] in POSITION_TYPES
    ]
    return pl.DataFrame(rows, COLUMNS, orient="row")


def write_small_gps_logs(directory: Path, file_count: int) -> Path:
    """Write logs of 100 lines each, whose only timestamps are in GPS sentences."""
    lines = gzip.decompress((DATA / "nmea" / "boat-log-with-gps.nmea.gz").read_bytes()).splitlines(
        True
    )
    for index in range(file_count):
        start = index * 100 % (len(lines) - 100)
        (directory / f"{index:05}.log").write_bytes(b"".join(lines[start : start + 100]))
    return directory


def print_ratio(job: str, seaken: Cost, peer: Cost) -> None:
    print(f"{job}: seaken {seaken}; aiscat {peer}")
    print(f"  ratio: {peer.wall_s / seaken.wall_s:.1f} wall, {peer.cpu_s / seaken.cpu_s:.1f} CPU")


def measure_throughput(directory: Path) -> None:
    path, output = make_nmea_log(1_000_000), directory / "reports.parquet"
    stripped = path.with_suffix(".bare")
    stripped.write_bytes(re.sub(rb"(?m)^\d[^!\n]*", b"", path.read_bytes()))
    print(f"reports: seaken {len(read_ais(path).reports):,}")
    print_ratio(
        "to tables",
        measure_call(lambda: read_ais(path)),
        measure_call(lambda: decode_with_aiscat(stripped), 2),
    )
    print_ratio(
        "to Parquet",
        measure_call(lambda: convert(path, output)),
        measure_call(lambda: decode_with_aiscat(stripped).write_parquet(output), 2),
    )


def measure_small_logs(directory: Path) -> None:
    write_small_gps_logs(directory, 10_000)
    print(f"10,000 GPS logs of 100 lines: {measure_call(lambda: read_ais(directory), 2)}")


def measure_imports() -> float:
    """Return the CPU seconds of a process that only imports Polars and Numba."""
    process = subprocess.Popen([sys.executable, "-c", "import polars, numba"])
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def measure_start_up(directory: Path) -> None:
    arguments = "convert", make_nmea_log(1000), "-o", directory / "reports.parquet"
    pairs = [(measure_command(*arguments).cpu_s, measure_imports()) for _ in range(4)]
    convert_s, imports_s = map(min, zip(*pairs, strict=True))
    print(f"1,000 lines: {convert_s:.2f} CPU s, {convert_s / imports_s:.2f} times the imports")


def measure_compilation(directory: Path) -> None:
    """Convert a log with an empty Numba cache."""
    os.environ["NUMBA_CACHE_DIR"] = str(directory / "cache")
    cost = measure_command("convert", make_nmea_log(1000), "-o", directory / "reports.parquet")
    print(f"first run: {cost}")


JOBS = {
    "throughput": measure_throughput,
    "small-logs": measure_small_logs,
    "start-up": measure_start_up,
    "compilation": measure_compilation,
}


def main() -> None:
    for name in [name for name in sys.argv[1:] if name in JOBS] or JOBS:
        with tempfile.TemporaryDirectory() as directory:
            JOBS[name](Path(directory))


if __name__ == "__main__":
    main()
