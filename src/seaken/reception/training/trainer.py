"""Training and tuning any reception model by its name."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from xxhash import xxh3_64_hexdigest

from seaken.files import PathLike
from seaken.learning.dependencies import require_train_extra
from seaken.learning.run import History
from seaken.reception.models.paper.settings import SEARCH_SPACE
from seaken.reception.models.registry import PAPER_NETWORKS, import_model_module
from seaken.reception.training.dataset import Examples
from seaken.reception.training.evaluation import PAPER_TEST_SIZE, compute_log_loss, predict_examples
from seaken.reception.training.job import Job, TrainedModel, TrainingData

if TYPE_CHECKING:
    from seaken.environment.terrain import Terrain

PLATEAU_TOLERANCE = 0.01
"""A loss has plateaued if the last quarter of training lowered it by less than this fraction."""


def train_model(data: TrainingData, job: Job) -> tuple[TrainedModel, History]:
    """Train `job.model`. If its history has no timing, record the duration of this call."""
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    model, history = import_model_module(job.model).train_model(data, job)
    history.seconds = history.seconds or time.perf_counter() - start_time
    history.cpu_seconds = history.cpu_seconds or time.process_time() - start_cpu_time
    return model, history


def tune_model(
    data: TrainingData,
    terrain: Terrain,
    job: Job,
    trials: int,
    seconds: float | None,
    path: PathLike | None,
) -> tuple[Job, pl.DataFrame]:
    """Return the job with the lowest validation log loss, and the table of trials."""
    require_train_extra("Tuning")
    from seaken.learning.tuning import tune_job

    suggest, validation = import_model_module(job.model).suggest_settings, data.validation
    grid = None
    if job.model in PAPER_NETWORKS and job.recipe == "paper":
        grid = {name: values for name, values in SEARCH_SPACE.items() if name not in job.settings}
    elif job.model in PAPER_NETWORKS:
        validation = validation.sample_rows(PAPER_TEST_SIZE)

    def compute_validation_loss(trial_job: Job) -> float:
        model, _ = train_model(data, trial_job)
        predictions = predict_examples(model, data.station, terrain, data.cube, validation)
        return compute_log_loss(predictions.probability, validation.received)

    fingerprint = {
        "weather": sorted(map(str, data.cube.data_vars)),
        "data or split": [xxh3_64_hexdigest(array.tobytes()) for array in data.get_label_arrays()],
    }
    return tune_job(job, suggest, compute_validation_loss, fingerprint, trials, seconds, path, grid)


def build_training_metadata(job: Job, history: History, *splits: Examples) -> dict[str, Any]:
    """Return the value of `ModelFile.note`. `splits` are all labels used in training."""
    losses = [row["validation_loss"] for row in history.curves if "validation_loss" in row]
    earlier = losses[: len(losses) * 3 // 4]
    hours = np.unique(np.concatenate([split.hours for split in splits])).astype("M8[h]")
    runs = np.split(hours, np.flatnonzero(np.diff(hours).astype(int) > 1) + 1)
    return {
        "recipe": job.recipe,
        "seed": job.options.seed,
        "labels": sum(map(len, splits)),
        "hours": [np.datetime_as_string(run[[0, -1]]).tolist() for run in runs],
        "train_s": round(history.seconds, 1),
        "train_cpu_s": round(history.cpu_seconds, 1),
        "steps": history.steps,
        "flattened": min(losses) > (1 - PLATEAU_TOLERANCE) * min(earlier) if earlier else None,
        "curves": history.curves,
    }


def is_in_training_hours(examples: Examples, metadata: dict[str, Any]) -> np.ndarray:
    """Return whether each example's hour is among the training hours in `metadata`."""
    edges = np.array(metadata.get("hours", []), "M8[h]").reshape(-1, 2) + np.array([0, 1])
    return np.searchsorted(edges.ravel(), examples.hour.astype("M8[h]"), side="right") % 2 == 1
