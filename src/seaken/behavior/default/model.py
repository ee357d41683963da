"""The trained default model: serialization, and inference in chunks that fit the CPU cache."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seaken.behavior.default.graph import (
    GRAPH_SETTINGS,
    RECEPTIVE_RADIUS,
    UNITS,
    Graph,
    build_graph,
    find_node_bounds,
)
from seaken.behavior.default.motion import Motion, find_run_bounds, sample_motion
from seaken.behavior.default.network import compute_log_odds, get_weight_shapes
from seaken.behavior.model import CLASSES, UNDERWAY
from seaken.learning.model_file import ModelFile

FEATURES = [f"{kind}.{name}" for kind, units in UNITS.items() for name in units]
CHUNK_NODES = 2112 - 2 * RECEPTIVE_RADIUS
"""With a power of two as the row length, all rows would compete for the same cache sets."""
MIN_STATIONARY_S = 300
"""A shorter stationary run is insufficient to distinguish the classes."""

Scaling = dict[str, dict[str, list[float]]]
"""For each kind of feature in `UNITS`, its `mean` and `scale`."""


def build_scaled_graph(motion: Motion, scaling: Scaling) -> Graph:
    """Build the graph and standardize its features."""
    graph = build_graph(motion)
    for kind in UNITS:
        features = getattr(graph, kind)
        features -= np.array(scaling[kind]["mean"], np.float32)[:, None]
        features /= np.array(scaling[kind]["scale"], np.float32)[:, None]
    return graph


@dataclass(frozen=True)
class GraphModel:
    weights: dict[str, np.ndarray]
    scaling: Scaling
    temperature: float = 1.0
    """Calibration divisor of the log odds of anchored against moored."""

    def probabilities(self, tracks: pl.DataFrame) -> np.ndarray:
        """Return probabilities of shape (reports, `CLASSES`); NaN for insufficient evidence.

        All reports in one minute get the same prediction.
        """
        motion, is_sampled = sample_motion(tracks)
        probabilities = self.predict_motion(motion)
        probabilities[:, has_insufficient_evidence(motion, probabilities)] = np.nan
        return probabilities.take(np.cumsum(is_sampled) - 1, axis=1).T

    def to_file(self) -> ModelFile:
        width = len(self.weights["node"])
        settings = {"graph": GRAPH_SETTINGS, "width": width, "temperature": self.temperature}
        return ModelFile(
            "behavior", "default", settings, FEATURES, self.scaling, arrays=self.weights
        )

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        """Restore the network, ignoring the arrays of a second stage, whose names have a dot."""
        weights = {name: array for name, array in file.arrays.items() if "." not in name}
        shapes = {name: array.shape for name, array in weights.items()}
        scaling_matches = all(
            len(file.scaling[kind]["mean"]) == len(file.scaling[kind]["scale"]) == len(units)
            for kind, units in UNITS.items()
        )
        expected = GRAPH_SETTINGS, FEATURES, get_weight_shapes(file.settings["width"])
        temperature = float(file.settings["temperature"])
        actual = file.settings["graph"], file.features, shapes
        if actual != expected or not scaling_matches or not temperature > 0:
            raise ValueError("features, weights, scaling or temperature do not match the network")
        return cls(weights, file.scaling, temperature)

    def predict_motion(self, motion: Motion) -> np.ndarray:
        """Return (classes, reports). Chunks overlap by `RECEPTIVE_RADIUS`, so results are exact."""
        probabilities = np.empty((len(CLASSES), len(motion.track)), np.float32)
        bounds = find_node_bounds(motion)
        nodes = len(bounds) - 1
        for node in range(0, nodes, CHUNK_NODES):
            boundaries = node + np.array(
                [-RECEPTIVE_RADIUS, 0, CHUNK_NODES, CHUNK_NODES + RECEPTIVE_RADIUS]
            )
            low, start, stop, high = bounds[boundaries.clip(0, nodes)]
            graph = build_scaled_graph(motion.take_rows(slice(low, high)), self.scaling)
            kept = slice(start - low, stop - low)
            underway, anchored = (odds[kept] for odds in compute_log_odds(self.weights, graph))
            stationary, anchored = (
                to_probability(-underway),
                to_probability(anchored / self.temperature),
            )
            probabilities[:, start:stop] = (
                1 - stationary,
                stationary * anchored,
                stationary * (1 - anchored),
            )
        return probabilities


def to_probability(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2


def has_insufficient_evidence(motion: Motion, probabilities: np.ndarray) -> np.ndarray:
    """Mask stationary runs under `MIN_STATIONARY_S`, and single-report tracks without `sog`."""
    if not len(motion.track):
        return np.zeros(0, bool)
    stationary = probabilities[UNDERWAY] <= 0.5
    runs, tracks = find_run_bounds(motion.track, stationary), find_run_bounds(motion.track)
    is_short = motion.seconds[runs[1:] - 1] - motion.seconds[runs[:-1]] < MIN_STATIONARY_S
    isolated = np.repeat(np.diff(tracks) == 1, np.diff(tracks))
    return stationary & np.repeat(is_short, np.diff(runs)) | isolated & np.isnan(motion.sog)
