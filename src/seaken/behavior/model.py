"""The protocols of behavior models and of the modules that implement them.

*Tracks* are a frame of cleaned reports sorted by `track` and `time`. *Labelled* tracks also have
`label`: an index into `CLASSES`, or null for a report that is excluded from the loss.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from seaken.learning.model_file import ModelFile
from seaken.learning.run import BaseJob, History

CLASSES = ("underway", "anchored", "moored")
UNDERWAY, ANCHORED, MOORED = range(len(CLASSES))
BEHAVIORS = (*CLASSES, "unknown")


class BehaviorModel(Protocol):
    """A trained model."""

    def probabilities(self, tracks: pl.DataFrame) -> np.ndarray:
        """Return (reports, `CLASSES`) for tracks of any length; NaN for insufficient evidence."""
        ...

    def to_file(self) -> ModelFile:
        """Serialize the model, with `task="behavior"`."""
        ...


@dataclass(frozen=True)
class Job(BaseJob):
    model: str = "default"
    pretrained: ModelFile | None = None
    """A trained model to fine-tune."""


class ModelModule(Protocol):
    """A module listed in `registry.MODULES`.

    A tunable one also has `suggest_settings(trial, job)`, which samples `Job.settings` with Optuna.
    """

    def fit_model(
        self, training: pl.DataFrame, validation: pl.DataFrame, job: Job
    ) -> tuple[BehaviorModel, History]:
        """Fit on labelled tracks. `validation` (may be empty) drives stopping and calibration."""
        ...

    def restore_model(self, file: ModelFile) -> BehaviorModel:
        """Deserialize the result of `to_file`."""
        ...
