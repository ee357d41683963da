import polars as pl
import pytest

from seaken.pipelines.audit.batch import audit_ais
from tests.audit.scenes import STATION, displace_reports, make_track, make_traffic, select_minutes

MARKUP = "=1+1 </script><script> '; --"
ZONE = {"type": "Polygon", "coordinates": [[[-179.9, -41.2], [-179.8, -41.2], [-179.8, -41.1]]]}
TRACES_SCRIPT = (
    "document.querySelector('.map .plot').data.map(trace => [trace.type, trace.x.length])"
)


def test_selecting_a_finding_shows_its_track_over_the_reception_map(tmp_path, open_page):
    reports = pl.concat(
        [
            displace_reports(make_traffic(), select_minutes(180, 190), 0.5),
            make_track(1, 0, 190, minutes=(60, 100)),
        ]
    )
    reports = reports.with_columns(pl.col("mmsi") + 512_000_000, name=pl.lit(MARKUP))
    audit_ais(reports, STATION, zones=ZONE, report=tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert "heatmap" not in dict(page.evaluate(TRACES_SCRIPT))

    row = page.locator("tbody:has-text('out_of_range')")
    assert MARKUP in row.inner_text()
    row.click()
    _, heatmap, zone, _, track, *_ = page.evaluate(TRACES_SCRIPT)
    assert (heatmap[0], zone[1], track[1]) == ("heatmap", 5, 8)

    page.click("tbody:has-text('interference')")
    assert page.evaluate(TRACES_SCRIPT)[4][1] == 12 * 3 - 1, "a line for each ship"


@pytest.fixture(scope="module")
def findings_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.html"
    traffic = pl.concat([make_traffic(), make_track(1, 0, 190, minutes=(60, 100))])
    reports = displace_reports(traffic, select_minutes(180, 190), 0.5)
    names = pl.when(mmsi=1).then(pl.lit(MARKUP)).otherwise(pl.lit("OTHER"))
    reports = reports.with_columns(pl.col("mmsi") + 512_000_000, name=names, ship_type=80)
    audit_ais(reports, STATION, report=path)
    return path


@pytest.mark.parametrize("width", [1280, 390])
def test_a_finding_is_chosen_by_keyboard_linked_and_exported(findings_page, open_page, width):
    page = open_page(findings_page, width)
    scroller = page.locator(".side .scroll")
    assert scroller.evaluate("node => node.scrollWidth <= node.clientWidth")
    page.focus("th:has-text('score')")
    page.keyboard.press("Enter")
    assert page.inner_text(":focus") == "score"

    page.focus("input[type=search]")
    page.keyboard.type("tanker")
    page.focus("tbody")
    page.keyboard.press("Enter")
    assert "not a probability" in page.inner_text(".evidence")
    assert MARKUP in page.inner_text(".evidence h3")
    page.keyboard.press("Tab")
    assert page.locator("tbody:focus").count() == 0
    with page.expect_download() as download:
        page.click("button:has-text('CSV')")
    exported = pl.read_csv(download.value.path())
    assert exported.select("name", "kind").rows() == [(f"'{MARKUP}", "out_of_range")]

    page.goto(url := page.url)
    page.reload()
    assert "#out_of_range-512000001-" in url
    assert "out_of_range" in page.inner_text("tbody.selected")


def test_clicking_a_marker_highlights_its_row(findings_page, open_page):
    page = open_page(findings_page)
    page.click("tbody:has-text('interference')")
    page.click("button:has-text('Fit')")
    assert page.locator("tbody.selected").count() == 0
    page.fill("input[type=search]", "out_of_range")
    box = page.locator(".map").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_selector(".tooltip")
    page.mouse.down()
    page.mouse.up()
    assert "out_of_range" in page.inner_text("tbody.selected")
