"""Table reading and writing, against plain Polars and pandas on the same files.

The baselines only split the file and parse its times, without validation, conversion or counts.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.measure import DATA, WORK_DIRECTORY, measure_call
from seaken.ais.read import read_source
from seaken.tabular.decompression import open_members
from seaken.tabular.write import write_table

DAY = DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst"
GALVESTON = DATA / "tracks" / "galveston-2020-01-01.csv.gz"
SMALL = DATA / "layouts" / "noaa-2023.csv.gz"


def read_decompressed(path: Path) -> bytes:
    return b"".join(stream.read() for _, stream in open_members(path))


def write_danish_file() -> Path:
    """Repeat the Danish sample 50 times: 1M rows in time order, with text labels and quotes."""
    header, _, rows = read_decompressed(DATA / "layouts" / "denmark-2026.csv.gz").partition(b"\n")
    path = WORK_DIRECTORY / "denmark-1m.csv"
    path.write_bytes(header + b"\n" + rows * 50)
    return path


def write_small_files() -> Path:
    """Split Galveston's first 400,000 rows into 10,000 files."""
    header, *rows = read_decompressed(GALVESTON).splitlines(keepends=True)
    directory = WORK_DIRECTORY / "small-tables"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for index in range(10_000):
        file_rows = rows[index * 40 : (index + 1) * 40]
        (directory / f"{index:05}.csv").write_bytes(header + b"".join(file_rows))
    return directory


def count_reports(path: Path) -> int:
    return sum(batch.reports.height for batch in read_source(path))


def print_costs(title: str, jobs: dict[str, Callable[[], object]], repeats: int = 2) -> None:
    print(title, flush=True)
    for name, job in jobs.items():
        print(f"  {name}: {measure_call(job, repeats)}", flush=True)


def compare_reading(
    title: str, path: Path, time_column: str, time_format: str, pandas: bool = True
) -> None:
    times, text = pl.col(time_column).str.to_datetime(time_format), {"IMO": pl.String}
    jobs: dict[str, Callable[[], object]] = {
        "seaken": lambda: count_reports(path),
        "Polars": lambda: pl.read_csv(path, schema_overrides=text).with_columns(times),
    }
    if pandas:
        jobs["pandas"] = lambda: pd.read_csv(
            path, parse_dates=[time_column], date_format=time_format
        )
    print_costs(f"{title}: {count_reports(path):,} reports kept", jobs)


def main() -> None:
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    iso = "%Y-%m-%dT%H:%M:%S"
    compare_reading("a small gzip file", SMALL, "BaseDateTime", iso)
    compare_reading("Galveston, gzip", GALVESTON, "BaseDateTime", iso)
    compare_reading("the US east and Gulf day, zstd", DAY, "BaseDateTime", iso, pandas=False)
    compare_reading("Danish layout", write_danish_file(), "# Timestamp", "%d/%m/%Y %H:%M:%S", False)
    directory = write_small_files()
    print_costs(
        f"10,000 files: {count_reports(directory):,} reports kept",
        {
            "seaken": lambda: count_reports(directory),
            "Polars": lambda: pl.read_csv(directory / "*.csv", infer_schema=False),
        },
        repeats=1,
    )
    batches = [batch.reports for batch in read_source(GALVESTON)]
    for suffix in ("parquet", "csv", "jsonl", "geojson"):
        path = WORK_DIRECTORY / f"galveston.{suffix}"
        jobs = {
            "write": lambda path=path: write_table(batches, path),
            "read back": lambda path=path: count_reports(path),
        }
        print_costs(f"Galveston as .{suffix}", jobs, repeats=1)


if __name__ == "__main__":
    main()
