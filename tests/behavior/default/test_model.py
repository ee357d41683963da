from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from seaken.behavior.default import model as module
from seaken.behavior.default.graph import GRAPH_SETTINGS, RECEPTIVE_RADIUS
from seaken.behavior.registry import load_model, save_model
from seaken.errors import SeakenError
from seaken.learning.model_file import write_model_file
from tests.behavior.sketches import make_port_call, make_voyage

LONG_VOYAGE = [("anchored", 900), ("underway", 50), ("moored", 1500), ("drifting", 400)] * 2


def test_probabilities_sum_to_one():
    np.testing.assert_allclose(
        load_model().network.probabilities(make_port_call()).sum(axis=1), 1, atol=1e-5
    )


def test_predictions_are_independent_of_chunk_size_and_other_vessels(monkeypatch):
    model, voyage, other = load_model().network, make_voyage(*LONG_VOYAGE), make_port_call(mmsi=1)
    expected = model.probabilities(voyage)
    monkeypatch.setattr(module, "CHUNK_NODES", 97)
    actual = model.probabilities(pl.concat([other, voyage]))[len(other) :]
    np.testing.assert_array_equal(expected, actual)


def test_predictions_depend_only_on_receptive_field():
    model, voyage = load_model().network, make_voyage(*LONG_VOYAGE)
    expected, truncated = model.probabilities(voyage), model.probabilities(voyage[1234:])
    np.testing.assert_array_equal(
        expected[1234:][10 * RECEPTIVE_RADIUS :], truncated[10 * RECEPTIVE_RADIUS :]
    )


def test_saved_model_gives_equal_predictions(tmp_path):
    model = replace(load_model().network, temperature=1.7)
    save_model(model, tmp_path / "model", {})
    restored = load_model(tmp_path / "model")
    np.testing.assert_array_equal(
        model.probabilities(make_port_call()), restored.probabilities(make_port_call())
    )


@pytest.mark.parametrize(
    "change",
    [
        {"features": ["lat"]},
        {"arrays": {}},
        {"scaling": {}},
        {"settings": {"graph": GRAPH_SETTINGS, "width": 32, "temperature": 0}},
        {"settings": {"graph": GRAPH_SETTINGS | {"spans": [1] * 6}, "width": 32, "temperature": 1}},
    ],
)
def test_incompatible_model_file_is_rejected(tmp_path, change):
    write_model_file(replace(load_model().network.to_file(), **change), tmp_path / "model")
    with pytest.raises(SeakenError, match="do not fit"):
        load_model(tmp_path / "model")
