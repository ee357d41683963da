"""Training, evaluating and tuning reception models."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from seaken.environment.terrain import Terrain, open_terrain
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.learning.model_file import write_model_file
from seaken.learning.run import FitOptions, History
from seaken.pipelines.training import check_model_path, manage_checkpoints
from seaken.reception.labeling.label_reader import LabelSource, read_labels
from seaken.reception.models.climatology import fit_climatology
from seaken.reception.models.recent_log import RecentLog
from seaken.reception.models.registry import TRAINED_MODELS
from seaken.reception.training.dataset import Examples, filter_by_weather, split_examples
from seaken.reception.training.job import RECIPES, Job, TrainedModel, TrainingData
from seaken.reception.training.trainer import build_training_metadata, train_model, tune_model

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

DEFAULT_MODELS = {"default": "march", "paper": "sage-jk"}
"""The default model of each recipe."""


class StationData(NamedTuple):
    """A station's labels, with the terrain and weather that cover them."""

    station: Station
    terrain: Terrain
    cube: xr.Dataset | None
    examples: Examples

    def build_training_data(self, training: Examples, validation: Examples) -> TrainingData:
        assert self.cube is not None
        if training.received.min() == training.received.max():
            label = "received" if training.received[0] else "missed"
            raise SeakenError(
                f"every training label is {label}, so there is nothing to learn. Label more days, "
                "with a --reference that shows vessels beyond the station's range"
            )
        return TrainingData(self.station, self.cube, training, validation, self.build_recent_log())

    def build_recent_log(self) -> RecentLog:
        """Return the labels' receptions, which are the station's own log by hour and cell."""
        received = self.examples[self.examples.received == 1]
        return RecentLog(self.station, received.hour, received.cell)

    def fit_climatology(self, *splits: Examples) -> tuple[TrainedModel, History]:
        labels = pl.concat(split.to_table(self.station.grid) for split in splits)
        return fit_climatology(labels, self.station), History()


def train_reception(
    labels: LabelSource,
    station: Station | PathLike,
    model: str | None = None,
    output: PathLike | None = None,
    *,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    fit: FitOptions | None = None,
) -> TrainedModel:
    """Train a reception model.

    Args:
        labels: The result of `label_reception`, as a table or file.
        station: The station or its settings file.
        model: Model name. Defaults to `climatology` without `weather`, otherwise to `march`
            (`sage-jk` with the `paper` recipe).
        output: Model file to write. Until it is written, checkpoints are kept next to it, so
            repeating the call resumes an interrupted run.
        weather: Weather file or directory.
        terrain: Elevation data, or its file or directory.
        recipe: `default` or `paper`.
        settings: Hyperparameter overrides, as for `--set`.
        fit: Seed, device, budgets and checkpoint directory.

    Returns:
        The trained model, for `predict_reception`.
    """
    job = build_job(model, weather, recipe, settings, fit)
    check_model_path(output)
    if job.model == "climatology":
        station_data = open_station_data(labels, station, None, Terrain())
        fitted, history = station_data.fit_climatology(station_data.examples)
        log.info(
            f"fitted climatology, which needs no weather, to {len(station_data.examples):,} labels"
        )
        _save_model(fitted, build_training_metadata(job, history, station_data.examples), output)
        return fitted
    station_data = open_station_data(labels, station, weather, terrain)
    with manage_checkpoints(job.options, output) as options:
        data = _split_training_data(station_data, job)
        return _train_and_save(data, replace(job, options=options), output)


