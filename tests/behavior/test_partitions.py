import numpy as np
import polars as pl
import pytest

from seaken.behavior.labels import label_tracks
from seaken.behavior.partitions import iter_vessel_folds, split_train_val_test
from seaken.behavior.windows import find_labelled_windows, get_window_labels
from seaken.errors import SeakenError
from tests.behavior.fleet import make_fleet, make_track


def test_each_vessel_is_tested_once_and_excluded_from_that_training_set():
    mislabelled = label_tracks(make_track("moored", 227_000_099, status=0))
    labelled = pl.concat([make_fleet(5), mislabelled])
    folds = list(iter_vessel_folds(labelled, "default", 5, seed=0))
    assert pl.concat(fold.test for fold in folds).sort("mmsi", "time").equals(labelled)
    for fold in folds:
        training, validation, test = (set(subset["mmsi"]) for subset in fold)
        assert training.isdisjoint(validation)
        assert test.isdisjoint(training | validation)
        assert set(fold.test["label"]) >= {0, 1, 2}


def test_both_recipes_have_same_test_set():
    labelled = make_fleet(3, heading=[None, 1] * 50)
    default, paper = (
        next(iter_vessel_folds(labelled, recipe, 3, 0)) for recipe in ("default", "paper")
    )
    assert paper.test.equals(default.test)
    assert 2 * len(paper.training) == len(default.training)


def test_paper_split_is_balanced_and_3_1_1():
    labelled = pl.concat(
        [make_fleet(1, count=250), label_tracks(make_track("moored", 227_000_099, 900))]
    )
    subsets = split_train_val_test(labelled, "paper", "random", seed=0)
    windows = [find_labelled_windows(subset) for subset in subsets]
    counts = [
        np.bincount(get_window_labels(*pair)).tolist()
        for pair in zip(subsets, windows, strict=True)
    ]
    assert counts == [[3, 3, 3], [1, 1, 1], [1, 1, 1]]
    assert len(np.unique(np.concatenate(windows))) == 15 * 50


def test_more_folds_than_vessels_are_rejected():
    with pytest.raises(SeakenError, match="no more than the 3 labelled vessels"):
        next(iter_vessel_folds(make_fleet(1), "default", 5, seed=0))
