from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import shapely

from seaken.geo.geodesy import wrap_degrees
from seaken.report.behavior import write_behavior_page
from seaken.report.tracks import TrackSample

MARKUP = "</script><script>alert(1)</script><b>"
START = datetime(2024, 5, 1, tzinfo=UTC)
X_RANGE_SCRIPT = "document.querySelector('.map .plot').layout.xaxis.range"


def make_track(mmsi, lat, lon, behavior="underway"):
    times = [START + timedelta(minutes=i) for i in range(len(lon))]
    return pl.DataFrame({"time": times, "lat": lat, "lon": wrap_degrees(lon)}).with_columns(
        mmsi=mmsi, track=mmsi, behavior=pl.lit(behavior)
    )


def make_episodes(tracks, names):
    return tracks.group_by("mmsi", "behavior").agg(
        pl.first("lat", "lon"),
        name=pl.first("mmsi").replace_strict(names),
        start=pl.min("time"),
        end=pl.max("time"),
        duration_h=pl.len() / 60,
    )


def test_table_map_and_timeline_are_linked(tmp_path, open_page):
    tracks = pl.concat(
        [
            make_track(1, np.full(120, -17.0), np.linspace(179.7, 180.3, 120)),
            make_track(2, np.full(600, -17.2), np.full(600, 179.9), "anchored"),
        ]
    )
    episodes = make_episodes(tracks, {1: "ALPHA", 2: MARKUP})
    write_behavior_page(tmp_path / "page.html", tracks, episodes, subtitle=MARKUP)
    page = open_page(tmp_path / "page.html")
    names = page.locator("tbody tr:first-child td:first-child")

    west, east = page.evaluate(X_RANGE_SCRIPT)
    assert west < 179.7 < 180.3 < east < west + 2, "the view must cross the antimeridian"
    assert names.all_inner_texts() == [MARKUP, "ALPHA"]
    assert page.inner_text(".subtitle") == MARKUP

    page.click("th:has-text('duration')")
    assert names.all_inner_texts() == ["ALPHA", MARKUP]

    page.fill("input[type=search]", "anchored")
    assert page.locator(".lane").all_inner_texts() == [MARKUP]

    names.click()
    west, east = page.evaluate(X_RANGE_SCRIPT)
    assert (west + east) / 2 == pytest.approx(179.9)
    assert east - west < 0.1
    page.hover(".map .nsewdrag")
    page.wait_for_selector(".tooltip")
    assert page.inner_text(".tooltip").startswith(MARKUP)

    page.mouse.wheel(0, 300)
    page.wait_for_function(f"{X_RANGE_SCRIPT}[0] < {west}")


def test_search_matches_word_starts_and_cut_off_episodes_are_marked(tmp_path, open_page):
    tracks = pl.concat(make_track(n, np.full(60, n), np.full(60, 5.0), "moored") for n in (1, 2))
    episodes = make_episodes(tracks, {1: "RED EAGLE", 2: "EAGLE"})
    episodes = episodes.with_columns(start_observed=True, end_observed=False)
    write_behavior_page(tmp_path / "page.html", tracks, episodes)
    page = open_page(tmp_path / "page.html")
    page.fill("input[type=search]", "red eagle")
    assert page.locator(".lane").all_inner_texts() == ["RED EAGLE"]
    west, east = page.evaluate(X_RANGE_SCRIPT)
    assert west < 5 < east < west + 0.2
    assert page.get_attribute(".lane i", "class") == "cut-end"


def test_straight_track_keeps_endpoints_and_behavior_changes():
    line = make_track(1, np.linspace(78, 78.2, 100), np.linspace(179.9, 180.1, 100))
    is_late = pl.int_range(pl.len()) >= 60
    sample = TrackSample()
    sample.add(
        line.with_columns(behavior=pl.when(is_late).then(pl.lit("moored")).otherwise("behavior"))
    )
    assert sample.points["time"].to_list() == line["time"].gather([0, 59, 60, 99]).to_list()


def test_sample_respects_max_points_and_describes_the_downsampling():
    rng = np.random.default_rng(0)
    sample = TrackSample(max_points=200)
    for mmsi in range(60):
        sample.add(make_track(mmsi, *rng.normal(0, 0.05, (2, 30)).cumsum(1)))
    assert 0 < sample.points.height <= 200
    assert "from 1,800 reports" in str(sample)
    assert f"one ship in {sample.one_ship_in}" in str(sample)


def test_repetitive_track_is_simplified_in_short_runs(monkeypatch):
    lengths, simplify = [], shapely.simplify

    def record_lengths(lines, *arguments, **options):
        lengths.extend(shapely.get_num_points(lines))
        return simplify(lines, *arguments, **options)

    monkeypatch.setattr(shapely, "simplify", record_lengths)
    sample = TrackSample()
    sample.add(make_track(1, 55 + abs(np.arange(4001) % 40 - 20) / 1000, np.full(4001, 11.0)))
    assert max(lengths) <= 500
    assert sample.points["lat"].is_in([55.0, 55.02]).sum() == 201
    assert sample.points.height < 220
