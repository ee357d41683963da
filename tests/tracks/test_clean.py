from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.geo.geodesy import compute_destination
from seaken.tracks.clean import clean_tracks

START = datetime(2024, 5, 1, tzinfo=UTC)


def make_track(seconds, lat=54.0, lon=10.0, knots=12.0, mmsi=211000001, station=None):
    """Return the reports of an eastbound vessel at `seconds` after START."""
    seconds = np.asarray(seconds, float)
    lats, lons = compute_destination(lat, lon, 90, knots * 1.852 * seconds / 3600)
    table = pl.DataFrame({"time": (START.timestamp() + seconds) * 1e6, "lat": lats, "lon": lons})
    fixed = {"mmsi": mmsi, "sog": knots, "cog": 90.0, "station": pl.lit(station, pl.String)}
    return conform_to_schema(table.with_columns(pl.col("time").cast(pl.Int64), **fixed), REPORTS)


def displace_rows(reports, rows, degrees=1.0):
    return reports.with_columns(pl.col("lat") + degrees * pl.int_range(pl.len()).is_in(rows))


def delay_reports(reports, seconds, station=None):
    delay = pl.duration(milliseconds=int(seconds * 1000))
    return reports.with_columns(pl.col("time") + delay, station=pl.lit(station, pl.String))


def test_order_of_input_does_not_matter():
    reports = pl.concat(
        [make_track(range(0, 600, 10)), make_track(range(0, 600, 10), mmsi=211000002)]
    )
    tracks = clean_tracks(reports.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(tracks.reports.drop("track", "hull"), reports)
    assert tracks.reports["track"].unique().sort().to_list() == [211000001000000, 211000002000000]


@pytest.mark.parametrize("report_count", [1, 30])
@pytest.mark.parametrize("degrees", [0.001, 1.0])
def test_conflicting_reports_do_not_depend_on_file_order(report_count, degrees):
    reports = make_track(range(0, 10 * report_count, 10), station="a")
    files = [reports, displace_rows(reports, [0, 5], degrees).with_columns(station=pl.lit("b"))]
    forward, backward = (clean_tracks(pl.concat(order)) for order in (files, files[::-1]))
    assert_frame_equal(forward.reports, backward.reports)
    assert_frame_equal(forward.excluded, backward.excluded)


def test_times_truncated_to_minutes_keep_the_direction_of_travel():
    reports = make_track(range(0, 600, 10), lon=179.98, knots=6)
    reports = reports.with_columns(pl.col("time").dt.truncate("1m"), -pl.col("lon"))
    tracks = clean_tracks(reports.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(tracks.reports.drop("track", "hull"), reports)


def test_negative_stand_in_identifiers():
    reports = pl.concat(make_track(range(0, 60, 10), mmsi=mmsi) for mmsi in (-(2**42), -5, 7))
    assert_frame_equal(clean_tracks(reports.reverse()).reports.drop("track", "hull"), reports)


@pytest.mark.parametrize(("knots", "delay"), [(12, 0), (12, 1.7), (12, 25), (0, 1.7), (0, 4)])
def test_duplicates_are_excluded(knots, delay):
    reports = make_track(range(0, 600, 10), knots=knots, station="a")
    tracks = clean_tracks(pl.concat([delay_reports(reports, delay, "b"), reports]))
    assert tracks.reports["time"].to_list() == reports["time"].to_list()
    assert tracks.excluded["reason"].to_list() == ["copy"] * len(reports)


def test_stationary_reports_are_not_duplicates():
    assert clean_tracks(make_track(range(0, 600, 3), knots=0)).excluded.is_empty()


@pytest.mark.parametrize("rows", [[0], [30], [59], [30, 31], [10, 20, 30]])
def test_only_the_jump_is_excluded(rows):
    reports = displace_rows(make_track(range(0, 600, 10)), rows)
    tracks = clean_tracks(reports)
    assert tracks.excluded["time"].to_list() == reports["time"].gather(rows).to_list()
    assert tracks.reports["track"].n_unique() == 1


def test_jump_after_reporting_gap_is_detected():
    reports = displace_rows(
        make_track([*range(0, 300, 10), *range(3000, 3300, 10)], knots=0), [30], 0.2
    )
    tracks = clean_tracks(reports)
    assert tracks.excluded.select("time", "reason").rows() == [(reports["time"][30], "jump")]
    assert tracks.reports["track"].n_unique() == 1


def test_report_with_early_timestamp_is_excluded():
    reports = make_track(range(0, 1800, 10))
    tracks = clean_tracks(pl.concat([reports, delay_reports(reports[90], -605)]))
    assert_frame_equal(tracks.reports.drop("track", "hull"), reports)
    assert tracks.reports["track"].n_unique() == 1


def test_duplicate_of_a_jump_is_a_jump():
    reports = displace_rows(make_track(range(0, 600, 10)), [30])
    excluded = clean_tracks(pl.concat([reports, delay_reports(reports[30], 1)])).excluded
    assert excluded["reason"].to_list() == ["jump", "jump"]


def test_high_reported_speed_is_accepted():
    assert clean_tracks(make_track(range(0, 6000, 120), knots=90)).excluded.is_empty()


def test_two_ships_on_one_mmsi():
    one, other = make_track(range(0, 3600, 10)), make_track(range(5, 3600, 180), lat=55.0, knots=0)
    tracks = clean_tracks(pl.concat([one, other]))
    sizes = tracks.reports.group_by("track", "hull").len().sort("track")
    assert sizes.select("hull", "len").rows() == [(0, len(one)), (1, len(other))]


def test_long_reporting_gap_splits_track():
    tracks = clean_tracks(make_track([*range(0, 600, 10), *range(8000, 8600, 10)])).reports
    assert tracks["track"].rle().struct.field("len").to_list() == [60, 60]


def test_sparsely_received_vessel_has_one_track():
    assert clean_tracks(make_track(range(0, 86_400, 7200))).reports["track"].n_unique() == 1


def test_across_the_180th_meridian():
    tracks = clean_tracks(make_track(range(0, 3600, 10), lon=179.9))
    assert tracks.reports["lon"].min() < -179
    assert (tracks.reports["track"].n_unique(), len(tracks.excluded)) == (1, 0)


def test_no_reports():
    assert clean_tracks(REPORTS.to_frame()).reports.columns == [*REPORTS, "track", "hull"]
