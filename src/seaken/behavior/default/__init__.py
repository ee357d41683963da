"""The default model: a graph network over ten-minute nodes. Inference does not need torch."""

from typing import Any

import polars as pl

from seaken.behavior.default.model import GraphModel
from seaken.behavior.model import Job
from seaken.learning.dependencies import require_train_extra
from seaken.learning.model_file import ModelFile
from seaken.learning.run import History


def restore_model(file: ModelFile) -> GraphModel:
    return GraphModel.from_file(file)


def fit_model(
    training: pl.DataFrame, validation: pl.DataFrame, job: Job
) -> tuple[GraphModel, History]:
    """Fit on labelled and simulated tracks, and calibrate on `validation`."""
    require_train_extra("Training the default behavior model")
    from seaken.behavior.default.training import train_graph_model

    return train_graph_model(training, validation, job)


def suggest_settings(trial: Any, job: Job) -> dict[str, Any]:
    """Sample hyperparameters from an Optuna trial."""
    settings = {
        "learning_rate": trial.suggest_float("learning_rate", 5e-4, 2e-2, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 1e-3, 0.3, log=True),
        "simulated_share": trial.suggest_float("simulated_share", 0.05, 0.5),
    }
    if job.pretrained is None:
        settings["width"] = trial.suggest_categorical("width", [16, 32, 48])
    return settings
