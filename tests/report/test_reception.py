from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import xarray as xr

from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import Station
from seaken.report.encode import encode_array
from seaken.report.reception import reception_sections, write_reception_page
from seaken.report.reception_range import write_range_page

AREA = {"south": -19, "north": -15, "west": 178, "east": -178}
STATION = Station(id="<i>7", lat=-17, lon=180, antenna_height_m=50, area=AREA)
HOUR = datetime(2024, 5, 1, 1, tzinfo=UTC)
LABELS = pl.DataFrame(
    {"hour": HOUR, "lat": -17.0, "lon": [-179.75, -179.5, 179], "heard": [1, 1, 0]}
)
MARKER_COUNTS_SCRIPT = (
    "document.querySelector('.map .plot').data.slice(2, 4).map(trace => trace.x.length)"
)
RANGES_SCRIPT = "document.querySelector('.side .plot').data[1].r"


def make_disc_maps(radii_km, hours=None):
    grid = STATION.grid
    distances_km = compute_distance_km(STATION.lat, STATION.lon, *grid.get_centres()).reshape(
        grid.shape
    )
    if hours is None:
        hours = np.datetime64("2024-05-01T00", "ns") + np.arange(len(radii_km)).astype("m8[h]")
    probability = (distances_km < np.array(radii_km)[:, None, None]).astype(float)
    return xr.DataArray(probability, {"hour": hours, "lat": grid.lat, "lon": grid.lon})


def test_slider_updates_map_markers_and_range(tmp_path, open_page):
    write_reception_page(tmp_path / "map.html", make_disc_maps([60, 150]), STATION, LABELS)
    page = open_page(tmp_path / "map.html")
    assert page.inner_text("h2") == "Reception at station <i>7"
    assert page.evaluate(MARKER_COUNTS_SCRIPT) == [0, 0]
    assert page.evaluate(RANGES_SCRIPT) == pytest.approx([60] * 73, abs=22)

    page.fill("input[type=range]", "1")
    assert "2024-05-01 01:00" in page.inner_text(".bar b")
    assert page.evaluate(MARKER_COUNTS_SCRIPT) == [2, 1]
    assert page.evaluate(RANGES_SCRIPT) == pytest.approx([150] * 73, abs=22)


def test_a_map_with_no_hour_shows_the_labels_of_every_hour():
    (section,) = reception_sections(
        make_disc_maps([60], np.array(["NaT"], "M8[ns]")), STATION, LABELS
    )
    assert section.data["maps"]["hours"] == [None]
    assert "at least half their hours" in section.note


def test_coverage_that_reaches_the_grid_edge_is_marked_as_a_lower_bound():
    (section,) = reception_sections(make_disc_maps([1000]), STATION)
    assert section.data["ranges"] == encode_array(section.data["limits"] * 3, "int32")
    assert "lower bound" in section.note


def test_long_time_span_is_downsampled_with_a_footnote():
    (section,) = reception_sections(make_disc_maps([60] * 800), STATION)
    assert len(section.data["maps"]["hours"]) == 400
    assert "One hour in 2 of the 800" in section.note


def test_the_range_page_draws_bearings_hours_and_ships(tmp_path, open_page):
    write_range_page(
        tmp_path / "range.html",
        STATION,
        pl.DataFrame({"bearing_deg": [0, 120, 240], "range_km": [40.0, None, 90.0]}),
        pl.DataFrame({"hour": [HOUR], "range_km": 90.0, "messages": 1200, "down_minutes": 30}),
        pl.DataFrame(
            {"mmsi": [520000001], "name": "FAR", "lat": -17.4, "lon": 179.3, "range_km": 90.0}
        ),
        pl.DataFrame({"start": [HOUR], "end": HOUR.replace(minute=30), "duration_h": 0.5}),
    )
    page = open_page(tmp_path / "range.html")
    assert page.evaluate("document.querySelector('.side .plot').data[0].r") == [40, 0, 90, 40]
    assert "1,200" in page.inner_text(".tiles")
    assert "520000001" in page.inner_text("tbody >> nth=1")
    assert "2024-05-01 01:30" in page.inner_text("tbody >> nth=0")
