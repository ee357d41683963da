"""The audit's inputs other than AIS: stations, their reception models, zones and the classifier."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.runner import Audit
from seaken.behavior.classify import classify_tracks
from seaken.behavior.model import BehaviorModel
from seaken.behavior.registry import load_model
from seaken.errors import SeakenError
from seaken.events.zones import Zone, ZoneSource, read_zones
from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.pipelines.audit.coverage import predict_station_coverage
from seaken.reception.models.base import ReceptionModel
from seaken.reception.models.registry import ModelSource, open_model
from seaken.tracks.clean import Tracks

type Stations = Station | PathLike | Sequence[Station | PathLike]
type ReceptionModels = ModelSource | Sequence[ModelSource]


@dataclass(frozen=True)
class AuditSetup:
    """The audit's inputs other than AIS, validated before any AIS is read."""

    behavior: BehaviorModel
    zones: Sequence[Zone]
    stations: Sequence[Station]
    reception_models: Sequence[ReceptionModel | None]
    """One per station."""
    weather: PathLike | None
    terrain: PathLike | None

    @classmethod
    def open(
        cls,
        station: Stations | None = None,
        reception: ReceptionModels | None = None,
        weather: PathLike | None = None,
        zones: ZoneSource | None = None,
        terrain: PathLike | None = None,
        model: PathLike = "default",
        buffer_m: float | None = None,
    ) -> AuditSetup:
        """Load and validate the inputs.

        Args:
            station, reception, weather, zones, terrain, model, buffer_m: As in `audit_ais`.

        Returns:
            The setup for `run_audit`.
        """
        stations = tuple(map(load_station, _to_list(station)))
        if not stations and (reception or weather or terrain):
            raise SeakenError(
                "--reception, --weather and --terrain describe a station: give --station too"
            )
        if zones is None and buffer_m is not None:
            raise SeakenError("--buffer-m widens zones: give --zones too")
        ids = [each.id for each in stations]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise SeakenError(f"two station files have the id {repeated[0]}: give each its own")
        models: list[ReceptionModel | None] = [open_model(each) for each in _to_list(reception)]
        if len(models) not in (0, 1, len(stations)):
            raise SeakenError(
                f"{len(models)} --reception for {len(stations)} --station: give it once, or once "
                "per station in the same order"
            )
        return cls(
            load_model(model),
            [] if zones is None else read_zones(zones, buffer_m),
            stations,
            models if len(models) > 1 else (models or [None]) * len(stations),
            weather,
            terrain,
        )

    @property
    def station(self) -> Station | None:
        """The first station."""
        return self.stations[0] if self.stations else None

    @property
    def skipped_message(self) -> str:
        """A sentence that lists the checks that lack an option, or the empty string."""
        return self.format_skipped_checks([])

    def format_skipped_checks(self, unsupported: Sequence[str]) -> str:
        """Return a sentence that lists the checks that lack an option, then `unsupported`."""
        skipped = ["out_of_range and station_outage (no --station)"] * (not self.stations)
        skipped += ["zone and dragged_anchor (no --zones)"] * (not self.zones) + list(unsupported)
        return f"Skipped: {', '.join(skipped)}." if skipped else ""

    def classify_tracks(
        self,
        tracks: Tracks,
        vessels: pl.DataFrame | None = None,
        neighbors: pl.DataFrame | None = None,
    ) -> Tracks:
        reports = classify_tracks(tracks.reports, self.behavior, vessels, neighbors)
        return tracks._replace(reports=reports)

    def build_audit(self, classified: Iterable[Tracks], vessels: pl.DataFrame) -> Audit:
        audit = Audit(vessels, self.stations, self.zones)
        for tracks in classified:
            audit.add_tracks(tracks)
        return audit

    def predict_coverage(
        self, start: datetime | None = None, end: datetime | None = None
    ) -> PredictedCoverage | None:
        """Return the first result of `predict_coverages`, or None without a station."""
        return next(iter(self.predict_coverages(start, end)), None)

    def predict_coverages(
        self, start: datetime | None = None, end: datetime | None = None, audit: Audit | None = None
    ) -> list[PredictedCoverage]:
        """Predict for each station one map per hour that has weather, and one for other hours.

        A station that was not given a calibrated model is calibrated on the reports in `audit`.
        """
        return [
            predict_station_coverage(
                station,
                audit.get_windows(station) if audit and audit.has_tracks else None,
                model,
                self.weather,
                self.terrain,
                start,
                end,
            )
            for station, model in zip(self.stations, self.reception_models, strict=True)
        ]


def _to_list(value: Stations | ReceptionModels | None) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]
