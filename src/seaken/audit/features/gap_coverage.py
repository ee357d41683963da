"""Gap features from the station's reception range and from the other vessels that it received."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.coverage.reception_periods import (
    PERIOD_SLOTS,
    compute_bearing_weight,
    iter_references,
)
from seaken.audit.features.gap_schema import STATION_GAP_CANDIDATES, cast_gaps
from seaken.audit.features.neighbor_traffic import NeighborTraffic
from seaken.audit.features.track_samples import Floats, get_slot_index
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km, wrap_degrees

BEARING_SCALE_DEG, LOG_RANGE_SCALE = 25.0, 0.35
"""The widths of the Gaussian kernels that weight a reference vessel."""
STRENGTH_NOISE = 0.3
KM_PER_RADIAN, KM_PER_LOG_RANGE = 83.0, 17.0
"""The scales of the log-polar projection. It is anisotropic because radio shadows are radial."""
OWN_RANGE_PERIODS = 8


class _SignalChange(NamedTuple):
    on_bearing: Floats  # fraction that weakened, at a similar range and bearing
    overall: Floats  # the same on any bearing
    retained_beyond: Floats  # number at a greater range that kept their strength
    reference_count: Floats


def add_gap_coverage(
    gaps: pl.DataFrame, traffic: NeighborTraffic, ranges: RangeEstimate
) -> pl.DataFrame:
    """Add the columns of `STATION_GAP_CANDIDATES`, assuming a straight route during each gap."""
    site, periods = (ranges.coverage.station.lat, ranges.coverage.station.lon), ranges.periods

    def to_log_polar(lat: Floats, lon: Floats) -> Floats:
        angle, km = (
            np.radians(compute_bearing_deg(*site, lat, lon)),
            compute_distance_km(*site, lat, lon),
        )
        x, y = KM_PER_RADIAN * np.cos(angle), KM_PER_RADIAN * np.sin(angle)
        return np.stack([x, y, KM_PER_LOG_RANGE * np.log1p(km)], -1)

    def get_position(prefix: str) -> Floats:
        return np.array([gaps[prefix + axis].fill_null(gaps[axis]) for axis in ("lat", "lon")])

    def build_queries(position: Floats, period: pl.Expr) -> pl.DataFrame:
        bearing, km = (
            compute_bearing_deg(*site, *position),
            compute_distance_km(*site, *position).clip(1),
        )
        ratio = km / ranges.get_boundary_km(bearing)
        return gaps.select("mmsi", period=period, bearing=bearing, km=km, boundary_ratio=ratio)

    first, last = (get_slot_index(endpoint) // PERIOD_SLOTS for endpoint in ("start", "end"))
    start, end = get_position(""), get_position("end_")
    before, after = build_queries(start, first - 1), build_queries(end, last + 1)
    early, late = build_queries(get_position("ahead_"), first + 1), build_queries(end, last - 1)
    midway = build_queries(start + wrap_degrees(end - start) / 2, (first + last) // 2)
    stages = pl.concat([before, after, early, midway, late])
    on_bearing, overall = _compute_others_range_ratios(stages, periods).reshape(2, 5, -1)
    around, during = np.split(on_bearing.clip(0.3, 3), [2])
    early_km = early["km"].to_numpy()
    range_km = np.maximum(on_bearing[2], 1 / early["boundary_ratio"].to_numpy()) * early_km
    fade = _compute_signal_change(before, periods, 2)
    recovery = _compute_signal_change(after, periods, -2)
    features = gaps.with_columns(
        boundary_ratio_start=np.maximum(before["boundary_ratio"], early["boundary_ratio"]),
        boundary_ratio_end=after["boundary_ratio"],
        reception_range_ratio=range_km / np.maximum(before["km"].to_numpy(), early_km),
        range_retention=during.mean(0) / around.mean(0),
        others_range_ratio=overall[2:].clip(max=2).mean(0),
        own_range_ratio_before=_compute_own_range_ratio(before, periods, -1),
        own_range_ratio_after=_compute_own_range_ratio(after, periods, 1),
        loss_on_bearing=traffic.compute_loss_ahead(gaps, to_log_polar),
        fade_on_bearing=fade.on_bearing,
        fade_overall=fade.overall,
        retained_beyond=fade.retained_beyond,
        reference_count=fade.reference_count,
        recovery_on_bearing=recovery.on_bearing,
        recovery_overall=recovery.overall,
    )
    return cast_gaps(features, STATION_GAP_CANDIDATES)


def _compute_others_range_ratios(queries: pl.DataFrame, periods: pl.DataFrame) -> Floats:
    """Return other vessels' maximum range / `km`: row 0 near the bearing, row 1 on any bearing."""
    effective_km, max_km = periods["effective_km"].to_numpy(), np.zeros((2, queries.height))
    for rows, references, offset_deg in iter_references(queries, periods):
        weights = np.stack([compute_bearing_weight(offset_deg), np.isfinite(offset_deg)])
        max_km[:, rows] = (weights * effective_km[references]).max(2, initial=0)
    return max_km / queries["km"].to_numpy()


def _compute_own_range_ratio(
    queries: pl.DataFrame, periods: pl.DataFrame, direction: Literal[-1, 1]
) -> Floats:
    """Return each vessel's maximum range in the 2 h before (-1) or after (1) `period`, / `km`."""
    shifted = [pl.col("period") + direction * step for step in range(OWN_RANGE_PERIODS)]
    own = pl.concat(queries.select("mmsi", period) for period in shifted).join(
        periods, on=["mmsi", "period"], how="left", maintain_order="left"
    )
    max_km = own["effective_km"].fill_null(0).to_numpy().reshape(OWN_RANGE_PERIODS, -1).max(0)
    return max_km / queries["km"].to_numpy()


def _compute_signal_change(queries: pl.DataFrame, periods: pl.DataFrame, lag: int) -> _SignalChange:
    """Compare other vessels' `strength` in each query's period with that `lag` periods later."""
    shifted = periods.select("mmsi", period=pl.col("period") - lag, later="strength")
    paired = periods.join(shifted, on=["mmsi", "period"], how="left", maintain_order="left")
    now, later, range_km = paired.select("strength", "later", "range_km").fill_null(0).to_numpy().T
    retained = np.minimum(now, later)
    lost = (now - later - STRENGTH_NOISE).clip(0) / (1 - STRENGTH_NOISE)
    km, result = queries["km"].to_numpy()[:, None], np.zeros((4, queries.height))
    for rows, references, offset_deg in iter_references(queries, periods):
        log_ratio = np.log(range_km[references].clip(1) / km[rows])
        overall = np.isfinite(offset_deg) * np.exp(-((log_ratio / LOG_RANGE_SCALE) ** 2))
        on_bearing = overall * np.exp(-((offset_deg / BEARING_SCALE_DEG) ** 2))
        total = lost[references] + retained[references]
        result[:, rows] = (
            *(
                kernel @ lost[references] / (kernel @ total + 0.5)
                for kernel in (on_bearing, overall)
            ),
            (np.isfinite(offset_deg) & (log_ratio > 0)) @ retained[references],
            np.isfinite(offset_deg).sum(1),
        )
    return _SignalChange(*result)
