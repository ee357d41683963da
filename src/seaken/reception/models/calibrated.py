"""The `calibrated` model: physics corrected by the station's own log, and its recent reports."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import logit

from seaken.ais.schema import TIME
from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station
from seaken.learning.model_file import ModelFile
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.propagation.radials import sample_cell_points
from seaken.reception.calibration import polar
from seaken.reception.calibration.enhancement import (
    HOUR_S,
    HOUR_WEIGHTS,
    LEVELS,
    LOCAL_LEVELS,
    SECTORS_DEG,
    Enhancement,
    Evidence,
    interpolate_sectors,
)
from seaken.reception.calibration.fading import MARGINS_DB, Fading
from seaken.reception.calibration.likelihood import Blocks
from seaken.reception.calibration.next_report import NextReportModel
from seaken.reception.calibration.polar import RANGES_KM, Floats, Raster
from seaken.reception.calibration.report_history import build_history_table
from seaken.reception.calibration.scoring import SCORE_COLUMNS, score_evidence
from seaken.reception.calibration.ships import SHIP_SCHEMA
from seaken.reception.labeling.transmissions import count_transmissions, exclude_outages
from seaken.reception.models.base import Maps, get_hour_after
from seaken.reception.models.climatology import check_station_position

if TYPE_CHECKING:
    import xarray as xr

STANDARD_SENT = 36
"""Transmissions per window at the 10 s reporting interval."""
RECENT_PERIOD = timedelta(hours=4)
MAX_RECENT_AGE = timedelta(hours=48)
MAX_LOG_WEIGHT = 0.7
"""With weather, the weight of a map from an up-to-date log against the map from the weather."""
ENHANCED_ABOVE_DB = 10.0
MIN_HISTORY_ROWS = 1000
CHUNK_S = 7 * 24 * HOUR_S

PROPAGATION_SCHEMA = pl.Schema(
    {
        "hour": TIME,
        "enhancement_db": pl.Float64(),
        "bearing_deg": pl.Float64(),
        "enhanced": pl.Boolean(),
        "ship_count": pl.Int64(),
    }
)


@dataclass(frozen=True)
class CalibratedModel:
    """A station's link margin, fading and propagation statistics.

    Attributes:
        margin_db: A typical ship's median link margin in the usual atmosphere.
        shadow_db: The gain at each of `RANGES_KM` when the state of propagation is 1.
        effective_height_m: The antenna height that explains the margin's decay with range best.
        climate_level: The state that `margin_db` includes, if the usual weather is ducting.
        ship_spread_db: The part of `fading.block_spread_db` that is due to ships' transmitters.
        typical_sent: Transmissions per window of a ship under way; lower for a downsampled log.
        ships: Each ship's transmitter, as `SHIP_SCHEMA`.
        next_report: The result of `fit_next_report`, if it has run.
        recent: The reports given to `with_recent`.
    """

    name: ClassVar[str] = "calibrated"
    uses_weather: ClassVar[bool] = True

    station: Station
    margin_db: Raster
    shadow_db: Floats
    effective_height_m: float
    fading: Fading = field(default_factory=Fading)
    enhancement: Enhancement = field(default_factory=Enhancement)
    climate_level: float = 0.0
    ship_spread_db: float = 4.0
    typical_sent: int = STANDARD_SENT
    ships: pl.DataFrame = field(default_factory=SHIP_SCHEMA.to_frame)
    next_report: NextReportModel | None = None
    recent: pl.DataFrame | None = None

    @classmethod
    def from_physics(cls, station: Station) -> Self:
        """Return the unfitted model: the station file's installation, on open sea."""
        height_m = station.antenna_height_m
        margin_db = polar.compute_sea_margin_db(station, height_m)
        return cls(station, margin_db, polar.compute_shadow_db(station), height_m)

    @property
    def slow_spread_db(self) -> float:
        """The standard deviation of one ship's fading from hour to hour."""
        return float(np.sqrt(max(self.fading.block_spread_db**2 - self.ship_spread_db**2, 0)))

    @cached_property
    def curves(self) -> Floats:
        """The transit probability and the message rate at `MARGINS_DB`."""
        probability = self.fading.compute_transit_probabilities(self.typical_sent)
        rate = self.fading.compute_rate_moments()[0]
        return np.clip([np.maximum(probability, rate), rate], 0, 1)

    def predict_probability(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """Return the long-run probability that a ship near each position is received in an hour."""
        return self._predict_points(lat, lon)[0]

    def predict_message_rate(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """Return the long-run fraction of transmissions that arrive, averaged over ships."""
        return self._predict_points(lat, lon)[1]

    def predict_next_report(self, reports: pl.DataFrame, history: bool = True) -> Floats:
        """Return the probability that each report's ship is received again 60 s later.

        Args:
            reports: The result of `select_station_reports`. Without `history`, any rows with
                `lat` and `lon`.
            history: Whether to use the same ship's reports up to each report's time.
        """
        model = self.next_report or NextReportModel.from_prior(self._compute_next_log_odds())
        if history:
            return model.predict_from_history(build_history_table(reports), self.margin_db)
        points = self._locate_points(reports["lat"].to_numpy(), reports["lon"].to_numpy())
        return model.predict_from_position(*points.to_numpy().T)

    def fit_next_report(self, history: pl.DataFrame) -> Self:
        """Return this model with `next_report` fitted to a sample from `build_history_table`."""
        if history.height < MIN_HISTORY_ROWS:
            return self
        fitted = NextReportModel.fit(history, self._compute_next_log_odds(), self.margin_db)
        return replace(self, next_report=fitted)

    def get_margin_db(self, rows: pl.DataFrame) -> Floats:
        """Return the usual link margin at each row's `range_km` and `bearing_deg`."""
        points = rows["range_km"].to_numpy(), rows["bearing_deg"].to_numpy()
        return polar.interpolate_raster(self.margin_db, *points)

    def get_shadow_db(self, rows: pl.DataFrame) -> Floats:
        """Return `shadow_db` at each row's `range_km`."""
        return np.interp(rows["range_km"].to_numpy(), RANGES_KM, self.shadow_db)

    def collect_evidence(self, hours: Blocks) -> Evidence:
        """Evaluate windows grouped by hour against this calibration."""
        margin_db, shadow_db = self.get_margin_db(hours.windows), self.get_shadow_db(hours.windows)
        return Evidence(hours, self.fading, margin_db, shadow_db)

    def score_windows(self, windows: pl.DataFrame) -> pl.DataFrame:
        """Score how unlikely each reception is, given the propagation that other ships show.

        Args:
            windows: The result of `count_transmissions`, for all ships.

        Returns:
            The windows with a reception, and `tail_probability` (that a real ship there is
            received at least as well in one window), `hour_tail_probability` (the same for the
            ship's clock hour), `excess_db` (the hour's implied minus predicted link margin) and
            `message_rate` (of a typical ship there and then).
        """
        is_received = pl.col("received") > 0
        windows = pl.concat(
            [windows.filter(is_received), exclude_outages(windows).remove(is_received)]
        )
        blank = windows.clear().with_columns(pl.lit(0.0).alias(name) for name in SCORE_COLUMNS)
        frames = [blank]
        for evidence, period in self._iter_evidence(windows):
            margin_db = self.get_margin_db(evidence.blocks.windows)
            scored = score_evidence(
                evidence, self.enhancement, self.fading, margin_db, self.curves[1]
            )
            frames.append(scored.filter(_get_period("time") == period))
        return pl.concat(frames).sort("mmsi", "hull", "time")

    def estimate_propagation(self, windows: pl.DataFrame) -> pl.DataFrame:
        """Estimate the state of propagation in each hour with a reception.

        Args:
            windows: The result of `count_transmissions`, for all ships.

        Returns:
            `hour`, `enhancement_db` (the gain at twice the radio horizon, in the best sector),
            that sector's `bearing_deg`, `enhanced` (which one ship alone cannot cause) and
            `ship_count`.
        """
        range_km = 2 * compute_radio_horizon_km(self.station)
        shadow_db = np.interp(range_km, RANGES_KM, self.shadow_db)
        frames = [PROPAGATION_SCHEMA.to_frame()]
        for evidence, period in self._iter_evidence(exclude_outages(windows).remove("inland")):
            gain_db = self.enhancement.estimate_states(evidence) @ LEVELS * shadow_db
            corroborated_db = self.enhancement.estimate_corroborated_levels(evidence) * shadow_db
            columns = (
                evidence.hours * HOUR_S * 10**6,
                gain_db.max(1),
                SECTORS_DEG[gain_db.argmax(1)],
                (gain_db.max(1) > ENHANCED_ABOVE_DB) & (corroborated_db > ENHANCED_ABOVE_DB / 2),
                np.bincount(evidence.hour_index),
            )
            frame = pl.DataFrame(dict(zip(PROPAGATION_SCHEMA, columns, strict=True)))
            frames.append(frame.cast(PROPAGATION_SCHEMA).filter(_get_period("hour") == period))
        return pl.concat(frames)

    def with_recent(self, station: Station, reports: pl.DataFrame) -> Self:
        """Return a model that conditions each hour on the `reports` before it.

        Args:
            reports: The result of `select_station_reports`.
        """
        return replace(self, recent=reports.filter(~pl.col("inland")).sort("time"))

    def predict(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        return (probability for probability, _ in self.predict_with_rates(station, terrain, cube))

    def predict_with_rates(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None
    ) -> Iterator[tuple[Maps, Maps]]:
        """Yield the probability and the message rate, one hour at a time."""
        check_station_position("calibration", self.station.lat, self.station.lon, station)
        lat, lon = sample_cell_points(station.grid)
        at_sea = terrain.is_sea(lat, lon)
        included = at_sea | ~at_sea.any(1, keepdims=True)
        weights = included / included.sum(1, keepdims=True)
        points = self._locate_points(lat.ravel(), lon.ravel())
        by_level, bearing_deg = self._predict_levels(points), points["bearing_deg"].to_numpy()
        standard_db = self.get_margin_db(points) - self.climate_level * self.get_shadow_db(points)

        gains = repeat(None) if cube is None else _iter_weather_gains_db(station, terrain, cube)
        for hour, gain_db in zip(self._list_hours(cube), gains, strict=False):
            state, log_weight = self._forecast_state(hour)
            values = np.einsum("cpl,pl->cp", by_level, interpolate_sectors(state, bearing_deg))
            if gain_db is not None:
                weather = self._apply_curves(standard_db + gain_db)
                values = weather + MAX_LOG_WEIGHT * log_weight * (values - weather)
            cells = (values.reshape(2, *weights.shape) * weights).sum(-1)
            probability, rate = np.minimum(cells, 1).reshape(2, 1, *station.grid.shape)
            yield probability, rate

    def to_file(self) -> ModelFile:
        station = self.station.model_dump(mode="json", include=_STATION_KEYS)
        settings = {
            "station": station,
            "fading": asdict(self.fading),
            "persistence": self.enhancement.persistence,
            **{name: getattr(self, name) for name in _SCALAR_FIELDS},
        }
        arrays = {
            "margin_db": self.margin_db,
            "shadow_db": self.shadow_db,
            "level_prior": self.enhancement.prior,
            "expected_ships": self.enhancement.expected_ships,
            **{f"ship_{column.name}": column.to_numpy() for column in self.ships},
        }
        if self.next_report is not None:
            arrays |= {f"next_{name}": array for name, array in vars(self.next_report).items()}
        return ModelFile("reception", self.name, settings, arrays=arrays)

    def _iter_evidence(self, windows: pl.DataFrame) -> Iterator[tuple[Evidence, int]]:
        """Yield each `CHUNK_S` period with the hours around it, so that memory stays bounded."""
        windows, context_s = windows.sort("time"), max(HOUR_WEIGHTS) * HOUR_S
        seconds = windows["time"].dt.epoch("s").to_numpy()
        for period in np.unique(seconds // CHUNK_S).tolist():
            bounds = period * CHUNK_S - context_s, (period + 1) * CHUNK_S + context_s
            if len(hours := Blocks(windows[slice(*np.searchsorted(seconds, bounds))], HOUR_S)):
                yield self.collect_evidence(hours), period

    def _compute_next_log_odds(self) -> Raster:
        margins_db = self.margin_db[..., None] + self.shadow_db[:, None, None] * LEVELS
        mean, square = (
            np.interp(margins_db, MARGINS_DB, moment) @ (self.enhancement.prior @ LOCAL_LEVELS)
            for moment in self.fading.compute_rate_moments()
        )
        return logit(np.clip(square / mean, 1e-3, 1 - 1e-3))

    def _locate_points(self, lat: ArrayLike, lon: ArrayLike) -> pl.DataFrame:
        endpoints = self.station.lat, self.station.lon, np.ravel(lat), np.ravel(lon)
        range_km, bearing_deg = compute_distance_km(*endpoints), compute_bearing_deg(*endpoints)
        return pl.DataFrame({"range_km": range_km, "bearing_deg": bearing_deg}).cast(pl.Float64)

    def _apply_curves(self, margin_db: Floats) -> Floats:
        return np.stack([np.interp(margin_db, MARGINS_DB, curve) for curve in self.curves])

    def _predict_levels(self, points: pl.DataFrame) -> Floats:
        """Return both `curves` over (curve, point, level)."""
        gains_db = self.get_shadow_db(points)[:, None] * LEVELS
        return self._apply_curves(self.get_margin_db(points)[:, None] + gains_db) @ LOCAL_LEVELS.T

    def _predict_points(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        values = self._predict_levels(self._locate_points(lat, lon)) @ self.enhancement.prior
        return values.reshape(2, *np.shape(lat))

    def _list_hours(self, cube: xr.Dataset | None) -> list[datetime | None]:
        if cube is not None:
            hours = cube["hour"].values.astype("datetime64[us]").tolist()
            return [hour.replace(tzinfo=UTC) for hour in hours]
        return [None if self.recent is None else get_hour_after(self.recent)]

    def _forecast_state(self, hour: datetime | None) -> tuple[Floats, float]:
        """Return the state's distribution over (sector, level), and the weight of the log in it."""
        if hour is not None and self.recent is not None:
            times = self.recent["time"]
            end = times.search_sorted(hour, "left")
            if end and hour - times[end - 1] < MAX_RECENT_AGE:
                reports = self.recent[times.search_sorted(times[end - 1] - RECENT_PERIOD) : end]
                windows = count_transmissions(reports.sort("mmsi", "hull", "time"), self.station)
                if len(hours := Blocks(exclude_outages(windows), HOUR_S)):
                    epoch_hour = int(hour.timestamp()) // HOUR_S
                    return self.enhancement.forecast_state(self.collect_evidence(hours), epoch_hour)
        return np.tile(self.enhancement.prior, (len(SECTORS_DEG), 1)), 0.0


_STATION_KEYS = {"id", "lat", "lon", "antenna_height_m", "ship_antenna_height_m"}
_SCALAR_FIELDS = ("effective_height_m", "climate_level", "ship_spread_db", "typical_sent")


def _get_period(name: str) -> pl.Expr:
    return pl.col(name).dt.epoch("s") // CHUNK_S


def load_model(file: ModelFile) -> CalibratedModel:
    settings, arrays = file.settings, file.arrays
    next_report = None
    if "next_log_odds" in arrays:
        blank = NextReportModel.from_prior(np.zeros(polar.RASTER_SHAPE))
        next_report = NextReportModel(
            *(arrays[f"next_{name}"].reshape(array.shape) for name, array in vars(blank).items())
        )
    return CalibratedModel(
        Station(**settings["station"]),
        arrays["margin_db"].reshape(polar.RASTER_SHAPE),
        arrays["shadow_db"].reshape(RANGES_KM.shape),
        fading=Fading(**settings["fading"]),
        enhancement=Enhancement(
            arrays["level_prior"].reshape(LEVELS.shape),
            arrays["expected_ships"].reshape(len(SECTORS_DEG), len(LEVELS)),
            settings["persistence"],
        ),
        ships=pl.DataFrame({name: arrays[f"ship_{name}"] for name in SHIP_SCHEMA}),
        next_report=next_report,
        **{name: settings[name] for name in _SCALAR_FIELDS},
    )


def _iter_weather_gains_db(
    station: Station, terrain: Terrain, cube: xr.Dataset
) -> Iterator[Floats]:
    """Yield each hour's solver margin minus the standard atmosphere's, at the cell points."""
    from seaken.environment.profiles import iter_m_profiles
    from seaken.propagation.coverage import Coverage

    coverage = Coverage(station, terrain)
    standard_db, samples = coverage.compute_margins_db(), coverage.radials.cell_point_samples
    for profiles in iter_m_profiles(cube, coverage.heights_m):
        margins_db = coverage.compute_margins_db(profiles.reshape(station.grid.size, -1))
        yield (margins_db - standard_db).ravel()[samples.ravel()].astype(float)
