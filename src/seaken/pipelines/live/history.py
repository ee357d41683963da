"""Bounded reads of a store's history."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from seaken.ais import schema
from seaken.ais.identity import DISTRESS_BEACON, separate_non_ships
from seaken.ais.schema import Batch, conform_to_schema, merge_vessels
from seaken.pipelines.live.clock import QUORUM
from seaken.pipelines.live.window import ReportWindow
from seaken.store.read import open_for_reading
from seaken.store.silver.base import read_in_order
from seaken.store.silver.tables import DEFAULT_FEED, OTHERS, REPORTS, VESSELS, Query
from seaken.store.store import Store

MAX_SCANNED_ROWS = 10_000_000
MAX_OUTLIER_GAP_S = 3600


def get_time_span(store: Store, query: Query | None = None) -> tuple[datetime, datetime] | None:
    """Return bounds on the times of the reports that match `query`, or None if there are none."""
    extents = open_for_reading(store).silver.list_extents(REPORTS, query or Query())
    return extents.select(pl.min("first"), pl.max("last")).row(0) if len(extents) else None


def find_history_span(store: Store) -> tuple[datetime, datetime] | None:
    """Return the times of the first and last report, ignoring a few outliers after the others."""
    if (span := get_time_span(store)) is None:
        return None
    rows = open_for_reading(store).silver.read_rows(REPORTS, limit_query(store, Query(), 100_000))
    times = rows["time"].sort().tail(1000)
    steps_s = times.diff().dt.total_seconds().fill_null(0).to_numpy()
    is_outlier = steps_s > max(MAX_OUTLIER_GAP_S, 20 * np.median(steps_s))
    is_outlier[: max(len(times) - QUORUM, len(times) // 2) + 1] = False
    return span[0], times[int(is_outlier.argmax()) - 1]


def limit_query(store: Store, query: Query, max_rows: int = MAX_SCANNED_ROWS) -> Query:
    """Raise `query.start` as far as needed for the query to match about `max_rows` reports."""
    steps, span = 16, pl.col("last") - pl.col("first")
    excess = (
        open_for_reading(store)
        .silver.list_extents(REPORTS, query)
        .join(pl.DataFrame({"step": range(steps)}), how="cross")
        .select(time=pl.col("first") + span / steps * pl.col("step"), rows=pl.col("rows") / steps)
        .filter(Query(query.start, query.end).to_predicate())
        .sort("time", descending=True)
        .filter(pl.col("rows").cum_sum() > max_rows)
    )
    return replace(query, start=excess["time"][0]) if len(excess) else query


def read_batches(store: Store, query: Query) -> Iterator[Batch]:
    """Yield the distress beacons, then the reports in time order with their static data."""
    silver = open_for_reading(store).silver
    station = pl.coalesce("station", pl.when(pl.col("feed") != DEFAULT_FEED).then("feed"))
    beacon_query = replace(
        query, allowed_values={**query.allowed_values, "kind": [DISTRESS_BEACON]}
    )
    for rows in read_in_order(silver, OTHERS, beacon_query):
        yield Batch(others=conform_to_schema(rows.with_columns(station=station), schema.OTHERS))
    known_mmsis: set[int] = set()
    for rows in read_in_order(silver, REPORTS, query):
        reports = conform_to_schema(rows.with_columns(station=station), schema.REPORTS)
        batch = separate_non_ships(Batch(reports))
        if mmsis := set(rows["mmsi"].unique()) - known_mmsis:
            known_mmsis |= mmsis
            static = silver.read_rows(VESSELS, Query(allowed_values={"mmsi": sorted(mmsis)}))
            batch.vessels = merge_vessels([conform_to_schema(static, schema.VESSELS)])
        yield batch


def read_window(store: Store, query: Query) -> ReportWindow:
    """Read the reports of `query` into a window, which downsamples them if they are too many."""
    window = ReportWindow()
    for batch in read_batches(store, query):
        window.add_batch(batch)
    window.compact_tables()
    return window
