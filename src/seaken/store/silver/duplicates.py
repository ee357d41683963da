"""The rules that decide which of a feed's rows silver keeps. They depend on row values alone."""

from datetime import timedelta

import polars as pl

from seaken.store.bronze.feeds import FeedSettings
from seaken.store.silver.tables import ANNOTATIONS, RECEIPTS, VESSELS, VOYAGE_HISTORY, Table

MAX_CLOCK_OFFSET = timedelta(minutes=5)
"""The largest time difference between a live row and its duplicate in the receiver's log."""
CLOCK_JITTER = timedelta(seconds=2.5)
"""Allows for a log's rounding and the network's delay; below a stationary ship's interval."""
MOVING_KN = 1.0
"""A ship at this speed or above does not transmit the same position twice."""
MIN_STATIONARY_PAIRS = 3


def mark_kept_rows(table: Table, rows: pl.DataFrame, feed: FeedSettings) -> pl.DataFrame:
    """Add the column `is_kept`. Among rows that are equal in every column, the first is kept."""
    if feed.has_live_input and "is_live" in table.schema:
        is_duplicate = _find_live_duplicates(table, rows)
        duplicates = rows.filter(is_duplicate).with_columns(is_kept=False)
        return pl.concat(
            [_mark_first_rows(table, rows.filter(~is_duplicate), feed.thin_s), duplicates]
        )
    return _mark_first_rows(table, rows, feed.thin_s)


def _mark_first_rows(table: Table, rows: pl.DataFrame, thin_s: int | None) -> pl.DataFrame:
    columns, timestamp = table.schema.names(), pl.col("time")
    annotations = [name for name in columns if name in ANNOTATIONS]
    key = {name: pl.col(name) for name in columns if name not in ANNOTATIONS}
    if table is RECEIPTS:
        key = {"segment": pl.col("segment")}
    elif table is VOYAGE_HISTORY:
        rows = rows.sort("time", maintain_order=True)
        hourly = rows.select((key | {"time": timestamp.dt.truncate("1h")}).values()).to_struct()
        is_edge = hourly.is_first_distinct() | hourly.is_last_distinct()
        is_kept = is_edge.to_frame("edge").hstack(rows).select(pl.col("edge").any().over(*key))
        return rows.with_columns(is_kept=is_kept.to_series() & _is_first(rows, key, []))
    elif table is VESSELS:
        rows = rows.sort("time", descending=True, maintain_order=True)
        key["time"] = table.truncate_to_period(timestamp)
    elif table.period and thin_s:
        rows, annotations = rows.sort(columns, nulls_last=True, maintain_order=True), []
        slot = timestamp.dt.epoch("s") - timestamp.dt.epoch("s") % 86_400 % thin_s
        names = ("mmsi", "station", "repeated", "own_ship")
        key = {"time": slot} | {name: key[name] for name in names if name in key}
    return rows.with_columns(is_kept=_is_first(rows, key, annotations))


def _is_first(rows: pl.DataFrame, key: dict[str, pl.Expr], tiebreakers: list[str]) -> pl.Series:
    """Return whether each row is the first of its `key`, in the order of `tiebreakers`.

    Only rows with equal hashes of the key's first four columns are compared.
    """
    import numpy as np

    hashes = rows.select(list(key.values())[:4]).hash_rows()
    ordered = np.sort(hashes.to_numpy())
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    indices = hashes.is_in(repeated.implode()).arg_true()
    candidates = rows[indices].with_columns(index=indices)
    candidates = candidates.sort(*tiebreakers, "index", nulls_last=True)
    is_first = np.ones(rows.height, bool)
    is_first[candidates["index"]] = candidates.select(key.values()).to_struct().is_first_distinct()
    return pl.Series(is_first)


def _find_live_duplicates(table: Table, rows: pl.DataFrame) -> pl.Series:
    """Return whether each row is a live row whose transmission is also in an ingested log.

    The two times differ, by the offset of the receiver's clock. Moving ships measure that offset,
    which then distinguishes a stationary ship's duplicates from its other, identical transmissions.
    """
    is_duplicate = pl.repeat(False, rows.height, eager=True)
    is_live = pl.col("is_live").fill_null(False)
    if not 0 < rows["is_live"].sum() < rows.height:
        return is_duplicate
    content = [name for name in table.schema if name not in (*ANNOTATIONS, "time", "station")]
    is_moving = (pl.col("sog") >= MOVING_KN).fill_null(False) if "sog" in content else False
    keyed = rows.select(
        "time",
        is_live,
        content=pl.struct(content).hash(),
        at_station=pl.struct(*content, "station").hash(),
        has_station=pl.col("station").is_not_null(),
        is_moving=is_moving,
    )
    keyed = keyed.with_row_index().sort("time")
    live = keyed.filter(is_live).with_columns(
        key=pl.when("has_station").then("at_station").otherwise("content")
    )
    logged = pl.concat(
        keyed.filter(~is_live).select(key=name, log_time="time")
        for name in ("content", "at_station")
    ).sort("log_time")

    def match_nearest(queries: pl.DataFrame, tolerance: timedelta) -> pl.DataFrame:
        return queries.join_asof(
            logged,
            left_on="time",
            right_on="log_time",
            by="key",
            strategy="nearest",
            tolerance=tolerance,
            check_sortedness=False,
        ).drop_nulls("log_time")

    pairs = match_nearest(live, MAX_CLOCK_OFFSET).with_columns(
        offset=pl.col("log_time") - pl.col("time")
    )
    certain = pairs.filter("is_moving")
    certain = certain.sort(pl.col("offset").abs()).unique(["key", "log_time"], keep="first")
    if certain.is_empty():  # position noise makes most stationary transmissions unique too
        unique_keys = logged["key"].filter(logged["key"].is_unique()).implode()
        certain = pairs.filter(pl.col("key").is_unique(), pl.col("key").is_in(unique_keys))
        certain = certain if certain.height >= MIN_STATIONARY_PAIRS else certain.clear()
    hour = pl.col("time").dt.truncate("1h").alias("hour")
    offsets = certain.group_by(hour).agg(pl.median("offset")).sort("hour")
    corrected = (
        live.with_columns(hour)
        .join_asof(offsets, on="hour", strategy="nearest")
        .select("index", "key", time=pl.col("time") + pl.col("offset").fill_null(timedelta()))
    )
    matched = match_nearest(corrected.sort("time"), CLOCK_JITTER)
    return is_duplicate.scatter(pl.concat([certain["index"], matched["index"]]).unique(), True)
