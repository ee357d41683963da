"""The stations' predicted coverage, kept current as weather files arrive and the log grows."""

import logging
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.environment.terrain import Terrain, open_terrain
from seaken.errors import SeakenError
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live.alerts import build_service_finding
from seaken.pipelines.live.finding_store import Finding
from seaken.pipelines.live.history import limit_query, read_window
from seaken.pipelines.live.station_calibration import LOG_PERIOD, StationCalibration
from seaken.reception.models.calibrated import CalibratedModel
from seaken.store.silver.tables import Query
from seaken.store.store import Store

log = logging.getLogger(__name__)

FORECAST_PERIOD = timedelta(hours=12)
"""The hours after the audit's time that are predicted at once."""
MAX_LOG_ROWS = 1_000_000
"""The newest part of the store from which a restart calibrates."""


class CoverageTracker:
    """Only the audit's thread calls `refresh_coverage`.

    Attributes:
        calibrations: By station ID.
        coverages: One prediction per station, after the first `refresh_coverage`.
    """

    def __init__(self, setup: AuditSetup, retention: timedelta, store: Store | None) -> None:
        self._setup, self._retention, self._store = setup, retention, store
        terrain = open_terrain(setup.terrain) if setup.terrain else Terrain()
        self.calibrations = {s.id: StationCalibration(s, terrain) for s in setup.stations}
        self.coverages: list[PredictedCoverage] = []
        self._weather_files: list[tuple[Path, int, int]] = []
        self._predicted_span: tuple[datetime, datetime] | None = None
        self._weather_missing_since: datetime | None = None
        self._weather_error, self._has_warned = "", False
        self._load_lock = threading.Lock()

    def assign_stations(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Attribute the reports to the only station, if the feeds name at most one receiver."""
        if not self.calibrations or reports.is_empty():
            return reports
        names = reports["station"].unique().drop_nulls()
        if len(self.calibrations) == 1 and len(names) <= 1:
            return reports.with_columns(station=pl.lit(self._setup.stations[0].id))
        if not self._has_warned and (absent := self.calibrations.keys() - set(names)):
            log.warning(
                f"no report yet from station {', '.join(sorted(absent))}. A station's id must be "
                f"the name of its feed or receiver, such as: {', '.join(names.sort().head(8))}"
            )
            self._has_warned = True
        return reports

    def load_log(self, end: datetime) -> None:
        """Calibrate on the store's log up to `end`. Only the first call does anything."""
        with self._load_lock:
            if (store := self._store) and self.calibrations:
                query = limit_query(store, Query(end - LOG_PERIOD, end), MAX_LOG_ROWS)
                reports = self.assign_stations(read_window(store, query).reports)
                for calibration in self.calibrations.values() if len(reports) else ():
                    calibration.add_reports(reports, end)
                    calibration.refit_if_due(end)
            self._store = None

    def refresh_coverage(
        self, reports: pl.DataFrame, latest: datetime, now: datetime
    ) -> list[Finding]:
        """Update `coverages`. Return the `enhanced_propagation` and `weather_expired` findings."""
        if not self.calibrations:
            return []
        self.load_log(latest)
        findings, is_stale = [], not self.coverages
        for calibration in self.calibrations.values():
            if calibration.add_reports(reports, latest):
                is_stale |= calibration.refit_if_due(latest)
                findings += calibration.find_enhanced_propagation(latest)
        if self._setup.weather:
            files, span = _list_files(Path(self._setup.weather)), self._predicted_span
            is_stale |= files != self._weather_files or not (span and span[0] <= now < span[1])
            self._weather_files = files
        if is_stale:
            self._predict_coverages(now.replace(minute=0, second=0, microsecond=0))
        return findings + (self._find_missing_weather(now) if self._setup.weather else [])

    def _predict_coverages(self, hour: datetime) -> None:
        models = [
            model or (calibration.model if calibration.fitted_span else None)
            for model, calibration in zip(
                self._setup.reception_models, self.calibrations.values(), strict=True
            )
        ]
        setup, previous_span = replace(self._setup, reception_models=models), self._predicted_span
        self._predicted_span = hour, hour + FORECAST_PERIOD
        if not setup.weather:
            self.coverages = setup.predict_coverages()
            return
        try:
            self.coverages = setup.predict_coverages(hour - self._retention, hour + FORECAST_PERIOD)
            self._weather_error = ""
        except (SeakenError, OSError) as error:  # such as a file that is still being written
            if str(error) != self._weather_error:
                log.warning(f"the weather is unusable until its files change: {error}")
            self._weather_error = str(error)
            if not previous_span:
                calibrated = [m if isinstance(m, CalibratedModel) else None for m in models]
                setup = replace(setup, weather=None, reception_models=calibrated)
                self.coverages = setup.predict_coverages()

    def _find_missing_weather(self, now: datetime) -> list[Finding]:
        hours, hour = self.coverages[0].hours, int(now.timestamp()) // 3600
        if hour in hours:
            self._weather_missing_since = None
            return []
        # Without an earlier hour it starts an hour back, to overlap the last process's finding.
        earlier = hours[hours < hour]
        start = datetime.fromtimestamp(
            3600 * (int(earlier.max()) + 1 if len(earlier) else hour - 1), UTC
        )
        start = self._weather_missing_since = min(self._weather_missing_since or start, start)
        reason = (
            f"the weather files do not cover {now:%F %H}:00 UTC, so coverage is predicted without "
            "weather. Add files with: seaken fetch forecast"
        )
        return [build_service_finding("weather_expired", "weather", reason, start=start, end=now)]


def _list_files(path: Path) -> list[tuple[Path, int, int]]:
    """Return the name, size and modification time of the file `path`, or of the files below it."""
    files = []
    for file in (path, *sorted(path.rglob("[!.]*"))):
        with suppress(OSError):
            if file.is_file():
                files.append((file, (status := file.stat()).st_size, status.st_mtime_ns))
    return files
