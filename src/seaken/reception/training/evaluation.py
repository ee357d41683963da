"""Predictions on test labels, and their metrics, including the paper's Tables 4 to 6."""

import time
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.grid import Grid
from seaken.geo.station import Station
from seaken.learning import metrics
from seaken.learning.calibration import compute_calibration_error, compute_reliability
from seaken.reception.models.base import ReceptionModel
from seaken.reception.training.dataset import Examples
from seaken.reception.training.job import CellModel

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

CONTESTED = (0.05, 0.95)
"""A cell is contested if its fraction of positive labels lies within these bounds."""
PAPER_TEST_SIZE = 2602
CONTESTED_PER_SAMPLE = 20

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class TestSet:
    """The labels on which every model is scored."""

    __test__ = False  # not a pytest class

    examples: Examples
    overall: Mask
    """The examples used for the overall and regional metrics."""
    contested: Mask

    @classmethod
    def from_examples(
        cls, test: Examples, all_examples: Examples, sample: int | None = None, seed: int = 0
    ) -> Self:
        """Select all of `test`, or `sample` labels and 20 times as many from contested cells.

        `all_examples`, the union of all splits, determines which cells are contested.
        """
        counts = np.bincount(all_examples.cell)
        fraction = np.bincount(all_examples.cell, all_examples.received) / counts.clip(1)
        contested = ((fraction >= CONTESTED[0]) & (fraction <= CONTESTED[1]))[test.cell]
        overall = np.ones(len(test), bool)
        if sample is not None:
            rng = np.random.default_rng(seed)
            overall[rng.permutation(len(test))[sample:]] = False
            surplus = rng.permutation(np.flatnonzero(contested))[CONTESTED_PER_SAMPLE * sample :]
            contested[surplus] = False
        selected = overall | contested
        return cls(test[selected], overall[selected], contested[selected])


@dataclass(frozen=True)
class Evaluation:
    results: list[dict[str, Any]]
    """Each model's metrics, confusion matrix, reliability, regions and learning curve."""
    regions: pl.DataFrame
    """`lat`, `lon` and `region` of every labelled cell."""

    @classmethod
    def from_results(
        cls,
        results: list[dict[str, Any]],
        regions: NDArray[np.int64],
        all_examples: Examples,
        grid: Grid,
    ) -> Self:
        cells = np.unique(all_examples.cell)
        lat, lon = (centres[cells] for centres in grid.get_centres())
        return cls(results, pl.DataFrame({"lat": lat, "lon": lon, "region": regions[cells]}))

    @property
    def table(self) -> pl.DataFrame:
        """The scalar metrics, one row per model."""
        rows = [{k: v for k, v in row.items() if not isinstance(v, list)} for row in self.results]
        return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


class Predictions(NamedTuple):
    probability: NDArray[np.floating]
    seconds: float
    cpu_seconds: float


def predict_examples(
    model: ReceptionModel,
    station: Station,
    terrain: Terrain,
    cube: xr.Dataset | None,
    examples: Examples,
) -> Predictions:
    """Predict each example's probability. The times include reading the weather."""
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    if cube is None or not model.uses_weather:
        (static_map,) = model.predict(station, terrain, None)
        probability = static_map.ravel()[examples.cell]
    elif isinstance(model, CellModel):
        probability = model.predict_cells(station, cube, examples)
    else:
        blocks = model.predict(station, terrain, cube.sel(hour=examples.hours))
        pairs = zip(chain.from_iterable(blocks), examples.group_by_hour(), strict=True)
        probability = np.concatenate([values.ravel()[hour.cell] for values, hour in pairs])
    seconds = time.perf_counter() - start_time
    return Predictions(probability, seconds, time.process_time() - start_cpu_time)


def compute_log_loss(probability: NDArray[np.floating], received: NDArray[np.int8]) -> float:
    return -float(np.log(np.where(received == 1, probability, 1 - probability).clip(1e-6)).mean())


def score_predictions(
    test_set: TestSet, predictions: Predictions, regions: NDArray[np.int64]
) -> dict[str, Any]:
    """Return one model's metrics as JSON values. A probability of 0.5 or more is positive."""
    examples, predicted = test_set.examples, predictions.probability >= 0.5
    probability = predictions.probability[test_set.overall]
    received = examples.received[test_set.overall]
    region = regions[examples.cell[test_set.overall]]
    by_region = metrics.count_confusions(received, predicted[test_set.overall], region, 2)
    confusion = by_region.sum(0)
    class_weights = confusion.sum(1) / confusion.sum()
    weighted = {k: np.nansum(class_weights * v) for k, v in _score_classes(confusion).items()}
    return _to_json_values(
        {
            "accuracy": metrics.compute_accuracy(confusion),
            **weighted,
            "brier": np.mean((probability - received) ** 2),
            "calibration_error": compute_calibration_error(probability, received),
            "labels": len(received),
            **_score_contested(
                examples[test_set.contested], predictions.probability[test_set.contested]
            ),
            "test_s": predictions.seconds,
            "test_cpu_s": predictions.cpu_seconds,
            "confusion": confusion[:, :2].tolist(),
            "reliability": compute_reliability(probability, received).to_dicts(),
            "regions": [
                _score_region(number, counts)
                for number, counts in zip(np.unique(region), by_region, strict=True)
            ],
        }
    )


def select_best_result(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the result with the lowest contested error, breaking ties by accuracy."""
    return min(results, key=lambda result: (result["contested_error"] or 0, -result["accuracy"]))


def count_errors_by_day(
    examples: Examples, probability: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Return each day's error count and label count, shaped (day, 2)."""
    day = np.unique(examples.hour.astype("M8[D]"), return_inverse=True)[1]
    is_error = (probability >= 0.5) != examples.received
    return np.column_stack([np.bincount(day, is_error), np.bincount(day)])


def _score_contested(examples: Examples, probability: NDArray[np.floating]) -> dict[str, Any]:
    """The interval is a bootstrap over days, because a day's labels are correlated."""
    error = low = high = brier = np.nan
    if len(examples):
        days = count_errors_by_day(examples, probability)
        error = days[:, 0].sum() / len(examples)
        brier = np.mean((probability - examples.received) ** 2)
        if len(days) > 1:
            low, high = metrics.compute_bootstrap_interval(
                days, lambda sums: sums[:, 0] / sums[:, 1]
            )
    scores = {"error": error, "error_low": low, "error_high": high, "brier": brier}
    return {f"contested_{k}": value for k, value in (scores | {"labels": len(examples)}).items()}


def _score_classes(confusion: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
    totals = confusion.sum(1) + confusion.sum(0)[:2]
    f1 = 2 * np.diagonal(confusion) / np.where(totals > 0, totals, np.nan)
    return {
        "precision": metrics.compute_precision(confusion),
        "recall": metrics.compute_recall(confusion),
        "f1": f1,
    }


def _score_region(number: int, confusion: NDArray[np.int64]) -> dict[str, Any]:
    scores = _score_classes(confusion)
    by_class = {f"{name}_{label}": scores[name][label] for name in scores for label in (0, 1)}
    return _to_json_values({"region": number, "labels": confusion.sum(), **by_class})


def _to_json_values(scores: dict[str, Any]) -> dict[str, Any]:
    """Convert NumPy scalars to Python numbers, and NaN to None."""
    values = {
        k: v.item() if isinstance(v, np.generic | np.ndarray) else v for k, v in scores.items()
    }
    return {k: None if isinstance(v, float) and np.isnan(v) else v for k, v in values.items()}
