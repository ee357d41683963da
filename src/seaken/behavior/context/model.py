"""The shipped model: the graph network, then boosted trees that judge each of its stops."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numba
import numpy as np
import polars as pl

from seaken.ais.schema import VESSELS
from seaken.behavior.context.features import FEATURES, describe_stops
from seaken.behavior.context.neighbors import compute_hourly_positions, find_neighbors
from seaken.behavior.context.stops import MOVING_KN, Stops, find_stops
from seaken.behavior.default.model import (
    MIN_STATIONARY_S,
    GraphModel,
    has_insufficient_evidence,
    to_probability,
)
from seaken.behavior.default.motion import Motion, get_vessel_ids, sample_motion
from seaken.behavior.forests import get_forest_arrays, restore_forest
from seaken.behavior.model import ANCHORED, MOORED, UNDERWAY
from seaken.learning.forest import Forest
from seaken.learning.model_file import ModelFile

RULE_PROBABILITY = 0.8
"""The probability of a class that a rule assigns, where no model has scored it."""
IS_CREEPING = (pl.col("step_30_min_m") > 45) & (pl.col("radius_m") > 50) & ~pl.col("is_alongside")
"""A stop that is not at anchor, yet moves this much, is slow work under way."""
IS_SWEEPING = (
    (pl.col("is_working") == 1)
    & (pl.col("sog_kn") > 0.2)
    & (pl.col("spread_m") > pl.col("step_m"))
    & (pl.col("step_m") > 0)
)
"""A working craft that oscillates within each node, faster than it could sheer, is dredging."""

_VERDICT = np.dtype([("anchored", "f4"), ("is_long", "?"), ("is_creeping", "?")], align=True)


class NetworkStops(NamedTuple):
    probabilities: np.ndarray
    """The network's, of shape (classes, reports)."""
    stops: Stops


def find_network_stops(network: GraphModel, motion: Motion, vessel: np.ndarray) -> NetworkStops:
    """Run `network`, and find the stops in its predictions. `vessel` is an ID per report."""
    probabilities = network.predict_motion(motion)
    stationary = probabilities[ANCHORED] + probabilities[MOORED]
    anchored = probabilities[ANCHORED] / np.maximum(stationary, np.float32(1e-9))
    return NetworkStops(probabilities, find_stops(motion, vessel, stationary >= 0.5, anchored))


@dataclass(frozen=True)
class ContextModel:
    SETTINGS_KEY: ClassVar = "stop_features"

    network: GraphModel
    forest: Forest
    """Maps `FEATURES` to the log odds of anchored against moored."""

    def probabilities(
        self,
        tracks: pl.DataFrame,
        vessels: pl.DataFrame | None = None,
        neighbors: pl.DataFrame | None = None,
    ) -> np.ndarray:
        """Return probabilities of shape (reports, `CLASSES`); NaN for insufficient evidence.

        Args:
            tracks: Cleaned reports, sorted by `track` and `time`.
            vessels: Static data, with one row per MMSI.
            neighbors: The result of `find_neighbors`; by default, for the vessels in `tracks`.
        """
        vessels = VESSELS.to_frame() if vessels is None else vessels
        if neighbors is None:
            neighbors = find_neighbors(compute_hourly_positions(tracks), vessels)
        motion, is_sampled = sample_motion(tracks)
        vessel = get_vessel_ids(tracks)[is_sampled]
        probabilities, stops = find_network_stops(self.network, motion, vessel)
        is_uncertain = has_insufficient_evidence(motion, probabilities)
        underway, verdicts = probabilities[UNDERWAY], np.zeros(1, _VERDICT)
        if len(stops.windows):
            mmsi = tracks["mmsi"].to_numpy()[is_sampled]
            verdicts = self._judge_stops(describe_stops(stops, motion, mmsi, vessels, neighbors))
        sog = tracks["sog"].cast(pl.Float64).to_numpy(writable=True)
        return _combine_stages(
            underway, is_uncertain, stops.window_index, verdicts, is_sampled, sog
        ).T

    def to_file(self) -> ModelFile:
        file = self.network.to_file()
        file.settings[self.SETTINGS_KEY] = list(FEATURES)
        file.arrays = file.arrays | get_forest_arrays(self.forest, "stops")
        return file

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        if file.settings[cls.SETTINGS_KEY] != list(FEATURES):
            raise ValueError("the stop features do not match the second stage")
        return cls(GraphModel.from_file(file), restore_forest(file.arrays, "stops", len(FEATURES)))

    def _judge_stops(self, table: pl.DataFrame) -> np.ndarray:
        """Return a `_VERDICT` for each row of `describe_stops`, and a blank one for index -1."""
        anchored = to_probability(self.forest.predict_margins(table.select(FEATURES).to_numpy()))
        is_alongside = table["is_alongside"].to_numpy()
        anchored[is_alongside] = anchored[is_alongside].clip(max=1 - RULE_PROBABILITY)
        verdicts = np.zeros(len(table) + 1, _VERDICT)
        verdicts["anchored"][:-1] = anchored
        verdicts["is_long"][:-1] = table["observed_h"] * 3600 > MIN_STATIONARY_S + 60
        verdicts["is_creeping"][:-1] = table.select(IS_CREEPING).to_series()
        verdicts["is_creeping"] &= verdicts["anchored"] < 0.5
        is_sweeping = table.select(IS_SWEEPING).to_series().to_numpy()
        verdicts["is_creeping"][:-1] |= is_sweeping & (anchored >= 0.5)
        return verdicts


@numba.njit(cache=True, nogil=True)
def _combine_stages(
    underway: np.ndarray,
    is_uncertain: np.ndarray,
    window_index: np.ndarray,
    verdicts: np.ndarray,
    is_sampled: np.ndarray,
    sog: np.ndarray,
) -> np.ndarray:
    """Return (classes, reports). The first three arguments have one value per sampled report.

    The network decides between under way and at rest, except where a rule below overrides it.
    """
    probabilities, sample = np.empty((3, len(sog)), np.float32), -1
    for i in range(len(sog)):
        sample += is_sampled[i]
        verdict, moving = verdicts[window_index[sample]], underway[sample]
        if verdict.is_creeping or (is_uncertain[sample] and sog[i] >= MOVING_KN):
            moving = max(moving, RULE_PROBABILITY)
        elif is_uncertain[sample] and not verdict.is_long:
            moving = np.nan
        elif verdict.is_long and verdict.anchored > 0.5 and sog[i] < MOVING_KN:
            moving = min(moving, 1 - RULE_PROBABILITY)
        probabilities[UNDERWAY, i] = moving
        probabilities[ANCHORED, i] = (1 - moving) * verdict.anchored
        probabilities[MOORED, i] = (1 - moving) * (1 - verdict.anchored)
    return probabilities
