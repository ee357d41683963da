"""Training, validation and test splits of labelled reports, for each recipe."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.behavior.model import CLASSES
from seaken.behavior.paper.preprocessing import balance_classes, clean_reports
from seaken.behavior.windows import (
    create_no_windows_error,
    downsample_tracks,
    find_labelled_windows,
    get_window_labels,
)
from seaken.errors import SeakenError
from seaken.learning.splits import split_at_random, split_by_group

RECIPES = ("default", "paper")
SPLITS = ("vessel", "random")


class Partition(NamedTuple):
    """Tracks from `label_tracks`. The recipe preprocesses `training` and `validation` only."""

    training: pl.DataFrame
    validation: pl.DataFrame
    test: pl.DataFrame


def split_train_val(labelled: pl.DataFrame, recipe: str, split: str, seed: int) -> Partition:
    """Split vessels 6:1, or windows 3:1, with an empty test set."""
    if split == "random":
        return _split_by_window(labelled, recipe, (3, 1), seed)
    training, validation = (
        _apply_recipe(subset, recipe) for subset in _split_by_vessel(labelled, (6, 1), seed)
    )
    return Partition(training, validation, labelled.clear())


def split_train_val_test(labelled: pl.DataFrame, recipe: str, split: str, seed: int) -> Partition:
    """Split vessels or windows 3:1:1, the paper's proportions."""
    if split == "random":
        return _split_by_window(labelled, recipe, (3, 1, 1), seed)
    training, validation, test = _split_by_vessel(labelled, (3, 1, 1), seed)
    return Partition(_apply_recipe(training, recipe), _apply_recipe(validation, recipe), test)


def iter_vessel_folds(
    labelled: pl.DataFrame, recipe: str, folds: int, seed: int
) -> Iterator[Partition]:
    """Yield `folds` partitions that test each vessel once. The folds do not depend on `recipe`."""
    vessel_count = labelled.drop_nulls("label")["mmsi"].n_unique()
    if not 2 <= folds <= vessel_count:
        raise SeakenError(
            f"invalid folds={folds}: expected at least 2, and no more than the {vessel_count} "
            "labelled vessels. Change --folds, or use --split random"
        )
    subsets = _split_by_vessel(labelled, [1] * folds, seed)
    for test in (subset for subset in subsets if len(subset)):
        remaining = labelled.filter(~pl.col("mmsi").is_in(test["mmsi"].unique().implode()))
        yield split_train_val(remaining, recipe, "vessel", seed)._replace(test=test)


def _apply_recipe(labelled: pl.DataFrame, recipe: str) -> pl.DataFrame:
    """Under the paper recipe, downsample to one report per minute and use unfiltered labels."""
    if recipe == "paper":
        return clean_reports(downsample_tracks(labelled)).with_columns(label="raw_label")
    return labelled


def _split_by_vessel(
    labelled: pl.DataFrame, ratios: Sequence[int], seed: int
) -> list[pl.DataFrame]:
    reports = downsample_tracks(labelled).drop_nulls("raw_label")
    strata = reports["label"].fill_null(len(CLASSES)).to_numpy()
    subset_ids = split_by_group(reports["mmsi"].to_numpy(), strata, ratios, seed)
    return [
        labelled.filter(pl.col("mmsi").is_in(reports["mmsi"].filter(subset_ids == index).implode()))
        for index in range(len(ratios))
    ]


def _split_by_window(
    labelled: pl.DataFrame, recipe: str, ratios: Sequence[int], seed: int
) -> Partition:
    """Return subsets that each contain all tracks, but only the labels of their own windows.

    Under the paper recipe this is the paper's protocol: the test set is cleaned and balanced too.
    """
    tracks = downsample_tracks(labelled)
    if recipe == "paper":
        tracks = clean_reports(tracks)
    unfiltered = tracks.with_columns(label="raw_label")
    rows = find_labelled_windows(unfiltered)
    if not len(rows):
        raise create_no_windows_error()
    if recipe == "paper":
        rows = rows[balance_classes(get_window_labels(unfiltered, rows), seed)]
    subset_ids = np.full(len(tracks), -1)
    labels = get_window_labels(unfiltered, rows)
    subset_ids[rows] = split_at_random(labels, ratios, seed)[:, None]
    training_tracks = unfiltered if recipe == "paper" else tracks
    return Partition(
        *(
            frame.with_columns(
                pl.when(pl.Series(subset_ids == index)).then(pl.col("label", "raw_label"))
            )
            for index, frame in enumerate([training_tracks, training_tracks, tracks])
        )
    )
