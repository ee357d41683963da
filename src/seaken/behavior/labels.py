"""Labels for training and scoring, from the reported status or a ground truth table."""

import numpy as np
import polars as pl

from seaken.behavior.model import ANCHORED, CLASSES, MOORED, UNDERWAY
from seaken.behavior.windows import (
    WINDOW_LENGTH,
    downsample_tracks,
    get_index_in_run,
    to_report_arrays,
)

STATUS_LABELS = {0: UNDERWAY, 8: UNDERWAY, 1: ANCHORED, 5: MOORED}
"""Under way by engine or sail, at anchor, and moored. Other status codes give no label."""

MIN_UNDERWAY_KN = 0.5
MAX_STATIONARY_KN = 2.0
TIMESTAMP_TOLERANCE = "2s"
"""Approximate maximum difference between stations' timestamps for one transmission."""


def label_tracks(tracks: pl.DataFrame, truth: pl.DataFrame | None = None) -> pl.DataFrame:
    """Add `raw_label`, from the status or `truth`, and `label`, its value after the label filter.

    Args:
        truth: Columns `mmsi`, `behavior` (in `CLASSES`), and either a report's `time` or an
            episode's `start` and `end`. These labels replace the status and are not filtered.
    """
    if truth is None:
        label = pl.col("status").replace_strict(STATUS_LABELS, default=None, return_dtype=pl.Int8)
        return exclude_contradicted_labels(tracks.with_columns(raw_label=label, label=label))
    class_indices = {name: index for index, name in enumerate(CLASSES)}
    truth = truth.with_columns(
        pl.col("mmsi").cast(pl.Int64),
        label=pl.col("behavior").replace_strict(class_indices, default=None, return_dtype=pl.Int8),
    )
    reports = tracks.select("mmsi", "time").with_row_index().sort("time")
    if "time" in truth.columns:
        matched = reports.join_asof(
            truth.select("mmsi", "time", "label").sort("time"),
            on="time",
            by="mmsi",
            strategy="nearest",
            tolerance=TIMESTAMP_TOLERANCE,
            check_sortedness=False,
        )
    else:
        matched = reports.join_asof(
            truth.select("mmsi", "end", "label", time="start").sort("time"),
            on="time",
            by="mmsi",
            check_sortedness=False,
        ).with_columns(label=pl.when(pl.col("time") <= pl.col("end")).then("label"))
    labels = matched.sort("index")["label"]
    return tracks.with_columns(raw_label=labels, label=labels)


def is_contradicted(median_sog: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return whether each window's `median_sog`, in knots, is inconsistent with its label."""
    return np.where(
        labels == UNDERWAY, median_sog < MIN_UNDERWAY_KN, median_sog >= MAX_STATIONARY_KN
    )


def exclude_contradicted_labels(labelled: pl.DataFrame) -> pl.DataFrame:
    """Set `label` to null in each window, or shorter remainder, that its speed contradicts.

    Windows use one report per minute; other reports belong to the preceding sampled report.
    """
    downsampled = downsample_tracks(labelled.with_row_index("row"))
    is_window_start = get_index_in_run(downsampled) % WINDOW_LENGTH == 0
    windows = (
        downsampled.select(
            "row", "label", sog=to_report_arrays(downsampled).sog, window=np.cumsum(is_window_start)
        )
        .group_by("window", maintain_order=True)
        .agg(pl.col("row", "label").first(), pl.col("sog").median())
    )
    labels = windows["label"].fill_null(-1).to_numpy()
    contradicted = is_contradicted(windows["sog"].to_numpy(), labels)
    excluded = np.repeat(
        np.where(contradicted, labels, -1),
        np.diff(windows["row"].cast(pl.Int64), append=len(labelled)),
    )
    return labelled.with_columns(pl.when(pl.col("label") != pl.Series(excluded)).then("label"))
