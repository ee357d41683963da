"""Boosted trees on the straight path from the receiver to a cell.

`xgboost` is the paper's baseline (section 4.1.2), on the cube's features. `xgboost-informed` has
the inputs of `march`, so that the two differ only in the learner.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from seaken.environment.features import feature_blocks, feature_names
from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_bearing_deg, compute_destination, compute_distance_km
from seaken.geo.station import Station
from seaken.learning.model_file import ModelFile, deserialize_booster, serialize_booster
from seaken.learning.run import History
from seaken.reception.models.base import Maps
from seaken.reception.models.calibration import IDENTITY_CALIBRATION, Calibration, fit_calibration
from seaken.reception.models.march.inputs import iter_input_blocks, list_input_names
from seaken.reception.models.march.rings import find_surrounding_cells
from seaken.reception.models.march.static_features import compute_static_inputs, compute_traffic
from seaken.reception.models.recent_log import RECENT_INPUTS, RecentLog, draw_leads
from seaken.reception.models.station_signature import (
    StationSignature,
    build_signature,
    check_signature,
    require_weather,
)
from seaken.reception.training.dataset import Examples
from seaken.reception.training.feature_cache import Values
from seaken.reception.training.job import Job, TrainingData, parse_settings

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

QUARTERS, PATH_SAMPLES = 4, 16
BINS = 64
PATIENCE = 30


class Settings(BaseModel, extra="forbid", frozen=True):
    trees: int = Field(default=600, ge=1)
    learning_rate: float = Field(default=0.08, gt=0, le=1)
    max_depth: int = Field(default=6, ge=1, le=16)
    min_child_weight: float = Field(default=10, ge=0)
    colsample_bytree: float = Field(default=0.25, gt=0, le=1)
    subsample: float = Field(default=0.7, gt=0, le=1)
    reg_lambda: float = Field(default=10, ge=0)
    rows: int = Field(default=500_000, ge=1)
    """Maximum number of training labels, which bounds memory."""
    recent: bool = False
    """Whether `xgboost-informed` has inputs from the station's recent log."""
    recent_dropout: float = Field(default=0.15, ge=0, le=1)
    """The fraction of training hours in which some or all of the recent log is hidden."""


