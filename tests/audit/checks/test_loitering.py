import polars as pl

from tests.audit.scenes import make_track

CIRCLING = make_track(1, course=lambda minute: 4 * minute, knots=2.2)


def test_slow_circles_in_open_water_are_loitering(audit):
    (finding,) = audit(CIRCLING, ship_types={1: 70}).to_dicts()
    assert finding["kind"] == "loitering"
    assert finding["reason"].startswith("loitered for 3.9 h at 2.2 kn")


def test_vessels_in_harbor_and_pilot_boats_are_not_loitering(audit):
    in_wellington = CIRCLING.with_columns(pl.col("lat") - 0.27, pl.col("lon") % 360 - 5.17)
    assert audit(in_wellington).is_empty()
    assert audit(CIRCLING, ship_types={1: 50}).is_empty()
