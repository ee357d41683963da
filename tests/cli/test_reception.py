import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import shapely
import xarray as xr

from seaken.geo.station import load_station
from seaken.pipelines.reception.maps import open_maps, predict_reception, write_maps

STATION = """
id = "fiji"
lat = -18.5
lon = 179.8
antenna_height_m = 60
[area]
south = -20
north = -17
west = 178
east = -178
"""
HOURS = np.arange("2024-05-01T00", "2024-05-01T03", dtype="datetime64[h]").astype("datetime64[ns]")


@pytest.fixture
def station(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "station.toml").write_text(STATION)
    return "--station", "station.toml"


@pytest.fixture
def feed(tmp_path):
    rows = [
        f"2024-05-01 00:{minute:02}:00,{mmsi},{lat + minute / 1e4},{lon},5,{source}"
        for minute in range(30)
        for mmsi, lat, lon, source in (
            (520000001, -18.5, -179.8, "fiji"),
            (520000002, -19.5, -178.5, "tonga"),
        )
    ]
    (tmp_path / "feed.csv").write_text("\n".join(["time,mmsi,lat,lon,sog,station", *rows]))
    return "feed.csv"


@pytest.fixture
def weather(tmp_path):
    """Three hours, with a deep surface duct in the second."""
    lat, lon = np.arange(-16, -21.1, -0.25), np.arange(177, 183.1, 0.25)
    ducted = np.broadcast_to(np.array([0, 1, 0])[:, None, None], (3, len(lat), len(lon)))
    values = {"tplb": 100.0, "tplt": 300.0, "dndza": 0.5, "dctb": 0.0, "dndzn": 0.6}
    fields = {
        name: (("valid_time", "latitude", "longitude"), np.where(ducted, value, -1.0))
        for name, value in values.items()
    }
    xr.Dataset(fields, {"valid_time": HOURS, "latitude": lat, "longitude": lon}).to_netcdf(
        tmp_path / "era5.nc"
    )
    return "era5.nc"


def read_output(run):
    assert run.code == 0, run.err
    return pl.read_csv(io.StringIO(run.out), infer_schema_length=None)


def test_label_train_and_predict_from_a_feed(cli, station, feed):
    assert "1 received and 1 missed" in cli("reception", "label", feed, *station, "-o", "l.csv").err
    assert cli("reception", "train", "l.csv", *station, "-o", "model").code == 0
    probability = read_output(cli("reception", "predict", *station, "--model", "model"))
    assert probability.columns == ["hour", "lat", "lon", "probability"]
    assert probability["hour"].null_count() == probability.height == 13 * 17
    assert probability.filter(lat=-18.5, lon=-179.75)["probability"].item() > 0.9
    assert probability.filter(lat=-19.5, lon=-178.5)["probability"].item() < 0.1


def test_labels_and_ranges_as_figures(cli, station, feed, tmp_path):
    run = cli("reception", "label", feed, *station, "-o", "map.png", "--report", "map.html")
    assert (run.code, run.out) == (0, "")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert '"markers"' in (tmp_path / "map.html").read_text()
    cli("reception", "range", feed, *station, "-o", "range.html")
    assert "Furthest ships" in (tmp_path / "range.html").read_text()


def test_range_gives_three_tables_or_one(cli, station, feed):
    stacked = read_output(cli("reception", "range", feed, *station))
    assert dict(stacked["by"].value_counts().iter_rows()) == {"bearing": 36, "hour": 1, "ship": 1}
    ships = read_output(cli("reception", "range", feed, *station, "--by", "ship"))
    assert ships.select("mmsi", "range_km").row(0) == (520000001, pytest.approx(42.2, abs=0.1))


