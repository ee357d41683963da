from pathlib import Path

import polars as pl
import pytest

from seaken.environment.cube import open_cube
from seaken.geo.coastline import is_land
from seaken.geo.station import load_station
from seaken.pipelines.simulate import PAPER_STATION, WorldFiles, simulate_world

TINY = {"days": 1, "bbox": "6.5,42.5,8.5,44", "ships": 8}
FIJI = """id = 'taveuni "east"'
lat = -16.8
lon = -179.9
antenna_height_m = 60
[area]
south = -18.2
north = -16.3
west = 179.2
east = -178.8
"""


def test_the_example_file_is_the_default_station_and_on_land():
    example = load_station(Path(__file__).parents[2] / "examples" / "sophia-antipolis.toml")
    assert example.model_dump() == PAPER_STATION.model_dump()
    assert is_land(example.lat, example.lon)


def test_seed_is_deterministic_and_rerun_replaces_output(tmp_path):
    def read_contents(seed):
        files = simulate_world(tmp_path, seed=seed, **TINY)
        paths = files.log, files.reference, files.truth / "faults.csv"
        return [path.read_bytes() for path in paths]

    assert read_contents(1) == read_contents(1) != read_contents(2)
    assert set(tmp_path.iterdir()) == set(vars(WorldFiles.from_directory(tmp_path)).values())


def test_custom_station_and_climate_across_antimeridian(cli, tmp_path):
    (tmp_path / "fiji.toml").write_text(FIJI)
    options = "--days", 1, "--ships", 10, "--climate", "upwelling"
    run = cli("simulate", "--out", tmp_path, "--station", tmp_path / "fiji.toml", *options)
    assert run.code == 0
    files = WorldFiles.from_directory(tmp_path)
    station = load_station(files.station)
    assert station == load_station(tmp_path / "fiji.toml")
    reference = pl.read_csv(files.reference)
    assert -180 <= reference["LON"].min() < -179 < 179 < reference["LON"].max() <= 180
    assert reference["SOG"].max() < 30
    assert bool(open_cube(station, files.weather)["has_weather"].all())


def test_unrelated_files_are_not_overwritten(cli, tmp_path):
    (tmp_path / "station.nmea").write_text("user data")
    run = cli("simulate", "--out", tmp_path)
    assert run.code
    assert "station.nmea exists" in run.err
    assert "Specify a directory" in cli("simulate", "--out", tmp_path / "station.nmea").err
    assert (tmp_path / "station.nmea").read_text() == "user data"


def test_interrupted_run_leaves_no_files(tmp_path):
    def raise_interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_world(tmp_path, on_day=raise_interrupt, **TINY)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--days", 0), "1 to 1,500 days"),
        (("--seed", -1), "seed"),
        (("--climate", "arctic"), "temperate"),
        (("--bbox", "0,0,60,60"), "cells"),
        (("--bbox", "2,46,3,47"), "must contain the station"),
        (("--bbox", "6.9,43.6,7.06,43.7"), "too little sea"),
    ],
)
def test_invalid_options_are_rejected_with_cause(cli, tmp_path, options, cause):
    run = cli("simulate", "--out", tmp_path / "world", *options)
    assert run.code
    assert cause in run.err
    assert not (tmp_path / "world").exists()


def test_user_files_are_preserved_on_rerun(tmp_path):
    user_file = simulate_world(tmp_path, **TINY).weather / "forecast.grib2"
    user_file.write_text("user data")
    simulate_world(tmp_path, seed=1, **TINY)
    assert user_file.read_text() == "user data"
