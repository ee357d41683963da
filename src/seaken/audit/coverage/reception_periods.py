"""The vessels that a station received in each 15-minute period, as references for its range."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.audit.features.track_samples import MOVING_KN, SLOT_S, Floats
from seaken.geo.geodesy import wrap_degrees

PERIOD_SLOTS = 3
PERIODS_PER_HOUR = 3600 // (PERIOD_SLOTS * SLOT_S)
MIN_RANGE_FACTOR = 0.65
"""The ratio of the range of continuous reception to the range of sporadic reception."""
SAME_BEARING_DEG, OTHER_BEARING_DEG = 12.0, 40.0
"""The bearing offsets between which the weight of a reference vessel falls from 1 to 0."""


def aggregate_periods(receptions: pl.DataFrame) -> pl.DataFrame:
    """Return one row per vessel and period, sorted by period.

    `strength` is the reception rate relative to near vessels, at most 1. `effective_km` is
    `range_km` times a factor from `MIN_RANGE_FACTOR` (strength 0) to 1.
    """
    periods = receptions.group_by("mmsi", period=pl.col("slot") // PERIOD_SLOTS).agg(
        pl.last("lat", "lon", "range_km", "bearing"),
        pl.sum("report_count", "on_time_count"),
        pl.mean("interval_s", "signal_dbm"),
        start=pl.min("first_time"),
        end=pl.max("time"),
        slot_count=pl.len(),
        moving=pl.last("sog").fill_null(0) >= MOVING_KN,
    )
    range_km = pl.col("range_km")
    strength = pl.mean_horizontal(
        (count / count.filter(range_km <= range_km.median()).median().clip(upper_bound=limit))
        .over("moving")
        .clip(upper_bound=1)
        for count, limit in ((pl.col("slot_count"), PERIOD_SLOTS), (pl.col("report_count"), 15))
    )
    effective_km = range_km * (MIN_RANGE_FACTOR + (1 - MIN_RANGE_FACTOR) * strength)
    return periods.with_columns(strength=strength, effective_km=effective_km).sort("period", "mmsi")


def iter_references(
    queries: pl.DataFrame, periods: pl.DataFrame, half_window: int = 0
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
    """Yield (query rows, reference rows, bearing offsets) for each period in `queries`.

    The references are each vessel's farthest row of `periods` within `half_window` periods. The
    offsets are (queries, references) in degrees, and infinite between a vessel and itself.
    """
    period, mmsi, bearing, effective_km = (
        periods[name].to_numpy() for name in ("period", "mmsi", "bearing", "effective_km")
    )
    query_mmsi, query_bearing = (queries[name].to_numpy()[:, None] for name in ("mmsi", "bearing"))
    order = np.argsort(queries["period"].to_numpy())
    centers, firsts = np.unique(queries["period"].to_numpy()[order], return_index=True)
    for center, rows in zip(centers, np.split(order, firsts)[1:], strict=True):
        window = np.arange(
            *np.searchsorted(period, [center - half_window, center + half_window + 1])
        )
        window = window[np.argsort(-effective_km[window])]
        references = window[np.unique(mmsi[window], return_index=True)[1]]
        offset_deg = np.abs(wrap_degrees(query_bearing[rows] - bearing[references]))
        yield rows, references, np.where(query_mmsi[rows] == mmsi[references], np.inf, offset_deg)


def compute_bearing_weight(offset_deg: Floats) -> Floats:
    return np.interp(offset_deg, [SAME_BEARING_DEG, OTHER_BEARING_DEG], [1, 0])
