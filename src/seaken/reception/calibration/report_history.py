"""Features of a ship's earlier reports, and whether its transmission a frame later arrived."""

import numpy as np
import polars as pl
from scipy.special import logit

from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, wrap_degrees
from seaken.reception.calibration.polar import Floats
from seaken.reception.labeling.schedule import (
    DEFAULT_INTERVAL_S,
    FRAME_S,
    SLOT_TOLERANCE_S,
    add_announced_slots,
    add_reporting_intervals,
    compute_ship_time_key,
    get_schedule_credit,
    has_report_at,
)

RATE_PERIODS_S = (25, 65, 185, 600, 1800, 10_800)
LABEL_PERIODS_S = (60, 180, 600, 3600, 900_000)
FRAME_LAGS = (1, 2, 3)
RESELECTION_TOLERANCE_S = 2.2
"""A ship whose slot times out selects another this close to it."""
PRIOR_RECEIVED, PRIOR_MISSED = 1.4, 0.6
FULL_SAMPLING_KM = 20.0
"""Nearer reports are many and nearly all received, so a sample takes fewer of them."""

HISTORY_FEATURES = (
    *(f"rate_{period_s}s" for period_s in RATE_PERIODS_S),
    *(f"next_rate_{period_s}s" for period_s in LABEL_PERIODS_S),
    *(f"slot_{lag}_frames_ago" for lag in FRAME_LAGS),
    *("label_count", "elapsed", "track_age", "interval", "speed", "speed_change", "turn"),
)


def build_history_table(reports: pl.DataFrame, max_rows: int | None = None) -> pl.DataFrame:
    """Describe each report by the same ship's reports up to its time.

    Args:
        reports: The result of `select_station_reports`.
        max_rows: Return a seeded sample of at most this many labelled rows, instead of all rows.

    Returns:
        `mmsi`, `range_km`, `bearing_deg`, the same two dead-reckoned one frame ahead,
        `HISTORY_FEATURES`, and the label `next_received`. That is the announced slot's outcome.
        In a log without announcements it is whether a report on schedule was followed by another
        one frame later. It is null where no transmission is due.
    """
    reports = add_announced_slots(add_reporting_intervals(reports, per_ship=False))
    if reports["slot_received"].is_null().all():
        is_due = (pl.col("interval_s") <= DEFAULT_INTERVAL_S) & (get_schedule_credit() == 1)
        received = has_report_at(reports, FRAME_S, RESELECTION_TOLERANCE_S)
        reports = reports.with_columns(slot_received=pl.when(is_due).then(received))
    labels, rows = reports["slot_received"], np.arange(reports.height)
    if max_rows is not None:
        rows = rows[(labels.is_not_null() & ~reports["inland"]).to_numpy()]
        keys = np.random.default_rng(0).random(len(rows))
        keys /= np.clip(reports["range_km"].to_numpy()[rows] / FULL_SAMPLING_KM, 0.3, 1) ** 2
        rows = np.sort(rows[np.argsort(keys)[:max_rows]])
    key, selected = compute_ship_time_key(reports), reports[rows]
    now, interval_s = key[rows], selected["interval_s"].to_numpy()

    def find_rows(age_s: float) -> np.ndarray:
        return np.searchsorted(key, now - age_s)

    def accumulate(values: pl.Series) -> Floats:
        return np.append(0.0, values.cast(pl.Float64).fill_null(0).cum_sum())

    credits = accumulate(reports.select(get_schedule_credit()).to_series())
    features = []
    for period_s in RATE_PERIODS_S:
        rate = (credits[rows] - credits[find_rows(period_s)]) * interval_s / period_s
        features.append(logit(0.03 + 0.94 * np.minimum(rate, 1)))

    known_age_s = FRAME_S + RESELECTION_TOLERANCE_S
    hits, counts, end = accumulate(labels), accumulate(labels.is_not_null()), find_rows(known_age_s)
    for period_s in LABEL_PERIODS_S:
        start = find_rows(known_age_s + period_s)
        hit_count, label_count = hits[end] - hits[start], counts[end] - counts[start]
        features.append(
            np.log((hit_count + PRIOR_RECEIVED) / (label_count - hit_count + PRIOR_MISSED))
        )
    features += [
        find_rows(lag * FRAME_S - SLOT_TOLERANCE_S) > find_rows(lag * FRAME_S + SLOT_TOLERANCE_S)
        for lag in FRAME_LAGS
    ]

    sog, cog = (reports[name].fill_null(0).to_numpy() for name in ("sog", "cog"))
    earlier = find_rows(2 * FRAME_S)
    elapsed_s = selected["elapsed_s"].fill_null(np.inf).to_numpy()
    features += [
        np.log1p(label_count) / 2,
        np.log(np.clip(elapsed_s / interval_s, 0.2, 300)),
        np.log1p(now - key[find_rows(3600)]) / 2,
        np.log(np.minimum(interval_s, 20) / DEFAULT_INTERVAL_S) * 3,
        np.minimum(sog[rows], 30) / 5,
        np.clip(sog[rows] - sog[earlier], -3, 3),
        np.log1p(np.abs(wrap_degrees(cog[rows] - cog[earlier])) * (sog[rows] > 1)),
    ]
    step_km = sog[rows] * KM_PER_NAUTICAL_MILE * FRAME_S / 3600
    angle = np.radians(cog[rows] - selected["bearing_deg"].to_numpy())
    outward_km, clockwise_km = step_km * np.cos(angle), step_km * np.sin(angle)
    ahead_km = selected["range_km"].to_numpy() + outward_km
    turn_deg = np.degrees(np.arctan2(clockwise_km, ahead_km))
    return selected.select(
        *("mmsi", "range_km", "bearing_deg"),
        *(
            pl.Series(n, f).cast(pl.Float32)
            for n, f in zip(HISTORY_FEATURES, features, strict=True)
        ),
        next_range_km=np.hypot(ahead_km, clockwise_km),
        next_bearing_deg=(pl.col("bearing_deg") + pl.Series(turn_deg)) % 360,
        next_received="slot_received",
    )
