import numpy as np
import polars as pl
import pytest

from seaken.behavior.default.graph import LINK_UNITS, SPANS, UNITS, build_graph
from seaken.behavior.default.motion import sample_motion
from tests.behavior.sketches import make_port_call, make_voyage


def build_track_graph(tracks):
    return build_graph(sample_motion(tracks)[0])


def get_first_link(graph):
    values = np.expm1(graph.link[0, :, 0]) * list(LINK_UNITS.values())
    return dict(zip(LINK_UNITS, values, strict=True))


def test_underway_link_features_match_ten_minutes_at_constant_speed():
    link = get_first_link(build_track_graph(make_voyage(("underway", 30))))
    assert link["distance_m"] == pytest.approx(9 * 1852 / 6, abs=3)
    assert link["ahead_m"] == pytest.approx(link["distance_m"], abs=1)
    assert link["peak_speed_kn"] == pytest.approx(9, abs=0.02)
    assert link["turn_deg"] == link["swing_m"] == 0


def test_anchored_displacement_is_lateral_and_opposite_to_turn():
    link = get_first_link(build_track_graph(make_voyage(("anchored", 600))[10:]))
    assert link["swing_m"] == pytest.approx(link["distance_m"], rel=0.2)
    assert link["ahead_m"] < link["distance_m"] / 4


def test_links_do_not_cross_tracks():
    graph = build_track_graph(
        pl.concat([make_voyage(("moored", 70)), make_voyage(("moored", 30), mmsi=2)])
    )
    assert graph.link_mask.sum(axis=(1, 2)).tolist() == [
        max(7 - s, 0) + max(3 - s, 0) for s in SPANS
    ]


def test_features_are_rotation_invariant():
    tracks = make_port_call(lat=0.0, lon=0.0)
    rotated = tracks.with_columns(
        lat=-pl.col("lon"), lon=pl.col("lat"), heading=(pl.col("heading") + 90) % 360
    )
    for kind in UNITS:
        expected, actual = (
            getattr(build_track_graph(variant), kind) for variant in (tracks, rotated)
        )
        np.testing.assert_allclose(expected, actual, atol=0.01)


def test_features_are_finite_at_pole_with_positions_only():
    tracks = make_voyage(("moored", 30)).with_columns(lat=90.0, sog=None, heading=None)
    assert all(np.isfinite(array).all() for array in build_track_graph(tracks))