def test_weather_gives_hourly_maps_and_a_duct_increases_coverage(cli, station, weather):
    assert cli("reception", "predict", *station, "--weather", weather, "-o", "maps.nc").code == 0
    with xr.open_dataset("maps.nc") as maps:
        assert maps.attrs["source"].endswith("parabolic")
        assert (maps["hour"].values == HOURS).all()
        area = maps["probability"].sum(["lat", "lon"]).values
    assert area[1] > 2 * area[0]


def test_a_model_without_weather_covers_the_requested_hours(cli, station, weather):
    arguments = "--model", "p2001", "--weather", weather, "--start", "2024-05-01T01:00"
    maps = read_output(cli("reception", "predict", *station, *arguments))
    assert sorted(set(maps["hour"])) == ["2024-05-01T01:00:00Z", "2024-05-01T02:00:00Z"]


def test_a_map_without_weather_has_no_missing_netcdf_coordinate(station):
    write_maps(open_maps("station.toml"), "map.nc")
    with xr.open_dataset("map.nc", decode_cf=False) as saved:
        assert saved["probability"].dims == ("hour", "lat", "lon")
        assert set(saved.coords) == {"lat", "lon"}
        for coordinate in saved.coords.values():
            assert np.isfinite(coordinate).all()
            assert "_FillValue" not in coordinate.attrs


def test_all_formats_contain_the_same_map(station, tmp_path):
    expected = predict_reception("station.toml")
    for name in ("map.nc", "map.parquet", "map.geojson"):
        write_maps(open_maps("station.toml"), name)
    with xr.open_dataarray("map.nc") as saved:
        np.testing.assert_array_equal(saved, expected)
    np.testing.assert_array_equal(
        pl.read_parquet("map.parquet")["probability"], expected.values.ravel()
    )

    lat, lon = load_station("station.toml").grid.get_centres()
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert len(features) == 3
    for feature in features:
        area = shapely.geometry.shape(feature["geometry"])
        assert area.is_valid
        assert (area.bounds[0], area.bounds[2]) == (-180, 180)
        inside = expected.values.ravel() >= feature["properties"]["probability"]
        assert (shapely.intersects_xy(area, lon, lat) == inside).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("hour,lat,lon,heard\n2024-05-01,-18,179,2", "heard must be 1 or 0, not 2"),
        ("hour,lat,lon,heard\n2024-05-01,north,179,1", "lat must be in degrees, not 'north'"),
        ("hour,lat,lon,heard\n2024-05-01,50,0,1", "outside the station's area"),
        ("hour,lat,lon\n2024-05-01,-18,179", "no heard column"),
    ],
)
def test_invalid_labels_are_rejected(cli, station, tmp_path, rows, message):
    (tmp_path / "l.csv").write_text(rows)
    run = cli("reception", "train", "l.csv", *station, "--model", "climatology", "-o", "model")
    assert run.code == 1
    assert message in run.err
    assert not (tmp_path / "model").exists()


def test_an_unknown_format_is_rejected_before_reading_input(cli, station):
    for command in (["predict"], ["label", "absent.csv"], ["range", "absent.csv"]):
        assert "name a file that ends in" in cli("reception", *command, *station, "-o", "a.tif").err


def test_store_labels_equal_file_labels_except_during_downtime(cli, station, feed, monkeypatch):
    assert cli("ingest", feed, "--store", "store").code == 0
    from_store, from_file = (cli("reception", "label", ais, *station) for ais in ("store", feed))
    assert read_output(from_store).equals(read_output(from_file))

    start = datetime(2024, 5, 1, tzinfo=UTC)
    down = pl.DataFrame({"start": [start], "end": [start + timedelta(minutes=20)]})
    monkeypatch.setattr("seaken.store.read.read_downtime", lambda store, feed: down)
    assert read_output(cli("reception", "label", "store", *station))["heard"].to_list() == [1]


def test_labels_option_requires_a_figure(cli):
    run = cli("reception", "predict", "--station", "absent.toml", "--labels", "labels.csv")
    assert run.code == 1
    assert "--labels requires a figure" in run.err
