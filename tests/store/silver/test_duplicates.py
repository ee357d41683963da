import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.ais.schema import conform_to_schema, merge_voyage_history
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.listen import listen
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.store.bronze.feeds import FeedSettings
from seaken.store.read import read_store
from seaken.store.silver.base import add_rows, deduplicate_rows
from seaken.store.silver.delta import DeltaSilver
from seaken.store.silver.tables import REPORTS, Query
from seaken.store.storage import DiskStorage
from tests.store.samples import START, make_traffic, write_file

FEED = FeedSettings("f", has_live_input=True)
MOORED = pl.col("mmsi") == 219_000_001


def make_rows(is_live, offset_s=0.0):
    """Return a moored ship's identical reports and a moving ship's, 10 s apart, over midnight."""
    rows = make_traffic(2, 60, 10, START + timedelta(minutes=25, seconds=offset_s), [None])
    rows = rows.with_columns(
        lon=pl.when(MOORED).then(11.0).otherwise("lon"),
        sog=pl.when(MOORED).then(0.0).otherwise("sog"),
        feed=pl.lit("f"),
        is_live=is_live,
    )
    return conform_to_schema(rows, REPORTS.schema)


@pytest.mark.parametrize("offset_s", [0.4, -47.3])
@pytest.mark.parametrize("logged", [slice(0, 120), slice(40, 80), slice(20, 100)])
@pytest.mark.parametrize("order", [1, -1])
def test_log_that_fills_an_outage_gives_each_transmission_once(tmp_path, offset_s, logged, order):
    live, silver = make_rows(True, offset_s), DeltaSilver(DiskStorage(tmp_path))
    if logged == slice(40, 80):  # without an overlap, nothing measures the offset
        live = make_rows(True, 0.4)
    for rows in [pl.concat([live[:40], live[80:]]), make_rows(False)[logged]][::order] * 2:
        add_rows(silver, REPORTS, rows, FEED)
    assert silver.read_rows(REPORTS, Query()).height == 120


def test_annotations_do_not_depend_on_order():
    plain = make_rows(False)
    frames = [plain, plain.with_columns(signal_dbm=-90.0), plain.with_columns(signal_dbm=-80.0)]
    for order in (frames, frames[::-1]):
        kept = deduplicate_rows(REPORTS, pl.concat(order), FEED)
        assert kept["signal_dbm"].to_list() == [-90.0] * 120


def test_ingest_of_the_receivers_log_after_listen_adds_only_the_missed_rows(tmp_path, monkeypatch):
    now, store = datetime.now(UTC).replace(microsecond=0), tmp_path / "store"
    reports = make_traffic(stations=[None]).with_columns(time=now)
    with write_file(tmp_path / "in", encode_log(reports.drop("time")[:100])).open() as lines:
        monkeypatch.setattr(sys, "stdin", lines)
        listen("-", store)
    counts = ingest(write_file(tmp_path / "a.log", encode_log(reports)), store)
    assert (counts.kept["ship reports"], read_ais(store).reports.height) == (20, 120)
    rebuild_store(store, gold=False)
    assert read_ais(store).reports.height == 120


@pytest.mark.parametrize("order", [1, -1])
def test_voyage_history_keeps_a_value_that_returns(tmp_path, order):
    vessels = make_traffic(1, 30, 360, stations=[None]).select("mmsi", "time")
    vessels = vessels.with_columns(draught_m=pl.Series([8.0] * 10 + [12.0] * 10 + [8.0] * 10))
    for part in [vessels[:7], vessels[22:], vessels[7:22]][::order]:
        ingest(write_file(tmp_path / "a.log", encode_log(make_traffic(), part)), tmp_path / "store")
    history = merge_voyage_history(batch.vessels for batch in read_store(tmp_path / "store"))
    assert history.select(vessels.columns).equals(vessels[[0, 9, 10, 19, 20, 29]])
    assert read_ais(tmp_path / "store").vessels.select(vessels.columns).equals(vessels[-1:])
    ingest(tmp_path / "store", tmp_path / "copy")
    assert read_ais(tmp_path / "copy").vessels.item(0, "draught_m") == 8.0
