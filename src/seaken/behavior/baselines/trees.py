"""The `xgboost` baseline: boosted trees on position-invariant window statistics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import xgboost
from pydantic import BaseModel, Field

from seaken.behavior.model import CLASSES, Job
from seaken.behavior.window_features import compute_window_statistics
from seaken.behavior.window_model import WindowModel
from seaken.behavior.windows import ReportArrays, WindowSampler, downsample_tracks
from seaken.learning.model_file import ModelFile, deserialize_booster, serialize_booster
from seaken.learning.run import History

if TYPE_CHECKING:
    import optuna

BOOSTING_ROUNDS = 150
TRAINING_WINDOW_COUNT = 12_000


class Settings(BaseModel, extra="forbid"):
    """XGBoost's parameters of the same names."""

    learning_rate: float = Field(0.1, gt=0, le=1)
    max_depth: int = Field(5, ge=1, le=16)
    min_child_weight: float = Field(2.0, ge=0)
    colsample_bytree: float = Field(0.5, gt=0, le=1)


@dataclass
class TreeModel(WindowModel):
    booster: xgboost.Booster
    settings: dict[str, Any]

    def classify_windows(self, windows: ReportArrays) -> np.ndarray:
        return self.booster.predict(_build_dmatrix(windows))

    def to_file(self) -> ModelFile:
        features, arrays = list(self.booster.feature_names or ()), serialize_booster(self.booster)
        return ModelFile("behavior", "xgboost", self.settings, features, arrays={"trees": arrays})


def fit_model(
    training: pl.DataFrame, validation: pl.DataFrame, job: Job
) -> tuple[TreeModel, History]:
    """Fit a fixed number of trees. There is no early stopping, so `validation` is fitted too."""
    requested = {**(job.pretrained.settings if job.pretrained else {}), **job.settings}
    settings = Settings(**requested).model_dump()
    sampler = WindowSampler(downsample_tracks(pl.concat([training, validation])))
    examples = _build_dmatrix(
        *sampler.sample_windows(TRAINING_WINDOW_COUNT, np.random.default_rng(job.options.seed))
    )
    losses: dict[str, Any] = {}
    booster = xgboost.train(
        {
            **settings,
            "objective": "multi:softprob",
            "num_class": len(CLASSES),
            "base_score": 0.5,
            "subsample": 0.8,
            "max_bin": 64,
            "seed": job.options.seed,
        },
        examples,
        job.options.epochs or BOOSTING_ROUNDS,
        evals=[(examples, "training")],
        evals_result=losses,
        verbose_eval=False,
        xgb_model=restore_model(job.pretrained).booster if job.pretrained else None,
    )
    curves = [
        {"epoch": epoch, "step": epoch, "training_loss": loss}
        for epoch, loss in enumerate(losses["training"]["mlogloss"], 1)
    ]
    rounds = len(curves)
    return TreeModel(booster, settings), History(
        curves, rounds, best_epoch=rounds, stopped="epochs"
    )


def restore_model(file: ModelFile) -> TreeModel:
    return TreeModel(deserialize_booster(file.arrays["trees"]), file.settings)


def suggest_settings(trial: optuna.Trial, job: Job) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.4, log=True),
        "max_depth": trial.suggest_int("max_depth", 2, 9),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.5, 50, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.2, 1),
    }


def _build_dmatrix(windows: ReportArrays, labels: np.ndarray | None = None) -> xgboost.DMatrix:
    statistics = compute_window_statistics(windows)
    values = np.column_stack(list(statistics.values()))
    return xgboost.DMatrix(values, labels, feature_names=list(statistics))
