import polars as pl
import pytest

from tests.audit.scenes import make_anchored_track, make_track

RING = [[179.8, -41.2], [-179.8, -41.2], [-179.8, -40.8], [179.8, -40.8], [179.8, -41.2]]
POLYGON = {"type": "Polygon", "coordinates": [RING]}
FEATURE = {"type": "Feature", "properties": {"Name": "Câble"}, "geometry": POLYGON}
CABLE = {
    "type": "Feature",
    "properties": {"name": "Link"},
    "geometry": {"type": "LineString", "coordinates": [[179.5, -41.3], [179.5, -40.7]]},
}


def test_anchoring_and_loitering_inside_are_found_but_not_passing_through(audit):
    circling = make_track(2, 5, 5, lambda minute: 6 * minute, 2.5, (0, 80))
    found = audit(
        make_anchored_track(1),
        circling,
        make_track(3, -30),
        make_track(4, -10, 8, knots=2),
        make_anchored_track(5, 40),
        zones=FEATURE,
        ship_types={2: 70, 4: 70},
    )
    assert found.select("kind", "mmsi").rows() == [("zone", 1), ("zone", 2)]
    assert found["reason"][0].endswith('inside zone "Câble"')


def test_a_ferry_that_crosses_a_zone_repeatedly_is_not_loitering(audit):
    ferry = make_track(1, -3, 0, lambda minute: 90 + 180 * (minute // 18), 11, (0, 600))
    ring = [[179.99, -41.1], [-179.99, -41.1], [-179.99, -40.9], [179.99, -40.9], [179.99, -41.1]]
    assert audit(ferry, zones={"type": "Polygon", "coordinates": [ring]}).is_empty()


def test_anchoring_within_the_width_of_a_line_is_found(audit):
    ships = make_anchored_track(1, -42, 0), make_anchored_track(2, -38, 0)
    wide = {**CABLE, "properties": {"name": "Link", "width_m": 3000}}
    (finding,) = audit(*ships, zones=wide).to_dicts()
    assert finding["mmsi"] == 1
    assert finding["reason"] == 'anchored for 12.0 h inside zone "Link"'


def make_stopping_track(before_kn, after_kn, turn_deg=0):
    """Cross `CABLE` after about an hour, and stop from minute 180 to minute 215."""
    return make_track(
        1,
        -60,
        course=lambda minute: 90 + turn_deg * (minute > 200),
        knots=lambda minute: before_kn * (minute < 180) + after_kn * (minute > 215) + 0.5,
        minutes=(0, 330),
    )


def test_slow_crossing_stop_and_higher_speed_are_a_dragged_anchor(audit):
    (finding,) = audit(make_stopping_track(8, 12), zones=CABLE).to_dicts()
    assert finding["kind"] == "dragged_anchor"
    assert finding["reason"].startswith('crossed "Link" at 8.5 kn, stopped for 3')
    assert finding["reason"].endswith("then continued at 12.5 kn (47% faster)")
    assert finding["lon"] == pytest.approx(179.5, abs=0.001)


def test_equal_speeds_a_return_trip_and_a_trawler_are_no_dragged_anchor(audit):
    assert audit(make_stopping_track(12, 12), zones=CABLE).is_empty()
    assert audit(make_stopping_track(8, 12, turn_deg=170), zones=CABLE).is_empty()
    assert audit(make_stopping_track(5, 9), zones=CABLE, ship_types={1: 30}).is_empty()


def test_real_dragged_anchor_ranks_first(shared):
    from seaken.pipelines.audit.batch import audit_ais

    incidents = shared / "incidents"
    found = audit_ais(incidents / "samus-swan-2022.csv.zst", zones=incidents / "cables.geojson")
    assert 248363000 in found.head(3).filter(pl.col("kind") == "dragged_anchor")["mmsi"]
