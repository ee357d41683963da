import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.learning.model_file import read_model_file
from seaken.learning.run import FitOptions
from seaken.pipelines.reception.maps import predict_reception
from seaken.pipelines.reception.training import train_reception
from tests.markers import requires_geometric
from tests.reception import ducts

SMALL = {"width": 8, "members": 1, "learning_rate": 0.03}
TINY_CONES = ["--set", "width=8", "--set", "layers=2", "--set", "epoch_steps=3", "--epochs", 5]


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scenario")
    (directory / "station.toml").write_text(ducts.STATION_FILE)
    ducts.build_labels().write_csv(directory / "labels.csv")
    ducts.write_weather(directory / "weather.nc")
    return directory


@pytest.fixture(scope="module")
def march(scenario):
    options = {"weather": scenario / "weather.nc", "settings": SMALL, "fit": FitOptions(epochs=2)}
    return train_reception(
        ducts.build_labels(), ducts.STATION, output=scenario / "march", **options
    )


@pytest.fixture
def run(cli, scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_reception(
        command, *extra_arguments, weather=scenario / "weather.nc", labels=scenario / "labels.csv"
    ):
        weather_arguments = ["--weather", weather] if weather else []
        return cli(
            "reception",
            command,
            labels,
            "--station",
            scenario / "station.toml",
            *weather_arguments,
            *extra_arguments,
        )

    return run_reception


def read_output(run):
    assert run.code == 0, run.err
    return pl.read_csv(io.StringIO(run.out))


def test_march_is_the_default_and_learns_ducting(scenario, march):
    maps = predict_reception(ducts.STATION, scenario / "march", scenario / "weather.nc")
    assert maps.attrs["model"] == "march"
    assert np.mean((maps.values.ravel() > 0.5) == ducts.build_labels()["heard"].to_numpy()) > 0.96
    assert np.array_equal(maps, predict_reception(ducts.STATION, march, scenario / "weather.nc"))
    assert not (scenario / "march.checkpoints").exists()


def test_an_hourly_map_is_independent_of_the_requested_period(scenario, march):
    all_hours = predict_reception(ducts.STATION, march, scenario / "weather.nc")
    span = {"start": "2024-05-02T04:00", "end": "2024-05-02T05:00"}
    one_hour = predict_reception(ducts.STATION, march, scenario / "weather.nc", **span)
    assert np.allclose(one_hour, all_hours.sel(hour=one_hour["hour"]), atol=1e-5)


def test_a_smaller_area_gets_the_same_cells(scenario, march):
    area = ducts.STATION.area.model_copy(update={"east": -179.5, "north": -29.75})
    cropped = predict_reception(
        ducts.STATION.model_copy(update={"area": area}), march, scenario / "weather.nc"
    )
    full = predict_reception(ducts.STATION, march, scenario / "weather.nc")
    assert np.allclose(cropped, full.sel(lat=cropped["lat"], lon=cropped["lon"]), atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lat": -30.0}, "83 km away"),
        ({"antenna_height_m": 60.0}, "antenna_height_m = 30"),
        ({"sensitivity_dbm": -105.0}, "differ by 7.0 dB"),
        ({"area": ducts.STATION.area.model_copy(update={"north": -29.0})}, "a smaller area"),
    ],
)
def test_a_mismatched_station_is_rejected(scenario, march, change, message):
    with pytest.raises(SeakenError, match=message):
        predict_reception(ducts.STATION.model_copy(update=change), march, scenario / "weather.nc")


def test_missing_weather_is_named(march, tmp_path):
    incomplete = ducts.write_weather(tmp_path / "incomplete.nc", without=["dndzn", "dctb"])
    with pytest.raises(SeakenError, match="lacks: dndzn; dctb"):
        predict_reception(ducts.STATION, march, incomplete)
    with pytest.raises(SeakenError, match="Give --weather"):
        predict_reception(ducts.STATION, march)


def test_training_uses_the_available_variables(run, tmp_path):
    incomplete = ducts.write_weather(tmp_path / "incomplete.nc", without=["dndzn", "dctb"])
    assert run("train", "-o", "m", "--minutes", 0.001, weather=incomplete).code == 0
    inputs = read_model_file("m", "reception").features
    assert "modes" in inputs
    assert "dndzn" not in inputs


def test_training_without_weather_warns_and_fits_climatology(run):
    assert "the model is climatology" in run("train", "-o", "m", weather=None).err
    assert read_model_file("m", "reception").model == "climatology"
    assert "Give --weather" in run("train", "-o", "n", "--model", "march", weather=None).err


