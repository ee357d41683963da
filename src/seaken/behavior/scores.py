"""Evaluation scores, as a table and as JSON values."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from seaken.behavior.evaluation import Predictions
from seaken.behavior.model import CLASSES
from seaken.learning import metrics
from seaken.learning.calibration import compute_calibration_error

NESTED_KEYS = ("confusion", "runs")


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or more models."""

    results: list[dict[str, Any]]
    """One result of `compute_scores` for each model, recipe, split and unit."""

    @property
    def table(self) -> pl.DataFrame:
        """The results without their confusion matrices and learning curves."""
        rows = [{k: v for k, v in row.items() if k not in NESTED_KEYS} for row in self.results]
        return pl.DataFrame(rows, infer_schema_length=None)


def compute_scores(predictions: Predictions) -> dict[str, Any]:
    """Score all folds and seeds. Only the `unfiltered` scores include filtered-out labels.

    The interval is a bootstrap over vessels. `confusion` is summed over seeds, with a row per true
    class, a column per predicted class, and a last column for no prediction.
    """
    combined = pl.concat(predictions.tables)
    trusted = combined.filter("trusted")
    by_vessel, seeds = count_confusions(trusted), combined["seed"].n_unique()
    confusion, unfiltered = by_vessel.sum(axis=0), count_confusions(combined).sum(axis=0)
    by_seed = metrics.compute_balanced_accuracy(count_confusions(trusted, by="seed"))
    low, high = metrics.compute_bootstrap_interval(by_vessel, metrics.compute_balanced_accuracy)
    predicted = trusted.filter(pl.col("predicted") >= 0)
    correct = (predicted["predicted"] == predicted["raw_label"]).to_numpy()
    runs = predictions.histories
    scores = {
        "accuracy": metrics.compute_accuracy(confusion),
        "balanced_accuracy": metrics.compute_balanced_accuracy(confusion),
        "balanced_accuracy_low": low,
        "balanced_accuracy_high": high,
        "seed_deviation": by_seed.std(ddof=1) if len(by_seed) > 1 else math.nan,
        "unfiltered_accuracy": metrics.compute_accuracy(unfiltered),
        "unfiltered_balanced_accuracy": metrics.compute_balanced_accuracy(unfiltered),
        **{
            f"precision_{c}": p
            for c, p in zip(CLASSES, metrics.compute_precision(confusion), strict=True)
        },
        **{
            f"recall_{c}": r
            for c, r in zip(CLASSES, metrics.compute_recall(confusion), strict=True)
        },
        "calibration_error": compute_calibration_error(predicted["confidence"].to_numpy(), correct),
        "train_s": np.mean([run.seconds for run in runs] or math.nan),
        "train_cpu_s": np.mean([run.cpu_seconds for run in runs] or math.nan),
        "predict_cpu_s": predictions.predict_cpu_seconds / seeds,
    }
    return {
        **{name: getattr(predictions, name) for name in ("model", "recipe", "split", "unit")},
        "seeds": seeds,
        "vessels": len(by_vessel),
        "scored": len(trusted) // seeds,
        "set_aside": (len(combined) - len(trusted)) // seeds,
        **{name: None if np.isnan(x) else round(float(x), 5) for name, x in scores.items()},
        "confusion": confusion.tolist(),
        "runs": [asdict(run) for run in runs],
    }


def format_scores(result: dict[str, Any]) -> str:
    """Format a result of `compute_scores` as text."""
    formatted = {
        k: "-" if v is None else f"{v:.4f}" if type(v) is float else v for k, v in result.items()
    }
    heading = (
        "{model} ({recipe}), {split} split, {scored:,} {unit} of {vessels:,} vessels "
        "({set_aside:,} excluded)\n  balanced accuracy {balanced_accuracy} (95%: "
        "{balanced_accuracy_low} to {balanced_accuracy_high}; unfiltered "
        "{unfiltered_balanced_accuracy}), accuracy {accuracy}"
    )
    rows = [["", *CLASSES, "unknown", "precision", "recall"]] + [
        [name, *counts, formatted[f"precision_{name}"], formatted[f"recall_{name}"]]
        for name, counts in zip(CLASSES, result["confusion"], strict=True)
    ]
    if result["seeds"] > 1:
        heading += "; the counts are summed over {seeds} seeds"
    matrix = ("".join(f"{cell:>10}" for cell in row) for row in rows)
    return "\n".join([heading.format(**formatted), *matrix])


def count_confusions(table: pl.DataFrame, by: str = "mmsi") -> np.ndarray:
    """Return counts of shape (groups of `by`, true classes, predicted classes + 1)."""
    labels, predicted, group = (table[name].to_numpy() for name in ("raw_label", "predicted", by))
    return metrics.count_confusions(labels, predicted, group, len(CLASSES))
