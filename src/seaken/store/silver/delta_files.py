"""The data files of a Delta table: listing, pruning, row order and statistics."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl
from deltalake import DeltaTable

from seaken.store.silver.delta_checksums import STATISTICS_COLUMNS, check_log_entries
from seaken.store.silver.tables import CHUNK_ROWS, Query, Table


def list_data_files(table: Table, log: DeltaTable | None) -> pl.DataFrame:
    """Return `path`, `size_bytes`, `rows`, `period`, `min.COLUMN` and `max.COLUMN` per file."""
    columns = {"path": pl.String(), "size_bytes": pl.Int64(), "rows": pl.Int64()}
    dtypes: dict[str, pl.DataType] = columns | {"period": pl.Date()}
    ranged = [name for name in STATISTICS_COLUMNS if name in table.schema]
    dtypes |= {f"{bound}.{name}": table.schema[name] for name in ranged for bound in ("min", "max")}
    if log is None:
        return pl.DataFrame(schema=dtypes)
    files = pl.DataFrame(log.get_add_actions(flatten=True))
    period = pl.col(f"partition.{table.period}") if table.period else pl.lit(None, pl.Date)
    files = files.with_columns(rows="num_records", period=period).select(*dtypes).sort("path")
    check_log_entries(files)
    return files


def prune_files(files: pl.DataFrame, query: Query) -> pl.DataFrame:
    """Return the files whose column ranges overlap those of `query`."""
    ranges: dict[str, tuple[Any, Any]] = {**query.get_ranges(), "time": (query.start, query.end)}
    for name, (low, high) in ranges.items():
        if low is not None:
            files = files.filter(pl.col(f"max.{name}") >= low)
        if high is not None:
            compare = pl.Expr.lt if name == "time" else pl.Expr.le
            files = files.filter(compare(pl.col(f"min.{name}"), high))
    return files


def group_small_files(files: pl.DataFrame, table: Table) -> Iterator[pl.DataFrame]:
    """Yield groups of small files of one period, adjacent in time, of about one file's rows."""
    small = files.filter(pl.col("rows") < CHUNK_ROWS // 2)
    small = small.sort("min.time") if table.period else small
    batch = (pl.col("rows").cum_sum().over("period") // CHUNK_ROWS).alias("batch")
    groups = small.with_columns(batch).partition_by("period", "batch")
    return (group for group in groups if group.height > 1)


def split_by_period(table: Table, rows: pl.DataFrame) -> list[tuple[date | None, pl.DataFrame]]:
    if rows.is_empty() or not table.period:
        return [(None, rows)] if rows.height else []
    period = rows.select(table.truncate_to_period(pl.col("time")).alias("period")).to_series()
    if period.min() == period.max():
        return [(period[0], rows)]
    return [
        (day, partition.drop("period"))
        for (day,), partition in rows.with_columns(period).group_by("period")
    ]


def cluster_rows(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by 1-degree cell, then MMSI, so that queries skip row groups and tracks compress."""
    if not table.period:
        return rows
    sort_key = pl.col("mmsi")
    if "lat" in table.schema:
        cell = (pl.col("lat") + 90).cast(pl.Int64) * 361 + (pl.col("lon") + 180).cast(pl.Int64)
        sort_key += cell * 2**44
    return rows.sort(sort_key, maintain_order=True)


def encode_statistics(statistics: pl.DataFrame) -> str:
    """Return the result of `compute_statistics` as Delta's JSON. Its columns have no nulls."""
    iso_times = pl.selectors.datetime().dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
    values = statistics.with_columns(iso_times).row(0, named=True)
    stats: dict[str, Any] = {"numRecords": values["rows"]}
    if names := [name for name in STATISTICS_COLUMNS if f"min.{name}" in values]:
        stats |= {f"{b}Values": {n: values[f"{b}.{n}"] for n in names} for b in ("min", "max")}
        stats["nullCount"] = dict.fromkeys(names, 0)
    return json.dumps(stats)
