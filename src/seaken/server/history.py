"""Views of a past time, or of one vessel, from the audit's window or from the store."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from datetime import UTC, datetime, timedelta
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

import polars as pl

from seaken.ais.schema import REPORTS, VESSELS, merge_vessels
from seaken.events.encounters import find_encounters
from seaken.events.port_calls import find_port_calls
from seaken.events.stay_times import find_timed_episodes
from seaken.pipelines.audit.live import RETENTION, AuditEngine
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live.behavior_changes import select_latest
from seaken.pipelines.live.history import (
    MAX_SCANNED_ROWS,
    find_history_span,
    get_time_span,
    limit_query,
    read_window,
)
from seaken.pipelines.live.window import iter_partitions
from seaken.reception.models.calibrated import RECENT_PERIOD
from seaken.server.coverage import describe_coverage
from seaken.server.vessels import MAX_AGE, VesselTable, format_columns, join_vessel_tables
from seaken.store.silver.tables import Query
from seaken.store.store import Store
from seaken.tracks.clean import clean_tracks

BEHAVIOR_PERIOD = timedelta(hours=3)
"""The track before a past time from which its behavior is classified."""
EVENT_PERIOD = timedelta(hours=48)
MAX_TRACK_POINTS, MAX_EVENTS = 3000, 5000
CACHE_SIZE = 16


class _Period(NamedTuple):
    reports: pl.DataFrame
    vessels: pl.DataFrame


class History:
    """A `time` of None is the time of the latest report."""

    def __init__(
        self,
        store: Store,
        setup: AuditSetup,
        engine: AuditEngine,
        live: VesselTable | None,
    ) -> None:
        self._store, self._setup, self._engine, self._live = store, setup, engine, live
        self._cache: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._cache_lock = Lock()

    def get_span(self) -> tuple[datetime, datetime] | None:
        """Return the times of the first and the latest report, or None if there is none."""
        if self._live and (latest := self._live.latest):
            stored = self._get_cached("bounds", 300, lambda: get_time_span(self._store))
            return min(stored[0], latest) if stored else latest, latest
        return self._get_cached("span", 30, lambda: find_history_span(self._store))

    def read_vessels(self, time: datetime | None) -> pl.DataFrame:
        """Return the vessels of the `MAX_AGE` before `time`, as `VesselTable.get_vessels` does."""
        end = self._resolve_time(time)

        def classify_vessels() -> pl.DataFrame:
            reports, vessels = self._read_period(end, BEHAVIOR_PERIOD)
            classified = [
                self._classify_reports(rows, vessels) for rows in iter_partitions(reports)
            ]
            latest = pl.concat(map(select_latest, classified)) if classified else reports
            latest = latest.filter(pl.col("time") >= end - MAX_AGE) if end else latest
            return join_vessel_tables(latest, latest, vessels)

        return self._get_cached(("vessels", end), 60, classify_vessels)

    def describe_vessel(self, mmsi: int, time: datetime | None, hours: float) -> dict | None:
        """Return the vessel's particulars and its `track` in the `hours` before `time`."""
        reports, vessels = self._read_period(self._resolve_time(time), timedelta(hours=hours), mmsi)
        if reports.is_empty():
            return None
        tracks = self._setup.classify_tracks(clean_tracks(reports), vessels)
        columns = "time", "lat", "lon", "sog"
        primary = tracks.reports.filter(hull=0)
        latest = select_latest(tracks.reports) if len(primary) else reports.tail(1)
        outliers = pl.concat(
            rows.select(columns)
            for rows in (tracks.excluded.filter(reason="jump"), tracks.reports.remove(hull=0))
        )
        return {
            **format_columns(join_vessel_tables(latest, latest, vessels)).row(0, named=True),
            "track": _encode_points(primary.select(*columns, "behavior")),
            "outliers": _encode_points(outliers.sort("time")),
        }

    def describe_coverage(self, station_id: str, time: datetime | None) -> dict | None:
        """Return the station's usual, current and observed ranges by bearing."""
        tracker, span = self._engine.coverage, self.get_span()
        if not (calibration := tracker.calibrations.get(station_id)):
            return None
        end = time or (span[1] if span else datetime.now(UTC))
        if span and not self._live:
            tracker.load_log(span[1])

        def compute_coverage() -> dict[str, Any]:
            reports = tracker.assign_stations(self._read_period(end, RECENT_PERIOD).reports)
            predicted = next((c for c in tracker.coverages if c.station.id == station_id), None)
            return describe_coverage(calibration, predicted, reports, end)

        return self._get_cached(("coverage", station_id, time), 20, compute_coverage)

    def describe_events(self, name: str, time: datetime | None) -> dict[str, Any]:
        """Return the `port-calls` or `encounters` in the `EVENT_PERIOD` before `time`."""

        def find_events() -> dict[str, Any]:
            reports, vessels = self._read_period(self._resolve_time(time), EVENT_PERIOD)
            start, end = reports.select(start=pl.min("time"), end=pl.max("time")).row(0)
            partitions = (
                self._classify_reports(rows, vessels) for rows in iter_partitions(reports)
            )
            if reports.is_empty():
                events = pl.DataFrame()
            elif name == "port-calls":
                episodes = pl.concat(map(find_timed_episodes, partitions))
                events = find_port_calls(episodes, vessels, zones=self._setup.zones)
            else:
                events = find_encounters(pl.concat(partitions), vessels, self._setup.zones)
            rows = format_columns(events.tail(MAX_EVENTS)).to_dicts()
            return {"start": start, "end": end, "rows": rows}

        return self._get_cached((name, time), 60, find_events)

    def _resolve_time(self, time: datetime | None) -> datetime | None:
        return time or (span[1] if (span := self.get_span()) else None)

    def _read_period(
        self, end: datetime | None, duration: timedelta, mmsi: int | None = None
    ) -> _Period:
        """Read what the window covers from it, since silver lags, and the rest from the store."""
        if end is None:
            return _Period(REPORTS.to_frame(), VESSELS.to_frame())
        allowed = {} if mmsi is None else {"mmsi": [mmsi]}
        query = Query(end - duration, end + timedelta(seconds=1), allowed_values=allowed)
        window, latest = self._engine.window, self._engine.clock.latest
        reports, vessels = window.reports, window.vessels
        first = latest and reports.select(pl.min("time").clip(latest - RETENTION)).item()
        if not first or first > end - duration:
            stored_end = min(first, end + timedelta(seconds=1)) if first else query.end
            stored = Query(query.start, stored_end, allowed_values=allowed)
            max_rows = MAX_SCANNED_ROWS * (10 if allowed else 1)  # one vessel's rows are a few
            earlier = read_window(self._store, limit_query(self._store, stored, max_rows))
            reports = pl.concat([earlier.reports, reports.filter(pl.col("time") >= stored_end)])
            vessels = merge_vessels([earlier.vessels, vessels])
        return _Period(reports.filter(query.to_predicate()), vessels)

    def _classify_reports(self, reports: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
        return self._setup.classify_tracks(clean_tracks(reports), vessels).reports

    def _get_cached[T](self, key: Hashable, max_age_s: float, compute: Callable[[], T]) -> T:
        """Return a recent result of `compute`. Expensive results are kept for longer."""
        with self._cache_lock:
            expiry_s, value = self._cache.get(key, (0.0, None))
        if (start_s := monotonic()) < expiry_s:
            return value
        value = compute()
        end_s = monotonic()
        with self._cache_lock:
            self._cache[key] = end_s + min(max_age_s, 200 * (end_s - start_s)), value
            self._cache.move_to_end(key)
            if len(self._cache) > CACHE_SIZE:
                self._cache.popitem(last=False)
        return value


def _encode_points(points: pl.DataFrame) -> dict[str, list[Any]]:
    """Return at most about `MAX_TRACK_POINTS` as columns, with the last and with epoch seconds."""
    step = 1 + len(points) // MAX_TRACK_POINTS
    sampled = points.reverse().gather_every(step).reverse()
    return format_columns(sampled.with_columns(pl.col("time").dt.epoch("s"))).to_dict(
        as_series=False
    )
