"""Per-report behavior classification."""

import numpy as np
import polars as pl

from seaken.behavior.activity.labels import add_activity
from seaken.behavior.coarse_positions import refine_coarse_positions
from seaken.behavior.context.model import ContextModel
from seaken.behavior.model import BEHAVIORS, CLASSES, BehaviorModel

MIN_CONFIDENCE = 0.5
"""A report is `unknown` unless one class has a probability above this."""
LABEL_COLUMNS = ("behavior", "confidence", "activity", "fishing_probability")


def classify_tracks(
    tracks: pl.DataFrame,
    model: BehaviorModel,
    vessels: pl.DataFrame | None = None,
    neighbors: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Add `behavior`, `confidence`, `activity` and `fishing_probability` to cleaned tracks.

    Args:
        tracks: Reports sorted by `track` and `time`.
        model: The behavior model.
        vessels: Static data, with one row per MMSI.
        neighbors: The result of `find_neighbors`; by default, for the vessels in `tracks`.
    """
    classified = add_behavior(refine_coarse_positions(tracks), model, vessels, neighbors)
    classified = add_activity(classified, vessels, isinstance(model, ContextModel))
    return tracks.with_columns(classified.select(LABEL_COLUMNS))


def add_behavior(
    tracks: pl.DataFrame,
    model: BehaviorModel,
    vessels: pl.DataFrame | None = None,
    neighbors: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Add `behavior` and `confidence`, the highest class probability.

    Where the model returns NaN, `behavior` is `unknown` and `confidence` is 0.
    """
    if tracks.is_empty():
        probabilities = np.zeros((len(CLASSES), 0))
    elif isinstance(model, ContextModel):
        probabilities = model.probabilities(tracks, vessels, neighbors).T
    else:
        probabilities = model.probabilities(tracks).T
    confidence = np.fmax(probabilities.max(axis=0), 0, dtype=np.float64)
    class_index = np.full(len(tracks), len(CLASSES), np.uint8)
    for index, probability in enumerate(probabilities):
        class_index[probability > MIN_CONFIDENCE] = index
    return tracks.with_columns(
        behavior=pl.Series(BEHAVIORS).gather(class_index), confidence=confidence.round(3)
    )
