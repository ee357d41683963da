"""Gold's tables of intervals. A row belongs to the month in which it begins, and is never split."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import polars as pl

from seaken.store.store import Store

MAX_GAP = timedelta(days=7)
"""The longest reporting gap within a stationary episode or a port call."""
MARGIN = MAX_GAP + timedelta(days=1)
"""The context read before a month: enough to see that a row began earlier."""
LOOK_AHEAD = MARGIN + timedelta(days=2)
"""The context first read after a month. A row that ends within `MARGIN` of its end may continue."""


class _Layout(NamedTuple):
    start: str
    end: str
    vessels: tuple[str, ...] = ("mmsi",)


_LAYOUTS = {
    "episodes": _Layout("start", "end"),
    "port_calls": _Layout("arrival", "departure"),
    "encounters": _Layout("start", "end", ("mmsi", "other_mmsi")),
}
INTERVAL_TABLES = tuple(_LAYOUTS)


class Intervals(NamedTuple):
    tables: list[pl.DataFrame]
    """In the order of `INTERVAL_TABLES`."""
    until: date
    """The day after the last on which the tables depend."""
    mmsis: list[int]
    """The vessels on whose static data the tables depend."""


def compute_intervals(store: Store, month: date, days: pl.Series) -> Intervals:
    """Return the rows that begin in `month`, given the `days` on which the store has reports.

    The vessels of rows that may continue are read again, over twice the time, until none may.
    """
    first, until = month - MARGIN, get_next_month(month) + LOOK_AHEAD
    window = _compute_window(store, first, until, None)
    mmsis = window[0]["mmsi"].unique().sort().to_list()
    layouts = _LAYOUTS.values()
    tables = [_select_month(*pair, month) for pair in zip(window, layouts, strict=True)]
    while True:
        unfinished = [
            rows.filter(pl.col(layout.end) >= to_midnight(until - MARGIN)).select(layout.vessels)
            for rows, layout in zip(tables, layouts, strict=True)
        ]
        # An unfinished episode may yet become a port call, once the vessel goes to a berth.
        unfinished[1] = pl.concat(unfinished[:2])
        followed = {mmsi for keys in unfinished for column in keys for mmsi in column}
        if not followed:
            return Intervals(tables, until, mmsis)
        previous, until = until, until + (until - month)
        if days.is_between(previous, until, "left").any():
            window = _compute_window(store, first, until, sorted(followed))
            tables = [
                _replace_rows(old, _select_month(new, layout, month), keys, layout)
                for old, new, keys, layout in zip(tables, window, unfinished, layouts, strict=True)
            ]


def get_next_month(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def to_midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _compute_window(
    store: Store, first: date, until: date, mmsis: Sequence[int] | None
) -> list[pl.DataFrame]:
    from seaken.pipelines.events.tables import compute_event_tables

    tables = compute_event_tables(
        store, start=to_midnight(first), end=to_midnight(until), mmsi=mmsis
    )
    return [getattr(tables, name) for name in INTERVAL_TABLES]


def _select_month(rows: pl.DataFrame, layout: _Layout, month: date) -> pl.DataFrame:
    return rows.filter(pl.col(layout.start).dt.date().dt.month_start() == month)


def _replace_rows(
    old: pl.DataFrame, new: pl.DataFrame, keys: pl.DataFrame, layout: _Layout
) -> pl.DataFrame:
    """Return `old`, with the rows of the vessels or pairs in `keys` taken from `new`."""
    row_key = [*layout.vessels, layout.start]
    new = new.join(keys, layout.vessels, "semi")
    if "place" in old.columns:  # places are found from all the vessels, which `new` lacks
        new = new.drop("place").join(old.select(*row_key, "place").unique(row_key), row_key, "left")
    return pl.concat([old.join(keys, layout.vessels, "anti"), new], how="diagonal").sort(row_key)
