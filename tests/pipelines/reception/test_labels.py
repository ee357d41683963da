from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.reception.range import reception_range, write_reception_range
from seaken.reception.labeling.labels import build_hourly_labels
from seaken.reception.labeling.observations import (
    ACTIVITY_SCHEMA,
    Observations,
    collect_observations,
)
from seaken.reception.labeling.outages import list_outages
from seaken.reception.output.observed_range import (
    collect_range_statistics,
    merge_range_statistics,
    summarize_ranges,
)

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
STATION = Station(id="own", lat=56, lon=4, antenna_height_m=30)


def make_reports(mmsi, lat, lon, minutes=range(60), station=None, **columns):
    """Return one vessel's reports, one in each of `minutes`, moving slowly north."""
    rows = {
        "time": [NOON + timedelta(minutes=int(minute)) for minute in minutes],
        "lat": lat + 1e-5 * np.array(minutes),
    }
    constants = {"mmsi": 219000000 + mmsi, "lon": float(lon), "station": station, "sog": 3.0}
    constants |= {"transceiver": "A", "repeated": False, "own_ship": False, **columns}
    frame = pl.DataFrame(rows).with_columns(**{k: pl.lit(v) for k, v in constants.items()})
    return conform_to_schema(frame, REPORTS)


def compute_labels(log, reference=None, station=STATION):
    labels = label_reception(pl.concat(log), station, reference and pl.concat(reference))
    return {(hour.hour, lat, lon): heard for hour, lat, lon, heard, *_ in labels.iter_rows()}


NEAR, FAR = make_reports(1, 56.25, 4), make_reports(2, 57.5, 4)
BOTH = {(12, 56.25, 4): 1, (12, 57.5, 4): 0}


def test_labels_from_a_log_and_a_reference():
    assert compute_labels([NEAR], [NEAR, FAR]) == BOTH


def test_a_later_duplicate_counts_as_received_in_a_network_feed(caplog):
    late = make_reports(1, 56.25, 4, station="own").with_columns(
        pl.col("time") + timedelta(seconds=1)
    )
    feed = [
        make_reports(1, 56.25, 4, station="other"),
        late,
        make_reports(2, 57.5, 4, station="other"),
    ]
    assert compute_labels(feed) == BOTH
    assert "de-duplicated" not in caplog.text


@pytest.mark.parametrize("step_minutes", [1, 2])
def test_a_deduplicated_feed_gives_no_missed_label_where_another_station_reported(
    caplog, step_minutes
):
    minutes = np.arange(0, 60, 2 * step_minutes)
    feed = [
        make_reports(1, 56.25, 4, minutes, station="own"),
        make_reports(1, 56.25, 4, minutes + step_minutes, station="other"),
        make_reports(3, 56.5, 4, station="other"),
    ]
    assert compute_labels(feed) == {(12, 56.25, 4): 1}
    assert "1 cells that only other stations reported have no label" in caplog.text
    assert compute_labels(feed, [FAR, make_reports(3, 56.5, 4)]) == BOTH


def test_only_the_deduplicated_days_of_a_feed_lose_their_missed_labels():
    far = make_reports(2, 57.5, 4, station="other")
    complete = [make_reports(1, 56.25, 4, station=name) for name in ("own", "other")]
    deduplicated = [
        make_reports(1, 56.25, 4, range(first, 60, 2), station=name)
        for first, name in enumerate(("own", "other"))
    ]
    next_day = pl.concat([*deduplicated, far]).with_columns(pl.col("time") + timedelta(days=1))
    labels = label_reception(pl.concat([*complete, far, next_day]), STATION)
    assert labels.select(pl.col("hour").dt.day(), "heard").rows() == [(1, 1), (1, 0), (2, 1)]


@pytest.mark.parametrize(
    "excluded", [{"repeated": True}, {"own_ship": True}, {"transceiver": "B"}, {"message_type": 27}]
)
def test_only_direct_class_a_reports_count(excluded):
    assert (
        compute_labels(
            [NEAR, make_reports(3, 57.5, 4, **excluded)], [FAR, make_reports(4, 55, 4, **excluded)]
        )
        == BOTH
    )


def test_an_unknown_class_counts_unless_the_ship_is_known_as_class_b():
    yacht = (
        make_reports(3, 56, 4.5, [1, 2], transceiver="B"),
        make_reports(3, 56, 4.5, [30, 31], transceiver=None),
    )
    assert (
        compute_labels([NEAR, yacht[0]], [make_reports(2, 57.5, 4, transceiver=None), yacht[1]])
        == BOTH
    )


def test_a_jump_and_its_duplicate_label_no_cell():
    jump = make_reports(1, 55.5, 4, [30.5])
    assert compute_labels([NEAR, jump], [FAR, jump]) == BOTH


def test_an_isolated_report_counts_only_where_plausible():
    near, far, inland = (
        make_reports(3, 55.75, 4, [9]),
        make_reports(4, 59, 2, [9]),
        make_reports(5, 52, 8, [9]),
    )
    expected = {**BOTH, (12, 55.75, 4): 1, (12, 58, 4): 0}
    assert compute_labels([NEAR, near, far], [FAR, inland, make_reports(6, 58, 4, [9])]) == expected


