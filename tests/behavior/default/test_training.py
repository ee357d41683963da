import numpy as np
import polars as pl
import pytest

from seaken.behavior.default import fit_model
from seaken.behavior.model import CLASSES, Job
from seaken.behavior.registry import find_model_file
from seaken.errors import SeakenError
from seaken.learning.run import FitOptions
from tests.behavior.sketches import make_port_call

SMALL = {"width": 8, "epochs": 2, "steps_an_epoch": 25, "simulated_voyages": 5}


def make_labelled_tracks(**settings):
    tracks = make_port_call(interval_s=180, **settings)
    return tracks.with_columns(
        label=pl.col("truth").cast(pl.Enum(CLASSES)).to_physical().cast(pl.Int8)
    )


def compute_accuracy(model, tracks):
    return (model.probabilities(tracks).argmax(axis=1) == tracks["label"].to_numpy()).mean()


def test_training_from_scratch_converges():
    job = Job(settings=SMALL | {"learning_rate": 0.03})
    model, history = fit_model(make_labelled_tracks(), make_labelled_tracks(seed=1), job)
    assert history.steps == 50
    assert compute_accuracy(model, make_labelled_tracks(seed=2)) > 0.9


def test_fine_tuning_starts_from_shipped_weights_and_is_deterministic():
    pretrained = find_model_file("default")
    job = Job(settings={"simulated_voyages": 5}, pretrained=pretrained, options=FitOptions(steps=2))
    first, second = (
        fit_model(make_labelled_tracks(), make_labelled_tracks().clear(), job)[0] for _ in range(2)
    )
    assert compute_accuracy(first, make_labelled_tracks(seed=2)) > 0.97
    assert not np.array_equal(first.weights["node"], pretrained.arrays["node"])
    assert np.array_equal(first.weights["node"], second.weights["node"])


def test_tracks_without_labels_are_rejected():
    tracks = make_labelled_tracks().with_columns(label=pl.lit(None, pl.Int8))
    with pytest.raises(SeakenError, match="no labelled reports"):
        fit_model(tracks, tracks, Job(settings=SMALL))
