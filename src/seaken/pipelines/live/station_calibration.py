"""One station's calibration, refitted as its log grows, and its recent reception."""

import logging
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from seaken.environment.terrain import Terrain
from seaken.geo.station import Station
from seaken.pipelines.audit.coverage import shows_coverage_boundary
from seaken.pipelines.live.alerts import build_service_finding
from seaken.pipelines.live.finding_store import Finding
from seaken.reception.calibration.fit import TooFewReportsError, fit_station_calibration
from seaken.reception.labeling.transmissions import (
    WINDOW_S,
    WINDOW_SCHEMA,
    count_transmissions,
    select_station_reports,
)
from seaken.reception.models.calibrated import RECENT_PERIOD, CalibratedModel

log = logging.getLogger(__name__)

LOG_PERIOD = timedelta(days=14)
MAX_WINDOWS = 200_000
MAX_REPORTS = 200_000
"""Beyond this many reports at a time, a sample of the vessels is used."""
UPDATE_INTERVAL = timedelta(minutes=5)
MIN_REFIT_INTERVAL, MAX_REFIT_INTERVAL = timedelta(hours=1), timedelta(days=2)
"""Between these bounds, the model is refitted whenever the log's duration has doubled."""
MIN_BASELINE = timedelta(hours=12)
"""The calibrated duration without which no hour counts as enhanced."""
MIN_ENHANCED_SHIPS = 5

_HOUR = timedelta(hours=1)
_TIME = pl.col("time")
_IS_RECEIVED = (pl.col("received") > 0) & ~pl.col("inland")


class StationCalibration:
    """Attributes are replaced, never mutated, so other threads may read them.

    Attributes:
        model: The fitted model. Until the log suffices, the physics of the station file.
        windows: The last `LOG_PERIOD` of `count_transmissions`.
        fitted_span: The first and last time of the log that `model` is fitted to, or None.
        last_report: The time of the station's latest report, or None.
    """

    def __init__(self, station: Station, terrain: Terrain) -> None:
        self.station, self._terrain = station, terrain
        self.model = CalibratedModel.from_physics(station)
        self.windows = WINDOW_SCHEMA.to_frame()
        self.fitted_span: tuple[datetime, datetime] | None = None
        self.last_report: datetime | None = None
        self._updated: datetime | None = None
        self._refit_due: datetime | None = None

    def add_reports(self, reports: pl.DataFrame, latest: datetime) -> bool:
        """Count the station's part of the audit's window. Return False if no update is due yet."""
        own = reports.filter(reports["station"] == self.station.id)
        if len(own):
            self.last_report = own.select(pl.max("time")).item()
        updated = min(self._updated, latest) if self._updated else None
        is_young = len(self.windows) < 1000
        if updated and latest - updated < UPDATE_INTERVAL and not is_young:
            return False
        self._updated, kept = latest, self.windows.clear()
        if updated:  # gaps are counted only once they close, so the last hours are counted again
            cutoff = pl.lit(updated - 2 * _HOUR).dt.truncate(f"{WINDOW_S}s")
            kept = self.windows.filter(cutoff > _TIME, latest - LOG_PERIOD < _TIME)
            own = own.filter(updated - 3 * _HOUR < _TIME)
        counted = count_transmissions(self._select_reports(own), self.station).filter(
            latest >= _TIME
        )
        if updated:
            counted = counted.filter(cutoff <= _TIME)
        self.windows = pl.concat([kept, counted.sort("time")], rechunk=True).tail(MAX_WINDOWS)
        return True

    def refit_if_due(self, latest: datetime) -> bool:
        """Return whether `model` has changed."""
        first = self.windows.filter(_IS_RECEIVED).select(pl.min("time")).item()
        if first is None or latest < (self._refit_due or first + MIN_REFIT_INTERVAL):
            return False
        self._refit_due = latest + MIN_REFIT_INTERVAL
        if not shows_coverage_boundary(self.windows):
            return False
        try:
            self.model = fit_station_calibration(
                _sort_by_ship(self.windows), self.station, self._terrain
            )
        except TooFewReportsError:
            return False
        self.fitted_span = first, latest
        self._refit_due = latest + min(max(latest - first, MIN_REFIT_INTERVAL), MAX_REFIT_INTERVAL)
        log.info(f"station {self.station.id}: calibrated on the log since {first:%F %R}")
        return True

    def find_enhanced_propagation(self, latest: datetime) -> list[Finding]:
        """Return one finding for each run of enhanced hours in the last `RECENT_PERIOD`."""
        if not self.fitted_span or self.fitted_span[1] - self.fitted_span[0] < MIN_BASELINE:
            return []
        since = pl.lit(latest - RECENT_PERIOD).dt.truncate("1h")
        hours = self.model.estimate_propagation(_sort_by_ship(self.windows.filter(since <= _TIME)))
        runs = (
            hours.filter("enhanced", pl.col("ship_count") >= MIN_ENHANCED_SHIPS)
            .sort("hour")
            .group_by((pl.col("hour").diff() > 2 * _HOUR).fill_null(False).cum_sum().alias("run"))
            .agg(
                pl.col("enhancement_db", "bearing_deg").get(pl.col("enhancement_db").arg_max()),
                start=pl.min("hour"),
                end=(pl.max("hour") + _HOUR).clip(upper_bound=latest),
            )
        )
        position = {"lat": self.station.lat, "lon": self.station.lon}
        return [
            build_service_finding(
                "enhanced_propagation",
                self.station.id,
                f"distant ships arrive {gain_db:.0f} dB stronger than usual, most of all on "
                f"bearing {bearing_deg:.0f}",
                start=start,
                end=end,
                **position,
            )
            for _, gain_db, bearing_deg, start, end in runs.iter_rows()
        ]

    def summarize_reception(self, end: datetime) -> dict[str, Any]:
        """Return the Class A `ship_count` and `range_km` of the hour before `end`, and by hour."""
        received = self.windows.filter(_IS_RECEIVED, _TIME.is_between(end - 48 * _HOUR, end))
        measures = {"ship_count": pl.n_unique("mmsi"), "range_km": pl.max("range_km").round(1)}
        hourly = received.group_by(hour=_TIME.dt.truncate("1h")).agg(**measures).sort("hour")
        return {
            **received.filter(end - _HOUR < _TIME).select(**measures).row(0, named=True),
            "hourly": hourly.to_dicts(),
        }

    def select_recent(self, reports: pl.DataFrame, end: datetime) -> pl.DataFrame:
        """Return `select_station_reports` of the station's `RECENT_PERIOD` before `end`."""
        is_recent = _TIME.is_between(end - RECENT_PERIOD, end)
        return self._select_reports(reports.filter(is_recent, station=self.station.id))

    def _select_reports(self, reports: pl.DataFrame) -> pl.DataFrame:
        if (step := -(-len(reports) // MAX_REPORTS)) > 1:
            reports = reports.filter(pl.col("mmsi").hash() % step == 0)
        return select_station_reports(reports, self.station)


def _sort_by_ship(windows: pl.DataFrame) -> pl.DataFrame:
    return windows.sort("mmsi", "hull", "time")