def test_one_far_report_counts_if_the_reference_has_its_track():
    assert (
        compute_labels([NEAR, make_reports(3, 59, 2, [9])], [make_reports(3, 59, 2)])[12, 59, 2]
        == 1
    )


def test_one_distant_vessel_is_rejected_if_other_distant_cells_were_missed():
    missed = [make_reports(10 + n, 57.5 + n // 5 / 4, 3 + n % 5 / 4, [5, 6]) for n in range(25)]
    log, cell = [NEAR, make_reports(3, 60, 2)], (12, 60, 2)
    assert cell not in compute_labels(log, missed)
    assert compute_labels(log, [FAR])[cell] == 1
    assert compute_labels(log, [*missed, make_reports(3, 60, 2, [7])])[cell] == 1


def test_an_hour_without_messages_has_no_labels():
    log = make_reports(1, 56.25, 4, [*range(60), *range(120, 180)])
    hours = {hour for hour, _, _ in compute_labels([log], [make_reports(2, 57.5, 4, range(240))])}
    assert hours == {12, 14}


def test_a_ship_that_passed_during_an_outage_was_not_missed():
    log = make_reports(1, 56.25, 4, [*range(20), *range(35, 60)])
    assert compute_labels([log], [FAR, make_reports(3, 55, 4, range(22, 33))]) == BOTH


def test_an_hour_that_was_mostly_outage_keeps_only_its_received_cells():
    assert compute_labels([make_reports(1, 56.25, 4, range(10))], [FAR]) == {(12, 56.25, 4): 1}


def test_a_low_message_rate_is_not_an_outage():
    log = make_reports(1, 56.25, 4, range(0, 60, 10))
    assert compute_labels([log], [make_reports(2, 57.5, 4, range(22, 28))]) == BOTH


def test_a_gap_in_a_period_of_sparse_messages_is_not_an_outage():
    log = make_reports(1, 56.25, 4, [*range(-600, 0), *range(0, 60, 7), *range(60, 120)])
    assert compute_labels([log], [make_reports(2, 57.5, 4, range(22, 28))])[12, 57.5, 4] == 0


def test_recorded_downtime_is_masked():
    reports = pl.concat(
        [make_reports(1, 56.25, 4, station="own"), FAR, make_reports(3, 55, 4, [20, 21])]
    )
    observations = collect_observations(reports, STATION)
    downtime = pl.DataFrame(
        {"start": [NOON + timedelta(minutes=20)], "end": [NOON + timedelta(minutes=22)]}
    )
    assert build_hourly_labels(observations, STATION)["lat"].to_list() == [55, 56.25, 57.5]
    assert build_hourly_labels(observations, STATION, downtime)["lat"].to_list() == [56.25, 57.5]


@pytest.mark.parametrize("key", [pl.col("mmsi"), pl.col("time").dt.hour()])
def test_any_partition_gives_the_same_labels(key):
    reports = pl.concat(
        make_reports(n, 55 + n / 4, 4, range(10 * n, 200), station="own" if n % 2 else None)
        for n in range(8)
    )
    partitions = [
        collect_observations(partition, STATION)
        for _, partition in reports.group_by(key.alias("key"))
    ]
    expected = build_hourly_labels(collect_observations(reports, STATION), STATION)
    assert set(expected["heard"]) == {0, 1}
    assert_frame_equal(
        build_hourly_labels(Observations.from_partitions(partitions), STATION), expected
    )


@pytest.mark.parametrize("reference", [[make_reports(2, 57.5, 4, range(300))], None])
def test_splitting_a_large_vessel_by_time_keeps_the_labels(monkeypatch, reference):
    log = [make_reports(1, 56.25, 4, range(300))]
    expected = compute_labels(log, reference)
    monkeypatch.setattr("seaken.pipelines.reception.station_log.MAX_PARTITION_ROWS", 200)
    assert compute_labels(log, reference) == expected


def test_cells_across_the_180th_meridian():
    station = Station(id="own", lat=-20, lon=179.9, antenna_height_m=30)
    log, reference = (
        [make_reports(1, -20, 179.95), make_reports(2, -20, -179.95)],
        [make_reports(3, -21, -178)],
    )
    assert compute_labels(log, reference, station) == {(12, -20, -180): 1, (12, -21, -178): 0}


@pytest.mark.parametrize(
    ("log", "reference", "message"),
    [
        ([make_reports(1, 20, -40)], None, "Check lat, lon"),
        (
            [make_reports(1, 56, 4, station="a"), make_reports(2, 56, 4, station="b")],
            None,
            "own is not in the feed",
        ),
        ([NEAR], [make_reports(2, 20, -40)], "no Class A report in its area"),
        ([NEAR], [make_reports(2, 57.5, 4, range(120, 180))], "Check the dates and --timezone"),
        ([make_reports(1, 20, -40)], [make_reports(2, 20, -40)], "Check lat, lon"),
    ],
)
def test_input_that_cannot_give_labels_is_rejected(log, reference, message):
    with pytest.raises(SeakenError, match=message):
        compute_labels(log, reference)


def test_the_deduplicated_danish_network_gives_only_received_cells(shared):
    area = {"south": 53, "north": 59, "west": 6, "east": 17}
    station = Station(id="2190051", lat=55.052, lon=11.989, antenna_height_m=100, area=area)
    labels = label_reception(shared / "nmea/denmark-network.txt.gz", station)
    assert dict(labels["heard"].value_counts().iter_rows()) == {1: 52}


LOG = [NEAR, make_reports(2, 55.5, 4, range(120, 150)), make_reports(3, 56, 4.2, range(30))]


def test_range_by_bearing_hour_and_ship():
    ranges = reception_range(pl.concat(LOG), STATION)
    by_bearing = dict(ranges.by_bearing.drop_nulls().select("bearing_deg", "range_km").iter_rows())
    assert by_bearing == pytest.approx({0: 27.9, 90: 12.4, 180: 55.5}, abs=0.1)
    assert ranges.by_hour["messages"].to_list() == [90, 0, 30]
    assert ranges.by_hour["ships"].to_list() == [2, 0, 1]
    assert ranges.by_hour["messages_per_minute"][0] == 1.5
    assert (ranges.furthest["mmsi"] % 10).to_list() == [2, 1, 3]


@pytest.mark.parametrize(
    "bad",
    [
        make_reports(1, 59, 4, [30.5]),
        make_reports(1, 57, 4, [140]),
        make_reports(9, 56, 3, [10]),
        make_reports(9, 10, 60),
        make_reports(9, 59, 4, repeated=True),
        make_reports(9, 51, 9),
    ],
)
def test_range_is_not_distorted_by_a_bad_position(bad):
    clean, corrupted = (reception_range(pl.concat(log), STATION) for log in (LOG, [*LOG, bad]))
    for expected_table, actual_table in zip(clean, corrupted, strict=True):
        assert_frame_equal(expected_table.select("^.*_km$"), actual_table.select("^.*_km$"))


def test_a_river_station_keeps_its_near_inland_tracks():
    station = Station(id="own", lat=49.09, lon=1.48, antenna_height_m=10)
    ranges = reception_range(
        pl.concat([make_reports(1, 49.2, 1.34), make_reports(2, 47, 3)]), station
    )
    assert ranges.furthest["mmsi"].to_list() == [219000001]


def test_range_distinguishes_an_outage_from_hours_without_ship_positions(tmp_path):
    ships = make_reports(1, 56.25, 4, [*range(60), *range(270, 300)])
    base_station = make_reports(0, 56, 4, range(60, 120)).with_columns(
        mmsi=2190000, message_type=4, transceiver=None
    )
    log = [ships, base_station]
    assert reception_range(log, STATION).by_hour["down_minutes"].to_list() == [0, 0, 60, 60, 30]
    write_reception_range(log, STATION, tmp_path / "range.html")
    page = (tmp_path / "range.html").read_text()
    assert '["hours down","2.5"]' in page
    assert '"values":[27.86,0.0,null,null,28.13]' in page


def test_a_log_too_short_for_tracks_still_gives_a_range(caplog):
    log = [make_reports(n, 56 + n / 100, 4, [0]) for n in range(1, 21)] + [
        make_reports(30, 60, 4, [0])
    ]
    assert reception_range(pl.concat(log), STATION).furthest["range_km"][0] == pytest.approx(22.24)
    assert "too short" in caplog.text


def test_ranges_merge_over_groups_of_ships():
    partitions = [partition.with_columns(station=pl.lit("own")) for partition in LOG]
    vessels = pl.DataFrame({"mmsi": [219000002], "name": ["ANNA"], "vessel_id": [None]})
    outages = list_outages(ACTIVITY_SCHEMA.to_frame())
    partitioned, combined = (
        summarize_ranges(
            merge_range_statistics(collect_range_statistics(rows, STATION) for rows in frames),
            vessels,
            outages,
        )
        for frames in (partitions, [pl.concat(partitions)])
    )
    assert_frame_equal(partitioned.stacked(), combined.stacked())
    assert partitioned.furthest["name"][0] == "ANNA"


def test_hours_without_reference_data_log_a_warning(caplog):
    compute_labels([NEAR], [FAR])
    assert "no other source covers" not in caplog.text
    compute_labels([make_reports(1, 56.25, 4, range(180))], [FAR])
    assert "no other source covers 2 of the station's 3 hours" in caplog.text


def test_a_log_with_an_outlier_year_is_plotted_by_day(tmp_path):
    early = FAR.with_columns(pl.col("time") - timedelta(days=3650))
    write_reception_range([early, NEAR], STATION, tmp_path / "long.html")
    write_reception_range([FAR, NEAR], STATION, tmp_path / "short.html")
    long, short = ((tmp_path / name).read_text() for name in ("long.html", "short.html"))
    assert "Range by day" in long
    assert "Range by hour" in short
    assert len(long) < len(short) + 2000
