"""Inference with the shipped boosted trees, which the recipes in `pipelines.recipes` train."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.learning.forest import Forest
from seaken.learning.model_file import read_model_file

GAP_TREES_PATH = Path(__file__).with_name("gap_trees.safetensors")
RANGE_TREES_PATH = Path(__file__).with_name("range_trees.safetensors")


class Classifier(NamedTuple):
    """A forest's name and its ordered inputs, keyed by the feature names in the model file."""

    name: str
    monotonic: dict[str, pl.Expr]
    """Features in which the log odds are non-decreasing."""
    unconstrained: dict[str, str]
    path: Path

    @property
    def feature_names(self) -> list[str]:
        return [*self.monotonic, *self.unconstrained]

    def compute_features(self, candidates: pl.DataFrame) -> NDArray[np.float32]:
        return candidates.select(**self.monotonic, **self.unconstrained).cast(pl.Float32).to_numpy()

    def predict_log_odds(self, candidates: pl.DataFrame) -> NDArray[np.float32]:
        return _load_forests(self.path)[self.name].predict_margins(
            self.compute_features(candidates)
        )


def negate_columns(**columns: str) -> dict[str, pl.Expr]:
    return {feature: -pl.col(column).cast(pl.Float64) for feature, column in columns.items()}


@cache
def _load_forests(path: Path) -> dict[str, Forest]:
    file = read_model_file(path, "audit")
    return {
        name: Forest(*(file.arrays[f"{name}.{field}"] for field in Forest._fields))
        for name in file.settings
    }
