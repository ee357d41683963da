import re

import pytest

from seaken.errors import SeakenError
from seaken.geo.station import load_station

PLAIN = 'id = "2190051"\nlat = 55.052\nlon = 11.989\nantenna_height_m = 100\n'
AREA = "[area]\nsouth = 53\nnorth = 59\nwest = 6\neast = 17\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "station.toml").write_bytes(text.encode(encoding))
        return load_station(tmp_path / "station.toml")

    return write_and_load


def test_default_area_has_600_km_radius(load):
    box = load(PLAIN).box
    assert (box.south, box.north) == pytest.approx((49.66, 60.45), abs=0.01)


def test_an_area_may_cross_180(load):
    text = 'id = "a"\nlat = -17\nlon = -179.9\nantenna_height_m = 9\n'
    assert load(text + "[area]\nsouth = -18\nnorth = -16\nwest = 179\neast = -179").grid.shape == (
        9,
        9,
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n\r\n") + AREA,
        (PLAIN + AREA).replace("\n", "\r"),
        (PLAIN + AREA).upper(),
        PLAIN.replace('"2190051"', "2190051").replace("55.052", '"55,052"') + AREA,
        PLAIN.replace('"2190051"', "\u201c2190051\u201d").replace(" = ", "\xa0= ") + AREA,
    ],
)
def test_syntax_variants_give_equal_stations(load, text):
    assert load(text) == load(PLAIN + AREA)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("55.052", "55,052"), "line 2, 'lat = 55,052': Write decimals with a point"),
        (PLAIN.replace("= 100", "= 100 m"), "with no unit"),
        (PLAIN.replace("100", '"1,200"'), "is ambiguous"),
        (PLAIN.replace("100", "true"), "antenna_height_m takes a number"),
        (PLAIN.replace('"2190051"', "002190051"), "Put text in quotes"),
        (PLAIN.replace("lat =", "lat:"), "Write = between"),
        ("My station\n" + PLAIN, "Start a title or a comment with #"),
        (PLAIN + "lat = 3", "given twice"),
        (PLAIN + "LAT = 3", "lat is given twice"),
        (PLAIN + 'pattern = "C:\\ais\\yagi.csv"', "with / instead of"),
        (PLAIN + 'pattern = "yagi.csv"', "yagi.csv does not exist"),
        (PLAIN.replace("lat", "latitude"), "latitude is not a known key (did you mean lat?)"),
        (PLAIN.replace("antenna_height_m = 100", ""), "antenna_height_m is missing (in metres"),
        (PLAIN.replace("55.052", "95"), "lat = 95: should be less than or equal to 90"),
        (PLAIN.replace("55.052", "nan"), "lat = nan"),
        (PLAIN + AREA + "gain_dbi = 3", "move it above the line [area]"),
        (PLAIN + "area = [6, 53, 17, 59]", "area should be a table"),
        (PLAIN + "[climate]\nrain = 3", "did you mean rain_percent?"),
        (PLAIN + "beamwidth_deg = 90", "beamwidth_deg needs azimuth_deg"),
        (PLAIN + "azimuth_deg = 90", "azimuth_deg needs beamwidth_deg"),
        (PLAIN + AREA.replace("53", "60"), "area: south, 60, is above north, 59"),
        (PLAIN + AREA.replace("53", "57"), "outside its own area"),
        (PLAIN + AREA.replace("= 6", "= 18").replace("17", "6"), "west and east look swapped"),
        (PLAIN.replace("lat", "x").replace("lon", "lat").replace("x", "lon") + AREA, "lat and lon"),
        (PLAIN + "[area]\nsouth = -80\nnorth = 80\nwest = -170\neast = 170", "limit is 100,000"),
        ("#" * 70_000, "over 64 kB"),
    ],
    ids=lambda value: value[-30:],
)
def test_invalid_file_is_rejected_with_cause(load, text, message):
    with pytest.raises(SeakenError, match=f"station.toml: .*{re.escape(message)}"):
        load(text)


def test_non_utf8_file_is_rejected(load):
    with pytest.raises(SeakenError, match="Save it as UTF-8"):
        load(PLAIN, "utf-16")


def test_paths_are_relative_to_the_station_file(load, tmp_path):
    (tmp_path / "itu").mkdir()
    (tmp_path / "itu/yagi.csv").touch()
    station = load(PLAIN + "pattern = 'itu\\yagi.csv'\n[climate]\nmaps = 'itu'")
    assert (station.pattern, station.climate.maps) == (tmp_path / "itu/yagi.csv", tmp_path / "itu")
    assert station.climate.model_fields_set == {"maps"}


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(SeakenError, match=r"absent\.toml: No such file"):
        load_station(tmp_path / "absent.toml")
