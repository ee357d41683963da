from dataclasses import asdict, replace

import numpy as np
import polars as pl
import pytest

from seaken.reception.calibration.fading import Fading
from seaken.reception.calibration.likelihood import Blocks
from seaken.reception.labeling.transmissions import count_transmissions, select_station_reports
from seaken.reception.models.calibrated import CalibratedModel
from tests.reception.station_logs import STATION, get_log, simulate_transmissions


def test_count_probabilities_sum_to_one():
    probabilities = Fading().compute_count_probabilities(np.full(37, 36), np.arange(37))
    np.testing.assert_allclose(probabilities.sum(0), 1)


def test_gradients_match_finite_differences():
    reports = select_station_reports(get_log(simulate_transmissions(1, ships_per_day=8)), STATION)
    blocks, fading = Blocks(count_transmissions(reports, STATION), 3 * 3600), Fading()
    margin_db = CalibratedModel.from_physics(STATION).get_margin_db(blocks.windows) - 8
    outlier = blocks.compute_outlier_log_likelihood(fading)
    result = blocks.evaluate(fading, margin_db, outlier)

    direction = blocks.windows.select(pl.col("range_km") / 100).to_series().to_numpy()
    low, high = (blocks.evaluate(fading, margin_db + h * direction, outlier) for h in (-0.05, 0.05))
    expected = (high.log_likelihood - low.log_likelihood) / 0.1
    assert result.margin_gradient @ direction == pytest.approx(expected, rel=0.03)
    for (name, value), gradient in zip(asdict(fading).items(), result.fading_gradient, strict=True):
        low, high = (
            blocks.evaluate(replace(fading, **{name: value * factor}), margin_db, outlier)
            for factor in (0.998, 1.002)
        )
        expected = (high.log_likelihood - low.log_likelihood) / (0.004 * value)
        assert gradient == pytest.approx(expected, rel=0.03), name
