import numpy as np
import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.learning.run import FitOptions
from seaken.pipelines.reception.evaluation import evaluate_reception
from seaken.pipelines.reception.maps import predict_reception
from seaken.pipelines.reception.training import train_reception
from seaken.reception.models.recent_log import RECENT_INPUTS, RecentLog
from seaken.reception.models.registry import open_model
from tests.reception import ducts

SETTINGS = {
    "march": {"width": 8, "members": 1, "learning_rate": 0.03, "epochs": 3},
    "xgboost-informed": {"trees": 60, "colsample_bytree": 1, "recent": True},
}


def select_reports(labels):
    return labels.filter(heard=1).select("lat", "lon", time=pl.col("hour").dt.offset_by("20m"))


@pytest.fixture
def persistent_ducts(monkeypatch, tmp_path):
    """Return labels whose ducts last 16 hours, and weather that does not show them."""
    weather = ducts.write_weather(tmp_path / "weather.nc")
    monkeypatch.setattr(ducts, "DUCTING", ducts.HOURS // 16 % 2 == 1)
    return ducts.build_labels(), weather


def test_inputs_use_only_earlier_hours():
    reports = select_reports(ducts.build_labels())
    hour = ducts.build_labels()["hour"][63 * 20]
    whole, earlier = (
        RecentLog.from_reports(ducts.STATION, rows).compute_inputs(np.datetime64(hour))
        for rows in (reports, reports.filter(pl.col("time") < hour))
    )
    assert np.array_equal(whole, earlier)
    assert whole[0, RECENT_INPUTS.index("recent_uptime_8h")] == 0.5
    assert (
        not RecentLog.from_reports(ducts.STATION, reports[:0])
        .compute_inputs(np.datetime64(hour))
        .any()
    )


@pytest.mark.parametrize("name", SETTINGS)
def test_the_recent_log_reveals_ducts_that_the_weather_lacks(name, persistent_ducts, tmp_path):
    labels, weather = persistent_ducts
    path = tmp_path / "model"
    train_reception(labels, ducts.STATION, name, path, weather=weather, settings=SETTINGS[name])
    model = open_model(path)
    without, with_log = (
        np.mean(
            (predict_reception(ducts.STATION, m, weather).values.ravel() > 0.5)
            != labels["heard"].to_numpy()
        )
        for m in (model, model.with_recent(ducts.STATION, select_reports(labels)))
    )
    assert with_log < 0.5 * without
    evaluation = evaluate_reception(labels, ducts.STATION, path, weather=weather, recent=True)
    assert 1 - evaluation.results[0]["accuracy"] == pytest.approx(with_log)


def test_a_model_without_recent_inputs_rejects_the_log(persistent_ducts):
    labels, weather = persistent_ducts
    model = train_reception(
        labels, ducts.STATION, "xgboost", weather=weather, fit=FitOptions(epochs=1)
    )
    with pytest.raises(SeakenError, match="no inputs for --recent"):
        model.with_recent(ducts.STATION, select_reports(labels))
