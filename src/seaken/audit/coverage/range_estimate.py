"""A station's reception range by bearing, estimated from its log and its reception model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.coverage.reception_periods import (
    PERIOD_SLOTS,
    PERIODS_PER_HOUR,
    aggregate_periods,
)
from seaken.audit.features.track_samples import MOVING_KN, Floats
from seaken.geo.geodesy import wrap_degrees
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.reception.output.range_contours import BEARINGS_DEG

SECTOR_DEG = 10
SECTOR_COUNT = 360 // SECTOR_DEG
TYPICAL_QUANTILE, CEILING_QUANTILE = 0.3, 0.95
"""Quantiles of the hourly range. The typical one is low, to exclude ducting hours."""
PRIOR_HOURS = 8
"""The weight of the station-wide boundary in each sector's estimate, in hours with crossings."""
DUCTING_RATIO, MIN_DUCTING_HOURS = 2.0, 20
"""An hour is ducting if its range exceeds `DUCTING_RATIO` times the typical range."""


class RangeEstimate:
    """Ranges by bearing. The model's predicted range is scaled down to agree with the log."""

    def __init__(
        self, receptions: pl.DataFrame, windows: pl.DataFrame, coverage: PredictedCoverage
    ) -> None:
        self.windows = windows
        self.periods, self.coverage = aggregate_periods(receptions), coverage
        sectors, horizon_km = (
            _summarize_sectors(self.periods),
            compute_radio_horizon_km(coverage.station),
        )
        self._typical_km = np.full(SECTOR_COUNT, horizon_km)
        self._typical_km[sectors["sector"]] = np.maximum(sectors["typical_km"], self._typical_km[0])
        self._ceiling_km = np.full(SECTOR_COUNT, np.inf)
        if (sectors["ducting_hours"] >= MIN_DUCTING_HOURS).any():
            self._ceiling_km[:] = 0
            self._ceiling_km[sectors["sector"]] = sectors["ceiling_km"]
        self._boundary_km, scale = _estimate_boundary(receptions, coverage)
        self._scale = min(scale, 1.0)

    def get_boundary_km(self, bearing: Floats) -> Floats:
        """Return the range at which vessels typically enter and leave coverage."""
        return self._boundary_km[_get_sector(bearing)]

    def get_ceiling_km(self, bearing: Floats) -> Floats:
        """Return the ducting range, which land limits; infinite before `MIN_DUCTING_HOURS`."""
        return self._ceiling_km[_get_sector(bearing)]

    def get_expected_km(self, period: NDArray[np.int64], bearing: Floats) -> Floats:
        """Return the larger of the typical range and the scaled prediction for the period."""
        predicted_km = self._scale * self.coverage.get_range_km(period // PERIODS_PER_HOUR, bearing)
        return np.maximum(self._typical_km[_get_sector(bearing)], predicted_km)


def _get_sector(bearing: Floats) -> NDArray[np.int64]:
    return np.round(bearing / SECTOR_DEG).astype(np.int64) % SECTOR_COUNT


def _estimate_boundary(
    receptions: pl.DataFrame, coverage: PredictedCoverage
) -> tuple[Floats, float]:
    """Return each sector's boundary in km, and the station-wide ratio of boundary to prediction.

    Each hour has equal weight, regardless of how many vessels a duct adds or removes.
    """
    slot, active = pl.col("slot"), receptions["slot"].unique().implode()
    enters = ((slot.diff() > PERIOD_SLOTS) | (pl.col("mmsi").diff() != 0)).fill_null(True)
    crossings = receptions.filter(
        (enters & (slot - 2).is_in(active))
        | (enters.shift(-1, fill_value=True) & (slot + 2).is_in(active)),
        pl.col("sog").fill_null(MOVING_KN) >= MOVING_KN,
    )
    bearing, centers = crossings["bearing"].to_numpy(), np.arange(0, 360, SECTOR_DEG)[:, None]
    radials = np.abs(wrap_degrees(BEARINGS_DEG - centers)) <= 1.5 * SECTOR_DEG
    model_km = radials @ np.quantile(coverage.ranges_km, TYPICAL_QUANTILE, axis=0) / radials.sum(1)
    model_km = model_km.clip(compute_radio_horizon_km(coverage.station))
    crossings = crossings.select(
        hour=slot // (PERIOD_SLOTS * PERIODS_PER_HOUR),
        ratio=crossings["range_km"].clip(1) / model_km[_get_sector(bearing)],
    )

    def estimate_ratio(rows: pl.DataFrame, prior: list[float]) -> float:
        hourly = rows.group_by("hour").agg(pl.quantile("ratio", TYPICAL_QUANTILE, "lower"))
        return float(np.quantile([*hourly["ratio"], *prior], TYPICAL_QUANTILE))

    scale = estimate_ratio(crossings, [1.0])
    in_sector = np.abs(wrap_degrees(bearing - centers)) <= 1.5 * SECTOR_DEG
    ratios = [estimate_ratio(crossings.filter(rows), [scale] * PRIOR_HOURS) for rows in in_sector]
    return model_km * ratios, scale


def _summarize_sectors(periods: pl.DataFrame) -> pl.DataFrame:
    """Return the range statistics of each sector, pooled with its two neighbors."""
    sector = (pl.col("bearing") / SECTOR_DEG).round().cast(pl.Int64)
    pooled = pl.concat(
        periods.select("mmsi", "period", km="effective_km", sector=(sector + offset) % SECTOR_COUNT)
        for offset in (-1, 0, 1)
    )
    hourly = pooled.group_by("sector", pl.col("period") // PERIODS_PER_HOUR, "mmsi").agg(
        pl.max("km")
    )
    second_farthest = hourly.group_by("sector", "period").agg(
        pl.col("km").top_k(2).min() * (pl.len() > 1)  # the farthest vessel may be spoofed
    )
    typical_km = pl.quantile("km", TYPICAL_QUANTILE)
    return second_farthest.group_by("sector").agg(
        typical_km=typical_km,
        ceiling_km=pl.quantile("km", CEILING_QUANTILE),
        ducting_hours=((pl.col("km") > DUCTING_RATIO * typical_km) & (typical_km > 0)).sum(),
    )
