"""Fishing detection from motion, with boosted trees."""

import functools
from pathlib import Path

import numpy as np
import polars as pl

from seaken.ais.codes import SHIP_TYPES
from seaken.behavior.activity.fishing_features import FEATURES, compute_fishing_features
from seaken.behavior.default.model import to_probability
from seaken.behavior.default.motion import build_timeline, get_vessel_ids
from seaken.behavior.forests import restore_forest
from seaken.learning.forest import Forest
from seaken.learning.model_file import read_model_file

SHIPPED_FOREST_PATH = Path(__file__).parent / "fishing.safetensors"
FISHING_STATUS = 7
MAX_PAUSE_S = 4 * 3600
"""A vessel at rest may be fishing only within this time of a sample under way."""
HEADING_LOG_ODDS = -0.7
"""The prior for a vessel of unknown type that reports a heading, as merchant ships must. Such a
vessel is not judged at rest."""


@functools.cache
def load_fishing_forest() -> Forest:
    file = read_model_file(SHIPPED_FOREST_PATH, "fishing")
    return restore_forest(file.arrays, "fishing", len(FEATURES))


def predict_fishing(samples: pl.DataFrame, forest: Forest | None = None) -> np.ndarray:
    """Return the probability of fishing for each row of `sample_reports`.

    It is 0 for a vessel whose type is known and is not fishing, unless its status says so.
    """
    has_fishing_status = pl.col("status").eq_missing(FISHING_STATUS).any().over("track")
    has_fishing_type = pl.col("ship_type").is_in(SHIP_TYPES["fishing"]).fill_null(False)
    samples = samples.with_columns(is_declared=has_fishing_type | has_fishing_status)
    is_candidate = (samples["is_declared"] | (samples["ship_type"].fill_null(0) == 0)).to_numpy()
    probabilities, samples = np.zeros(len(samples), np.float32), samples.filter(is_candidate)
    if samples.is_empty():
        return probabilities
    timeline = build_timeline(get_vessel_ids(samples), samples["seconds"].to_numpy(), 86_400)
    underway_counts = np.append(0, samples["is_underway"].to_numpy().cumsum())
    first, stop = timeline.searchsorted([timeline - MAX_PAUSE_S, timeline + MAX_PAUSE_S])
    is_scored = underway_counts[stop] > underway_counts[first]
    is_unlikely = (~samples["is_declared"] & samples["heading"].is_not_null()).to_numpy()
    is_scored &= ~is_unlikely | samples["is_underway"].to_numpy()
    features = compute_fishing_features(samples, is_scored)
    margins = (forest or load_fishing_forest()).predict_margins(features)
    margins += HEADING_LOG_ODDS * is_unlikely[is_scored]
    probabilities[np.flatnonzero(is_candidate)[is_scored]] = to_probability(margins)
    return probabilities