@dataclass(frozen=True)
class TreeModel:
    name: str
    booster: Any
    inputs: list[str]
    traffic: Values
    signature: StationSignature
    calibration: Calibration = IDENTITY_CALIBRATION
    uses_weather: bool = True
    uses_recent: bool = False
    recent: RecentLog | None = None

    def with_recent(self, station: Station, reports: pl.DataFrame) -> TreeModel:
        """Return the model that also uses the `reports` received before each hour."""
        return self.with_recent_log(RecentLog.from_reports(station, reports))

    def with_recent_log(self, recent: RecentLog) -> TreeModel:
        if not self.uses_recent:
            raise SeakenError(f"this {self.name} model has no inputs for --recent. Train march")
        return replace(self, recent=recent)

    def predict(
        self, station: Station, terrain: Terrain | None, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        paths, cells = _PathFeatures(self, station), np.arange(station.grid.size)
        for hour, inputs in paths.iter_hourly_inputs(require_weather(self.name, cube)):
            rows = paths.build_rows(hour, inputs, cells)
            yield self._predict_rows(rows).reshape(1, *station.grid.shape)

    def predict_cells(self, station: Station, cube: xr.Dataset, cells: Examples) -> Values:
        rows = _PathFeatures(self, station).iter_example_rows(cube, cells)
        return np.concatenate([self._predict_rows(x) for x in rows])

    def predict_log_odds(self, rows: Values) -> Values:
        return self.booster.inplace_predict(rows, predict_type="margin")

    def to_file(self) -> ModelFile:
        settings = {
            "site": self.signature,
            "calibration": self.calibration,
            "recent": self.uses_recent,
        }
        arrays = {"booster": serialize_booster(self.booster), "traffic": self.traffic}
        return ModelFile("reception", self.name, settings, self.inputs, arrays=arrays)

    def _predict_rows(self, rows: Values) -> Values:
        return self.calibration.to_probability(self.predict_log_odds(rows))


class _PathFeatures:
    """Builds feature rows: each input at the path's endpoints, and its statistics along it."""

    def __init__(self, model: TreeModel, station: Station) -> None:
        self.model, self.station = model, station
        self.informed = model.name == "xgboost-informed"
        traffic = model.traffic[check_signature(model.signature, station)]
        origin, centres = (station.lat, station.lon), station.grid.get_centres()
        bearing = compute_bearing_deg(*origin, *centres)
        ranges = compute_distance_km(*origin, *centres)
        distances_km = (np.arange(PATH_SAMPLES)[:, None] + 0.5) / PATH_SAMPLES * ranges
        lat, lon = compute_destination(*origin, bearing, distances_km)
        surrounding = find_surrounding_cells(station, lat.ravel(), lon.ravel())
        nearest = np.take_along_axis(surrounding.sources, surrounding.weights.argmax(1)[:, None], 1)
        self.cells = nearest.reshape(PATH_SAMPLES, -1)
        self.receiver_cell = station.grid.locate_cells(*origin)
        static = [compute_static_inputs(station, traffic), bearing, *centres]
        self.static: NDArray[Any] = np.column_stack(static)

    def iter_hourly_inputs(self, cube: xr.Dataset) -> Iterator[tuple[np.datetime64, Values]]:
        names = self.model.inputs
        read_blocks = partial(iter_input_blocks, self.station) if self.informed else feature_blocks
        blocks = read_blocks(cube, names)
        pairs = (pair for hours, block in blocks for pair in zip(hours, block, strict=True))
        return ((hour, np.ascontiguousarray(inputs.T)) for hour, inputs in pairs)

    def build_rows(
        self, hour: np.datetime64, inputs: Values, vessel_cells: NDArray[np.int64], lead_h: int = 0
    ) -> Values:
        path = inputs[self.cells[:, vessel_cells]]
        columns = [path.mean(0), inputs[vessel_cells]]
        if self.informed:
            quarters = path.reshape(QUARTERS, -1, *path.shape[1:]).mean(1)
            receiver = np.broadcast_to(inputs[self.receiver_cell], path[0].shape)
            columns += [receiver, *quarters, path.min(0), path.max(0), self.static[vessel_cells]]
        if self.model.recent:
            columns.append(self.model.recent.compute_inputs(hour, lead_h)[vessel_cells])
        elif self.model.uses_recent:
            columns.append(np.zeros((len(vessel_cells), len(RECENT_INPUTS)), np.float32))
        return np.hstack(columns, dtype=np.float32)

    def iter_example_rows(
        self, cube: xr.Dataset, examples: Examples, dropout: float = 0.0
    ) -> Iterator[Values]:
        hours = self.iter_hourly_inputs(cube.sel(hour=examples.hours))
        leads_h = draw_leads(np.random.default_rng(0), len(examples.hours), dropout)
        items = zip(hours, examples.group_by_hour(), leads_h, strict=True)
        return (self.build_rows(*hour, queries.cell, lead_h) for hour, queries, lead_h in items)


def train_model(data: TrainingData, job: Job) -> tuple[TreeModel, History]:
    settings, station, cube = parse_settings(Settings, job), data.station, data.cube
    names = feature_names(cube) if job.model == "xgboost" else list_input_names(station, cube)
    traffic = compute_traffic(data.training, station)
    model = TreeModel(job.model, None, names, traffic, build_signature(station))
    if settings.recent and job.model == "xgboost-informed":
        model = replace(model, uses_recent=True, recent=data.recent)
    key = job.model, settings.rows, settings.recent, settings.recent_dropout
    if key not in data.input_cache:
        data.input_cache[key] = _build_matrices(_PathFeatures(model, station), data, settings)
    training, validation, validation_examples, validation_rows = data.input_cache[key]
    parameters = settings.model_dump(exclude={"trees", "rows", "recent", "recent_dropout"})
    booster, history = _fit_booster(parameters, settings.trees, training, validation, job)
    model = replace(model, booster=booster, recent=None)
    if job.recipe != "paper":
        log_odds = model.predict_log_odds(validation_rows)
        model = replace(model, calibration=fit_calibration(log_odds, validation_examples))
    return model, history


def _fit_booster(
    parameters: dict[str, Any], trees: int, training: Any, validation: Any, job: Job
) -> tuple[Any, History]:
    """Add trees until early stopping or a budget ends training. Return the best iteration."""
    options, history = job.options, History()
    fixed = {"objective": "binary:logistic", "max_bin": BINS, "seed": options.seed}
    booster = xgboost.Booster(parameters | fixed, [training, validation])
    start_time, start_cpu_time, losses = time.perf_counter(), time.process_time(), []
    while not history.stopped:
        booster.update(training, history.steps)
        losses.append(float(booster.eval(validation).rpartition(":")[2]))
        history.steps, history.best_epoch = len(losses), int(np.argmin(losses)) + 1
        history.seconds = time.perf_counter() - start_time
        history.cpu_seconds = time.process_time() - start_cpu_time
        exhausted = {
            "steps": history.steps >= min(options.steps or np.inf, options.epochs or trees),
            "seconds": history.seconds >= (options.seconds or np.inf),
            "cpu_seconds": history.cpu_seconds >= (options.cpu_seconds or np.inf),
            "patience": history.steps - history.best_epoch >= PATIENCE,
        }
        history.stopped = next((budget for budget in exhausted if exhausted[budget]), "")
    history.curves = [{"step": step, "validation_loss": x} for step, x in enumerate(losses, 1)]
    return booster[: history.best_epoch], history


def _build_matrices(
    paths: _PathFeatures, data: TrainingData, settings: Settings
) -> tuple[Any, Any, Examples, Values]:
    def build_rows(examples: Examples) -> Values:
        rows = paths.iter_example_rows(data.cube, examples, settings.recent_dropout)
        return np.concatenate(list(rows))

    training_examples = data.training.sample_rows(settings.rows)
    validation_examples = data.validation.sample_rows(settings.rows // 4 + 1)
    training = xgboost.QuantileDMatrix(
        build_rows(training_examples), training_examples.received, max_bin=BINS
    )
    validation_rows = build_rows(validation_examples)
    validation = xgboost.QuantileDMatrix(
        validation_rows, validation_examples.received, ref=training, max_bin=BINS
    )
    return training, validation, validation_examples, validation_rows


def load_model(file: ModelFile) -> TreeModel:
    booster, traffic = deserialize_booster(file.arrays["booster"]), file.arrays["traffic"]
    calibration = Calibration(*file.settings["calibration"])
    fields = file.features, traffic, file.settings["site"], calibration
    return TreeModel(file.model, booster, *fields, uses_recent=file.settings.get("recent", False))


def suggest_settings(trial: Any, job: Job) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.03, 0.2, log=True),
        "max_depth": trial.suggest_int("max_depth", 3, 9),
        "min_child_weight": trial.suggest_float("min_child_weight", 1, 200, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.05, 0.6, log=True),
        "subsample": trial.suggest_float("subsample", 0.3, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 1, 1000, log=True),
    }