def tune_reception(
    labels: LabelSource,
    station: Station | PathLike,
    output: PathLike,
    model: str | None = None,
    *,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    fit: FitOptions | None = None,
    trials: int = 20,
    seconds: float | None = None,
) -> pl.DataFrame:
    """Search a model's hyperparameters and save the best model.

    Args:
        labels: The result of `label_reception`, as a table or file.
        station: The station or its settings file.
        output: Model file to write. The search is stored in `OUTPUT.search.json`, so repeating
            the call resumes it, or extends it to more `trials`.
        model: Model name. Defaults to `march` (`sage-jk` with the `paper` recipe).
        weather: Weather file or directory.
        terrain: Elevation data, or its file or directory.
        recipe: `default` or `paper`.
        settings: Hyperparameters to keep fixed.
        fit: Seed, device, budgets and checkpoint directory of each trial.
        trials: Total number of trials.
        seconds: No trial starts after this time.

    Returns:
        One row per trial.
    """
    model = model or DEFAULT_MODELS.get(recipe or "default")
    job = build_job(model, weather, recipe, settings, fit)
    if job.model == "climatology":
        raise SeakenError("climatology has no settings to search. Use `seaken reception train`")
    check_model_path(output)
    station_data = open_station_data(labels, station, weather, terrain)
    data, search_path = _split_training_data(station_data, job), Path(f"{output}.search.json")
    with manage_checkpoints(job.options, output) as options:
        job = replace(job, options=options)
        best, table = tune_model(data, station_data.terrain, job, trials, seconds, search_path)
        arguments = " ".join(f"--set {k}={_format_setting(v)}" for k, v in best.settings.items())
        log.info(f"best: {arguments or 'the default settings'}")
        _train_and_save(data, best, output)
    return table


def build_job(
    model: str | None,
    weather: PathLike | None,
    recipe: str | None,
    settings: Mapping[str, Any] | None,
    fit: FitOptions | None,
    other_names: Sequence[str] = (),
) -> Job:
    """Validate the training options. `other_names` are listed in the unknown-model error."""
    recipe = recipe or "default"
    if recipe not in RECIPES:
        raise SeakenError(f"no recipe called {recipe!r}. Choose {' or '.join(RECIPES)}")
    if model not in (None, *TRAINED_MODELS):
        names = ", ".join([*TRAINED_MODELS, *other_names])
        raise SeakenError(f"no model to train called {model!r}. Choose from: {names}")
    if weather is None and model not in (None, "climatology"):
        raise SeakenError(f"{model} requires weather. Give --weather, or use climatology")
    if weather is None and model is None:
        log.warning("no --weather was given, so the model is climatology: one map for all hours")
    model = model or ("climatology" if weather is None else DEFAULT_MODELS[recipe])
    if model == "climatology" and settings:
        raise SeakenError(f"climatology has no settings, so none called {next(iter(settings))}")
    return Job(model, recipe, settings or {}, fit or FitOptions())


def open_station_data(
    labels: LabelSource,
    station: Station | PathLike,
    weather: PathLike | None,
    terrain: Terrain | PathLike | None,
) -> StationData:
    """Read the inputs. With `weather`, keep only the labels that it covers."""
    station = load_station(station)
    examples = Examples.from_labels(read_labels(labels, station), station.grid)
    terrain = open_terrain(terrain)
    if weather is None:
        return StationData(station, terrain, None, examples)
    from seaken.environment.cube import open_cube

    cube = open_cube(station, weather, terrain)
    return StationData(station, terrain, cube, filter_by_weather(examples, cube))


def _split_training_data(station_data: StationData, job: Job) -> TrainingData:
    training, validation, _ = split_examples(
        station_data.examples, job.recipe, job.options.seed, test=False
    )
    return station_data.build_training_data(training, validation)


def _train_and_save(data: TrainingData, job: Job, output: PathLike | None) -> TrainedModel:
    model, history = train_model(data, job)
    hours = [len(np.unique(split.hour)) for split in (data.training, data.validation)]
    log.info(f"{job.model} on {hours[0]:,} hours, with {hours[1]:,} for validation: {history}")
    metadata = build_training_metadata(job, history, data.training, data.validation)
    _save_model(model, metadata, output)
    return model


def _save_model(model: TrainedModel, metadata: dict[str, Any], output: PathLike | None) -> None:
    if output is not None:
        write_model_file(replace(model.to_file(), note=metadata), output)


def _format_setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value).strip('"')