@requires_geometric
@pytest.mark.parametrize("model", ["sage-jk", "gcn", "gat"])
def test_paper_networks_train_and_predict(run, scenario, model):
    extra_arguments = ["--model", model, "--recipe", "paper", "--checkpoints", "kept", *TINY_CONES]
    assert run("train", "-o", "m", *extra_arguments).code == 0
    assert len(list(Path("kept").glob("*/best-*.ckpt"))) == 3
    maps = predict_reception(ducts.STATION, "m", scenario / "weather.nc", end="2024-05-01T03:00")
    assert maps.shape == (2, *ducts.STATION.grid.shape)
    assert 0 < maps.min() < maps.max() < 1


@requires_geometric
def test_the_paper_recipe_searches_a_grid_with_exact_attention(run):
    fixed = "learning_rate=0.01", "mlp_layers=2", "aperture_deg=30", "block=null", "jk=mean"
    arguments = [word for setting in fixed for word in ("--set", setting)]
    result = run("tune", "-o", "m", "--recipe", "paper", *TINY_CONES[:6], "--epochs", 1, *arguments)
    assert sorted(read_output(result)["dropout"].drop_nulls()) == [0, 0.2, 0.5]
    assert "--set jk=mean" in result.err
    assert read_model_file("m", "reception").settings["network"]["jk_stride"] == 1


def test_evaluation_writes_json_and_html(run):
    models = [f"--model={name}" for name in ("xgboost", "xgboost-informed", "p2001")]
    result = run("evaluate", *models, "--set", "trees=60", "-o", "s.json", "--report", "s.html")
    assert result.code == 0, result.err
    results = {row["model"]: row for row in json.loads(Path("s.json").read_text())["results"]}
    assert results["climatology"]["contested_error"] > 0.25
    assert results["xgboost"]["contested_error"] < 0.1
    assert results["xgboost-informed"]["contested_error"] < 0.1
    assert {np.sum(row["confusion"]) for row in results.values()} == {12 * 63}
    page = Path("s.html").read_text()
    assert all(title in page for title in ("Reliability", "Scores by region", "Long range"))


def test_a_model_file_is_not_scored_on_its_training_hours(run, scenario):
    ducts.build_labels().head(48 * 63).write_csv("early.csv")
    assert run("train", "-o", "m", "--model", "xgboost", labels="early.csv").code == 0
    later = run("evaluate", "--model", "m")
    assert read_output(later).select("model", "labels").rows() == [
        ("m", 24 * 63),
        ("climatology", 24 * 63),
    ]
    assert "optimistic" not in later.err
    assert "its score is optimistic" in run("evaluate", "--model", "m", labels="early.csv").err


def test_a_search_resumes_and_saves_its_best(run):
    search = ["tune", "-o", "m", "--model", "xgboost", "--set", "trees=5"]
    first, resumed = (read_output(run(*search, "--trials", count)) for count in (2, 3))
    assert resumed.head(2).equals(first)
    assert resumed.height == 3
    assert read_model_file("m", "reception").model == "xgboost"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "-o", "m", "--model", "sage"], "no model to train called 'sage'"),
        (["train", "-o", "m", "--set", "widht=3"], "widht is not a known key"),
        (["train", "-o", "."], "this is a directory"),
        (["tune", "-o", "m", "--model", "climatology"], "no settings to search"),
        (["evaluate", "--model", "absent.model"], "no such model file"),
        (["evaluate", "--sample", "0"], "at least 1"),
        (["evaluate", "--report", "page.txt"], "must end in .html"),
    ],
)
def test_invalid_arguments_are_rejected(run, arguments, message):
    result = run(*arguments)
    assert result.code == 1
    assert message in result.err
    assert not list(Path().iterdir())


def test_insufficient_or_nonoverlapping_labels_are_rejected(run):
    ducts.build_labels().head(63).write_csv("hour.csv")
    assert "at least 2 days" in run("train", "-o", "m", labels="hour.csv").err
    ducts.build_labels().with_columns(pl.col("hour").dt.offset_by("1y")).write_csv("later.csv")
    assert "covers none of the labels" in run("train", "-o", "m", labels="later.csv").err
    ducts.build_labels().filter(heard=1).write_csv("received.csv")
    assert "every training label is received" in run("train", "-o", "m", labels="received.csv").err


def test_an_epoch_of_the_trees_is_one_tree(run):
    assert run("train", "--model", "xgboost", "--epochs", 5, "-o", "trees").code == 0
    assert read_model_file("trees", "reception").note["steps"] == 5
