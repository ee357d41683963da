"""Model training by name, and prediction on labelled tracks."""

import time
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from pydantic import ValidationError

from seaken.behavior.model import BehaviorModel, Job
from seaken.behavior.partitions import Partition
from seaken.behavior.registry import import_model_module
from seaken.behavior.window_model import WindowModel
from seaken.behavior.windows import downsample_tracks, find_labelled_windows, to_report_arrays
from seaken.errors import SeakenError
from seaken.learning.run import History


def train_model(partition: Partition, job: Job) -> tuple[BehaviorModel, History]:
    """Train `job.model`. A history without timings gets the wall and CPU time of this call."""
    module = import_model_module(job.model)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    try:
        model, history = module.fit_model(partition.training, partition.validation, job)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise SeakenError(f"{job.model}: setting {first['loc'][0]}: {cause}") from error
    history.seconds = history.seconds or time.perf_counter() - start_s
    history.cpu_seconds = history.cpu_seconds or time.process_time() - start_cpu_s
    return model, history


def predict_windows(model: BehaviorModel, test: pl.DataFrame) -> pl.DataFrame:
    """Predict each window of one report per minute and a constant `raw_label`.

    A `WindowModel` receives exactly those windows. Any other model classifies the downsampled
    tracks, and a window's prediction is the mean of its reports' probabilities.
    """
    downsampled = downsample_tracks(test)
    rows = find_labelled_windows(downsampled.with_columns(label="raw_label"))
    if isinstance(model, WindowModel):
        probabilities = model.classify_window_rows(to_report_arrays(downsampled), rows)
    else:
        reports = model.probabilities(_drop_labels(downsampled))[rows]
        valid_counts = np.isfinite(reports).sum(axis=1)
        probabilities = np.nansum(reports, axis=1) / np.where(valid_counts, valid_counts, np.nan)
    trusted = downsampled["label"].is_not_null().to_numpy()[rows].mean(axis=1) > 0.5
    return _build_prediction_table(downsampled[rows[:, 0]], probabilities, trusted)


def predict_reports(model: BehaviorModel, test: pl.DataFrame) -> pl.DataFrame:
    """Predict each report that has a `raw_label`, without downsampling."""
    has_label = test["raw_label"].is_not_null()
    probabilities = model.probabilities(_drop_labels(test))[has_label.to_numpy()]
    reports = test.filter(has_label)
    return _build_prediction_table(
        reports, probabilities, reports["label"].is_not_null().to_numpy()
    )


PREDICTORS = {"windows": predict_windows, "reports": predict_reports}


@dataclass
class Predictions:
    """One model's test predictions under one split, over any number of seeds and folds."""

    model: str
    recipe: str
    split: str
    unit: str
    """`windows` or `reports`."""
    tables: list[pl.DataFrame] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    predict_cpu_seconds: float = 0.0

    def add_run(
        self, model: BehaviorModel, history: History | None, test: pl.DataFrame, seed: int
    ) -> None:
        """Predict `test` with a trained model and append the result."""
        start_s = time.process_time()
        self.tables.append(PREDICTORS[self.unit](model, test).with_columns(seed=seed))
        self.predict_cpu_seconds += time.process_time() - start_s
        self.histories += [history] if history else []

    @property
    def has_rows(self) -> bool:
        """Whether there are predictions to score: short tracks have reports but no windows."""
        return any(len(table) for table in self.tables)


def create_predictions(model: str, recipe: str, split: str) -> list[Predictions]:
    """Return an empty `Predictions` per unit. A random split holds out and scores only windows."""
    units = ["windows"] if split == "random" else PREDICTORS
    return [Predictions(model, recipe, split, unit) for unit in units]


def _drop_labels(tracks: pl.DataFrame) -> pl.DataFrame:
    return tracks.drop("label", "raw_label")


def _build_prediction_table(
    examples: pl.DataFrame, probabilities: np.ndarray, trusted: np.ndarray
) -> pl.DataFrame:
    """Return one row per example; `predicted` is -1 where `probabilities` is NaN."""
    probabilities = np.nan_to_num(probabilities).astype(np.float32)
    confidence = probabilities.max(axis=1)
    return examples.select(
        "mmsi",
        "raw_label",
        trusted=trusted,
        predicted=np.where(confidence > 0, probabilities.argmax(axis=1), -1).astype(np.int8),
        confidence=confidence,
        label_probability=probabilities[
            np.arange(len(probabilities)), examples["raw_label"].to_numpy()
        ],
    )
