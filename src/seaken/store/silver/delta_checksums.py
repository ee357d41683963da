"""Detection of damage to a Delta table's data files and to their entries in its log.

Neither Polars nor Delta Lake checksums either, so a data file's name does:
`RANDOM_STATISTICS_CONTENT-TIMES.parquet`. A name from format 1 is `RANDOM-TIMES.parquet`. Tables
without a period omit `-TIMES`.
"""

import re
import uuid

import polars as pl
from xxhash import xxh3_64_hexdigest

from seaken.store.silver.tables import Table

STATISTICS_COLUMNS = ("time", "mmsi", "lat", "lon", "line")
DEGREE_STEPS = 10_000
"""Bounds in degrees are rounded outward to this many steps, so that they parse exactly."""

_CHECKSUMS = r"_([0-9]+)_([0-9a-f]{16})(?:-[0-9]+)?\.parquet$"
_TIME_CHECKSUM = r"-([0-9]+)\.parquet$"
_MODULUS = 1_000_000_007


class ChecksumError(Exception):
    """A data file or its log entry does not match the checksums in the file's name."""


def compute_statistics(rows: pl.DataFrame) -> pl.DataFrame:
    """Return one row of `rows`, `min.COLUMN` and `max.COLUMN`, with the bounds rounded outward."""
    bounds: dict[str, pl.Expr] = {}
    for name in (name for name in STATISTICS_COLUMNS if name in rows.columns):
        low, high = pl.min(name), pl.max(name)
        if name == "time":
            low, high = low.dt.truncate("1ms"), high.dt.offset_by("999us").dt.truncate("1ms")
        elif name in ("lat", "lon"):
            low = ((low * DEGREE_STEPS).floor() - 1) / DEGREE_STEPS
            high = ((high * DEGREE_STEPS).ceil() + 1) / DEGREE_STEPS
        bounds |= {f"min.{name}": low, f"max.{name}": high}
    return rows.select(rows=pl.len().cast(pl.Int64), **bounds)


def make_file_name(table: Table, rows: pl.DataFrame, statistics: pl.DataFrame, data: bytes) -> str:
    """Return a unique name for the Parquet `data` of `rows`."""
    suffix = f"-{_sum_times(rows)}" if table.period else ""
    checksum = statistics.select(_hash_statistics(statistics)).item()
    return f"{uuid.uuid4().hex[:16]}_{checksum}_{xxh3_64_hexdigest(data)}{suffix}.parquet"


def get_time_checksum(path: pl.Expr) -> pl.Expr:
    return path.str.extract(_TIME_CHECKSUM).cast(pl.Int64)


def has_checksums(path: str) -> bool:
    return re.search(_CHECKSUMS, path) is not None


def check_log_entries(files: pl.DataFrame) -> None:
    """Check the statistics and partitions of `list_data_files`, by which queries skip files."""
    expected = pl.col("path").str.extract(_CHECKSUMS).cast(pl.Int64, strict=False)
    directory = pl.col("path").str.extract("=(.*)/")
    damaged = files.filter(
        (expected != _hash_statistics(files))
        | pl.any_horizontal(pl.exclude("period").is_null())
        | directory.ne_missing(pl.col("period").cast(pl.String))
    )
    if damaged.height:
        raise ChecksumError(f"the log entry of {damaged.item(0, 'path')} is damaged")


def check_data_file(entry: pl.DataFrame, data: bytes) -> None:
    """Check a file against its one-row `entry`: in format 1, only its size, bounds and times."""
    path = entry.item(0, "path")
    if match := re.search(_CHECKSUMS, path):
        is_intact = match[2] == xxh3_64_hexdigest(data)
    else:
        is_intact = len(data) == entry.item(0, "size_bytes") and _matches_entry(entry, data)
    if not is_intact:
        raise ChecksumError(f"{path} is damaged: it does not match its checksum")


def _matches_entry(entry: pl.DataFrame, data: bytes) -> bool:
    names = [name for name in STATISTICS_COLUMNS if f"min.{name}" in entry.columns]
    rows, fields = pl.read_parquet(data, columns=names or None), entry.row(0, named=True)
    times = re.search(_TIME_CHECKSUM, fields["path"])
    return (
        rows.height == fields["rows"]
        and (times is None or int(times[1]) == _sum_times(rows))
        and all(
            rows[name].is_between(fields[f"min.{name}"], fields[f"max.{name}"]).all()
            for name in names
        )
    )


def _sum_times(rows: pl.DataFrame) -> int:
    return int((rows["time"].dt.epoch() % 1_000_003).sum())


def _hash_statistics(statistics: pl.DataFrame) -> pl.Expr:
    checksum = pl.col("rows")
    for name in STATISTICS_COLUMNS:
        for column in (c for c in (f"min.{name}", f"max.{name}") if c in statistics.columns):
            value = pl.col(column)
            value = (value * DEGREE_STEPS).round() if name in ("lat", "lon") else value
            checksum = (
                checksum * 65_599 + value.cast(pl.Int64, strict=False) % _MODULUS
            ) % _MODULUS
    return checksum
