"""Labelling and boosting, as shared by the recipes of the audit's trees."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from seaken.audit.classifiers.trees import Classifier
from seaken.learning.forest import Forest
from seaken.learning.model_file import ModelFile
from seaken.pipelines.recipes.audit_worlds import join_faults
from seaken.pipelines.recipes.forest_export import export_forest

BOOSTING = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "max_depth": 4,
    "eta": 0.12,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "max_bin": 64,
    "nthread": 1,
}


def label_candidates(candidates: pl.DataFrame, kind: str, faults: pl.DataFrame) -> pl.DataFrame:
    """Add `label`, dropping optional faults and the other candidates of spoofers."""
    candidates = candidates.with_row_index("row")
    matches = (
        join_faults(candidates, faults.filter(kind=kind)).group_by("row").agg(pl.any("required"))
    )
    spoofer = pl.col("mmsi").is_in(faults.filter(kind="out_of_range")["mmsi"].implode())
    candidates = candidates.join(matches, on="row", how="left", maintain_order="left")
    return candidates.filter(pl.col("required").fill_null(~spoofer)).with_columns(
        label=pl.col("required").is_not_null()
    )


def train_forests(
    jobs: Sequence[tuple[Classifier, pl.DataFrame, float]], rounds: int, note: dict[str, Any]
) -> ModelFile:
    """Train each classifier on its examples (with `label` and `weight`), less its threshold."""
    return ModelFile(
        "audit",
        "trees",
        settings={classifier.name: classifier.feature_names for classifier, *_ in jobs},
        note=note,
        arrays={
            f"{job[0].name}.{field}": array
            for job in jobs
            for field, array in _train_forest(*job, rounds)._asdict().items()
        },
    )


def _train_forest(
    classifier: Classifier, examples: pl.DataFrame, log_odds_threshold: float, rounds: int
) -> Forest:
    import xgboost

    features = classifier.compute_features(examples)
    rows = xgboost.DMatrix(features, examples["label"], weight=examples["weight"])
    constraints = (1,) * len(classifier.monotonic) + (0,) * len(classifier.unconstrained)
    booster = xgboost.train(BOOSTING | {"monotone_constraints": constraints}, rows, rounds)
    return export_forest(booster, -log_odds_threshold)
