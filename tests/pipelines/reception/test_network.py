import io

import polars as pl
import pytest

from seaken.geo.station import Station
from seaken.pipelines.reception.network import reception_network
from tests.reception.station_logs import make_track

WEST, SHARED, EAST = (
    make_track(mmsi, 0, 40.0, lon, 0, 600) for mmsi, lon in enumerate((-41.0, -40.0, -39.0))
)
STATIONS = [
    Station(id=name, lat=40, lon=lon, antenna_height_m=40)
    for name, lon in (("west", -40.5), ("east", -39.5))
]
COUNTS = "station", "messages", "ships", "cells", "exclusive_messages", "exclusive_cells"
EXPECTED = [("(all)", 180, 3, 3, 150, 2), ("west", 120, 2, 2, 90, 1), ("east", 90, 2, 2, 60, 1)]
LOGS = [pl.concat([WEST, SHARED]), pl.concat([SHARED[:30], EAST])]


def name_station(reports, name):
    return reports.with_columns(station=pl.lit(name))


def test_one_log_per_station():
    coverage = reception_network(LOGS, STATIONS)
    assert coverage.by_station.select(COUNTS).rows() == EXPECTED
    assert coverage.by_station["range_km"].to_list()[1:] == pytest.approx([42.8] * 2, abs=0.1)
    shared = coverage.by_cell.filter(lon=-40).select("station", "message_fraction", "station_count")
    assert shared.rows() == [("(all)", 1.0, 2), ("east", 0.5, 2), ("west", 1.0, 2)]


def test_a_station_is_placed_by_its_message_4(cli, tmp_path):
    site = WEST[:1].with_columns(mmsi=2190001, lon=-40.5, message_type=4)
    feed = [name_station(LOGS[0], "002190001"), name_station(LOGS[1], "east"), site]
    pl.concat(feed, how="vertical_relaxed").write_parquet(tmp_path / "feed.parquet")
    run = cli("reception", "network", tmp_path / "feed.parquet", "--report", tmp_path / "n.html")
    positions = pl.read_csv(io.StringIO(run.out)).select("station", "lon").rows()
    assert positions == [("(all)", None), ("002190001", -40.5), ("east", None)]
    assert "Joint coverage" in (tmp_path / "n.html").read_text()


def test_unnamed_reports_of_a_network_feed_belong_to_no_station():
    coverage = reception_network(pl.concat([name_station(WEST, "west"), EAST]), STATIONS[:1])
    assert dict(coverage.by_station.select("station", "ships").rows())["west"] == 1


def test_a_deduplicated_feed_has_no_exclusive_counts(caplog):
    feed = SHARED.with_columns(station=pl.Series(["west", "east"] * 30))
    coverage = reception_network(feed, STATIONS)
    assert coverage.by_station["exclusive_messages"].is_null().all()
    assert coverage.by_station["messages"].to_list() == [60, 30, 30]
    assert "de-duplicated" in caplog.text
