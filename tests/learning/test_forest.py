import numpy as np
import pytest
import xgboost

from seaken.pipelines.recipes.forest_export import export_forest


@pytest.fixture(scope="module")
def fitted():
    rows = np.random.default_rng(0).normal(size=(2500, 4)).round(1).astype(np.float32)
    settings = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": 4}
    return xgboost.train(settings, xgboost.DMatrix(rows, rows[:, 0] * rows[:, 1] > 0.2), 20), rows


def test_margins_are_those_of_xgboost_on_its_thresholds_too(fitted):
    booster, rows = fitted
    expected = booster.inplace_predict(rows, predict_type="margin")
    assert export_forest(booster).predict_margins(rows) == pytest.approx(expected, abs=1e-4)
    assert export_forest(booster, -2).predict_margins(rows) == pytest.approx(expected - 2, abs=1e-4)


def test_no_rows_have_no_margins(fitted):
    booster, rows = fitted
    assert export_forest(booster).predict_margins(rows[:0]).shape == (0,)
