import polars as pl
import pytest

from seaken.pipelines.events.calls import list_places, list_voyages
from seaken.pipelines.events.density import compute_density
from seaken.pipelines.events.encounters import list_encounters
from seaken.pipelines.events.tracks import list_fishing_events
from tests.events.scenes import ANCHORAGE, BERTH, FREEPORT, make_call, make_track

NAME = "<img src=x onerror=alert(1)>"
REPORTS = (
    pl.concat(
        [
            make_call(1),
            make_call(2).with_columns(pl.col("lat") + 5e-4),
            make_track(3, BERTH, (2, "moored"), (1, ANCHORAGE), (4, FREEPORT), (2, "moored")),
        ]
    )
    .drop("behavior")
    .with_columns(pl.col("mmsi") + 636_000_000, ship_type=80, name=pl.lit(NAME))
)


@pytest.mark.parametrize("list_events", [list_voyages, list_encounters, list_places])
def test_selecting_a_row_zooms_the_map(list_events, open_page, tmp_path):
    list_events(REPORTS, report=tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    get_range = "document.querySelector('.map .plot').layout.xaxis.range"
    initial_range = page.evaluate(get_range)
    page.locator(".side tbody").first.click()
    assert page.evaluate(get_range) != initial_range
    assert ("Galveston" if list_events is list_places else NAME) in page.inner_text(".side")


def test_page_without_events_opens(open_page, tmp_path):
    list_fishing_events(REPORTS, report=tmp_path / "page.html")
    assert "0 rows" in open_page(tmp_path / "page.html").inner_text(".side")


def test_density_page_has_a_layer_per_value(open_page, tmp_path):
    compute_density(REPORTS, by="behavior", output=tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    page.select_option("select", "underway")
    assert "vessel-hours per 0.01° cell" in page.inner_text(".legend")
