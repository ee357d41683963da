"""The `climatology` model: probability of reception by position, independent of weather.

A logistic curve in range is corrected three times, by successively narrower windows of range and
bearing. The result is the prior of each cell's own label frequency.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import TIME
from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station
from seaken.learning.model_file import ModelFile
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.reception.models.base import Maps

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

Floats = NDArray[np.float64]

RING_EDGES_KM = np.geomspace(20, 3020, 161) - 20
SECTORS = 180
WINDOWS = ((4.0, np.inf), (10.0, 25.0), (4.0, 8.0))
"""Each correction's Gaussian window: its width in rings (each 3% of range) and in degrees."""
MAX_CELL_WEIGHT_HOURS = 24
"""Cap on a cell's weight in its neighbors' estimates, so that shipping lanes do not dominate."""
PRIOR_HOURS = 6.0
"""The label count at which a cell's own frequency and its prior have equal weight."""
POSITION_TOLERANCE_KM = 5.0

_RINGS_KM = (RING_EDGES_KM[1:] + RING_EDGES_KM[:-1]) / 2


@dataclass(frozen=True)
class Climatology:
    name: ClassVar[str] = "climatology"
    uses_weather: ClassVar[bool] = False

    lat: float
    lon: float
    ring_edges_km: Floats
    log_odds: Floats
    """Shaped (rings, sectors); the sectors run clockwise from north."""
    cells: pl.DataFrame
    """`lat`, `lon`, `hours` labelled, and how many of those were `heard`."""
    prior_hours: float = PRIOR_HOURS

    def predict(
        self, station: Station, terrain: Terrain | None = None, cube: xr.Dataset | None = None
    ) -> Iterator[Maps]:
        check_station_position(self.name, self.lat, self.lon, station)
        grid = station.grid
        bins = _locate_bins(
            self.lat, self.lon, *grid.get_centres(), self.ring_edges_km, self.log_odds.shape[1]
        )
        probability = _to_probability(self.log_odds[bins])
        cell = grid.locate_cells(self.cells["lat"].to_numpy(), self.cells["lon"].to_numpy())
        received, hours = (self.cells[name].to_numpy()[cell >= 0] for name in ("heard", "hours"))
        cell = cell[cell >= 0]
        prior_count = self.prior_hours * probability[cell]
        probability[cell] = (received + prior_count) / (hours + self.prior_hours)
        yield probability.reshape(1, *grid.shape)

    def get_majority_labels(self) -> pl.DataFrame:
        """Return each labelled cell's most frequent label, with a null hour."""
        majority = (2 * pl.col("heard") >= pl.col("hours")).cast(pl.Int8)
        return self.cells.select(pl.lit(None, TIME).alias("hour"), "lat", "lon", heard=majority)

    def to_file(self) -> ModelFile:
        arrays = {f"cell_{column.name}": column.to_numpy() for column in self.cells}
        return ModelFile(
            "reception",
            self.name,
            settings={"lat": self.lat, "lon": self.lon, "prior_hours": self.prior_hours},
            arrays={"ring_edges_km": self.ring_edges_km, "log_odds": self.log_odds, **arrays},
        )


def check_station_position(model: str, lat: float, lon: float, station: Station) -> None:
    """Raise unless `station` is at the position for which `model` was fitted."""
    offset_km = compute_distance_km(lat, lon, station.lat, station.lon)
    if offset_km > POSITION_TOLERANCE_KM:
        raise SeakenError(
            f"this {model} was fitted for a station at {lat}, {lon}, {offset_km:,.0f} km from "
            f"station {station.id}. Fit one to that station's data"
        )


def load_model(file: ModelFile) -> Climatology:
    arrays = file.arrays
    cells = pl.DataFrame(
        {name: arrays[f"cell_{name}"] for name in ("lat", "lon", "hours", "heard")}
    )
    return Climatology(
        ring_edges_km=arrays["ring_edges_km"],
        log_odds=arrays["log_odds"],
        cells=cells,
        **file.settings,
    )


def fit_climatology(labels: pl.DataFrame, station: Station) -> Climatology:
    """Fit the model to labels (`lat`, `lon`, `heard`) of any number of hours."""
    cells = (
        labels.group_by("lat", "lon")
        .agg(hours=pl.len().cast(pl.Int64), heard=pl.col("heard").cast(pl.Int64).sum())
        .sort("lat", "lon")
    )
    lat, lon, hours, received = (column.to_numpy() for column in cells)
    bins = _locate_bins(station.lat, station.lon, lat, lon, RING_EDGES_KM, SECTORS)
    weight = np.minimum(hours, MAX_CELL_WEIGHT_HOURS)
    labelled, positives = np.zeros((2, len(_RINGS_KM), SECTORS))
    np.add.at(labelled, bins, weight)
    np.add.at(positives, bins, weight * received / hours)

    curve = _fit_range_curve(positives.sum(1), labelled.sum(1), compute_radio_horizon_km(station))
    log_odds = np.repeat(curve[:, None], SECTORS, axis=1)
    for window in WINDOWS:
        log_odds += _compute_correction(log_odds, positives, labelled, *window)
    return Climatology(station.lat, station.lon, RING_EDGES_KM, log_odds, cells)


def _fit_range_curve(positives: Floats, labelled: Floats, horizon_km: float) -> Floats:
    """Fit a logistic curve in log range. The prior crosses 0.5 at 1.5 times `horizon_km`."""
    design = np.column_stack([np.ones(len(_RINGS_KM)), np.log(_RINGS_KM / (1.5 * horizon_km))])
    prior, precision = np.array([0.0, -5.0]), np.diag([0.1, 0.25])
    coefficients = prior.copy()
    for _ in range(200):
        probability = _to_probability(design @ coefficients)
        residual = positives - labelled * probability
        gradient = design.T @ residual - precision @ (coefficients - prior)
        hessian = (design.T * labelled * probability * (1 - probability)) @ design + precision
        step = np.linalg.solve(hessian, gradient)
        coefficients += step / max(1.0, 2 * np.abs(step).max())
    return design @ [coefficients[0], min(coefficients[1], -0.5)]


def _compute_correction(
    log_odds: Floats, positives: Floats, labelled: Floats, rings: float, degrees: float
) -> Floats:
    """Return the log ratio of observed to expected odds, in a window around each bin."""
    ring, bearings = np.arange(len(positives)), np.arange(SECTORS) * 360 / SECTORS
    ring_kernel = np.exp(-0.5 * ((ring[:, None] - ring) / rings) ** 2)
    separation = (bearings[:, None] - bearings + 180) % 360 - 180
    sector_kernel = np.exp(-0.5 * (separation / degrees) ** 2)

    def smooth_log_odds(received: Floats) -> Floats:
        missed = ring_kernel @ (labelled - received) @ sector_kernel
        return np.log((ring_kernel @ received @ sector_kernel + 1) / (missed + 1))

    return smooth_log_odds(positives) - smooth_log_odds(labelled * _to_probability(log_odds))


def _locate_bins(
    station_lat: float, station_lon: float, lat: Floats, lon: Floats, edges_km: Floats, sectors: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    ring = np.searchsorted(edges_km[1:-1], compute_distance_km(station_lat, station_lon, lat, lon))
    bearing = compute_bearing_deg(station_lat, station_lon, lat, lon)
    sector = (bearing * sectors / 360).astype(np.intp)
    return np.asarray(ring), sector % sectors


def _to_probability(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
