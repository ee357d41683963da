"""When a Class A ship transmits: its reporting interval and its announced slots."""

import numpy as np
import polars as pl

SHIP = ("mmsi", "hull")
"""The columns that identify one transmitter."""

FRAME_S = 60.0
SLOT_TOLERANCE_S = 1.2
"""Allows for timestamps in whole seconds."""
AT_REST_INTERVAL_S = 180.0
DEFAULT_INTERVAL_S = 10.0
MIN_INTERVAL_COUNT = 20
DOWNSAMPLED_ABOVE_S = 25.0

_TIME_S = pl.col("time").dt.epoch("ms") / 1000


def get_standard_interval_s() -> pl.Expr:
    """Return the reporting interval of ITU-R M.1371 (annex 1, table 1) on a steady course.

    A ship that reports "anchored" or "moored" while moving transmits every 10 s at any speed. A
    stationary ship of unknown status is taken to be moored. Speed limits have a margin of 0.5 kn,
    so that doubt yields the longer interval.
    """
    sog, status = pl.col("sog").fill_null(0), pl.col("status")
    is_at_rest = status.is_in([1, 5]).fill_null(sog <= 0.5)
    return (
        pl.when(is_at_rest & (sog <= 3.5))
        .then(AT_REST_INTERVAL_S)
        .when(is_at_rest | (sog <= 14.5))
        .then(DEFAULT_INTERVAL_S)
        .when(sog <= 23.5)
        .then(6.0)
        .otherwise(2.0)
    )


def add_reporting_intervals(reports: pl.DataFrame, per_ship: bool = True) -> pl.DataFrame:
    """Add `elapsed_s` since the ship's previous report, and the `interval_s` expected in this log.

    That is the standard interval, unless the log is downsampled or, with `per_ship`, the ship
    keeps a slower one throughout. `reports` must be sorted by ship and time.
    """
    is_same_ship = pl.all_horizontal(pl.col(*SHIP).diff() == 0)
    reports = reports.with_columns(
        elapsed_s=pl.when(is_same_ship).then(_TIME_S.diff()), interval_s=get_standard_interval_s()
    )
    elapsed = pl.col("elapsed_s")
    under_way = reports.select(*SHIP, "elapsed_s", "interval_s").filter(
        pl.col("interval_s") < AT_REST_INTERVAL_S, elapsed > 0
    )
    shortest = elapsed.quantile(0.1)
    is_shortest = elapsed.is_between(0.8 * shortest, 1.5 * shortest)
    estimate = pl.when(
        pl.len() >= MIN_INTERVAL_COUNT, shortest > DOWNSAMPLED_ABOVE_S, is_shortest.mean() > 0.4
    ).then(elapsed.filter(is_shortest).median().round())
    log_interval_s = under_way.select(estimate).item() if under_way.height else None
    ships = under_way.filter(per_ship).group_by(SHIP).agg(ship_interval_s=estimate)
    return (
        reports.join(ships, on=SHIP, how="left", maintain_order="left")
        .with_columns(
            interval_s=pl.max_horizontal(
                "interval_s",
                pl.lit(log_interval_s, pl.Float64).fill_null(pl.col("ship_interval_s")),
            )
        )
        .drop("ship_interval_s")
    )


def get_schedule_credit() -> pl.Expr:
    """Return how much a report counts: 1, or less if it is ahead of schedule, as in a turn."""
    fraction = pl.col("elapsed_s") / pl.col("interval_s")
    return pl.when(fraction < 0.7).then(fraction).otherwise(1.0)


def has_report_at(reports: pl.DataFrame, offset_s: float, tolerance_s: float) -> pl.Series:
    """Return whether each row's ship has another report `offset_s` later, within `tolerance_s`.

    `reports` must be sorted by ship and time.
    """
    key = compute_ship_time_key(reports)
    first = np.searchsorted(key, key + offset_s - tolerance_s)
    return pl.Series(np.searchsorted(key, key + offset_s + tolerance_s, side="right") > first)


def compute_ship_time_key(reports: pl.DataFrame) -> np.ndarray:
    """Return ascending seconds, in which the reports of different ships are days apart."""
    is_same_ship = pl.all_horizontal(pl.col(*SHIP).diff() == 0)
    step_s = pl.when(is_same_ship).then(_TIME_S.diff()).otherwise(1e6)
    return reports.select(step_s.cum_sum()).to_series().to_numpy()


def add_announced_slots(reports: pl.DataFrame) -> pl.DataFrame:
    """Add `slot_received`: whether the slot that a report reserves in the next frame was received.

    It is null where the report announces none, and where the log is downsampled.
    """
    if "slot_timeout" not in reports.columns or reports["slot_timeout"].is_null().all():
        return reports.with_columns(slot_received=pl.lit(None, pl.Boolean))
    is_announced = (pl.col("slot_timeout") > 0) & (pl.col("interval_s") <= DEFAULT_INTERVAL_S)
    received = has_report_at(reports, FRAME_S, SLOT_TOLERANCE_S)
    return reports.with_columns(slot_received=pl.when(is_announced).then(received))
